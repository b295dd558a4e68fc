"""Flip probabilities on a changing sample of the pairs that touch some attacked nodes."""

import numpy as np
import torch
from torch import Tensor

from robust_graphs.data.edges import among, both_directions, one_direction, pair_keys

STEP_SIZE = 0.15
SETTLING = 1.3  # by which the last steps widen the gaps between probabilities
FRESH = 32  # candidates for each attacked node in each step, but at most:
MAX_FRESH = 16_000


class NodeFlips:
    """Candidates ``pairs`` [2, M], each an attacked node and another, and their ``probabilities``.

    The attacked nodes' edges are always candidates. A candidate counts against its first node's
    budget, or, without ``per_node``, against the only one.
    """

    def __init__(
        self, edge_index: Tensor, num_nodes: int, nodes: Tensor, budget: int, per_node: bool
    ) -> None:
        self.num_nodes, self.nodes, self.budget = num_nodes, nodes, budget
        self.attacked = nodes.new_zeros(num_nodes, dtype=torch.bool).index_fill_(0, nodes, True)
        self.group_of = nodes.new_zeros(num_nodes)
        self.groups = len(nodes) if per_node else 1
        if per_node:
            self.group_of[nodes] = torch.arange(len(nodes)).to(nodes)
        edges = one_direction(edge_index)
        touching = self.attacked[edges].any(0)
        self.edge_keys, self.untouched = pair_keys(edges, num_nodes), edges[:, ~touching]
        self.pairs = self._attacked_first(edges[:, touching])
        self.removable = self.pairs.shape[1]
        self.probabilities = torch.zeros(self.removable, device=nodes.device)

    def _attacked_first(self, pairs: Tensor) -> Tensor:
        return torch.where(self.attacked[pairs[0]], pairs, pairs.flip(0))

    def _add(self, pairs: Tensor, probability: float) -> None:
        """Append those of the pairs that are neither loops, edges nor candidates already."""
        held = self.pairs.shape[1]
        pairs = torch.cat([self.pairs, pairs[:, pairs[0] != pairs[1]]], dim=1)
        keys = pair_keys(torch.stack([pairs.amin(0), pairs.amax(0)]), self.num_nodes)
        first = torch.as_tensor(np.unique(keys.cpu(), return_index=True)[1]).to(keys)
        new = first[(first >= held) & ~among(keys[first], self.edge_keys)]
        self.pairs = torch.cat([self.pairs, pairs[:, new]], dim=1)
        self.probabilities = torch.cat(
            [self.probabilities, torch.full_like(new, probability, dtype=torch.float32)]
        )

    def propose(self, pairs: Tensor) -> None:
        """Start the non-edges among these pairs [2, k] half way to being added."""
        self._add(self._attacked_first(pairs[:, self.attacked[pairs].any(0)]), 0.5)

    def resample(self) -> None:
        """Replace the non-edges of probability zero by fresh ones.

        Half of these go to partners that other attacked nodes have found useful, and half anywhere.
        """
        kept = self.probabilities > 0
        useful = self.pairs[1, self.removable :][kept[self.removable :]]
        kept[: self.removable] = True
        self.pairs, self.probabilities = self.pairs[:, kept], self.probabilities[kept]
        count = max(min(FRESH * len(self.nodes), MAX_FRESH), 2 * self.budget * self.groups)
        partners = torch.randint(self.num_nodes, (count,)).to(useful)
        if len(useful):
            partners[::2] = useful[torch.randint(len(useful), partners[::2].shape)]
        self._add(torch.stack([self.nodes[torch.randint(len(self.nodes), (count,))], partners]), 0)

    def graph(self, probabilities: Tensor) -> tuple[Tensor, Tensor]:
        """Return the edges and weights of the graph under these probabilities [M]."""
        removed, added = probabilities.tensor_split([self.removable])
        weights = torch.cat([added.new_ones(self.untouched.shape[1]), 1 - removed, added])
        return both_directions(torch.cat([self.untouched, self.pairs], dim=1)), weights.repeat(2)

    def ascend(self, gradient: Tensor, settling: bool) -> None:
        """Step along the gradient, scaled within each budget, and project onto the budgets."""
        group = self.group_of[self.pairs[0]]

        def totals(values: Tensor) -> Tensor:
            return values.new_zeros(self.groups).index_add_(0, group, values)

        gradient = gradient / gradient.norm().clamp(min=1e-30)
        typical = (totals(gradient.square()) / totals(torch.ones_like(gradient))).sqrt()
        scores = self.probabilities * (SETTLING if settling else 1)
        scores = scores + STEP_SIZE / (1 + 2 * settling) * gradient / typical[group].clamp(
            min=1e-30
        )
        # Each budget's smallest shift μ with Σ clip(scores − μ, 0, 1) ≤ budget, all bisected at once.
        low = scores.new_zeros(self.groups)
        high = low.scatter_reduce(0, group, scores, "amax")
        for _ in range(16):
            middle = (low + high) / 2
            over = totals((scores - middle[group]).clamp_(0, 1)) > self.budget
            low, high = torch.where(over, middle, low), torch.where(over, high, middle)
        self.probabilities = (scores - high[group]).clamp(0, 1)

    def rounded(self) -> Tensor:
        """Return the likeliest flips [2, k] within each budget."""
        order = self.probabilities.argsort(descending=True, stable=True)
        order = order[self.probabilities[order] > 0]
        group, by_group = self.group_of[self.pairs[0, order]].sort(stable=True)
        rank = torch.arange(len(group)).to(group) - torch.searchsorted(group, group)
        return self.pairs[:, order[by_group[rank < self.budget]]]
