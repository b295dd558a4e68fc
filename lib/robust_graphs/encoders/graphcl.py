"""GraphCL for nodes (You et al., 2020)."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch_geometric.data import Data

from robust_graphs.encoders.base import EpochLoss
from robust_graphs.encoders.dgi import Infomax, InfomaxEncoder
from robust_graphs.nn.losses import graph_summary, shuffle_rows
from robust_graphs.nn.propagation import drop_edges, normalized_adjacency
from robust_graphs.nn.sparse import compact


@dataclass(kw_only=True, eq=False)
class GraphCL(InfomaxEncoder):
    """DGI against the summaries of two augmented views: edges dropped, and nodes masked."""

    name = "graphcl"

    augmentation: float = 0.1

    def objective(self, network: Infomax, graph: Data) -> EpochLoss:
        x, adjacency = compact(graph.x), normalized_adjacency(graph.edge_index, graph.num_nodes)
        gcn = network.gcn

        def loss() -> Tensor:
            projected = gcn.project(x)
            kept = torch.rand_like(projected[:, :1], dtype=torch.float32) >= self.augmentation
            views = (
                gcn.propagate(projected, drop_edges(adjacency, self.augmentation)),
                gcn.propagate(projected * kept, adjacency),
            )
            # As released, the views' scores are added, and a score is linear in its summary.
            summary = graph_summary(views[0]) + graph_summary(views[1])
            corrupted = gcn.propagate(shuffle_rows(projected), adjacency)
            return network.critic(summary, gcn.propagate(projected, adjacency), corrupted)

        return loss
