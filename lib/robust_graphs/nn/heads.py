"""From embeddings to classes: a linear probe, or the nearest class mean."""

import torch.nn.functional as F
from torch import Tensor, nn

from robust_graphs.nn.training import seeded, train


def fit_probe(z: Tensor, labels: Tensor, seed: int = 0) -> nn.Linear:
    """Fit logistic regression to embeddings [k, d] as DGI and RGIB do: 100 Adam steps at 0.01."""
    with seeded(seed):
        probe = nn.Linear(z.shape[1], int(labels.max()) + 1)
        nn.init.xavier_uniform_(probe.weight)
        nn.init.zeros_(probe.bias)
    train(probe.to(z.device), lambda: F.cross_entropy(probe(z), labels), 100, 0.01)
    return probe.requires_grad_(False)


class NearestPrototype(nn.Module):
    """Logits ``cos(z − centre, prototype − centre) / τ``; a prototype is a class's mean [d].

    The default centre is the mean of the prototypes.
    """

    centre: Tensor
    directions: Tensor

    def __init__(
        self, z: Tensor, labels: Tensor, temperature: float = 0.1, centre: Tensor | None = None
    ) -> None:
        super().__init__()
        members = F.one_hot(labels).T.to(z)
        prototypes = members @ z / members.sum(1, keepdim=True)
        self.register_buffer("centre", prototypes.mean(0) if centre is None else centre)
        self.register_buffer("directions", F.normalize(prototypes - self.centre) / temperature)

    def forward(self, z: Tensor) -> Tensor:
        return F.normalize(z - self.centre) @ self.directions.T
