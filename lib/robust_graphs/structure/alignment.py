"""Truncated SVD that gives every graph's features one width and one scale (SA²GFM Eq. 2)."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from robust_graphs.data.cache import cached
from robust_graphs.nn.sparse import SparseMatrix, compact
from robust_graphs.nn.training import seeded

MAX_DENSE = 2**25  # entries, beyond which a centred copy of sparse features is not worth making
ITERATIONS = 6


@dataclass(frozen=True)
class CentredSparse:
    """``rows − mean`` as an operator."""

    rows: SparseMatrix
    mean: Tensor

    def __matmul__(self, dense: Tensor) -> Tensor:
        return self.rows @ dense - self.mean @ dense


def _leading_directions(centred: Tensor | CentredSparse, count: int) -> tuple[Tensor, Tensor]:
    """Return singular values [count] and right vectors [F, count], by subspace iteration."""
    if isinstance(centred, Tensor):
        return torch.svd_lowrank(centred, count, niter=ITERATIONS)[1:]
    basis = torch.randn(len(centred.mean), count, device=centred.mean.device)
    for _ in range(ITERATIONS + 1):
        # Centred coordinates sum to zero, so the way back needs no centring.
        basis = torch.linalg.qr(centred.rows.T @ (centred @ basis)).Q
    _, strengths, rotation = torch.linalg.svd(centred @ basis, full_matrices=False)
    return strengths, basis @ rotation.T


class Projection(nn.Module):
    """Projects rows [·, F] onto the leading ``width`` directions of the centred ``x`` [N, F].

    On ``x`` itself the coordinates have a root mean square of ``scale``. Each direction's sign makes
    its coordinate skew to the right. Beyond the rank of ``x``, coordinates are zero.
    """

    basis: Tensor
    offset: Tensor

    def __init__(self, x: Tensor, width: int, scale: float = 1.0) -> None:
        super().__init__()
        mean = x.mean(0)
        rows = compact(x) if x.numel() > MAX_DENSE else x
        centred = x - mean if isinstance(rows, Tensor) else CentredSparse(rows, mean)
        with seeded(0):
            strengths, basis = _leading_directions(centred, min(width + 16, *x.shape))
        basis = (basis * (strengths > 1e-5 * x.norm()))[:, :width]
        coordinates = centred @ basis
        basis = basis * torch.where(coordinates.pow(3).sum(0) < 0, -1, 1)
        spread = coordinates.norm().clamp(min=1e-12) / (len(x) * width) ** 0.5
        self.register_buffer("basis", F.pad(basis * (scale / spread), (0, width - basis.shape[1])))
        self.register_buffer("offset", mean @ self.basis)

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.basis - self.offset


@cached
def fit_projection(x: Tensor, width: int) -> Projection:
    """Return ``Projection(x, width)``. Cached."""
    return Projection(x, width)
