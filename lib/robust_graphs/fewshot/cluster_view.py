"""What structure learning knows of a graph before it learns: clusters, blocks and PageRank."""

import torch
from torch import Tensor

from robust_graphs.data.edges import among, pair_keys
from robust_graphs.data.transforms import shuffled
from robust_graphs.nn.propagation import degrees, looped_pattern
from robust_graphs.nn.sparse import Pattern
from robust_graphs.structure.edge_pagerank import edge_pagerank


def pack_blocks(clusters: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Cut clusters into near-equal blocks of at most ``size`` nodes, and pack them into tiles.

    Returns each slot's node and block, both [tiles, size]. A spare slot holds node 0 and a block of
    its own. Attention within every block is then one batched product.
    """
    order = shuffled(len(clusters), seed=0)
    order = order[clusters[order].argsort(stable=True)]
    lengths = []
    for members in clusters.bincount().tolist():
        parts = -(-members // size)
        lengths += [(members + part) // parts for part in range(parts)]
    starts, used = [0] * len(lengths), 0
    for block in sorted(range(len(lengths)), key=lengths.__getitem__):
        if used % size + lengths[block] > size:
            used += -used % size
        starts[block], used = used, used + lengths[block]
    block_of = torch.repeat_interleave(torch.tensor(lengths))
    slots = (
        torch.tensor(starts)[block_of]
        + torch.arange(len(order))
        - torch.searchsorted(block_of, block_of)
    )
    total = used + -used % size
    nodes = torch.zeros(total, dtype=torch.long).index_put((slots,), order)
    blocks = (-1 - torch.arange(total)).index_put((slots,), block_of)
    return nodes.view(-1, size), blocks.view(-1, size)


class ClusterView:
    """The fixed inputs of Eq. 12 to 17 for one graph with sorted edges.

    ``pairs`` [2, P] are the ordered pairs of different nodes in one block, and ``positions`` [P] their
    places in the flattened tiles [tiles, size, size]. P is under ``max_block`` times N.
    """

    def __init__(self, edge_index: Tensor, clusters: Tensor, max_block: int = 32) -> None:
        self.edge_index, self.clusters, self.num_nodes = edge_index, clusters, len(clusters)
        self.tiles, blocks = (
            part.to(clusters.device) for part in pack_blocks(clusters.cpu(), max_block)
        )
        together = blocks[:, :, None] == blocks[:, None, :]
        self.mask = torch.where(together, 0.0, -1e9)
        distinct = together & ~torch.eye(max_block, dtype=torch.bool, device=clusters.device)
        self.positions = distinct.flatten().nonzero().flatten()
        tile, row, column = distinct.nonzero().T
        self.pairs = torch.stack([self.tiles[tile, row], self.tiles[tile, column]])
        self.pagerank = edge_pagerank(edge_index, self.num_nodes)

    def at_pairs(self, tiled: Tensor) -> Tensor:
        """Pick the entries [P] of ``pairs`` from values [tiles, size, size]."""
        return tiled.flatten().index_select(0, self.positions)

    def crosses(self, edge_index: Tensor) -> Tensor:
        """Mark the edges [E] that join two clusters."""
        return self.clusters[edge_index[0]] != self.clusters[edge_index[1]]

    def pattern(self, edge_index: Tensor) -> Pattern:
        """Return the looped pattern of these edges followed by the blocks' pairs."""
        return looped_pattern(torch.cat([edge_index, self.pairs], dim=1), self.num_nodes)

    def _degree_factor(self, edge_index: Tensor, edge_weight: Tensor) -> Tensor:
        scale = degrees(looped_pattern(edge_index, self.num_nodes), edge_weight).rsqrt()
        return scale[edge_index[0]] * scale[edge_index[1]]

    def pagerank_at(self, edge_index: Tensor, edge_weight: Tensor) -> Tensor:
        """Return Eq. 15's scores [E] on a reweighted graph: at unit weights, ``self.pagerank``.

        A score is ``k_uv / √(d_u d_v)``. The degrees follow the weights and ``k`` stays fixed; a
        pair that was no edge takes the median ``k`` of the edges between clusters.
        """
        own = self.edge_index
        factors = self.pagerank / self._degree_factor(own, torch.ones_like(self.pagerank))
        crossing = factors[self.crosses(own)]
        known, keys = pair_keys(own, self.num_nodes), pair_keys(edge_index, self.num_nodes)
        found = among(keys, known)
        filled = torch.full_like(edge_weight, crossing.median().item() if len(crossing) else 0.1)
        filled[found] = factors[torch.searchsorted(known, keys[found])]
        return filled * self._degree_factor(edge_index, edge_weight)
