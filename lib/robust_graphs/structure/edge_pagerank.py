"""SA²GFM's influence matrix (Eq. 15), evaluated on the edges only."""

import numpy as np
import torch
from numba import njit
from torch import Tensor

from robust_graphs.data.cache import cached


@njit(cache=True)
def _visits(
    offsets: np.ndarray, neighbours: np.ndarray, onward: float, steps: int, tolerance: float
) -> np.ndarray:
    """For each edge (u, v), the discounted visits to v of a walk from u on ``A + I``."""
    count = len(offsets) - 1
    result, visits = np.zeros(len(neighbours)), np.zeros(count)
    mass, arriving = np.zeros(count), np.zeros(count)
    front, reached = np.empty(count, np.int64), np.empty(count, np.int64)
    for u in range(count):
        own = neighbours[offsets[u] : offsets[u + 1]]
        for v in own:
            visits[v] = 0.0
        front[0], mass[u], size = u, 1.0, 1
        for step in range(steps):
            found = 0
            for node in front[:size]:
                share = onward * mass[node] / (offsets[node + 1] - offsets[node] + 1)
                mass[node] = 0.0
                if share <= tolerance and step > 0:
                    continue
                for entry in range(offsets[node] - 1, offsets[node + 1]):
                    other = node if entry < offsets[node] else neighbours[entry]
                    if arriving[other] == 0:
                        reached[found] = other
                        found += 1
                    arriving[other] += share
            for v in own:
                visits[v] += arriving[v]
            mass, arriving, front, reached, size = arriving, mass, reached, front, found
        for node in front[:size]:
            mass[node] = 0.0
        for position, v in enumerate(own):
            result[offsets[u] + position] = visits[v]
    return result


@cached
def edge_pagerank(
    edge_index: Tensor,
    num_nodes: int,
    onward: float = 0.9,
    steps: int = 10,
    tolerance: float = 2e-4,
) -> Tensor:
    """Return ``S = (1 − α) Σ_{t ≤ T} (α Â)^t`` at sorted, symmetric edges [2, E]: shape [E].

    A walk is dropped once it carries under ``tolerance`` along an edge, which bounds the work for
    each node whatever the graph's size, and can only lower a score. Zero gives exact scores.
    """
    u, v = edge_index.cpu().numpy()
    degree = np.bincount(u, minlength=num_nodes)
    visits = _visits(np.append(0, degree.cumsum()), v.copy(), onward, steps, tolerance)
    scores = (1 - onward) * visits * np.sqrt((degree[u] + 1) / (degree[v] + 1))
    # Both directions are lower bounds of the same number.
    scores = np.maximum(scores, scores[np.lexsort((u, v))])
    return torch.from_numpy(scores).float().to(edge_index.device)
