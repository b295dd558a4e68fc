"""The link pretext task: a node must pick its neighbour from among strangers."""

import torch
import torch.nn.functional as F
from torch import Tensor


def sample_pairs(
    edge_index: Tensor, num_nodes: int, negatives: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Draw a neighbour for each node that has one, and one pool of negatives for all.

    Takes sorted edges. Returns (anchor, positive) pairs [2, n], the pool [m], and a mask [n, m] of
    the pool's members that are the anchor or its neighbours, and so are no negatives for it.
    """
    u, v = edge_index
    anchors, degree = u.unique_consecutive(return_counts=True)
    chosen = (
        degree.cumsum(0) - degree + (torch.rand_like(degree, dtype=torch.float64) * degree).long()
    )
    pool = torch.randperm(num_nodes, device=u.device)[:negatives]
    slots = torch.arange(len(pool), device=u.device)
    slot = u.new_full((num_nodes,), len(pool)).index_put((pool,), slots)  # one spare for the rest
    linked = u.new_zeros(num_nodes, len(pool) + 1, dtype=torch.bool)
    linked[u, slot[v]] = linked[pool, slots] = True
    return edge_index[:, chosen], pool, linked[anchors, :-1]


def link_info_nce(
    z: Tensor, pairs: Tensor, pool: Tensor, linked: Tensor, temperature: float
) -> Tensor:
    """Return SA²GFM's Eq. 4 with cosines: each anchor must pick out its positive."""
    if not pairs.numel():  # a graph without edges teaches nothing
        return 0 * z.float().sum()
    z = F.normalize(z)
    anchors, positives, negatives = (z.index_select(0, nodes) for nodes in (*pairs, pool))
    positive = (anchors * positives).sum(1, keepdim=True)
    negative = (anchors @ negatives.T).float().masked_fill(linked, -1e4)
    return -(torch.cat([positive, negative], dim=1) / temperature).log_softmax(1)[:, 0].mean()
