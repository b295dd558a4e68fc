"""SA²GFM's experts, and their self-supervised information bottleneck (Eq. 3 to 7, Algorithm 1)."""

from dataclasses import dataclass
from itertools import cycle

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from robust_graphs.data.cache import cached
from robust_graphs.nn.gcn import PReLU, glorot
from robust_graphs.nn.link_contrast import link_info_nce, sample_pairs
from robust_graphs.nn.propagation import Operator, normalized_adjacency
from robust_graphs.nn.sparse import SparseMatrix, dropout
from robust_graphs.nn.training import seeded, train
from robust_graphs.structure.partitions import parts

INITIAL_LOG_VARIANCE = -3.0


class Expert(nn.Module):
    """A residual two-layer GCN with a Gaussian output::

        H = PReLU(Â X' W₁ + b)        μ = Â (Â X' + H W_μ)        log σ² = Â H W_σ + b_σ

    ``W_μ`` starts at zero, so an untrained expert is plain two-hop propagation.
    """

    prototype: Tensor

    def __init__(self, width: int = 64, hidden: int = 256) -> None:
        super().__init__()
        self.weight, self.bias = glorot(width, hidden), nn.Parameter(torch.zeros(hidden))
        self.activation = PReLU()
        self.to_mean = nn.Parameter(torch.zeros(hidden, width))
        self.to_log_variance = nn.Parameter(torch.zeros(hidden, width))
        self.log_variance_bias = nn.Parameter(torch.full((width,), INITIAL_LOG_VARIANCE))
        self.register_buffer("prototype", torch.zeros(width))  # mean μ on its own graph (Eq. 8)

    def hidden(self, smoothed: Tensor) -> Tensor:
        """Return ``H`` from ``Â X'``."""
        return self.activation(torch.addmm(self.bias, smoothed, self.weight))

    def forward(self, smoothed: Tensor) -> Tensor:
        """Return ``μ`` short of its last hop, from ``Â X'``. Experts can be mixed before that hop."""
        return smoothed + self.hidden(smoothed) @ self.to_mean

    def posterior(self, smoothed: Tensor, adjacency: Operator) -> tuple[Tensor, Tensor]:
        """Return ``μ`` and ``log σ²``, both [N, width], from ``Â X'``."""
        hidden = dropout(self.hidden(smoothed), 0.2 * self.training)
        mean = adjacency @ (smoothed + hidden @ self.to_mean)
        log_variance = adjacency @ (hidden @ self.to_log_variance) + self.log_variance_bias
        return mean.float(), log_variance.float()


def sample(mean: Tensor, log_variance: Tensor) -> Tensor:
    """Return ``z = μ + ε ⊙ σ`` (Eq. 6)."""
    return mean + torch.randn_like(mean) * (log_variance / 2).exp()


def gaussian_kl(mean: Tensor, log_variance: Tensor) -> Tensor:
    """Return Eq. 5, ``KL[N(μ, σ²) ‖ N(0, I)]``: summed over dimensions, averaged over nodes."""
    return (mean.square() + log_variance.exp() - 1 - log_variance).sum(1).mean() / 2


@dataclass(frozen=True)
class Pretraining:
    """Eq. 7 for one graph: ``InfoNCE + λ_IB · KL``. Without the ``bottleneck``, InfoNCE on ``μ``."""

    epochs: int = 100
    learning_rate: float = 0.001
    temperature: float = 1.0
    ib_weight: float = 0.01
    bottleneck: bool = True
    negatives: int = 50
    hidden: int = 256
    seed: int = 0
    precision: str = "fp32"

    def loss(
        self, expert: Expert, smoothed: Tensor, adjacency: SparseMatrix, edges: Tensor
    ) -> Tensor:
        mean, log_variance = expert.posterior(smoothed, adjacency)
        z = sample(mean, log_variance) if self.bottleneck else mean
        contrast = link_info_nce(z, *sample_pairs(edges, len(z), self.negatives), self.temperature)
        return contrast + self.bottleneck * self.ib_weight * gaussian_kl(mean, log_variance)

    def run(self, features: Tensor, edge_index: Tensor) -> Expert:
        """Return a frozen expert trained on ``X'`` [N, width] and sorted edges. Cached.

        A large graph is cut into ``parts``, and each epoch trains on the next.
        """
        return _trained_expert(self, features, edge_index)


@cached
def _trained_expert(settings: Pretraining, features: Tensor, edges: Tensor) -> Expert:
    def inputs(x: Tensor, edge_index: Tensor) -> tuple[Tensor, SparseMatrix, Tensor]:
        adjacency = normalized_adjacency(edge_index, len(x))
        return adjacency @ x, adjacency, edge_index

    turns = cycle(inputs(p.x, p.edge_index) for p in parts(Data(x=features, edge_index=edges)))
    with seeded(settings.seed):
        expert = Expert(features.shape[1], settings.hidden).to(features.device)
        train(
            expert,
            lambda: settings.loss(expert, *next(turns)),
            settings.epochs if edges.numel() else 0,
            settings.learning_rate,
            precision=settings.precision,
        )
    expert.requires_grad_(False)
    smoothed, adjacency, _ = inputs(features, edges)
    expert.prototype = (adjacency @ expert(smoothed)).mean(0)
    return expert
