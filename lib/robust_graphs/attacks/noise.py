"""Random perturbations, which know nothing of any model."""

import torch
from torch_geometric.data import Data

from robust_graphs.attacks.edits import Edits
from robust_graphs.attacks.setting import check_pair_budget
from robust_graphs.data.edges import distinct_pairs, one_direction
from robust_graphs.data.transforms import shuffled
from robust_graphs.data.validation import Nodes, check_edges, check_features, check_nodes
from robust_graphs.nn.training import seeded


def feature_noise(graph: Data, level: float, nodes: Nodes | None = None, seed: int = 0) -> Edits:
    """Add ``level · r · ε`` to the features of ``nodes`` (by default all), with ε ~ N(0, 1).

    The amplitude ``r`` is the mean over nodes of the largest absolute feature.
    """
    if not 0 <= level < float("inf"):
        raise ValueError(f"The noise level must be 0 or more, got {level}.")
    x = check_features(graph).cpu()
    chosen = torch.arange(len(x)) if nodes is None else check_nodes(nodes, len(x), "nodes")
    with seeded(seed):
        rows = x[chosen] + level * x.abs().amax(1).mean() * torch.randn(len(chosen), x.shape[1])
    return Edits("feature noise", len(x), nodes=chosen, rows=rows)


def remove_edges(graph: Data, share: float, seed: int = 0) -> Edits:
    """Remove a random share of the undirected edges."""
    if not 0 <= share <= 1:
        raise ValueError(f"The share of edges to remove must lie in [0, 1], got {share}.")
    pairs = one_direction(check_edges(graph).cpu())
    chosen = shuffled(pairs.shape[1], seed)[: int(share * pairs.shape[1])]
    return Edits("edge removal", graph.num_nodes, edges=pairs[:, chosen])


def random_flips(graph: Data, budget: int, seed: int = 0) -> Edits:
    """Flip ``budget`` pairs chosen uniformly: the baseline that any attack should beat."""
    check_edges(graph)
    count = graph.num_nodes
    budget = check_pair_budget(budget, count)
    with seeded(seed):
        pairs = distinct_pairs(budget, count, excluding=torch.empty(0, dtype=torch.long))
    return Edits("random flips", count, edges=pairs)
