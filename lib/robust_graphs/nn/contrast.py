"""GRACE's network, which is both a baseline encoder and the surrogate of the CLGA attack."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from robust_graphs.nn.gcn import GCN
from robust_graphs.nn.losses import two_view_info_nce
from robust_graphs.nn.propagation import Operator
from robust_graphs.nn.sparse import Features


class TwoViewContrast(nn.Module):
    """A two-layer GCN and a projection head that make two masked views of each node agree.

    On a graph of more than ``max_contrasted`` nodes, each call contrasts a fresh sample that size.
    """

    def __init__(
        self,
        features: int,
        width: int = 128,
        temperature: float = 0.4,
        feature_drops: tuple[float, float] = (0.3, 0.4),
        max_contrasted: int = 4096,
    ) -> None:
        super().__init__()
        self.gcn = GCN([features, 2 * width, width], nn.ReLU)
        self.head = nn.Sequential(nn.Linear(width, width), nn.ELU(), nn.Linear(width, width))
        self.temperature, self.feature_drops = temperature, feature_drops
        self.max_contrasted = max_contrasted

    def forward(self, x: Features, views: Sequence[Operator]) -> Tensor:
        """Return the loss, given the adjacency of each view."""
        weight = self.gcn.weights[0]
        embeddings = []
        for adjacency, rate in zip(views, self.feature_drops, strict=True):
            kept = torch.rand_like(weight[:, :1]) >= rate  # masks X's columns, as rows of W
            embeddings.append(self.gcn.propagate(x @ (weight * kept), adjacency))
        if x.shape[0] > self.max_contrasted:
            sample = torch.randperm(x.shape[0], device=weight.device)[: self.max_contrasted]
            embeddings = [z.index_select(0, sample) for z in embeddings]
        first, second = map(self.head, embeddings)
        return two_view_info_nce(first, second, self.temperature)
