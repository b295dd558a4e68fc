"""Nettack (Zügner, Akbarnejad and Günnemann, 2018)."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from torch import Tensor
from torch_geometric.data import Data

from robust_graphs.attacks import deeprobust_backend, running_graph
from robust_graphs.attacks.degree_test import tail_of
from robust_graphs.attacks.edits import Edits
from robust_graphs.attacks.feature_flips import FeatureFlips, check_binary
from robust_graphs.attacks.running_graph import best_flip
from robust_graphs.attacks.setting import attacked_nodes, check_budget, uses_deeprobust
from robust_graphs.attacks.surrogate import Surrogate
from robust_graphs.data.edges import as_pairs
from robust_graphs.data.validation import Nodes, check_graph
from robust_graphs.nn.propagation import normalized_adjacency


@dataclass
class _Search:
    """The greedy search, and the flips that it has made so far."""

    graph: running_graph.RunningGraph
    structure: bool
    words: FeatureFlips | None
    degree_test: bool
    edges: list[tuple[int, int]] = field(default_factory=list)
    feature_flips: list[tuple[int, int]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.tail = tail_of(self.graph.degree - 1)

    def influencers(self, target: int, label: int, count: int) -> list[int]:
        """Return the neighbours that the target leans on most: losing them costs most margin."""
        neighbours = np.sort(running_graph.neighbourhood(self.graph, target)[1:])
        margins = running_graph.margins_after_flip(self.graph, target, label, target)
        return neighbours[margins[neighbours].argsort(kind="stable")[:count]].tolist()

    def attack(self, target: int, label: int, attackers: list[int], budget: int) -> None:
        graph, start = self.graph, self.tail
        for _ in range(budget):
            options = [(np.inf, -1, -1, False)]  # margin, node or column, attacker, is a feature
            for u in attackers:
                if self.structure:
                    margin, v = best_flip(
                        graph, target, label, u, start, self.tail, self.degree_test
                    )
                    options.append((margin, v, u, False))
                if self.words:
                    options.append((*self.words.best(graph, target, label, u), u, True))
            margin, other, u, is_feature = min(options)
            if margin == np.inf:
                return
            if is_feature and self.words:
                self.words.flip(graph, u, other)
                self.feature_flips.append((u, other))
            else:
                self.tail = running_graph.flip(graph, u, other, self.tail)
                self.edges.append((u, other))


def nettack(
    graph: Data,
    surrogate: Surrogate,
    targets: Nodes,
    budget: int | Sequence[int] | Tensor,
    *,
    structure: bool = True,
    features: bool = False,
    influencers: int = 0,
    degree_test: bool = True,
    seed: int = 0,
    backend: str = "native",
) -> Edits:
    """Lower each target's margin by greedy flips, one target after another on the running graph.

    Parameters
    ----------
    budget
        Flips per target: one number, or one for each. Fewer are spent if no admissible flip is left.
    structure, features
        Whether edges and binary features may be flipped. No node is left without neighbours, and
        an added feature must co-occur with the node's own.
    influencers
        0 flips the target's own edges and features. n > 0 flips those of up to n of its neighbours.
    degree_test
        Keep each target's flips within the power-law test on the degrees.
    seed
        Has no effect, as the search is deterministic; every attack takes one.
    """
    clean = check_graph(graph)
    if not (structure or features):
        raise ValueError("Nettack needs structure=True, features=True or both.")
    if influencers < 0:
        raise ValueError(f"influencers must be 0 or more, got {influencers}.")
    if features:
        check_binary(clean.x)
    count, h = clean.num_nodes, surrogate.project(clean.x)
    adjacency = normalized_adjacency(clean.edge_index, count)
    nodes, labels = attacked_nodes(graph, targets, adjacency @ (adjacency @ h), "targets")
    if np.ndim(budget) and np.shape(budget) != (len(nodes),):
        raise ValueError(f"Give one budget, or one for each of the {len(nodes)} targets.")
    per_attacker = structure * (count - 1 - bool(influencers)) + features * clean.num_features
    budgets = [
        check_budget(flips, per_attacker * max(influencers, 1))
        for flips in np.broadcast_to(np.asarray(budget), len(nodes)).tolist()
    ]
    plan = list(zip(nodes.tolist(), labels.tolist(), budgets, strict=True))
    if uses_deeprobust(backend):
        options = structure, features, influencers, degree_test
        return deeprobust_backend.nettack(clean, surrogate, plan, *options)

    running = running_graph.running_graph(clean.edge_index.numpy(), h.numpy(), sum(budgets))
    words = FeatureFlips(clean.x.numpy(), surrogate.weight.cpu().numpy()) if features else None
    search = _Search(running, structure, words, degree_test)
    for target, label, flips in plan:
        attackers = search.influencers(target, label, influencers) if influencers else [target]
        search.attack(target, label, attackers, flips)
    return Edits("Nettack", count, as_pairs(search.edges), as_pairs(search.feature_flips))
