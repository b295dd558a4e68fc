"""Graphs as arrays: SciPy and NumPy matrices, PyG graphs, and .mtx, .mat and .npz files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse as sp
from torch_geometric.data import Data

from robust_graphs.data import limits
from robust_graphs.data.limits import InputError, check_features_fit, check_size
from robust_graphs.data.raw_graph import RawGraph
from robust_graphs.data.tables import from_frame, key

# The names under which the usual collections store each part.
ADJACENCY = ("adj", "network", "a", "adjacency", "adjmatrix", "graph", "w")
EDGES = ("edgeindex", "edges")
FEATURES = ("attr", "attributes", "feature", "features", "nodefeatures", "x", "attrmatrix", "feat")
LABELS = ("label", "labels", "group", "nodelabels", "y", "gnd")


def _sized(where: str, nodes: int, edges: int) -> None:
    check_size(where, nodes, limits.MAX_NODES, "nodes")
    check_size(where, edges, limits.MAX_EDGES, "edges")


def from_adjacency(matrix: Any, where: str, first_id: int = 0) -> RawGraph:
    """Read a square matrix, sparse or dense, whose rows are numbered from ``first_id``."""
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"{where} has the shape {matrix.shape}, but an adjacency matrix is square. Pass a list of "
            "edges as a data frame."
        )
    _sized(where, matrix.shape[0], matrix.nnz if sp.issparse(matrix) else 0)
    entries = sp.coo_array(matrix)
    raw = RawGraph(
        where, list(range(first_id, first_id + matrix.shape[0])), np.stack(entries.coords)
    )
    raw.drop_weights(entries.data.astype(float))
    return raw


def attach_matrix(raw: RawGraph, matrix: Any) -> None:
    """Make an array [N, F] the graph's features."""
    if matrix.ndim != 2 or matrix.shape[0] != len(raw.ids):
        raise InputError(
            f"The features of {raw.where} have the shape {tuple(matrix.shape)}, but need a row for "
            f"each of its {len(raw.ids):,} nodes."
        )
    check_features_fit(raw.where, *matrix.shape)
    raw.matrix = sp.csr_array(matrix) if sp.issparse(matrix) else np.asarray(matrix)


def _attach_labels(raw: RawGraph, labels: Any, name: str) -> None:
    labels = np.squeeze(labels.toarray() if sp.issparse(labels) else np.asarray(labels))
    if labels.ndim not in (1, 2) or len(labels) != len(raw.ids):
        raise InputError(
            f"{raw.where}: {name} needs a class for each of the {len(raw.ids):,} nodes."
        )
    if labels.ndim == 2:  # one-hot
        if (several := (labels != 0).sum(1) > 1).any():
            raise InputError(
                f"{raw.where}, row {several.argmax() + 1}: {name} gives the node several classes. "
                "Keep one for each node."
            )
        labels = np.where(labels.any(1), labels.argmax(1), np.nan)
    raw.table, raw.label = from_frame(pd.DataFrame({name: labels}), raw.where), name


