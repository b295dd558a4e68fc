"""Edge lists. A pair (u, v) in a graph of N nodes has the key ``u * N + v``."""

import torch
from torch import Tensor


def pair_keys(pairs: Tensor, num_nodes: int) -> Tensor:
    """Return the keys [k] of ordered pairs [2, k]."""
    return pairs[0] * num_nodes + pairs[1]


def key_pairs(keys: Tensor, num_nodes: int) -> Tensor:
    """Return the pairs [2, k] of keys [k]."""
    return torch.stack([keys // num_nodes, keys % num_nodes])


def one_direction(edge_index: Tensor) -> Tensor:
    """Return each edge of a symmetric list once, as (smaller, larger)."""
    return edge_index[:, edge_index[0] < edge_index[1]]


def both_directions(pairs: Tensor) -> Tensor:
    """Return pairs [2, k] followed by their reverses: [2, 2k]."""
    return torch.cat([pairs, pairs.flip(0)], dim=1)


def among(keys: Tensor, sorted_keys: Tensor) -> Tensor:
    """Mark the keys that occur in an ascending list; ``torch.isin`` would sort both."""
    if len(sorted_keys) == 0:
        return torch.zeros_like(keys, dtype=torch.bool)
    position = torch.searchsorted(sorted_keys, keys).clamp(max=len(sorted_keys) - 1)
    return sorted_keys[position] == keys


def simplify(
    edge_index: Tensor, num_nodes: int, edge_weight: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Sort edges, drop self-loops and count a repeated edge once, at its largest weight."""
    if edge_weight is None:
        edge_weight = torch.ones(edge_index.shape[1], device=edge_index.device)
    keys, proper = pair_keys(edge_index, num_nodes), edge_index[0] != edge_index[1]
    if proper.all() and (keys.diff() > 0).all():
        return edge_index, edge_weight
    keys, group = keys[proper].unique(return_inverse=True)
    merged = edge_weight.new_zeros(len(keys)).scatter_reduce(
        0, group, edge_weight[proper], "amax", include_self=False
    )
    return key_pairs(keys, num_nodes), merged


def random_pairs(count: int, num_nodes: int, excluding: Tensor) -> Tensor:
    """Draw up to ``count`` distinct pairs u < v whose keys are not in the ascending ``excluding``.

    Returns their keys, ascending.
    """
    ends = torch.randint(num_nodes, (2, count), device=excluding.device)
    pairs = one_direction(torch.stack([ends.amin(0), ends.amax(0)]))
    keys = pair_keys(pairs, num_nodes).unique()
    return keys[~among(keys, excluding)]


def distinct_pairs(count: int, num_nodes: int, excluding: Tensor) -> Tensor:
    """Draw exactly ``count`` of ``random_pairs``' pairs, in random order: [2, count].

    The caller checks that there are that many.
    """
    keys = excluding[:0]
    while len(keys) < count:
        keys = torch.cat([keys, random_pairs(2 * count, num_nodes, excluding)]).unique()
    return key_pairs(keys[torch.randperm(len(keys))[:count]], num_nodes)


def as_pairs(pairs: list[tuple[int, int]]) -> Tensor:
    """Return a list of k pairs, which may be empty, as a tensor [2, k]."""
    return torch.tensor(pairs, dtype=torch.long).reshape(-1, 2).T.contiguous()
