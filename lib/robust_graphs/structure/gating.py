"""Propagation that distrusts its edges: the part that the two stronger models share."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from robust_graphs.data.cache import cached
from robust_graphs.data.edges import both_directions
from robust_graphs.nn.propagation import PageRank, normalized_adjacency
from robust_graphs.nn.sparse import Pattern
from robust_graphs.structure.alignment import Projection
from robust_graphs.structure.neighbours import nearest_neighbours

NEIGHBOURS = 10
LEAK = 0.05
BLOCK = 2**22  # entries weighted at once, so that no temporary is the size of a large matrix


class Reader(nn.Module):
    """Feature rows [·, F] as unit vectors [·, width]: faint entries damped, rare columns raised, SVD.

    An entry is faint if it is under half the size of nine tenths of those in ``x``, as the changes of
    a gradient attack on sparse features are. Damping leaves it a slope, so it masks no gradient.
    """

    floor: Tensor
    rarity: Tensor

    def __init__(self, x: Tensor, width: int, damping: bool = True, idf: bool = True) -> None:
        super().__init__()
        blocks = x.split(max(BLOCK // x.shape[1], 1))
        sizes = torch.cat([F.normalize(block)[block != 0].abs() for block in blocks])
        smallest = sizes.kthvalue(len(sizes) // 10 + 1).values if len(sizes) else x.new_zeros(())
        self.register_buffer("floor", (damping * smallest / 2).clamp(min=1e-12))
        counts = torch.stack([block.count_nonzero(0) for block in blocks]).sum(0)
        self.register_buffer("rarity", 1 - idf * (counts.clamp(min=1) / len(x)).log())
        weighted = torch.empty_like(x)
        for block, place in zip(blocks, weighted.split(len(blocks[0])), strict=True):
            place.copy_(self._weighted(block))
        self.projection = Projection(weighted, width)

    def _weighted(self, x: Tensor) -> Tensor:
        x = F.normalize(x)
        return F.normalize(x * (x / self.floor).square().clamp(LEAK, 1) * self.rarity)

    def forward(self, x: Tensor) -> Tensor:
        blocks = x.split(max(BLOCK // x.shape[1], 1))
        return F.normalize(torch.cat([self.projection(self._weighted(block)) for block in blocks]))


@cached
def fit_reader(x: Tensor, width: int, damping: bool, idf: bool) -> Reader:
    """Return ``Reader(x, width, damping, idf)``. Cached."""
    return Reader(x, width, damping, idf)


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


def edge_cosines(rows: Tensor, edge_index: Tensor) -> Tensor:
    """Return, for each edge, the cosine of its ends' ``rows`` [N, k]: [E]."""
    unit = F.normalize(rows)
    return Pattern(edge_index[0], edge_index[1], (len(unit), len(unit))).dots(unit, unit)


def squared_distances(rows: Tensor, edge_index: Tensor) -> Tensor:
    """Return, for each edge, the squared distance between its ends' ``rows`` [N, k]: [E]."""
    (u, v), squares = edge_index, rows.square().sum(1)
    dots = Pattern(u, v, (len(rows), len(rows))).dots(rows, rows)
    return squares.index_select(0, u) + squares.index_select(0, v) - 2 * dots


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
