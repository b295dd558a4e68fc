"""The graph convolutional network that most methods here are built on."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from robust_graphs.nn.propagation import Operator
from robust_graphs.nn.sparse import Features, drop_features, dropout

Hops = Operator | Sequence[Operator]


def glorot(rows: int, columns: int) -> nn.Parameter:
    """Return a Glorot-initialised weight [rows, columns]."""
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(rows, columns)))


class _PReLU(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, slope: Tensor) -> Tensor:
        context.slope = slope.item()
        context.save_for_backward(x)
        return F.leaky_relu(x, context.slope)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None]:
        (x,) = context.saved_tensors
        of_x = torch.ops.aten.leaky_relu_backward(gradient, x, context.slope, False)
        return of_x, x.clamp(max=0).mul_(gradient).sum() if context.needs_input_grad[1] else None


class PReLU(nn.Module):
    """``nn.PReLU`` from vectorised kernels. Torch's own backward pass is half of a DGI epoch."""

    def __init__(self) -> None:
        super().__init__()
        self.slope = nn.Parameter(torch.tensor(0.25))

    def forward(self, x: Tensor) -> Tensor:
        return _PReLU.apply(x, self.slope)


class GCN(nn.Module):
    """Layers ``H ← σ(Â H W + b)`` of the given sizes, the first being the input's.

    ``hops`` is one adjacency for all layers, or one for each.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        activation: Callable[[], nn.Module] = PReLU,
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
