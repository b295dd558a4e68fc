"""The encoder of MDGPT, BRIDGE and MDGFM, and the feature prompts that steer it once frozen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from robust_graphs.fewshot.base import Episode
from robust_graphs.fewshot.multi_domain import MultiDomain
from robust_graphs.fewshot.tuning import PromptTuned, SupportEmbeddings
from robust_graphs.nn.gcn import PReLU, glorot
from robust_graphs.nn.model import GraphFunction, reusing
from robust_graphs.nn.propagation import normalized_adjacency
from robust_graphs.nn.receptive_field import ReceptiveField
from robust_graphs.nn.sparse import SparseMatrix


class Backbone(nn.Module):
    """Three GCN layers, the last two residual: ``H ← H + PReLU(Â H W + b)``.

    Their weights start as the identity, so that like SA²GFM's experts it starts out by propagating.
    """

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.weights = nn.ParameterList(
            [glorot(width, hidden), torch.eye(hidden), torch.eye(hidden)]
        )
        self.biases = nn.ParameterList(torch.zeros(hidden) for _ in self.weights)
        self.activations = nn.ModuleList(PReLU() for _ in self.weights)

    def _layer(self, layer: int, gathered: Tensor) -> Tensor:
        return self.activations[layer](
            torch.addmm(self.biases[layer], gathered, self.weights[layer])
        )

    def forward(self, smoothed: Tensor, hops: Sequence[SparseMatrix]) -> Tensor:
        """Return the embeddings, given the first hop's ``Â X`` and the other two hops."""
        hidden = self._layer(0, smoothed)
        for layer, hop in enumerate(hops, 1):
            hidden = hidden[: hop.shape[0]] + self._layer(layer, hop @ hidden)
        return hidden


@dataclass(kw_only=True, eq=False)
class FeaturePrompted(PromptTuned, MultiDomain):
    """Tunes a network that has a frozen ``backbone``, and whose call gives a weight for each column.

    Weighting columns commutes with ``Â``, so the first hop is taken once and for all.
    """

    learning_rate: float = 0.003

    def prepared(self, graph: Data) -> Data:
        adjacency = normalized_adjacency(graph.edge_index, graph.num_nodes)
        return Data(x=adjacency @ graph.x, edge_index=graph.edge_index, hops=[adjacency] * 2)

    def on_supports(self, network: Any, episode: Episode) -> SupportEmbeddings:
        graph = episode.graph
        adjacency = normalized_adjacency(graph.edge_index, graph.num_nodes)
        field = ReceptiveField(adjacency.pattern, episode.readout, layers=2)
        smoothed, hops = (adjacency @ self.projection(graph.x))[field.nodes], field.hops(adjacency)
        return lambda: field.readout @ network.backbone(smoothed * network(), hops)

    def embedder(self, graph: Data) -> GraphFunction:
        network, project = self.network, reusing(self.projection)

        def embed(x: Tensor, edge_index: Tensor, edge_weight: Tensor) -> Tensor:
            adjacency = normalized_adjacency(edge_index, len(x), edge_weight)
            return network.backbone((adjacency @ project(x)) * network(), [adjacency] * 2)

        return embed
