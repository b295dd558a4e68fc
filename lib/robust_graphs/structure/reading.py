"""``read_graph``: a user's files or objects to a graph that every model takes."""

import functools
import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from robust_graphs.data.edges import both_directions, simplify
from robust_graphs.data.labels import MISSING, read_labels
from robust_graphs.data.limits import InputError
from robust_graphs.data.parsing import parse
from robust_graphs.data.raw_graph import RawGraph
from robust_graphs.data.tables import Table
from robust_graphs.data.validation import check_choice
from robust_graphs.structure import recipe
from robust_graphs.structure.columns import KINDS, SENTENCE_ENCODER, Column


def _table(raw: RawGraph, option: str) -> Table:
    if raw.table is None:
        raise InputError(
            f"{option} names a column, but {raw.where} has none for its nodes. Pass nodes too."
        )
    return raw.table


def _undirected(raw: RawGraph) -> Tensor:
    """Return the edges as the models take them, and note what that changed."""
    count, pairs = len(raw.ids), torch.from_numpy(raw.pairs.astype(np.int64))
    loops, directed = int((pairs[0] == pairs[1]).sum()), simplify(pairs, count)[0]
    edges = simplify(both_directions(directed), count)[0]
    one_way, isolated = (
        edges.shape[1] - directed.shape[1],
        count - len(edges[0].unique_consecutive()),
    )
    raw.notes[:0] = [
        f"Direction: {one_way:,} edges listed one way and "
        f"{edges.shape[1] // 2 - one_way:,} both ways; all are used both ways",
        f"Of {pairs.shape[1]:,} listed: {pairs.shape[1] - loops - directed.shape[1]:,} duplicates "
        f"and {loops:,} self-loops dropped",
        f"Isolated nodes: {isolated:,}",
    ]
    if not any(note.startswith("Weights") for note in raw.notes):
        raw.notes.insert(1, "Weights: none")
    return edges


def _names(given: Collection[str | int] | str) -> list[str | int]:
    return [given] if isinstance(given, str) else list(given)


def read_graph(
    edges: Any,
    nodes: Any = None,
    *,
    label: str | int | None = None,
    features: Any = None,
    id: str | int | None = None,
    source: str | int | None = None,
    target: str | int | None = None,
    columns: Collection[str] | Mapping[str, str] | None = None,
    ignore: Collection[str] = (),
    missing: Collection[str] | None = None,
    decimal: str | None = None,
    add_unknown: bool = False,
    min_labels: int = 2,
    text_model: str = SENTENCE_ENCODER,
    like: Any = None,
) -> Data:
    """Return a graph with ``node_ids``, ``class_names`` and a ``summary`` of what was read and done.

    docs/your-graph.md has the formats and the limits. Bad input raises ``InputError``.

    Parameters
    ----------
    edges
        An edge list (text, Parquet, xlsx, a data frame), a LINQS, GraphML, GML, .mtx, .mat or .npz
        file, or a PyG, NetworkX or SciPy graph.
    nodes
        A table with a row for each node.
    label, id, source, target
        Columns, by name or by position from 1. Usual names are found without them.
    features
        (node, feature, value) rows, JSON lists, another table, or a matrix. With it, the node table's
        columns are features only if ``columns`` names them.
    columns, ignore
        The only columns to use, in a list or a dict from name to ``"number"``, ``"category"`` or
        ``"text"``; and columns not to use.
    missing, decimal
        The markers of a missing value, and the decimal mark, where the usual guess would be wrong.
    add_unknown
        Add the nodes that only the edges name, without data, in place of an error.
    min_labels
        The fewest labelled nodes that a class may have.
    like
        A fitted model or an earlier graph, whose categories and scales to use.
    """
    if decimal is not None:
        check_choice(decimal, (".", ","), "decimal mark")
    named = {"id": id, "label": label, "source": source, "target": target}
    raw, settled = parse(edges, nodes, features, named, add_unknown, decimal)
    edge_index, y, class_names = _undirected(raw), np.full(len(raw.ids), -1), list[str]()
    missing = None if missing is None else list(map(str, _names(missing)))

    label = raw.label if label is None else _table(raw, "label").column(label, "label")
    if label is not None:
        y, class_names, markers = read_labels(_table(raw, "label"), label, missing, min_labels)
        sizes = [
            f"{name} ({size:,})"
            for name, size in zip(class_names, np.bincount(y[y >= 0]), strict=True)
        ]
        marked = f" (blank or {recipe.listed(markers)})" if markers else ""
        raw.notes += [
            f"Classes: {recipe.listed(sizes, 20)}",
            f"Unlabelled nodes: {(y < 0).sum():,}{marked}",
        ]

    @functools.cache
    def column(name: str | int, option: str) -> Column:
        table = _table(raw, option)
        if (found := table.column(name, option)) == label:
            raise InputError(f"{label!r} is the label, so it cannot be a feature too.")
        return Column(table, found, MISSING if missing is None else missing, decimal)

    if like is not None:
        if not getattr(like, "recipe", None):
            raise InputError("like must be a graph from read_graph, or a model fitted on one.")
        steps = json.loads(like.recipe)
    else:
        offered = [] if raw.table is None else [name for name in raw.table.cells if name != label]
        ignored = {_table(raw, "ignore").column(name, "ignore") for name in _names(ignore)}
        wanted = _names(columns) if columns is not None else offered if settled is None else settled
        kinds = (
            {n: check_choice(k, KINDS, "kind of column") for n, k in columns.items() if k}
            if isinstance(columns, Mapping)
            else {}
        )
        chosen = {
            column(n, "columns"): kinds.get(str(n))
            for n in wanted
            if columns is not None or n != label
        }
        chosen = {own: kind for own, kind in chosen.items() if own.name not in ignored}
        if unused := [name for name in offered if name not in {own.name for own in chosen}]:
            raw.notes.append(f"Not used, as not among columns: {recipe.listed(unused)}")
        steps = recipe.plan(raw, chosen, y, str(text_model), named=columns is not None)
    used = {step["column"]: column(step["column"], "columns") for step in steps if "column" in step}
    x = recipe.follow(raw, steps, used, edge_index)

    name = Path(edges).stem if isinstance(edges, str | Path) else "graph"
    counts = f"{len(x):,} nodes, {edge_index.shape[1] // 2:,} edges, {x.shape[1]:,} features"
    counts += f", {len(class_names)} classes" if class_names else ", no labels"
    return Data(
        x=x,
        edge_index=edge_index,
        y=torch.from_numpy(y).long(),
        name=name,
        node_ids=raw.ids,
        class_names=class_names,
        recipe=json.dumps(steps),
        summary="\n  ".join([counts, f"Features: {recipe.describe(steps)}", *raw.notes]),
    )


def has_structural_features(graph: Data) -> bool:
    """Tell whether ``read_graph`` made this graph's features from its edges."""
    return "recipe" in graph and json.loads(graph.recipe)[0]["kind"] == "structure"
