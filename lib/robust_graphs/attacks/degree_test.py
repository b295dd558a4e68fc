"""Nettack's test that a flip leaves the degree distribution unnoticeably changed.

Zügner et al. (2018), Eq. 6 to 10. Degrees of at least 2 are taken to follow a power law, and a
*tail* ``(count, Σ log degree)`` is all that its likelihood depends on.
"""

import math

import numpy as np
from numba import njit

Tail = tuple[float, float]
SMALLEST = 2
CUTOFF = 0.004  # of the χ² statistic: a p-value of 0.95


def tail_of(degrees: np.ndarray) -> Tail:
    """Summarise degrees [N], self-loops not counted."""
    counted = degrees[degrees >= SMALLEST]
    return float(len(counted)), float(np.log(counted).sum())


@njit(cache=True)
def tail_after(tail: Tail, degree_u: int, degree_v: int, change: int) -> Tail:
    """Return the tail once two nodes have each gained (+1) or lost (−1) an edge."""
    count, logs = tail
    for degree in (degree_u, degree_v):
        if degree >= SMALLEST:
            count, logs = count - 1, logs - math.log(degree)
        if degree + change >= SMALLEST:
            count, logs = count + 1, logs + math.log(degree + change)
    return count, logs


@njit(cache=True)
def _log_likelihood(count: float, logs: float) -> float:
    if count == 0:
        return 0.0
    exponent = 1 + count / (logs - count * math.log(SMALLEST - 0.5))
    return count * (math.log(exponent) + exponent * math.log(SMALLEST)) - (exponent + 1) * logs


@njit(cache=True)
def unnoticeable(before: Tail, after: Tail) -> bool:
    """Tell whether one power law explains both tails about as well as one for each."""
    apart = _log_likelihood(before[0], before[1]) + _log_likelihood(after[0], after[1])
    together = _log_likelihood(before[0] + after[0], before[1] + after[1])
    return 2 * (apart - together) < CUTOFF
