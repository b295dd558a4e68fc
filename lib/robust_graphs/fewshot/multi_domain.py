"""What the multi-domain baselines share: one encoder, pretrained on several graphs at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from torch import Tensor, nn
from torch_geometric.data import Data

from robust_graphs.data.cache import cached
from robust_graphs.fewshot.base import Episode
from robust_graphs.fewshot.tuning import Tuned
from robust_graphs.nn.training import seeded, train
from robust_graphs.structure.alignment import fit_projection
from robust_graphs.structure.partitions import parts

MAX_NODES = 4096  # of each source in one epoch


@dataclass(kw_only=True, eq=False)
class MultiDomain(Tuned):
    """Every graph's features are first projected onto its own ``width`` leading directions.

    A model that was given no sources pretrains on the target, without labels.
    """

    uses_sources = True

    width: int = 50
    hidden: int = 256
    pretrain_epochs: int = 60
    pretrain_rate: float = 0.0001
    pretrain_seed: int = 0

    def foundation(self, sources: int) -> Any:
        """Return the untrained module that pretraining on that many graphs trains."""
        raise NotImplementedError

    def pretext(self, foundation: Any, graphs: Sequence[Data]) -> Tensor:
        """Return one epoch's loss, given a projected part of each source."""
        raise NotImplementedError

    def prepared(self, graph: Data) -> Data:
        """Return a projected graph with whatever the method computes from it once."""
        return graph

    def adapter(self, foundation: Any, episode: Episode) -> Any:
        """Return the network that is tuned on the supports."""
        raise NotImplementedError

    def learn_from(self, sources: list[Data]) -> list[nn.Module]:
        # Splits and tasks share one pretraining, so neither may be in its cache key.
        return [_foundation(replace(self, seed=0, task="node"), sources)]

    def build(self, episode: Episode) -> Any:
        self.projection = fit_projection(episode.graph.x, self.width)
        return self.adapter((self.pretrained or self.learn_from([episode.graph]))[0], episode)


@cached
def _foundation(method: MultiDomain, sources: list[Data]) -> nn.Module:
    projected = [
        Data(x=fit_projection(g.x, method.width)(g.x), edge_index=g.edge_index) for g in sources
    ]
    pieces = [[method.prepared(part) for part in parts(g, MAX_NODES)] for g in projected]
    epochs = count()

    def loss() -> Tensor:
        epoch = next(epochs)
        return method.pretext(foundation, [own[epoch % len(own)] for own in pieces])

    with seeded(method.pretrain_seed):
        foundation = method.foundation(len(sources)).to(method.device)
        settings = method.pretrain_epochs, method.pretrain_rate
        train(foundation, loss, *settings, precision=method.precision)
    return foundation.requires_grad_(False)
