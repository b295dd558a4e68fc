"""SA²GFM's hierarchical structure optimisation (Eq. 12 to 17)."""

import torch
from torch import Tensor, nn

from robust_graphs.fewshot.cluster_view import ClusterView


class ClusterAttention(nn.Module):
    """Multi-head attention inside each block (Eq. 12), and each cluster's share of it (Eq. 14)."""

    def __init__(self, width: int, heads: int = 4, head_width: int = 16) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.Linear(width, width, bias=False), nn.ReLU())
        self.queries = nn.Linear(width, heads * head_width, bias=False)
        self.keys = nn.Linear(width, heads * head_width, bias=False)
        self.share = nn.Linear(width, 1)
        nn.init.zeros_(self.share.weight)
        nn.init.zeros_(self.share.bias)
        self.heads, self.head_width = heads, head_width

    def forward(self, features: Tensor, view: ClusterView) -> tuple[Tensor, Tensor, Tensor]:
        """Return the symmetrised attention [P] of ``view.pairs``, ``W_c`` by node [N], and Eq. 13."""
        hidden = self.project(features)

        def tiled(rows: Tensor) -> Tensor:  # [tiles, heads, size, head width]
            picked = rows.index_select(0, view.tiles.flatten())
            return picked.view(*view.tiles.shape, self.heads, -1).transpose(1, 2)

        queries = tiled(self.queries(features) / self.head_width**0.5)
        keys = tiled(self.keys(hidden))
        by_head = (queries @ keys.mT + view.mask[:, None]).softmax(-1)
        mean = by_head.mean(1)
        variance = view.at_pairs(by_head.square().mean(1) - mean.square())
        attention = view.at_pairs(mean + mean.mT) / 2

        # From the cluster's members, not a table by cluster number, so it outlives a new partition.
        sizes, votes = view.clusters.bincount(), self.share(hidden)[:, 0]
        totals = votes.new_zeros(len(sizes)).index_add(0, view.clusters, votes)
        share = (totals / sizes).sigmoid().index_select(0, view.clusters)
        return attention, share, variance.sum() / max(len(variance), 1)


class PageRankGate(nn.Module):
    """Eq. 16 with a sharpness: ``σ(S / spread − θ)``, both set from the scores that it is built on.

    At first the gate is half open at the lowest tenth of the scores.
    """

    spread: Tensor

    def __init__(self, scores: Tensor) -> None:
        super().__init__()
        scores = scores if len(scores) else scores.new_ones(1)
        self.register_buffer("spread", scores.median() / 2)
        self.threshold = nn.Parameter(scores.kthvalue(len(scores) // 10 + 1).values / self.spread)

    def forward(self, scores: Tensor) -> Tensor:
        return (scores / self.spread - self.threshold).sigmoid()


class StructureLearner(nn.Module):
    """Reweights the edges, and adds weighted pairs inside the clusters."""

    def __init__(self, width: int, view: ClusterView, heads: int = 4) -> None:
        super().__init__()
        self.attention = ClusterAttention(width, heads)
        self.gate = PageRankGate(view.pagerank[view.crosses(view.edge_index)])
        self.balance = nn.Parameter(torch.zeros(()))  # W_s is its sigmoid

    def forward(
        self,
        features: Tensor,
        view: ClusterView,
        edge_index: Tensor,
        edge_weight: Tensor,
        pagerank: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Return the weights [E + P] of the edges followed by ``view.pairs``, and Eq. 13's loss.

        Eq. 17 is doubled, so that ``W_s = 1/2`` leaves the edges their weight beside the self-loops.
        """
        attention, share, uncertainty = self.attention(features, view)
        inside = 2 * self.balance.sigmoid()
        kept = torch.where(
            view.crosses(edge_index),
            (2 - inside) * self.gate(pagerank),
            inside * (1 - share.index_select(0, edge_index[0])),
        )
        added = inside * share.index_select(0, view.pairs[0]) * attention
        return torch.cat([edge_weight * kept, added]), uncertainty
