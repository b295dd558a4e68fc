"""Controls with no training: a method that does not beat them has not earned its cost."""

from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data

from robust_graphs.fewshot.base import Classifier, Episode
from robust_graphs.nn.heads import NearestPrototype
from robust_graphs.nn.model import GraphFunction, reusing
from robust_graphs.nn.propagation import PageRank, normalized_adjacency
from robust_graphs.structure.alignment import fit_projection


@dataclass(kw_only=True, eq=False)
class Prototypes(Classifier):
    """SVD of the features, personalised PageRank, centring, and the nearest class mean."""

    name = "prototypes"

    precision: str = "fp32"
    width: int = 64
    restart: float = 0.1
    steps: int = 10

    def adapt(self, episode: Episode) -> nn.Module:
        graph = episode.graph
        self.projection = fit_projection(graph.x, self.width)
        z = self.embedder(graph)(graph.x, graph.edge_index, episode.unit_weights)
        return NearestPrototype(episode.readout @ z, episode.labels, centre=z.mean(0))

    def embedder(self, graph: Data) -> GraphFunction:
        project = reusing(self.projection)

        def embed(x: Tensor, edge_index: Tensor, edge_weight: Tensor) -> Tensor:
            adjacency = normalized_adjacency(edge_index, len(x), edge_weight)
            return PageRank(adjacency, self.restart, self.steps) @ project(x)

        return embed


@dataclass(kw_only=True, eq=False)
class FeaturesOnly(Prototypes):
    """The same without propagation. It reads no edge, so no attack on edges can touch it."""

    name = "features-only"
    uses_edges = False

    steps: int = 0


class LogShares(nn.Module):
    """Logits whose softmax is each row's shares; a row of zeros gets equal ones."""

    def forward(self, scores: Tensor) -> Tensor:
        return (scores + 1e-9).log()


@dataclass(kw_only=True, eq=False)
class LabelPropagation(Classifier):
    """Personalised PageRank of the support labels (Zhou et al., 2004). It reads no feature.

    The labels stay on their nodes, so it predicts only on graphs of the same nodes.
    """

    name = "label-propagation"
    uses_features = False

    precision: str = "fp32"
    restart: float = 0.1
    steps: int = 30

    def adapt(self, episode: Episode) -> nn.Module:
        members = F.one_hot(episode.labels).float()
        self.known = episode.readout.T @ (members / members.sum(0))
        return LogShares()

    def embedder(self, graph: Data) -> GraphFunction:
        known = self.known
        if graph.num_nodes != len(known):
            raise ValueError(
                f"label-propagation was fitted on {len(known)} nodes, and can predict only those; "
                f"this graph has {graph.num_nodes}."
            )

        def embed(x: Tensor, edge_index: Tensor, edge_weight: Tensor) -> Tensor:
            adjacency = normalized_adjacency(edge_index, len(x), edge_weight)
            return PageRank(adjacency, self.restart, self.steps) @ known

        return embed
