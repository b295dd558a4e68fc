"""The loop of every baseline that takes gradient steps on the supports."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from robust_graphs.fewshot.base import Classifier, Episode
from robust_graphs.nn.heads import NearestPrototype
from robust_graphs.nn.training import train

SupportEmbeddings = Callable[[], Tensor]


@dataclass(kw_only=True, eq=False)
class Tuned(Classifier):
    """Minimises cross-entropy on the supports. After ``fit``: ``network``, and ``losses`` by epoch."""

    epochs: int = 200
    learning_rate: float = 0.01
    weight_decay: float = 0.0

    def build(self, episode: Episode) -> Any:
        """Return the network as it stands before it sees a label."""
        raise NotImplementedError

    def on_supports(self, network: Any, episode: Episode) -> SupportEmbeddings:
        """Return the function that gives the supports' embeddings [k, d], doing no needless work."""
        raise NotImplementedError

    def head_for(self, z: Tensor, labels: Tensor) -> nn.Module:
        """Return the module from embeddings to logits. By default they are the same."""
        return nn.Identity()

    def penalty(self, network: Any, logits: Tensor) -> Tensor | float:
        """Return what is added to the cross-entropy."""
        return 0.0

    def adapt(self, episode: Episode) -> nn.Module:
        network, labels = self.build(episode).to(self.device), episode.labels
        embed = self.on_supports(network, episode)

        def loss() -> Tensor:
            z = embed()
            logits = self.head_for(z, labels)(z)
            return F.cross_entropy(logits, labels) + self.penalty(network, logits)

        self.losses = train(network, loss, self.epochs, self.learning_rate, self.weight_decay)
        self.network = network.requires_grad_(False)
        return self.head_for(embed(), labels)


@dataclass(kw_only=True, eq=False)
class PromptTuned(Tuned):
    """Tunes a prompt around a frozen encoder, and classifies by cosine to the class means."""

    epochs: int = 50
    temperature: float = 1.0

    def head_for(self, z: Tensor, labels: Tensor) -> nn.Module:
        return NearestPrototype(z, labels, self.temperature)
