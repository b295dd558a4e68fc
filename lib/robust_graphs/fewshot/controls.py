"""Controls with no training: a method that does not beat them has not earned its cost."""

from dataclasses import dataclass

from torch import Tensor, nn
from torch_geometric.data import Data

from robust_graphs.data.cache import cached
from robust_graphs.fewshot.base import Classifier, Episode
from robust_graphs.nn.heads import NearestPrototype
from robust_graphs.nn.model import GraphFunction
from robust_graphs.nn.propagation import PageRank, normalized_adjacency
from robust_graphs.structure.alignment import Projection


@cached
def _projection(x: Tensor, width: int) -> Projection:
    return Projection(x, width)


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
        self.projection = _projection(graph.x, self.width)
        z = self.embedder(graph)(graph.x, graph.edge_index, graph.x.new_ones(graph.num_edges))
        return NearestPrototype(episode.readout @ z, episode.labels, centre=z.mean(0))

    def embedder(self, graph: Data) -> GraphFunction:
        project = self.projection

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
