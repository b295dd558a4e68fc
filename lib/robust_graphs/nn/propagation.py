"""The normalised adjacency, and what is computed by multiplying with it."""

from typing import Protocol

import torch
from torch import Tensor

from robust_graphs.nn.sparse import Pattern, SparseMatrix


class Operator(Protocol):
    """Anything that mixes the rows of a dense matrix: [N, d] to [M, d]."""

    def __matmul__(self, dense: Tensor, /) -> Tensor: ...


def looped_pattern(edge_index: Tensor, num_nodes: int) -> Pattern:
    """Return the pattern of ``A + I``: the edges in their order, then one loop per node."""
    loops = torch.arange(num_nodes, device=edge_index.device)
    sources, targets = torch.cat([edge_index, loops.expand(2, -1)], dim=1)
    return Pattern(targets, sources, (num_nodes, num_nodes))


def looped_adjacency(edge_index: Tensor, num_nodes: int, edge_weight: Tensor) -> SparseMatrix:
    """Return ``A + I``, not normalised."""
    values = torch.cat([edge_weight, edge_weight.new_ones(num_nodes)])
    return SparseMatrix(looped_pattern(edge_index, num_nodes), values)


def degrees(pattern: Pattern, edge_weight: Tensor) -> Tensor:
    """Return the row sums [N] of ``A + I``, given a looped pattern and its edges' weights [E]."""
    ones = edge_weight.new_ones(pattern.shape[0])
    return ones.index_add(0, pattern.rows[: len(edge_weight)], edge_weight)


def normalize(pattern: Pattern, edge_weight: Tensor) -> SparseMatrix:
    """Return ``Â = D^-1/2 (A + I) D^-1/2``, given a looped pattern and its edges' weights [E]."""
    scale = degrees(pattern, edge_weight).rsqrt()
    weights = torch.cat([edge_weight, torch.ones_like(scale)])
    row_scale, column_scale = (
        scale.index_select(0, end) for end in (pattern.rows, pattern.columns)
    )
    return SparseMatrix(pattern, row_scale * weights * column_scale)


def normalized_adjacency(
    edge_index: Tensor, num_nodes: int, edge_weight: Tensor | None = None
) -> SparseMatrix:
    """Return ``Â = D^-1/2 (A + I) D^-1/2`` of edges [2, E] that hold no self-loop."""
    if edge_weight is None:
        edge_weight = torch.ones(edge_index.shape[1], device=edge_index.device)
    return normalize(looped_pattern(edge_index, num_nodes), edge_weight)


def edge_mask(adjacency: SparseMatrix, rate: float) -> Tensor:
    """Return weights [E] that are 0 with probability ``rate``, for each direction of each edge."""
    edges = len(adjacency.values) - adjacency.shape[0]
    return torch.rand(edges, device=adjacency.values.device).ge_(rate)


def drop_edges(adjacency: SparseMatrix, rate: float) -> SparseMatrix:
    """Drop edges of an unweighted graph's ``Â`` at random, and normalise again."""
    return normalize(adjacency.pattern, edge_mask(adjacency, rate)) if rate else adjacency


class PageRank:
    """Personalised PageRank as an operator: ``h ← (1 − restart) Â h + restart · h₀``, repeated."""

    def __init__(self, adjacency: SparseMatrix, restart: float = 0.1, steps: int = 10) -> None:
        self.onward = SparseMatrix(adjacency.pattern, (1 - restart) * adjacency.values)
        self.restart, self.steps = restart, steps

    def __matmul__(self, dense: Tensor) -> Tensor:
        spread = dense
        for _ in range(self.steps):
            spread = (self.onward @ spread).add_(dense, alpha=self.restart)
        return spread
