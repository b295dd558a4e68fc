"""Propagation that distrusts its edges: the part that the two stronger models share."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from robust_graphs.data.edges import both_directions
from robust_graphs.nn.propagation import PageRank, normalized_adjacency
from robust_graphs.nn.sparse import Pattern
from robust_graphs.structure.alignment import Projection
from robust_graphs.structure.neighbours import nearest_neighbours

NEIGHBOURS = 10


class Reader(nn.Module):
    """Feature rows [·, F] as unit vectors [·, width]: rare columns weighted up (IDF), then SVD."""

    rarity: Tensor

    def __init__(self, x: Tensor, width: int, idf: bool = True) -> None:
        super().__init__()
        frequency = x.count_nonzero(0).clamp(min=1) / len(x)
        self.register_buffer("rarity", 1 - idf * frequency.log())
        self.projection = Projection(F.normalize(x * self.rarity), width)

    def forward(self, x: Tensor) -> Tensor:
        return F.normalize(self.projection(F.normalize(x * self.rarity)))


class Ridge(nn.Module):
    """Ridge regression from rows [N, d] to centred targets [N, k], in closed form.

    The penalty is ``strength`` times the mean variance of a column, so it has no units.
    """

    weight: Tensor
    centre: Tensor

    def __init__(self, rows: Tensor, targets: Tensor, strength: float) -> None:
        super().__init__()
        self.register_buffer("centre", rows.mean(0))
        centred = rows - self.centre
        gram = centred.T @ centred
        gram.diagonal().add_(strength * gram.diagonal().mean() + 1e-9)
        self.register_buffer("weight", torch.linalg.solve(gram, centred.T @ targets).contiguous())

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.centre) @ self.weight


def agreement(opinions: Tensor, edge_index: Tensor) -> Tensor:
    """Return, for each edge, the cosine of its ends' rows of ``opinions`` [N, k], or 0 if negative."""
    unit = F.normalize(opinions)
    return Pattern(edge_index[0], edge_index[1], (len(unit), len(unit))).dots(unit, unit).relu()


class Diffusion:
    """PageRank over a graph's edges and each node's ten nearest in ``rows`` [N, d].

    Those ten together weigh ``near_weight`` edges. No attack on edges can take them away.
    """

    def __init__(self, rows: Tensor, near_weight: float, restart: float) -> None:
        self.near = both_directions(nearest_neighbours(rows, NEIGHBOURS if near_weight else 0))
        self.weights = rows.new_full(self.near.shape[1:], near_weight / (2 * NEIGHBOURS))
        self.num_nodes, self.restart = len(rows), restart

    def over(self, edge_index: Tensor, edge_weight: Tensor) -> PageRank:
        edges, weights = (
            torch.cat([edge_index, self.near], 1),
            torch.cat([edge_weight, self.weights]),
        )
        return PageRank(normalized_adjacency(edges, self.num_nodes, weights), self.restart)
