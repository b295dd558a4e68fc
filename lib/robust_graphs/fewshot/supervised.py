"""Networks trained from scratch on the support labels. Their embeddings are their logits."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import nn
from torch_geometric.data import Data

from robust_graphs.fewshot.base import Episode
from robust_graphs.fewshot.tuning import SupportEmbeddings, Tuned
from robust_graphs.nn.gcn import GCN
from robust_graphs.nn.model import GraphFunction, reusing
from robust_graphs.nn.propagation import normalized_adjacency
from robust_graphs.nn.receptive_field import ReceptiveField
from robust_graphs.nn.sparse import compact


@dataclass(kw_only=True, eq=False)
class Supervised(Tuned):
    """Kipf and Welling's training settings."""

    precision: str = "fp32"
    weight_decay: float = 5e-4


@dataclass(kw_only=True, eq=False)
class GCNClassifier(Supervised):
    """A two-layer GCN, trained on the supports' receptive field."""

    name = "gcn"

    width: int = 64
    dropout: float = 0.5

    def build(self, episode: Episode) -> GCN:
        sizes = [episode.graph.num_features, self.width, episode.num_classes]
        return GCN(sizes, nn.ReLU, activate_last=False, dropout=self.dropout)

    def on_supports(self, network: GCN, episode: Episode) -> SupportEmbeddings:
        graph = episode.graph
        adjacency = normalized_adjacency(graph.edge_index, graph.num_nodes)
        field = ReceptiveField(adjacency.pattern, episode.readout, layers=2)
        x, hops = compact(graph.x[field.nodes]), field.hops(adjacency)
        return lambda: field.readout @ network(x, hops)

    def embedder(self, graph: Data) -> GraphFunction:
        return gcn_function(self.network)


def gcn_function(gcn: GCN) -> GraphFunction:
    """Return a frozen GCN as a function of ``(x, edge_index, edge_weight)``."""
    project = reusing(gcn.project)
    return lambda x, edges, weights: gcn.propagate(
        project(x), normalized_adjacency(edges, len(x), weights)
    )


@dataclass(kw_only=True, eq=False)
class ModuleClassifier(Supervised):
    """A user's module: ``factory(features, classes)`` builds it.

    It is called as ``module(x, edge_index, edge_weight)`` and returns logits [N, classes].
    """

    name = "module"

    factory: Callable[[int, int], nn.Module]

    def build(self, episode: Episode) -> nn.Module:
        return self.factory(episode.graph.num_features, episode.num_classes)

    def on_supports(self, network: nn.Module, episode: Episode) -> SupportEmbeddings:
        inputs = episode.graph.x, episode.graph.edge_index, episode.unit_weights
        return lambda: episode.readout @ network(*inputs)

    def embedder(self, graph: Data) -> GraphFunction:
        return self.network
