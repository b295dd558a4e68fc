"""A graph that Nettack edits in place, on which any one flip is scored in O(classes).

With ``H = XW``, degrees ``d`` that count the self-loop, and ``N[k]`` a node with its neighbours::

    S_k = Σ_{j ∈ N[k]} H_j / √d_j        T = Σ_{k ∈ N[t]} S_k / d_k        logits_t = T / √d_t

Flipping (u, v) changes only ``d_u``, ``d_v`` and one term of each of ``S_u`` and ``S_v``, so the
new ``T`` is the old one plus a weighted sum of ``H_u``, ``H_v``, ``S_u`` and ``S_v``.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from robust_graphs.attacks.degree_test import Tail, tail_after, unnoticeable

# What a pair is. Flipped pairs stay in the lists, so that none is flipped twice.
APART, EDGE, ADDED, REMOVED = 0, 1, 2, 3


class RunningGraph(NamedTuple):
    """Each node's pairs as a linked list, with room for the flips to come."""

    first: np.ndarray  # [N] a node's first entry, or -1
    following: np.ndarray  # [capacity] the next entry of the same node, or -1
    other: np.ndarray  # [capacity] the far end
    state: np.ndarray  # [capacity]
    used: np.ndarray  # [1]
    degree: np.ndarray  # [N] self-loop included
    root: np.ndarray  # [N + 2] 1/√d, by d
    h: np.ndarray  # [N, C]
    s: np.ndarray  # [N, C]


def running_graph(edge_index: np.ndarray, h: np.ndarray, flips: int) -> RunningGraph:
    """Set up for up to ``flips`` flips, given symmetric edges [2, E] and ``H`` [N, C]."""
    count, capacity = len(h), edge_index.shape[1] + 2 * flips
    graph = RunningGraph(
        np.full(count, -1),
        np.empty(capacity, np.int64),
        np.empty(capacity, np.int64),
        np.empty(capacity, np.int8),
        np.zeros(1, np.int64),
        np.bincount(edge_index[0], minlength=count) + 1,
        np.arange(count + 2.0).clip(1) ** -0.5,
        np.array(h, np.float64, order="C"),
        np.zeros(h.shape),
    )
    _fill(graph, np.ascontiguousarray(edge_index))
    return graph


@njit(cache=True)
def _append(graph: RunningGraph, u: int, v: int, state: int) -> None:
    entry = graph.used[0]
    graph.following[entry], graph.other[entry], graph.state[entry] = graph.first[u], v, state
    graph.first[u] = entry
    graph.used[0] += 1


@njit(cache=True)
def _fill(graph: RunningGraph, edge_index: np.ndarray) -> None:
    for edge in range(edge_index.shape[1]):
        _append(graph, edge_index[0, edge], edge_index[1, edge], EDGE)
    for node in range(len(graph.h)):
        _spread(graph, node, 1.0)


@njit(cache=True)
def neighbourhood(graph: RunningGraph, node: int) -> np.ndarray:
    """Return ``N[node]``: the node itself, then its neighbours."""
    members = np.empty(graph.degree[node], np.int64)
    members[0], count, entry = node, 1, graph.first[node]
    while entry >= 0:
        if graph.state[entry] != REMOVED:
            members[count] = graph.other[entry]
            count += 1
        entry = graph.following[entry]
    return members


@njit(cache=True)
def _spread(graph: RunningGraph, node: int, sign: float) -> None:
    """Put a node's term into, or take it out of, every ``S_k`` that holds it."""
    scale = sign * graph.root[graph.degree[node]]
    for k in neighbourhood(graph, node):
        for c in range(graph.h.shape[1]):
            graph.s[k, c] += scale * graph.h[node, c]


@njit(cache=True)
def _states(graph: RunningGraph, u: int) -> np.ndarray:
    states = np.zeros(len(graph.h), np.int8)
    entry = graph.first[u]
    while entry >= 0:
        states[graph.other[entry]] = graph.state[entry]
        entry = graph.following[entry]
    return states


@njit(cache=True)
def logits_of(graph: RunningGraph, target: int) -> np.ndarray:
    """Return row ``target`` of ``Â² H``, shape [C]."""
    logits = np.zeros(graph.h.shape[1])
    for k in neighbourhood(graph, target):
        for c in range(len(logits)):
            logits[c] += graph.s[k, c] / graph.degree[k] * graph.root[graph.degree[target]]
    return logits


