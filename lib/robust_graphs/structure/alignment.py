"""Truncated SVD that gives every graph's features one width and one scale (SA²GFM Eq. 2)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from robust_graphs.data.cache import cached
from robust_graphs.nn.training import seeded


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
        centred = x - mean
        with seeded(0):
            _, strengths, basis = torch.svd_lowrank(centred, min(width + 16, *x.shape), niter=6)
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
