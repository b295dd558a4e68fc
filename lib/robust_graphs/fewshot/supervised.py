"""Networks trained from scratch on the support labels."""

from collections.abc import Callable
from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data

from robust_graphs.fewshot.base import Classifier, Episode
from robust_graphs.nn.gcn import GCN
from robust_graphs.nn.model import GraphFunction
from robust_graphs.nn.propagation import normalized_adjacency
from robust_graphs.nn.receptive_field import ReceptiveField
from robust_graphs.nn.sparse import compact
from robust_graphs.nn.training import train


@dataclass(kw_only=True, eq=False)
class Supervised(Classifier):
    """Kipf and Welling's training settings, and cross-entropy on the supports."""

    precision: str = "fp32"
    epochs: int = 200
    learning_rate: float = 0.01
    weight_decay: float = 5e-4

    def _train(self, network: nn.Module, logits: Callable[[], Tensor], labels: Tensor) -> None:
        settings = self.epochs, self.learning_rate, self.weight_decay
        train(
            network, lambda: F.cross_entropy(logits(), labels), *settings, precision=self.precision
        )
        self.network = network.requires_grad_(False)


@dataclass(kw_only=True, eq=False)
class GCNClassifier(Supervised):
    """A two-layer GCN, trained on the supports' receptive field. Its embeddings are its logits."""

    name = "gcn"

    width: int = 64
    dropout: float = 0.5

    def adapt(self, episode: Episode) -> nn.Module:
        graph = episode.graph
        adjacency = normalized_adjacency(graph.edge_index, graph.num_nodes)
        field = ReceptiveField(adjacency.pattern, episode.readout, layers=2)
        x, hops = compact(graph.x[field.nodes]), field.hops(adjacency)
        sizes = [graph.num_features, self.width, episode.num_classes]
        network = GCN(sizes, nn.ReLU, activate_last=False, dropout=self.dropout).to(self.device)
        self._train(network, lambda: field.readout @ network(x, hops), episode.labels)
        return nn.Identity()

    def embedder(self, graph: Data) -> GraphFunction:
        network = self.network
        return lambda x, edges, weights: network(x, normalized_adjacency(edges, len(x), weights))


@dataclass(kw_only=True, eq=False)
class ModuleClassifier(Supervised):
    """A user's module: ``factory(features, classes)`` builds it.

    It is called as ``module(x, edge_index, edge_weight)`` and returns logits [N, classes].
    """

    name = "module"

    factory: Callable[[int, int], nn.Module]

    def adapt(self, episode: Episode) -> nn.Module:
        graph, weights = episode.graph, episode.graph.x.new_ones(episode.graph.num_edges)
        network = self.factory(graph.num_features, episode.num_classes).to(self.device)
        inputs = graph.x, graph.edge_index, weights
        self._train(network, lambda: episode.readout @ network(*inputs), episode.labels)
        return nn.Identity()

    def embedder(self, graph: Data) -> GraphFunction:
        return self.network
