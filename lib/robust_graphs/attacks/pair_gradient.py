"""The gradient of a loss with respect to every node pair, held as two thin factors.

A model touches the graph only through products ``Y = Â V``, so ``∂L/∂Â = Σ (∂L/∂Y) Vᵀ = U Vᵀ``.
Through ``Â = D^-1/2 (A + I) D^-1/2``, with ``r = d^-1/2``, linking u and v then has the gradient::

    r_u r_v (U_u·V_v + V_u·U_v) + c_u + c_v,    c_i = −(r_i² / 2) (U_i·(ÂV)_i + V_i·(ÂᵀU)_i)
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from robust_graphs.data.edges import key_pairs
from robust_graphs.nn.propagation import degrees, normalize
from robust_graphs.nn.sparse import Pattern

BLOCK = 2**20  # pairs scored at once


class Tape:
    """``Â`` as an operator that remembers each product made with it."""

    def __init__(self, pattern: Pattern, edge_weight: Tensor) -> None:
        self.adjacency = normalize(pattern, edge_weight)
        self.scale = degrees(pattern, edge_weight).rsqrt()[:, None]
        self.inputs: list[Tensor] = []
        self.outputs: list[Tensor] = []

    def __matmul__(self, dense: Tensor) -> Tensor:
        self.inputs.append(dense.detach())
        self.outputs.append((self.adjacency @ dense).requires_grad_())
        return self.outputs[-1]


@dataclass(frozen=True)
class PairGradient:
    """The gradient at the pair (u, v) is ``left[u] · right[v]``."""

    left: Tensor
    right: Tensor

    @classmethod
    def of(cls, loss: Tensor, tapes: Sequence[Tape]) -> "PairGradient":
        """Differentiate a loss that was computed with the tapes, summing over them."""
        products = [
            (tape, *pair) for tape in tapes for pair in zip(tape.inputs, tape.outputs, strict=True)
        ]
        gradients = torch.autograd.grad(loss, [output for *_, output in products])
        ones = torch.ones_like(tapes[0].scale)
        left, right, own = [], [], torch.zeros_like(ones)
        for (tape, v, output), u in zip(products, gradients, strict=True):
            through_degree = u * output.detach() + v * (tape.adjacency.T @ u)
            own -= tape.scale**2 / 2 * through_degree.sum(1, keepdim=True)
            left += [tape.scale * u, tape.scale * v]
            right += [left[-1], left[-2]]
        return cls(torch.cat([*left, own, ones], dim=1), torch.cat([*right, ones, own], dim=1))

    def at(self, keys: Tensor) -> Tensor:
        """Return the gradient [k] at the pairs with these keys."""
        count = len(self.left)
        rows, columns = key_pairs(keys, count)
        return Pattern(rows, columns, (count, count)).dots(self.left, self.right)

    def largest(
        self, limit: int, excluding: Tensor, above: float = -torch.inf
    ) -> tuple[Tensor, Tensor]:
        """Return the keys and gradients of the top ``limit`` pairs u < v that exceed ``above``.

        Every pair whose key is not in the ascending ``excluding`` is scored, a block at a time.
        """
        count, device = len(self.left), self.left.device
        keys, values = [excluding[:0]], [self.left.new_empty(0)]
        height = max(BLOCK // count, 1)
        for start in range(0, count - 1, height):
            block = self.left[start : start + height] @ self.right[start:].T
            lower = torch.ones(len(block), len(block), dtype=torch.bool, device=device).tril()
            block[:, : len(block)].masked_fill_(lower, -torch.inf)
            bounds = excluding.new_tensor([start, start + height]) * count
            first, last = torch.searchsorted(excluding, bounds).tolist()
            block[*(key_pairs(excluding[first:last], count) - start)] = -torch.inf
            peaks = block.amax(1)
            if limit < len(peaks):  # the best rows alone hold enough pairs
                floor = peaks.topk(limit).values[-1]
                above = max(above, floor.nextafter(floor.new_tensor(-torch.inf)).item())
            promising = (peaks > above).nonzero().flatten()
            rows, columns = (block.index_select(0, promising) > above).nonzero().T
            keys.append((promising[rows] + start) * count + columns + start)
            values.append(block[promising[rows], columns])
            if sum(map(len, keys)) > 2 * limit:
                keys, values = ([part] for part in top(torch.cat(keys), torch.cat(values), limit))
                above = values[0].min().item()
        return top(torch.cat(keys), torch.cat(values), limit)


def top(keys: Tensor, values: Tensor, limit: int) -> tuple[Tensor, Tensor]:
    """Keep the ``limit`` largest values with their keys, in no particular order."""
    if len(keys) <= limit:
        return keys, values
    values, chosen = values.topk(limit, sorted=False)
    return keys[chosen], values
