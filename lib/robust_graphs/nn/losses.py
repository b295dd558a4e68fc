"""Contrastive losses."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def jensen_shannon_loss(positive: Tensor, negative: Tensor) -> Tensor:
    """Return ``−(E log σ(positive) + E log(1 − σ(negative))) / 2`` for a critic's scores."""
    return (F.softplus(-positive.float()).mean() + F.softplus(negative.float()).mean()) / 2


class BilinearCritic(nn.Module):
    """``D(z, s) = zᵀ W s + b``: one product for the summaries, then a row-wise dot."""

    def __init__(self, width: int) -> None:
        super().__init__()
        bound = (6 / (width * width + width)) ** 0.5  # Glorot's, for nn.Bilinear's [1, d, d]
        self.weight = nn.Parameter(torch.empty(width, width).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(()))

    def keys(self, summaries: Tensor) -> Tensor:
        """Return ``W s`` for one summary [d] or one per node [N, d]."""
        return summaries @ self.weight

    def score(self, z: Tensor, keys: Tensor) -> Tensor:
        """Return the scores [N] of embeddings [N, d]."""
        if keys.dim() == 1 and z.dtype == keys.dtype == torch.float32:
            return z @ keys + self.bias  # a third of the passes over z
        return (z * keys).sum(1).float() + self.bias

    def loss(self, keys: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        """Return the loss of telling true embeddings [N, d] from corrupted ones."""
        return jensen_shannon_loss(self.score(positive, keys), self.score(negative, keys))

    def forward(self, summaries: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        return self.loss(self.keys(summaries), positive, negative)


def graph_summary(z: Tensor) -> Tensor:
    """Return DGI's one summary [d] of all embeddings [N, d]: ``σ(mean z)``."""
    return z.mean(0).sigmoid()


def shuffle_rows(x: Tensor) -> Tensor:
    """Return DGI's corruption: every node gets another node's row."""
    return _Permute.apply(x, torch.randperm(len(x), device=x.device))


class _Permute(torch.autograd.Function):
    # Indexing's backward pass accumulates, several times more slowly than a second gather.
    @staticmethod
    def forward(context: Any, x: Tensor, order: Tensor) -> Tensor:
        context.inverse = order.argsort()
        return x.index_select(0, order)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient.index_select(0, context.inverse), None


class _LogPartition(torch.autograd.Function):
    # Value and gradient come from one pass over blocks of rows, so no N×N matrix is ever held.
    @staticmethod
    def forward(context: Any, z: Tensor, temperature: float) -> Tensor:
        total = z.new_zeros((), dtype=torch.promote_types(z.dtype, torch.float32))
        gradient = torch.zeros_like(z, dtype=total.dtype)
        for start in range(0, len(z), 512):
            block = z[start : start + 512]
            weights = (block / temperature) @ z.T
            weights.diagonal(start).fill_(-torch.inf)
            sums = weights.exp_().sum(1, keepdim=True).to(total.dtype)
            total += sums.log().sum()
            gradient[start : start + 512] += (weights @ z) / sums
            gradient += weights.T @ (block / sums).to(weights.dtype)
        context.gradient = gradient / (temperature * len(z))
        return total / len(z)

    @staticmethod
    def backward(context: Any, outer: Tensor) -> tuple[Tensor, None]:
        return outer * context.gradient, None


def two_view_info_nce(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """Return GRACE's loss on two views [N, d] of the same nodes.

    With ``s`` the cosine over the temperature and ``i'`` the other view of row ``i``::

        mean over all 2N rows i of  −log( exp s(i, i') / Σ_{j ≠ i} exp s(i, j) )
    """
    if temperature < 0.02:
        raise ValueError(f"A temperature under 0.02 overflows; got {temperature}.")
    z = F.normalize(torch.cat([first, second]), dim=1)
    agreement = (z[: len(first)] * z[len(first) :]).sum(1).mean() / temperature
    return _LogPartition.apply(z, temperature) - agreement
