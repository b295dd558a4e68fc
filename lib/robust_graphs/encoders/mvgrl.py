"""MVGRL (Hassani and Khasahmadi, 2020)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from robust_graphs.encoders.base import Encoder, EpochLoss
from robust_graphs.nn.gcn import GCN
from robust_graphs.nn.losses import BilinearCritic, graph_summary, shuffle_rows
from robust_graphs.nn.propagation import PageRank, normalized_adjacency
from robust_graphs.nn.sparse import Features, SparseMatrix, compact


class TwoScales(nn.Module):
    """One GCN layer on the adjacency and one on its PageRank diffusion; the embedding is the sum."""

    def __init__(self, features: int, width: int, restart: float) -> None:
        super().__init__()
        self.local, self.diffuse = GCN([features, width]), GCN([features, width])
        self.restart = restart

    def views(self, adjacency: SparseMatrix) -> list[tuple[GCN, SparseMatrix | PageRank]]:
        return [(self.local, adjacency), (self.diffuse, PageRank(adjacency, self.restart))]

    def project(self, x: Features) -> Tensor:
        return torch.stack([self.local.project(x), self.diffuse.project(x)])

    def propagate(self, projected: Tensor, adjacency: SparseMatrix) -> Tensor:
        views = zip(self.views(adjacency), projected, strict=True)
        local, diffuse = (gcn.propagate(own, operator) for (gcn, operator), own in views)
        return local + diffuse


@dataclass(kw_only=True, eq=False)
class MVGRL(Encoder):
    """Contrasts the nodes of each view with the other view's summary of the graph.

    The diffusion is ten steps of power iteration on the whole graph, in place of the authors'
    dense inverse and sampled subgraphs.
    """

    name = "mvgrl"

    epochs: int = 300
    patience: int | None = 20
    restart: float = 0.2

    def build(self, features: int) -> nn.ModuleDict:
        gcn = TwoScales(features, self.width, self.restart)
        return nn.ModuleDict({"gcn": gcn, "critic": BilinearCritic(self.width)})

    def objective(self, network: nn.ModuleDict, graph: Data) -> EpochLoss:
        x, adjacency = compact(graph.x), normalized_adjacency(graph.edge_index, graph.num_nodes)
        scales, critic = network["gcn"], network["critic"]
        assert isinstance(scales, TwoScales)
        views = scales.views(adjacency)

        def loss() -> Tensor:
            pairs = []
            for gcn, operator in views:
                projected = gcn.project(x)
                pairs.append(
                    [gcn.propagate(h, operator) for h in (projected, shuffle_rows(projected))]
                )
            local, diffuse = pairs
            across = critic(graph_summary(diffuse[0]), *local)
            return (across + critic(graph_summary(local[0]), *diffuse)) / 2

        return loss
