"""Sparse products that are differentiable in the stored values and never form a dense matrix.

The product is an embedding-bag lookup: on a CPU that kernel is several times faster than
torch's sparse ones, and it takes bf16.
"""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

PANEL_BYTES = 128


@dataclass(frozen=True, eq=False)
class Pattern:
    """The positions of a sparse matrix's entries, in any order. Sorted once, on first use."""

    rows: Tensor
    columns: Tensor
    shape: tuple[int, int]

    @cached_property
    def T(self) -> "Pattern":
        return Pattern(self.columns, self.rows, (self.shape[1], self.shape[0]))

    @cached_property
    def compressed(self) -> tuple[Tensor, Tensor, Tensor]:
        """The order that sorts the entries by row, the columns in that order, and row offsets."""
        order = self.rows.argsort(stable=True)
        offsets = F.pad(self.rows.bincount(minlength=self.shape[0]).cumsum(0), (1, 0))
        return order, self.columns[order], offsets

    def dots(self, left: Tensor, right: Tensor) -> Tensor:
        """Return ``left @ right.T`` at these positions only: [entries]."""
        return _Dots.apply(left, right, self)


def _multiply(pattern: Pattern, values: Tensor, dense: Tensor) -> Tensor:
    order, columns, offsets = pattern.compressed
    # Detached, or the lookup prepares a backward pass of its own.
    weights, dense = values.detach().index_select(0, order).to(dense.dtype), dense.detach()

    def times(panel: Tensor) -> Tensor:
        options: dict[str, Any] = {"per_sample_weights": weights, "include_last_offset": True}
        return F.embedding_bag(columns, panel.contiguous(), offsets, mode="sum", **options)

    # Where each row is read many times, narrow panels that stay in the cache repay their copying.
    panel = PANEL_BYTES // dense.element_size()
    if dense.is_cpu and dense.shape[1] > 2 * panel and len(order) > 16 * sum(pattern.shape):
        return torch.cat([times(part) for part in dense.split(panel, 1)], 1)
    return times(dense)


def _dots(pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
    order, columns, offsets = pattern.compressed
    dtype = torch.promote_types(left.dtype, torch.float32)
    left, right = left.to(dtype).contiguous(), right.to(dtype).contiguous()
    if len(order) > len(left) * len(right):  # repeats on a tiny graph, which torch's kernel refuses
        return (left[pattern.rows] * right[pattern.columns]).sum(1)
    dots = left.new_zeros(len(order))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        mask = torch.sparse_csr_tensor(
            offsets, columns, dots, pattern.shape, check_invariants=False
        )
    return dots.index_copy_(0, order, torch.sparse.sampled_addmm(mask, left, right.T).values())


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, dense: Tensor, pattern: Pattern) -> Tensor:
        context.pattern = pattern
        context.save_for_backward(values, dense)
        return _multiply(pattern, values, dense)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (values, dense), pattern = context.saved_tensors, context.pattern
        return (
            _dots(pattern, gradient, dense) if context.needs_input_grad[0] else None,
            _multiply(pattern.T, values, gradient) if context.needs_input_grad[1] else None,
            None,
        )


class _Dots(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, left: Tensor, right: Tensor, pattern: Pattern) -> Tensor:
        context.pattern = pattern
        context.save_for_backward(left, right)
        return _dots(pattern, left, right)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (left, right), pattern = context.saved_tensors, context.pattern
        return _multiply(pattern, gradient, right), _multiply(pattern.T, gradient, left), None


@dataclass(frozen=True, eq=False)
class SparseMatrix:
    """A matrix that multiplies dense ones from the left, with ``@``.

    >>> swap = SparseMatrix.from_dense(torch.tensor([[0.0, 2.0], [1.0, 0.0]]))
    >>> swap @ torch.tensor([[1.0], [10.0]])
    tensor([[20.],
            [ 1.]])
    """

    pattern: Pattern
    values: Tensor

    @classmethod
    def from_dense(cls, dense: Tensor) -> "SparseMatrix":
        rows, columns = dense.nonzero().T.contiguous()
        return cls(Pattern(rows, columns, (dense.shape[0], dense.shape[1])), dense[rows, columns])

    @property
    def shape(self) -> tuple[int, int]:
        return self.pattern.shape

    @property
    def T(self) -> "SparseMatrix":
        return SparseMatrix(self.pattern.T, self.values)

    def to_dense(self) -> Tensor:
        positions = (self.pattern.rows, self.pattern.columns)
        return self.values.new_zeros(self.shape).index_put(positions, self.values, accumulate=True)

    def __matmul__(self, dense: Tensor) -> Tensor:
        if torch.is_autocast_enabled(dense.device.type):
            dense = dense.to(torch.get_autocast_dtype(dense.device.type))
        return _Product.apply(self.values, dense, self.pattern)


Features = Tensor | SparseMatrix


def compact(x: Tensor) -> Features:
    """Store features sparsely if that makes ``x @ W`` faster, as it does for bags of words."""
    return SparseMatrix.from_dense(x) if x.count_nonzero() < 0.2 * x.numel() else x


def dropout(values: Tensor, rate: float) -> Tensor:
    """Zero a random share of the values and rescale the rest, as ``F.dropout`` does more slowly."""
    if rate == 0:
        return values
    return values * torch.rand_like(values, dtype=torch.float32).ge_(rate).div_(1 - rate).to(values)


def coarse_dropout(values: Tensor, rate: float) -> Tensor:
    """Apply dropout at the nearest rate in 256ths, for which one random word serves eight values."""
    if rate == 0:
        return values
    dropped, words = min(round(256 * rate), 255), -(-values.numel() // 8)
    bits = values.new_empty(words, dtype=torch.int64).random_(-(2**63), None)
    kept = bits.view(torch.uint8)[: values.numel()].view(values.shape).ge_(dropped)
    return kept.to(values.dtype).mul_(256 / (256 - dropped)).mul_(values)


def drop_features(x: Features, rate: float) -> Features:
    """Apply dropout to the stored entries only: a zero stays a zero either way."""
    if isinstance(x, SparseMatrix):
        return SparseMatrix(x.pattern, coarse_dropout(x.values, rate))
    return coarse_dropout(x, rate)
