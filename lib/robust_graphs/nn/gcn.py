"""The graph convolutional network that most methods here are built on."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from robust_graphs.nn.propagation import Operator
from robust_graphs.nn.sparse import Features, drop_features, dropout

Hops = Operator | Sequence[Operator]


def glorot(rows: int, columns: int) -> nn.Parameter:
    """Return a Glorot-initialised weight [rows, columns]."""
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(rows, columns)))


class GCN(nn.Module):
    """Layers ``H ← σ(Â H W + b)`` of the given sizes, the first being the input's.

    ``hops`` is one adjacency for all layers, or one for each.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        activation: Callable[[], nn.Module] = nn.PReLU,
        activate_last: bool = True,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.weights = nn.ParameterList(glorot(*shape) for shape in pairwise(sizes))
        self.biases = nn.ParameterList(torch.zeros(size) for size in sizes[1:])
        self.activations = nn.ModuleList(activation() for _ in sizes[1:])
        if not activate_last:
            self.activations[-1] = nn.Identity()
        self.dropout = dropout

    def project(self, x: Features) -> Tensor:
        """Return ``X W₁``, which views that only shuffle rows or change edges can share."""
        return drop_features(x, self.dropout * self.training) @ self.weights[0]

    def propagate(self, projected: Tensor, hops: Hops, linear: bool = False) -> Tensor:
        """Finish the forward pass from ``X W₁``. With ``linear``, skip activations: an SGC."""
        hidden = projected
        for layer, activation in enumerate(self.activations):
            if layer > 0:
                hidden = dropout(hidden, self.dropout * self.training) @ self.weights[layer]
            hidden = (hops[layer] if isinstance(hops, Sequence) else hops) @ hidden
            hidden = hidden + self.biases[layer].to(hidden.dtype)
            hidden = hidden if linear else activation(hidden)
        return hidden

    def forward(self, x: Features, hops: Hops) -> Tensor:
        return self.propagate(self.project(x), hops)
