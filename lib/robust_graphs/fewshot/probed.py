"""Single-domain pretraining: learn on the target without labels, then probe the frozen encoder."""

from dataclasses import dataclass

from torch import nn
from torch_geometric.data import Data

from robust_graphs.encoders.dgi import DGI
from robust_graphs.fewshot.base import SCALING, Classifier, Episode
from robust_graphs.nn.heads import fit_probe
from robust_graphs.nn.model import GraphFunction


@dataclass(kw_only=True, eq=False)
class DGIClassifier(Classifier):
    """DGI and a linear probe. ``pretrain_seed`` seeds DGI, so that all splits can share one run."""

    name = "dgi"

    width: int = 512
    pretrain_epochs: int = 300
    pretrain_seed: int = 0

    def adapt(self, episode: Episode) -> nn.Module:
        self.encoder = DGI(
            scaling=SCALING,
            width=self.width,
            epochs=self.pretrain_epochs,
            seed=self.pretrain_seed,
            device=self.device,
            precision=self.precision,
        ).fit(episode.graph)
        supports = episode.readout @ self.encoder.embed(episode.graph)
        return fit_probe(supports, episode.labels, self.seed)

    def embedder(self, graph: Data) -> GraphFunction:
        return self.encoder.differentiable(graph)
