"""Nettack's flips of binary features, under its co-occurrence constraint."""

import numpy as np
import scipy.sparse as sp
from torch import Tensor

from robust_graphs.attacks.running_graph import RunningGraph, logits_of, shift_row, two_hop_weights


def check_binary(x: Tensor) -> None:
    """Refuse features that cannot be flipped."""
    if len(other := ((x != 0) & (x != 1)).nonzero()):
        node, column = other[0].tolist()
        raise ValueError(
            f"Feature flips need binary features, but node {node} has {x[node, column]:g} in "
            f"column {column}. Use features=False, or feature_pgd for continuous features."
        )


class FeatureFlips:
    """Scores and applies flips of the features ``x`` [N, F], for surrogate weights [F, C]."""

    def __init__(self, x: np.ndarray, weight: np.ndarray) -> None:
        self.clean, self.weight = x != 0, weight.astype(np.float64)
        words = sp.csr_array(self.clean).astype(np.float32)
        together = (words.T @ words).tocoo()
        off_diagonal = together.row != together.col
        ends = together.row[off_diagonal], together.col[off_diagonal]
        self.inverse_degree = 1 / (np.bincount(ends[0], minlength=x.shape[1]) + 1e-8)
        self.walk = sp.csr_array((self.inverse_degree[ends[0]], ends), shape=together.shape)
        self.open: dict[int, np.ndarray] = {}

    def admissible(self, node: int) -> np.ndarray:
        """Mark the features [F] that the node may still flip (Zügner et al. 2018, Eq. 12).

        Any may be dropped. One may be added if a walker on the co-occurrence graph, starting from
        the node's features, reaches it with over half the largest possible probability.
        """
        if node not in self.open:
            own = np.flatnonzero(self.clean[node])
            reached = self.walk[own].sum(0)
            self.open[node] = self.clean[node] | (reached > self.inverse_degree[own].sum() / 2)
        return self.open[node]

    def _changes(self, node: int, columns: np.ndarray | int) -> np.ndarray:
        return np.where(self.clean[node, columns], -1, 1)[..., None] * self.weight[columns]

    def best(self, graph: RunningGraph, target: int, label: int, node: int) -> tuple[float, int]:
        """Return the lowest margin that one of the node's flips gives, and its column."""
        columns = np.flatnonzero(self.admissible(node))
        if len(columns) == 0:
            return np.inf, -1
        reach = (
            two_hop_weights(graph, target)[node] * graph.root[graph.degree[[target, node]]].prod()
        )
        logits = logits_of(graph, target) + reach * self._changes(node, columns)
        margins = logits[:, label] - np.delete(logits, label, axis=1).max(1)
        return margins.min(), columns[margins.argmin()]

    def flip(self, graph: RunningGraph, node: int, column: int) -> None:
        shift_row(graph, node, self._changes(node, column))
        self.open[node][column] = False
