"""The graph auto-encoder (Kipf and Welling, 2016)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from robust_graphs.data.edges import one_direction
from robust_graphs.encoders.base import Encoder, EpochLoss
from robust_graphs.nn.gcn import GCN
from robust_graphs.nn.losses import jensen_shannon_loss
from robust_graphs.nn.propagation import normalized_adjacency
from robust_graphs.nn.sparse import Pattern, compact


@dataclass(kw_only=True, eq=False)
class GAE(Encoder):
    """Tells edges from as many random pairs by the inner product of their ends' embeddings."""

    name = "gae"

    width: int = 16
    learning_rate: float = 0.01
    precision: str = "fp32"  # its layers are too narrow to gain from bf16

    def build(self, features: int) -> nn.ModuleDict:
        sizes = [features, 2 * self.width, self.width]
        return nn.ModuleDict({"gcn": GCN(sizes, nn.ReLU, activate_last=False)})

    def objective(self, network: nn.ModuleDict, graph: Data) -> EpochLoss:
        if graph.num_edges == 0:
            raise ValueError("GAE learns to reconstruct edges, and this graph has none.")
        x, count = compact(graph.x), graph.num_nodes
        adjacency = normalized_adjacency(graph.edge_index, count)
        u, v = one_direction(graph.edge_index)
        edges = Pattern(u, v, (count, count))

        def loss() -> Tensor:
            z = network["gcn"](x, adjacency)
            first, second = (z.index_select(0, torch.randint_like(u, count)) for _ in range(2))
            return jensen_shannon_loss(edges.dots(z, z), (first * second).sum(1))

        return loss
