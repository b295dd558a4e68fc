"""The threat models of the few-shot tables."""

from torch import Tensor
from torch_geometric.data import Data

from robust_graphs.attacks.edits import Edits
from robust_graphs.attacks.noise import feature_noise, remove_edges
from robust_graphs.attacks.surrogate import fit_surrogate
from robust_graphs.attacks.targeted import nettack
from robust_graphs.data.cache import cached
from robust_graphs.experiments.grid import Threat
from robust_graphs.experiments.splits import Split

# Each threat's default budget: a noise level, a share of the edges, or flips for each target.
THREATS = {
    "clean": 0,
    "feature_noise": 0.4,
    "feature_noise_all": 0.4,
    "edge_removal": 0.4,
    "nettack_evasion": 3,
    "nettack_poisoning": 3,
    "adaptive": 3,
    "adaptive_features": 3,
}
# Under these the model is fitted on the clean graph. Under the others, everything is recomputed.
FITTED_CLEAN = ("clean", "nettack_evasion", "adaptive", "adaptive_features")
# How far adaptive_features may move a target's features, as a share of the mean row's length.
FEATURE_SHARE = 0.1


@cached
def transferred_nettack(
    graph: Data, targets: Tensor, known: Tensor, flips: int, seed: int
) -> Edits:
    """Return Nettack's edits, on a surrogate that learns from the ``known`` nodes. Cached."""
    return nettack(graph, fit_surrogate(graph, known, seed), targets, flips)


def attacked_graph(graph: Data, threat: Threat, split: Split, seed: int) -> Data:
    """Return the graph on which predictions are scored, under a threat that knows no model."""
    if threat.name == "clean":
        return graph
    if threat.name.startswith("feature_noise"):
        nodes = split.support if threat.name == "feature_noise" else None
        return feature_noise(graph, threat.budget, nodes, seed).apply(graph)
    if threat.name == "edge_removal":
        # Another stream than the split's, which shuffles with the same seed.
        return remove_edges(graph, threat.budget, seed + 2_000_003).apply(graph)
    targets = split.targets if threat.name == "nettack_evasion" else split.support
    return transferred_nettack(graph, targets, split.known, int(threat.budget), seed).apply(graph)