def from_arrays(
    arrays: Mapping[str, Any], where: str, label: Any, features: Any, first_id: int = 0
) -> RawGraph:
    """Read named arrays. ``label`` and ``features`` may name two of them."""
    names = {key(name): name for name in arrays}

    def named(wanted: Any, usual: tuple[str, ...]) -> str | None:
        candidates = (key(wanted), *usual) if isinstance(wanted, str) else usual
        return next((names[name] for name in candidates if name in names), None)

    x, y = named(features, FEATURES), named(label, LABELS)
    square = [n for n, a in arrays.items() if np.ndim(a) == 2 and a.shape[0] == a.shape[1] > 1]
    if edges := named(None, EDGES):
        pairs = np.asarray(arrays[edges])
        if pairs.ndim != 2 or 2 not in pairs.shape or pairs.dtype.kind not in "iu":
            raise InputError(f"{where}: {edges} must hold whole numbers, two for each edge.")
        pairs = (
            pairs
            if len(pairs) == 2 and (key(edges) == "edgeindex" or pairs.shape[1] != 2)
            else pairs.T
        )
        count = arrays[x].shape[0] if x else int(arrays.get("num_nodes", pairs.max(initial=0) + 1))
        _sized(where, count, pairs.shape[1])
        if (outside := ((pairs < 0) | (pairs >= count)).any(0)).any():
            raise InputError(
                f"{where}, row {outside.argmax() + 1} of {edges}: the nodes are 0 to {count - 1}, and "
                f"this edge is {pairs[:, outside.argmax()].tolist()}. Correct or delete it."
            )
        raw = RawGraph(where, list(range(count)), pairs)
        if weights := named(None, ("edgeweight",)):
            raw.drop_weights(np.asarray(arrays[weights], float))
    elif adjacency := named(None, ADJACENCY) or (len(square) == 1 and square[0]):
        raw = from_adjacency(arrays[adjacency], where, first_id)
    else:
        raise InputError(
            f"{where} holds {', '.join(arrays)}. Save the adjacency matrix in it as 'adj'."
        )
    if x:
        attach_matrix(raw, arrays[x])
    if y:
        _attach_labels(raw, arrays[y], y)
    return raw


def from_pyg(graph: Data, label: Any, features: Any) -> RawGraph:
    """Read a PyG graph, which may be directed or lack features."""
    tensors = {k: v.detach().cpu().to_dense().numpy() for k, v in graph if hasattr(v, "to_dense")}
    raw = from_arrays(tensors | {"num_nodes": graph.num_nodes}, "The PyG graph", label, features)
    raw.ids = list(graph.get("node_ids", raw.ids))
    if "class_names" in graph and raw.label == "y":
        _attach_labels(raw, np.array([*graph.class_names, ""], dtype=object)[tensors["y"]], "y")
    return raw


def _npz(path: Path) -> dict[str, Any]:
    arrays = {}
    with np.load(path, allow_pickle=False) as stored:
        if {"format", "shape", "data"} <= set(stored):
            check_size(str(path), int(stored["shape"].max()), limits.MAX_NODES, "nodes")
            arrays["adj"] = sp.load_npz(path)
        for name in [] if arrays else stored:
            try:
                arrays[name] = stored[name]
            except ValueError as error:  # pickled, and so never opened
                if key(name) in ADJACENCY + EDGES + FEATURES + LABELS:
                    raise InputError(
                        f"{path}: {name} is pickled or damaged, and is not opened. Save it as a plain "
                        "array, or a sparse matrix with scipy.sparse.save_npz."
                    ) from error
    for name in [name[:-7] for name in arrays if name.endswith(("_indptr", ".indptr"))]:
        mark = "_" if f"{name}_indptr" in arrays else "."
        *parts, shape = (
            arrays.pop(name + mark + part) for part in ("data", "indices", "indptr", "shape")
        )
        arrays[name] = sp.csr_array(tuple(parts), tuple(shape))
    return arrays


def read_matrix_file(path: Path, label: Any, features: Any) -> RawGraph:
    """Read a .mtx, .mat or .npz file. The first two number their nodes from 1."""
    where, suffix = str(path), path.suffix.lower()
    if suffix == ".mtx":
        rows, columns, entries, *_ = scipy.io.mminfo(path)
        _sized(where, max(rows, columns), entries)
        return from_adjacency(scipy.io.mmread(path), where, first_id=1)
    if suffix == ".mat":
        for name, shape, kind in scipy.io.whosmat(path):
            if kind != "sparse":
                check_size(
                    f"{name} in {where}", int(np.prod(shape)), limits.MAX_FEATURE_ENTRIES, "values"
                )
        arrays = {k: v for k, v in scipy.io.loadmat(path).items() if not k.startswith("__")}
    else:
        arrays = _npz(path)
    for matrix in arrays.values():
        if hasattr(matrix, "check_format"):  # bad indices would crash SciPy's own loops
            matrix.check_format()
    return from_arrays(arrays, where, label, features, first_id=int(suffix == ".mat"))
