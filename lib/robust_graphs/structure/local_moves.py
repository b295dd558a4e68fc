"""Louvain-style search for the level of an encoding tree that lowers structural entropy most.

Put a level of groups between tree nodes (here *units*) and their parent P. With ``I_c`` the edge
weight between different units of group c, counted in both directions, and ``V_c`` its volume, the
entropy changes by ``Σ_c I_c log(V_c / V_P) / V``. Moving one unit changes two terms of that sum.
"""

import math

import numpy as np
import scipy.sparse as sp
from numba import njit

CYCLES = 4


@njit(cache=True, inline="always")
def _cost(inner: float, volume: float, parent_volume: float) -> float:
    return inner * math.log(volume / parent_volume) if inner > 0 else 0.0


@njit(cache=True)
def _move_units(
    offsets: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    volume: np.ndarray,
    parent_volume: np.ndarray,
    group: np.ndarray,
) -> int:
    """Move units to their best neighbouring group until none gains; return the number of moves."""
    count = len(group)
    own, group_inner, group_volume = np.zeros(count), np.zeros(count), np.zeros(count)
    for unit, home in enumerate(group):
        group_volume[home] += volume[unit]
        for entry in range(offsets[unit], offsets[unit + 1]):
            own[unit] += weights[entry] * (neighbours[entry] == unit)
            group_inner[home] += weights[entry] * (group[neighbours[entry]] == home)

    links, linked = np.zeros(count), np.empty(count, np.int64)
    awake, moves, moves_before = np.ones(count, np.bool_), 0, -1
    while moves > moves_before:
        moves_before = moves
        for u in np.flatnonzero(awake):
            awake[u], home, found = False, group[u], 1
            linked[0] = home
            for entry in range(offsets[u], offsets[u + 1]):
                if neighbours[entry] != u:
                    other = group[neighbours[entry]]
                    if links[other] == 0 and other != home:
                        linked[found] = other
                        found += 1
                    links[other] += 2 * weights[entry]
            group_inner[home] -= links[home] + own[u]
            group_volume[home] -= volume[u]
            best, lowest = home, np.inf
            for other in linked[:found]:
                inner, size = group_inner[other], group_volume[other]
                change = _cost(inner + links[other] + own[u], size + volume[u], parent_volume[u])
                change -= _cost(inner, size, parent_volume[u])
                if change < lowest - 1e-9:
                    best, lowest = other, change
            group_inner[best] += links[best] + own[u]
            group_volume[best] += volume[u]
            for other in linked[:found]:
                links[other] = 0
            if best != home:
                group[u], moves = best, moves + 1
                for entry in range(offsets[u], offsets[u + 1]):
                    awake[neighbours[entry]] |= group[neighbours[entry]] != best
    return moves


def contract(weights: sp.csr_array, group: np.ndarray) -> sp.csr_array:
    """Return the weights [K, K] between groups, with each group's inner weight on the diagonal."""
    members = sp.csr_array((np.ones(len(group)), group, np.arange(len(group) + 1)))
    return members.T.tocsr() @ weights @ members


def _improve(
    weights: sp.csr_array, volume: np.ndarray, parent_volume: np.ndarray, group: np.ndarray
) -> tuple[np.ndarray, int]:
    group = group.copy()
    offsets, neighbours = (index.astype(np.int64) for index in (weights.indptr, weights.indices))
    moves = _move_units(offsets, neighbours, weights.data, volume, parent_volume, group)
    return np.unique(group, return_inverse=True)[1], moves


def search_level(
    weights: sp.csr_array, volume: np.ndarray, parent_volume: np.ndarray
) -> list[np.ndarray]:
    """Return each unit's group [n] after every stage of the search; the last is the result.

    ``weights`` [n, n] link only units of one parent. Stages alternate between moving single units
    and moving whole groups, which merges them.
    """
    stages = [np.arange(len(volume))]
    for _ in range(CYCLES):
        group, moves = _improve(weights, volume, parent_volume, stages[-1])
        if not moves:
            break
        while moves:
            stages.append(group)
            first = np.unique(group, return_index=True)[1]
            coarse = contract(weights, group), np.bincount(group, volume), parent_volume[first]
            merged, moves = _improve(*coarse, np.arange(len(first)))
            group = merged[group]
    return stages
