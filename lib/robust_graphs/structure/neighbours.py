"""Each node's nearest neighbours in feature space."""

import torch
import torch.nn.functional as F
from torch import Tensor

from robust_graphs.data.cache import cached
from robust_graphs.nn.training import seeded

MAX_EXACT_NODES = 20_000
BLOCK = 2**22  # similarities held at once


def _search(unit: Tensor, count: int) -> Tensor:
    if len(unit) <= MAX_EXACT_NODES:
        height, found = max(BLOCK // len(unit), 1), []
        for start in range(0, len(unit), height):
            block = unit[start : start + height] @ unit.T
            block.diagonal(start).fill_(-torch.inf)
            found.append(block.topk(count).indices)
        return torch.cat(found)
    with seeded(0):
        coordinate = torch.pca_lowrank(unit, q=min(4, unit.shape[1]))[0][:, 0]
    table = unit.new_empty(len(unit), count, dtype=torch.long)
    for half in coordinate.argsort(stable=True).tensor_split(2):
        table[half] = half[_search(unit[half], count)]
    return table


@cached
def nearest_neighbours(z: Tensor, count: int) -> Tensor:
    """Return the pairs [2, N · count] of each row of ``z`` [N, d] and the others of highest cosine.

    Exact up to 20,000 rows. More are halved along their principal direction until that few are
    left, which keeps the time linear and misses the neighbours across a cut. Cached.
    """
    count = min(count, len(z) - 1)
    own = torch.arange(len(z), device=z.device).repeat_interleave(count)
    return torch.stack([own, _search(F.normalize(z), count).flatten()])
