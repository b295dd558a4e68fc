"""Single-domain pretraining: learn on the target without labels, then probe the frozen encoder."""

from dataclasses import dataclass
from typing import Any

from torch import nn
from torch_geometric.data import Data

from robust_graphs.encoders.base import Encoder
from robust_graphs.encoders.dgi import DGI
from robust_graphs.encoders.graphcl import GraphCL
from robust_graphs.fewshot.base import SCALING, Classifier, Episode
from robust_graphs.fewshot.supervised import gcn_function
from robust_graphs.nn.heads import fit_probe
from robust_graphs.nn.model import GraphFunction
from robust_graphs.nn.propagation import normalized_adjacency
from robust_graphs.nn.receptive_field import ReceptiveField


@dataclass(kw_only=True, eq=False)
class DGIClassifier(Classifier):
    """DGI and a linear probe. ``pretrain_seed`` seeds DGI, so that all splits can share one run."""

    name = "dgi"

    width: int = 512
    pretrain_epochs: int = 300
    pretrain_seed: int = 0

    def encoder(self, **settings: Any) -> Encoder:
        """Return the unfitted encoder."""
        return DGI(**settings)

    def learn_on(self, graph: Data) -> None:
        """Train ``network``, a one-layer GCN, without labels."""
        encoder = self.encoder(
            scaling=SCALING,
            width=self.width,
            epochs=self.pretrain_epochs,
            seed=self.pretrain_seed,
            device=self.device,
            precision=self.precision,
        )
        self.network = encoder.fit(graph).network.gcn

    def adapt(self, episode: Episode) -> nn.Module:
        graph = episode.graph
        self.learn_on(graph)
        adjacency = normalized_adjacency(graph.edge_index, graph.num_nodes)
        field = ReceptiveField(adjacency.pattern, episode.readout, layers=1)
        supports = field.readout @ self.network(graph.x[field.nodes], field.hops(adjacency))
        return fit_probe(supports, episode.labels, self.seed)

    def embedder(self, graph: Data) -> GraphFunction:
        return gcn_function(self.network)


@dataclass(kw_only=True, eq=False)
class GraphCLClassifier(DGIClassifier):
    """GraphCL and a linear probe."""

    name = "graphcl"

    augmentation: float = 0.1

    def encoder(self, **settings: Any) -> Encoder:
        return GraphCL(augmentation=self.augmentation, **settings)
