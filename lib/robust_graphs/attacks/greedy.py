"""Greedy flips along a gradient that is recomputed as the graph changes."""

from collections.abc import Callable

import torch
from torch import Tensor

from robust_graphs.attacks.edits import flip_edges
from robust_graphs.attacks.pair_gradient import PairGradient
from robust_graphs.data.edges import among, key_pairs, one_direction, pair_keys
from robust_graphs.data.progress import progress
from robust_graphs.nn.hardware import choose_precision


def steepest_flips(
    gradient: PairGradient, edge_index: Tensor, flipped: Tensor, count: int
) -> Tensor:
    """Return the keys of the ``count`` flips that raise the loss most, best first.

    No key of the ascending ``flipped`` is among them, and none leaves a node without neighbours.
    """
    num_nodes = len(gradient.left)
    edges = pair_keys(one_direction(edge_index), num_nodes)
    removals = edges[~among(edges, flipped)]
    taken, device = torch.cat([removals, flipped]).sort().values, edge_index.device.type
    # A scan in bf16, where that is fast, draws up a generous shortlist; full precision decides.
    dtype = torch.bfloat16 if choose_precision("auto", device) == "bf16" else gradient.left.dtype
    rough = PairGradient(gradient.left.to(dtype), gradient.right.to(dtype))
    additions, _ = rough.largest(2 * count + 64, taken)
    gains = torch.cat([-gradient.at(removals), gradient.at(additions)])
    order = gains.argsort(descending=True, stable=True)
    candidates = torch.cat([removals, additions])
    degree = edge_index[0].bincount(minlength=num_nodes).tolist()
    chosen: list[int] = []
    for position, key in zip(order.tolist(), candidates[order].tolist(), strict=True):
        u, v = divmod(key, num_nodes)
        change = -1 if position < len(removals) else 1
        if min(degree[u], degree[v]) + change > 0:
            degree[u], degree[v] = degree[u] + change, degree[v] + change
            chosen.append(key)
        if len(chosen) == count:
            break
    return candidates.new_tensor(chosen)


def flip_greedily(
    gradient_on: Callable[[Tensor], PairGradient],
    edge_index: Tensor,
    num_nodes: int,
    budget: int,
    flips_per_round: int,
    label: str,
) -> Tensor:
    """Return up to ``budget`` pairs [2, k] in the order chosen, with one gradient for each round."""
    if flips_per_round < 1:
        raise ValueError(f"flips_per_round must be 1 or more, got {flips_per_round}.")
    flipped = edge_index.new_empty(0)
    for spent in progress(range(0, budget, flips_per_round), label):
        count = min(flips_per_round, budget - spent)
        keys = steepest_flips(gradient_on(edge_index), edge_index, flipped.sort().values, count)
        edge_index = flip_edges(edge_index, key_pairs(keys, num_nodes), num_nodes)
        flipped = torch.cat([flipped, keys])
    return key_pairs(flipped, num_nodes).cpu()
