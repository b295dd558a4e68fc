"""Deep Graph Infomax (Veličković et al., 2019)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from robust_graphs.encoders.base import Encoder, EpochLoss
from robust_graphs.nn.gcn import GCN
from robust_graphs.nn.losses import BilinearCritic, graph_summary, shuffle_rows
from robust_graphs.nn.propagation import Operator, drop_edges, normalized_adjacency
from robust_graphs.nn.sparse import compact


class Infomax(nn.Module):
    """A one-layer GCN, and a critic that tells its embeddings from those of shuffled features."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.gcn, self.critic = GCN([features, width]), BilinearCritic(width)

    def forward(self, projected: Tensor, adjacency: Operator) -> Tensor:
        """Return the loss, given ``X W₁`` [N, d]."""
        z = self.gcn.propagate(projected, adjacency)
        corrupted = self.gcn.propagate(shuffle_rows(projected), adjacency)
        return self.critic(graph_summary(z), z, corrupted)


@dataclass(kw_only=True, eq=False)
class InfomaxEncoder(Encoder):
    """DGI's network, schedule and loss, which its defended forms share."""

    epochs: int = 300
    patience: int | None = 20

    def build(self, features: int) -> Infomax:
        return Infomax(features, self.width)

    def objective(self, network: Infomax, graph: Data) -> EpochLoss:
        x, weights = compact(graph.x), torch.ones(graph.num_edges, device=self.device)
        adjacency = self.adjacency(graph)(graph.edge_index, weights)
        return lambda: network(network.gcn.project(x), adjacency)


@dataclass(kw_only=True, eq=False)
class DGI(InfomaxEncoder):
    """Maximises the mutual information between each node and one summary of the graph.

    ``edge_drop`` gives it the augmentation of RGIB's released code, for a like-for-like comparison.
    """

    name = "dgi"

    edge_drop: float = 0.0

    def objective(self, network: Infomax, graph: Data) -> EpochLoss:
        x, adjacency = compact(graph.x), normalized_adjacency(graph.edge_index, graph.num_nodes)
        return lambda: network(network.gcn.project(x), drop_edges(adjacency, self.edge_drop))
