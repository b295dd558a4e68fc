"""SA²GFM's routing between source experts and a null expert (Eq. 8 to 11)."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from robust_graphs.fewshot.expert import Expert
from robust_graphs.nn.sparse import SparseMatrix


def similarities(
    experts: Sequence[Expert], features: Tensor, adjacency: SparseMatrix, supports: SparseMatrix
) -> Tensor:
    """Return Eq. 8, shape [experts]: the cosine of the supports' mean to each source's mean.

    Each is taken in that expert's own space. ``supports`` is their readout [k, N].
    """
    smoothed = adjacency @ features
    means = [(supports @ (adjacency @ expert(smoothed))).mean(0) for expert in experts]
    cosines = [
        F.cosine_similarity(mean, e.prototype, 0) for mean, e in zip(means, experts, strict=True)
    ]
    return features.new_tensor(cosines)


class Router(nn.Module):
    """Eq. 9: ``α = softmax(R S + b)`` over the n sources and, last, the null expert.

    At first each source's logit is its similarity, and the null expert's is zero.
    """

    similarity: Tensor

    def __init__(self, similarity: Tensor) -> None:
        super().__init__()
        count = len(similarity)
        self.register_buffer("similarity", similarity)
        self.weight = nn.Parameter(torch.eye(count + 1, count))
        self.bias = nn.Parameter(torch.zeros(count + 1))

    def forward(self) -> Tensor:
        """Return the weights α [n + 1]."""
        return (self.weight @ self.similarity + self.bias).softmax(0)


def routing_entropy(weights: Tensor) -> Tensor:
    """Return Eq. 11, ``−Σ α log α``."""
    return -(weights * weights.clamp(min=1e-12).log()).sum()
