"""DGI on a graph that is cleaned first, whenever it is embedded."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch_geometric.data import Data

from robust_graphs.encoders.base import AdjacencyOf
from robust_graphs.encoders.dgi import InfomaxEncoder
from robust_graphs.nn.propagation import normalized_adjacency
from robust_graphs.nn.sparse import Pattern, SparseMatrix
from robust_graphs.nn.training import seeded


def jaccard(x: Tensor, edge_index: Tensor) -> Tensor:
    """Return, for each edge, the share of its ends' non-zero features that both have: [E]."""
    present = (x != 0).float()
    both = Pattern(edge_index[0], edge_index[1], (len(x), len(x))).dots(present, present)
    return both / (present.sum(1)[edge_index].sum(0) - both).clamp(min=1)


@dataclass(kw_only=True, eq=False)
class JaccardDGI(InfomaxEncoder):
    """Drops the edges whose ends share almost no features (Wu et al., 2019)."""

    name = "dgi-jaccard"

    threshold: float = 0.01

    def adjacency(self, graph: Data) -> AdjacencyOf:
        return lambda edges, weights: normalized_adjacency(
            edges, graph.num_nodes, weights * (jaccard(graph.x, edges) >= self.threshold)
        )


class LowRankAdjacency:
    """``D^-1/2 (U Uᵀ A U Uᵀ + I) D^-1/2`` as an operator, for an orthonormal basis U [N, rank]."""

    def __init__(self, adjacency: SparseMatrix, basis: Tensor) -> None:
        self.basis, self.core = basis, basis.T @ (adjacency @ basis)
        # The approximation has negative entries; no degree may fall under the self-loop's 1.
        self.scale = (1 + self._approximate(torch.ones_like(basis[:, :1])).relu()).rsqrt()

    def _approximate(self, dense: Tensor) -> Tensor:
        return self.basis @ (self.core @ (self.basis.T @ dense))

    def __matmul__(self, dense: Tensor) -> Tensor:
        scale = self.scale.to(dense.dtype)
        scaled = scale * dense
        return scale * (self._approximate(scaled) + scaled)


@dataclass(kw_only=True, eq=False)
class LowRankDGI(InfomaxEncoder):
    """Replaces the adjacency by its truncated SVD (Entezari et al., 2020), kept in factors."""

    name = "dgi-svd"

    rank: int = 50

    def adjacency(self, graph: Data) -> AdjacencyOf:
        shape = (graph.num_nodes, graph.num_nodes)
        ones = torch.ones(graph.num_edges, device=self.device)
        sparse = torch.sparse_coo_tensor(graph.edge_index, ones, shape, check_invariants=False)
        with seeded(0):
            vectors = torch.svd_lowrank(sparse, min(2 * self.rank, shape[0]), niter=8)[0]
        return lambda edges, weights: LowRankAdjacency(
            SparseMatrix(Pattern(edges[1], edges[0], shape), weights), vectors[:, : self.rank]
        )