@njit(cache=True)
def two_hop_weights(graph: RunningGraph, target: int) -> np.ndarray:
    """Return ``w`` [N], the weight of ``H_j / √d_j`` in ``T``: Σ of 1/d_k over N[t] ∩ N[j]."""
    weights = np.zeros(len(graph.h))
    for k in neighbourhood(graph, target):
        for j in neighbourhood(graph, k):
            weights[j] += 1 / graph.degree[k]
    return weights


@njit(cache=True, error_model="numpy")
def margins_after_flip(graph: RunningGraph, target: int, label: int, u: int) -> np.ndarray:
    """Return, for every v, the target's margin if the pair (u, v) alone were flipped: [N]."""
    h, s, degree, root = graph.h, graph.s, graph.degree, graph.root
    states, weights = _states(graph, u), two_hop_weights(graph, target)
    total = logits_of(graph, target) / root[degree[target]]
    near = np.zeros(len(h))
    for k in neighbourhood(graph, target):
        near[k] = 1.0
    margins = np.full(len(h), np.inf)
    for v in range(len(h)):
        if v == u:
            continue
        linked = 1 if states[v] == EDGE or states[v] == ADDED else 0
        change = 1 - 2 * linked
        old_u, old_v = root[degree[u]], root[degree[v]]
        new_u, new_v = root[degree[u] + change], root[degree[v] + change]
        # The weights of S_u and S_v in T, before and after.
        was_u, was_v = near[u] * old_u**2, near[v] * old_v**2
        now_u = (1.0 - linked if v == target else near[u]) * new_u**2
        now_v = (1.0 - linked if u == target else near[v]) * new_v**2
        # H_u enters through the sums of other nodes, through S_u, and through S_v. Likewise H_v.
        of_u = (weights[u] - was_u - linked * was_v + now_u) * (new_u - old_u)
        of_v = (weights[v] - was_v - linked * was_u + now_v) * (new_v - old_v)
        of_u += now_v * (-old_u if linked else new_u)
        of_v += now_u * (-old_v if linked else new_v)
        own, rival = 0.0, -np.inf
        for c in range(len(total)):
            logit = total[c] + of_u * h[u, c] + of_v * h[v, c]
            logit += (now_u - was_u) * s[u, c] + (now_v - was_v) * s[v, c]
            if c == label:
                own = logit
            else:
                rival = max(rival, logit)
        scale = new_u if u == target else new_v if v == target else root[degree[target]]
        margins[v] = (own - rival) * scale
    return margins


@njit(cache=True)
def best_flip(
    graph: RunningGraph, target: int, label: int, u: int, start: Tail, tail: Tail, test: bool
) -> tuple[float, int]:
    """Return the lowest margin that an admissible flip (u, v) gives, and v; or (inf, -1)."""
    margins, states = margins_after_flip(graph, target, label, u), _states(graph, u)
    best, chosen = np.inf, -1
    for v in range(len(margins)):
        if margins[v] >= best or v == target or states[v] > EDGE:
            continue
        degree_u, degree_v = graph.degree[u] - 1, graph.degree[v] - 1
        change = -1 if states[v] == EDGE else 1
        if min(degree_u, degree_v) + change == 0:  # would leave a node without neighbours
            continue
        if not test or unnoticeable(start, tail_after(tail, degree_u, degree_v, change)):
            best, chosen = margins[v], v
    return best, chosen


@njit(cache=True)
def flip(graph: RunningGraph, u: int, v: int, tail: Tail) -> Tail:
    """Flip a pair that has not been flipped yet, and return the new tail of the degrees."""
    change = 1 if _states(graph, u)[v] == APART else -1
    tail = tail_after(tail, graph.degree[u] - 1, graph.degree[v] - 1, change)
    for node, other in ((u, v), (v, u)):
        _spread(graph, node, -1.0)
        if change > 0:
            _append(graph, node, other, ADDED)
        else:
            entry = graph.first[node]
            while graph.other[entry] != other:
                entry = graph.following[entry]
            graph.state[entry] = REMOVED
        graph.degree[node] += change
        _spread(graph, node, 1.0)
    return tail


@njit(cache=True)
def shift_row(graph: RunningGraph, node: int, change: np.ndarray) -> None:
    """Add ``change`` [C] to a node's row of ``H``, as flipping one of its features does."""
    _spread(graph, node, -1.0)
    for c in range(len(change)):
        graph.h[node, c] += change[c]
    _spread(graph, node, 1.0)
