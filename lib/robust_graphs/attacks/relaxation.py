"""Projected gradient ascent on flip probabilities (Xu et al., 2019), kept sparse."""

from collections.abc import Callable

import torch
from torch import Tensor

from robust_graphs.attacks.pair_gradient import PairGradient, Tape, top
from robust_graphs.data.edges import (
    both_directions,
    key_pairs,
    one_direction,
    pair_keys,
    random_pairs,
)
from robust_graphs.nn.propagation import Operator, looped_pattern

Objective = Callable[[Operator], Tensor]
MAX_EXACT_NODES = 30_000


def budget_shift(scores: Tensor, budget: int) -> float:
    """Return the smallest ``μ ≥ 0`` with ``Σ clip(scores − μ, 0, 1) ≤ budget``.

    >>> round(budget_shift(torch.tensor([1.0, 0.5, 0.0]), budget=1), 4)
    0.25
    """
    if scores.clamp(0, 1).sum() <= budget:
        return 0.0
    low, high = 0.0, scores.max().item()
    for _ in range(30):
        middle = (low + high) / 2
        if (scores - middle).clamp_(0, 1).sum() > budget:
            low, scores = middle, scores[scores > middle]
        else:
            high = middle
    return high  # always feasible


class RelaxedFlips:
    """A probability of flipping each pair, stored only for edges and where it is positive.

    A step scores all other pairs from the gradient's factors, or a random ``block_size`` of them.
    At most ``max_added`` non-edges are held; while that does not bind, and without a block size,
    the iterates are those of the dense algorithm.
    """

    def __init__(
        self,
        edge_index: Tensor,
        num_nodes: int,
        budget: int,
        block_size: int | None = None,
        max_added: int | None = None,
    ) -> None:
        self.num_nodes, self.budget, self.block_size = num_nodes, budget, block_size
        self.max_added = max_added or max(100_000, 20 * budget)
        self.keys = pair_keys(one_direction(edge_index), num_nodes)  # edges, then non-edges
        self.num_edges = len(self.keys)
        self.probabilities = torch.zeros(self.num_edges, device=edge_index.device)

    def tape(self, flips: Tensor | None = None) -> Tape:
        """Return ``Â`` of the graph under the probabilities, or under a 0/1 rounding of them."""
        weights = (self.probabilities if flips is None else flips).clone()
        weights[: self.num_edges] = 1 - weights[: self.num_edges]
        edges = both_directions(key_pairs(self.keys[weights > 0], self.num_nodes))
        return Tape(looped_pattern(edges, self.num_nodes), weights[weights > 0].repeat(2))

    def _newcomers(self, gradient: PairGradient, above: float) -> tuple[Tensor, Tensor]:
        held = self.keys.sort().values
        if self.block_size is None:
            return gradient.largest(self.max_added, held, above)
        keys = random_pairs(self.block_size, self.num_nodes, held)
        values = gradient.at(keys)
        return keys[values > above], values[values > above]

    def ascend(self, loss: Tensor, tape: Tape, step_size: float) -> None:
        """Take one step up a loss computed with ``tape``, and project onto the budget."""
        gradient, edges = PairGradient.of(loss, [tape]), self.num_edges
        slopes = gradient.at(self.keys)
        slopes[:edges] *= -1
        scores = self.probabilities + step_size * slopes
        # More pairs can only raise the shift, so a pair under today's shift stays at zero.
        keys, slopes = self._newcomers(gradient, budget_shift(scores, self.budget) / step_size)
        keys, added = top(
            torch.cat([self.keys[edges:], keys]),
            torch.cat([scores[edges:], step_size * slopes]),
            self.max_added,
        )
        shift = budget_shift(torch.cat([scores[:edges], added]), self.budget)
        self.keys = torch.cat([self.keys[:edges], keys[added > shift]])
        self.probabilities = (torch.cat([scores[:edges], added[added > shift]]) - shift).clamp(0, 1)

    def sample(self) -> Tensor:
        """Draw 0/1 flips from the probabilities, dropping the least likely if over budget."""
        return self._likeliest(self.probabilities * self.probabilities.bernoulli())

    def _likeliest(self, probabilities: Tensor) -> Tensor:
        values, chosen = probabilities.topk(min(self.budget, len(probabilities)))
        return torch.zeros_like(probabilities).index_fill_(0, chosen[values > 0], 1)

    def round(self, objective: Objective, draws: int = 20) -> Tensor:
        """Return the pairs [2, k] of the best of ``draws`` samples and the likeliest flips."""
        roundings = [self._likeliest(self.probabilities), *(self.sample() for _ in range(draws))]
        with torch.no_grad():
            best = max(roundings, key=lambda flips: objective(self.tape(flips).adjacency).item())
        order = self.probabilities[best > 0].argsort(descending=True, stable=True)
        return key_pairs(self.keys[best > 0][order], self.num_nodes)
