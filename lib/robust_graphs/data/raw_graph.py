"""A user's graph once it is parsed, before its columns become features."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from robust_graphs.data.limits import InputError
from robust_graphs.data.tables import Table, folded


@dataclass
class RawGraph:
    """Nodes are numbered by their place in ``ids``.

    Attributes
    ----------
    pairs : array, shape (2, k)
        The edges as listed, with any repeats and loops.
    table : Table
        A row for each node, in that order, without the ids.
    matrix, matrix_columns
        Features that came as a matrix [N, F], and its columns' names if they are not just numbers.
    label : str
        The table's column that the format itself marks as the class.
    notes : list of str
        What was found and done, for the summary.
    """

    where: str
    ids: list[Any]
    pairs: np.ndarray
    table: Table | None = None
    matrix: sp.csr_array | np.ndarray | None = None
    matrix_columns: list[str] | None = None
    label: str | None = None
    notes: list[str] = field(default_factory=list)

    def drop_weights(self, weights: np.ndarray) -> None:
        """Remove the pairs of weight zero, and note that the other weights are not used."""
        if (wrong := ~(weights >= 0)).any():
            u, v = (self.ids[end] for end in self.pairs[:, wrong.argmax()])
            raise InputError(
                f"{self.where}: the edge from {u!r} to {v!r} has the weight {weights[wrong][0]}. "
                "The models take every edge to mean likeness, so remove those that are not positive."
            )
        if (weights != 1).any():
            self.notes.append(
                f"Weights: {weights.min():g} to {weights.max():g}, not used; "
                f"{(weights == 0).sum():,} edges of weight 0 dropped"
            )
        self.pairs = self.pairs[:, weights > 0]


def positions(cells: pd.Series, ids: pd.Index, table: Table, nodes: str, remedy: str) -> np.ndarray:
    """Return the place among ``ids`` of each cell, or name the first row that has none."""
    found = ids.get_indexer(cells)
    if (found < 0).any() and (composed := ids.str.normalize("NFC")).is_unique:
        found = composed.get_indexer(
            cells.str.normalize("NFC")
        )  # an accent can be stored in two ways
    if (unknown := found < 0).any():
        name = cells[unknown].iloc[0]
        alike = ids[ids.map(folded).str.lstrip("0") == folded(name).removesuffix(".0").lstrip("0")]
        hint = f"Ids must match exactly, and there is a {alike[0]!r}." if len(alike) else remedy
        raise table.error(cells.index[unknown][0], f"the node {name!r} is not in {nodes}. {hint}")
    return found
