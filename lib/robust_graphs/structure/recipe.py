"""A user's features: the steps that make them, and following those steps."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from torch import Tensor

from robust_graphs.data.fingerprint import fingerprint
from robust_graphs.data.limits import InputError, check_features_fit
from robust_graphs.data.raw_graph import RawGraph
from robust_graphs.data.tables import as_text
from robust_graphs.structure import positions
from robust_graphs.structure.columns import KINDS, Column, Step, are_counts, width_of


def listed(names: list[str], most: int = 8) -> str:
    """Join names for a summary, cutting a long list short."""
    return ", ".join(names[:most]) + (
        f" and {len(names) - most:,} more" if len(names) > most else ""
    )


def _structure(raw: RawGraph) -> Step:
    return {"kind": "structure", "nodes": fingerprint([*map(as_text, raw.ids)])}


def plan(
    raw: RawGraph, columns: Mapping[Column, str | None], y: np.ndarray, text_model: str, named: bool
) -> list[Step]:
    """Return the steps for a graph's matrix and for these columns, each with its kind or None.

    Unless the user ``named`` them, columns that repeat the ids or the label are left out.
    """
    kinds, left_out, ids = {}, defaultdict(list), [*map(as_text, raw.ids)]
    for column, given in columns.items():
        kind = given or column.kind()
        if len(column.values) > len(ids) / 2 and list(column.table.cells[column.name]) == ids:
            kind = "the ids again"
        elif not named and column.mirrors(y):
            kind = "the label again"
        if kind in KINDS:
            kinds[column] = kind
        else:
            left_out[kind].append(column.name)
    raw.notes += [f"Not used, being {why}: {listed(names)}" for why, names in left_out.items()]
    standardise = not are_counts([column for column, kind in kinds.items() if kind == "number"])
    steps = [column.step(kind, text_model, standardise) for column, kind in kinds.items()]
    if raw.matrix is not None:
        steps.insert(
            0, {"kind": "matrix", "width": raw.matrix.shape[1], "names": raw.matrix_columns}
        )
    return steps or [_structure(raw)]


def _matrix(raw: RawGraph, step: Step) -> np.ndarray:
    matrix = raw.matrix
    if matrix is None or (step["names"] is None) != (raw.matrix_columns is None):
        raise InputError(
            "The model was fitted with features in a file or matrix. Pass the like as features."
        )
    if sp.issparse(matrix):
        matrix = sp.coo_array(matrix, dtype=np.float32)
        places = matrix.col
        if step["names"]:
            places = pd.Index(step["names"]).get_indexer(raw.matrix_columns)[places]
        kept = (places >= 0) & (places < step["width"])
        if not kept.all():
            raw.notes.append(f"Not used, being new to the model: {(~kept).sum():,} feature values")
        entries = matrix.data[kept], (matrix.row[kept], places[kept])
        dense = sp.coo_array(entries, (len(raw.ids), step["width"])).toarray()
    elif matrix.shape[1] == step["width"]:
        dense = np.array(matrix, np.float32)
    else:
        raise InputError(
            f"The model was fitted on {step['width']} features, not {matrix.shape[1]}."
        )
    if not np.isfinite(dense.sum()):
        if (infinite := np.isinf(dense).any(1)).any():
            raise InputError(
                f"{raw.where}, row {infinite.argmax() + 1}: a feature is infinite. Correct it."
            )
        raw.notes.append(f"Missing feature values, taken as 0: {np.isnan(dense).sum():,}")
    return np.nan_to_num(dense, copy=False)


def follow(
    raw: RawGraph, steps: list[Step], columns: Mapping[str, Column], edge_index: Tensor
) -> Tensor:
    """Return the features [N, F] that the steps make. ``columns`` are those that they name."""
    count = len(raw.ids)
    if steps[0]["kind"] == "structure":
        if steps[0] != _structure(raw):
            raise InputError(
                "The model was fitted on structural features, so it needs the same nodes in order."
            )
        check_features_fit(raw.where, count, positions.WIDTH)
        return positions.structural_features(edge_index, count)
    check_features_fit(raw.where, count, sum(step.get("width") or width_of(step) for step in steps))
    blocks = [
        _matrix(raw, step) if step["kind"] == "matrix" else columns[step["column"]].features(step)
        for step in steps
    ]
    gaps = Counter({name: int((column.codes < 0).sum()) for name, column in columns.items()})
    if gaps.total():
        raw.notes.append(
            f"Missing values: {listed([f'{name} ({n:,})' for name, n in gaps.most_common() if n])}"
        )
    return torch.from_numpy(
        blocks[0].astype(np.float32, copy=False)
        if len(blocks) == 1
        else np.concatenate(blocks, 1, dtype=np.float32)
    )


def describe(steps: list[Step]) -> str:
    """Say in a line where the features came from."""
    titles = {"number": "numbers", "category": "categories", "text": "text"}
    parts = [
        f"{title} ({listed(names)})"
        for kind, title in titles.items()
        if (names := [step["column"] for step in steps if step["kind"] == kind])
    ]
    whole = {
        "matrix": ["as given"],
        "structure": ["structural, as the nodes have none of their own"],
    }
    return "; ".join(whole.get(steps[0]["kind"], []) + parts)
