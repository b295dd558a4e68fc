"""What is classified: a node, or the ego-graph around it."""

import torch
from torch import Tensor

from robust_graphs.data.transforms import shuffled
from robust_graphs.nn.sparse import Pattern, SparseMatrix

TASKS = ("node", "graph")
NEIGHBOURS, THEIR_NEIGHBOURS = 10, 4


def _neighbour_table(edge_index: Tensor, num_nodes: int) -> Tensor:
    """Return up to ten neighbours of each node, in a shuffled order, padded with -1."""
    u, v = edge_index
    order = (u * num_nodes + shuffled(num_nodes, seed=0).to(u.device)[v]).argsort()
    u, v = u[order], v[order]
    rank = torch.arange(len(u), device=u.device) - torch.searchsorted(u, u)
    kept = rank < NEIGHBOURS
    table = u.new_full((num_nodes + 1, NEIGHBOURS), -1)  # the extra row answers for -1
    return table.index_put((u[kept], rank[kept]), v[kept])


def readout(task: str, edge_index: Tensor, num_nodes: int, centres: Tensor) -> SparseMatrix:
    """Return the matrix [centres, N] that turns node embeddings into those that are classified.

    For ``"graph"``, a row is the mean over the centre, ten of its neighbours and four of each of
    theirs, each node once. No label is used.
    """
    members = centres[:, None]
    if task == "graph":
        table = _neighbour_table(edge_index, num_nodes)
        second = table[table[centres], :THEIR_NEIGHBOURS].flatten(1)
        members = torch.cat([members, table[centres], second], dim=1).sort(1).values
        members[:, 1:][members.diff(dim=1) == 0] = -1
    rows, slots = (members >= 0).nonzero().T.contiguous()
    pattern = Pattern(rows, members[rows, slots], (len(centres), num_nodes))
    return SparseMatrix(pattern, 1 / rows.bincount()[rows])
