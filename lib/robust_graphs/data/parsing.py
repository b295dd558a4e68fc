"""From whatever a user has to a raw graph: which reader takes which input."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import scipy.sparse as sp
from torch import Tensor
from torch_geometric.data import Data

from robust_graphs.data import feature_files, matrices, networks
from robust_graphs.data.edge_lists import Column, node_rows, read_edge_list
from robust_graphs.data.limits import InputError, check_file
from robust_graphs.data.raw_graph import RawGraph, positions
from robust_graphs.data.tables import Table, as_text, key, read_table

MATRIX_FILES, NETWORK_FILES = (".mtx", ".mat", ".npz"), (".graphml", ".gml")
PICKLES = (".pkl", ".pickle", ".gpickle", ".pt", ".pth", ".joblib")
Arrays = np.ndarray | sp.sparray | sp.spmatrix | Tensor


def _suffix(source: Any) -> str:
    suffix = Path(source).suffix.lower() if isinstance(source, str | Path) else ""
    if suffix in PICKLES:
        raise InputError(
            f"{source} is a pickle, which can run code, and is not opened. If you trust it, load it "
            "yourself and pass the object."
        )
    return suffix


def _whole_graph(source: Any, label: Column, features: Any) -> RawGraph | None:
    """Read an input that is a graph by itself, and return None for an edge list."""
    if isinstance(source, Data):
        return matrices.from_pyg(source, label, features)
    if isinstance(source, nx.Graph):
        return networks.from_networkx(source)
    if isinstance(source, Arrays):
        return matrices.from_adjacency(
            source if sp.issparse(source) else np.asarray(source), "The matrix"
        )
    if not isinstance(source, str | Path | pd.DataFrame):
        raise TypeError(
            f"Expected a path, or a PyG, NetworkX, SciPy or pandas object, not {type(source).__name__}."
        )
    if (suffix := _suffix(source)) not in MATRIX_FILES + NETWORK_FILES:
        return None
    path = check_file(Path(str(source)).expanduser())
    try:
        if suffix in NETWORK_FILES:
            return networks.read_network_file(path, label)
        return matrices.read_matrix_file(path, label, features)
    except InputError:
        raise
    except Exception as error:  # each parser has errors of its own
        raise InputError(
            f"{path} is cut off, or is no valid {suffix} file ({error}). Export it again."
        ) from error


def _join(raw: RawGraph, table: Table, id_column: Column, label: Column, by_row: bool) -> list[str]:
    """Add a table's columns to the graph's own, and return their names.

    With ``by_row`` the graph is a matrix: a table of as many rows may also give its nodes new ids.
    """
    own = [*map(as_text, raw.ids)]
    table, column = node_rows(table, id_column, label, set(own))
    ids = table.cells[column]
    if by_row and len(ids) == len(own):
        if all(map(str.isdecimal, ids)) and max(map(int, ids)) - min(map(int, ids)) == len(ids) - 1:
            ids = ids.sort_values(key=lambda names: names.map(int))
        raw.ids = own = list(ids)
    places = positions(
        table.cells[column],
        pd.Index(own, dtype=object),
        table,
        raw.where,
        "Delete the row, or set id to another column.",
    )
    rows = table.cells.drop(columns=column)
    numbers = pd.Series(rows.index, places, dtype=object).reindex(
        range(len(own)), fill_value="(added)"
    )
    rows = rows.set_axis(places).reindex(range(len(own)), fill_value="").set_axis(numbers)
    if raw.table is not None:
        earlier = raw.table.cells.drop(columns=rows.columns, errors="ignore")
        joined = pd.concat([earlier, rows.set_axis(earlier.index)], axis=1)
        raw.table = replace(raw.table, cells=joined, where=f"{raw.table.where} with {table.where}")
    else:
        raw.table = replace(table, cells=rows)
    return list(rows.columns)


def _feature_source(features: Any) -> tuple[Table | None, Table | None]:
    """Return features as (node, feature, value) entries, or else as a table with a row for each node."""
    if isinstance(features, Mapping):
        return feature_files.entries_of_lists(features, "The features"), None
    if _suffix(features) == ".json":
        lists = feature_files.read_lists(Path(features).expanduser())
        return feature_files.entries_of_lists(lists, str(features)), None
    table = read_table(features, "features")
    entries = feature_files.entries_of_rows(table)
    return entries, None if entries else table


def parse(
    source: Any,
    nodes: Any,
    features: Any,
    columns: dict[str, Column],
    add_unknown: bool,
    decimal: str | None,
) -> tuple[RawGraph, list[str] | None]:
    """Return the raw graph, and the table's feature columns if a file of features settles them."""
    if (suffix := _suffix(source)) in (".cites", ".content"):
        source, nodes = (
            Path(source).with_suffix(".cites"),
            nodes or Path(source).with_suffix(".content"),
        )
    raw = _whole_graph(source, columns["label"], features)
    if raw and raw.matrix is not None and isinstance(features, str) and not Path(features).suffix:
        features = None  # it named an array in the file
    as_file = features is not None and not isinstance(features, Arrays)
    entries, wide = _feature_source(features) if as_file else (None, None)
    linqs = _suffix(nodes) == ".content"
    table = None if nodes is None else read_table(nodes, "nodes")
    if raw is None:
        if linqs and table:  # no header, and the class comes last
            table, columns = table.with_header(None), columns | {"source": 1, "target": 2}
        if table is None and wide is not None:
            table, wide, features = wide, None, None
        further = set(entries.cells.node) if entries else set()
        raw = read_edge_list(read_table(source, "edges"), table, columns, add_unknown, further)
        raw.label = raw.table.cells.columns[-1] if linqs and raw.table else None
    elif table is not None:
        by_row = suffix in MATRIX_FILES or isinstance(source, Arrays | Data)
        _join(
            raw, table, columns["id"], columns["label"], by_row and not hasattr(source, "node_ids")
        )

    if wide is not None:
        same_id = columns["id"] if wide.row_naming([key(columns["id"])]) is not None else None
        return raw, _join(raw, wide, same_id, None, by_row=False)
    if entries is not None:
        feature_files.attach_entries(raw, entries, decimal)
    elif features is not None:
        matrices.attach_matrix(raw, features)
    return raw, None if raw.matrix is None else []
