"""The attacks of the RGIB paper, which are transferred: none of them queries the encoder."""

from torch import Tensor
from torch_geometric.data import Data

from robust_graphs.attacks.contrastive import clga
from robust_graphs.attacks.edits import Edits
from robust_graphs.attacks.features import feature_pgd
from robust_graphs.attacks.meta import metattack
from robust_graphs.attacks.surrogate import Surrogate, fit_surrogate
from robust_graphs.attacks.topology import minmax, pgd_topology
from robust_graphs.data.cache import cached
from robust_graphs.data.transforms import row_scales
from robust_graphs.experiments.grid import Threat

RELEASED_RADIUS = 0.001


def _surrogate(graph: Data, seed: int) -> Surrogate:
    return fit_surrogate(graph, graph.train_mask, seed, graph.get("val_mask"))


@cached
def _edge_attack(graph: Data, name: str, share: float, seed: int, device: str) -> Edits:
    budget = int(share * graph.num_edges / 2)
    if name == "clga":
        return clga(graph, budget, seed, device=device)
    if name == "metattack":
        return metattack(graph, graph.train_mask, budget, seed, device=device)
    attack = minmax if name == "minmax" else pgd_topology
    return attack(
        graph, _surrogate(graph, seed), graph.train_mask, budget, seed=seed, device=device
    )


@cached
def _feature_attack(graph: Data, radius: float, scaling: str, seed: int) -> Edits:
    surrogate = _surrogate(graph, seed)

    def victim(x: Tensor, edge_index: Tensor, edge_weight: Tensor) -> Tensor:
        # As released: rows are rescaled at every step, and the gradient ignores the rescaling.
        return surrogate(x * row_scales(x.detach(), scaling), edge_index, edge_weight)

    return feature_pgd(graph, victim, graph.train_mask, radius, steps=200, step_size=radius)


@cached
def pgd_evasion(graph: Data, share: float, seed: int, device: str) -> Edits:
    """Return PGD's flips of a share of the edges, against the surrogate's margins on the test nodes."""
    budget, surrogate = int(share * graph.num_edges / 2), _surrogate(graph, seed)
    return pgd_topology(
        graph, surrogate, graph.test_mask, budget, loss="cw", seed=seed, device=device
    )


def transferred(graph: Data, threat: Threat, scaling: str, seed: int, device: str) -> Data:
    """Return the attacked form of a graph whose feature rows are already scaled.

    The PGD attacks raise a linear GCN's cross-entropy on the training nodes. Their edge and feature
    parts are each computed on the clean graph, then combined.
    """
    name, budget, attacked = threat.name.removesuffix("_poisoning"), threat.budget, graph
    if name in ("pgd", "pgd_edges"):
        attacked = _edge_attack(graph, "pgd", budget, seed, device).apply(attacked)
    elif name in ("minmax", "metattack", "clga"):
        attacked = _edge_attack(graph, name, budget, seed, device).apply(attacked)
    if name in ("pgd", "pgd_features"):
        radius = RELEASED_RADIUS if name == "pgd" else budget
        attacked = _feature_attack(graph, radius, scaling, seed).apply(attacked)
    return attacked
