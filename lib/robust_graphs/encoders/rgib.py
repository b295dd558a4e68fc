"""The robust graph information bottleneck (RGIB) and the paper's two ablations."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data

from robust_graphs.attacks.features import Ball
from robust_graphs.data.validation import check_choice
from robust_graphs.encoders.adversary import StructureAdversary, frozen
from robust_graphs.encoders.base import Encoder, EpochLoss
from robust_graphs.nn.gcn import GCN, PReLU
from robust_graphs.nn.losses import BilinearCritic, graph_summary, shuffle_rows
from robust_graphs.nn.propagation import Operator, drop_edges, normalized_adjacency
from robust_graphs.nn.sparse import compact

ESTIMATORS = ("subgraph", "graph")
# Of the radius. One step across the whole ball, from the centre, stalls training on some graphs.
WARM_STEP = 0.25


class RGIBNetwork(nn.Module):
    """A GCN, and a critic for each of the two mutual informations in Eq. 5."""

    def __init__(self, features: int, width: int = 512, layers: int = 2, mlp: bool = True) -> None:
        super().__init__()
        self.gcn = GCN([features] + [width] * layers)
        head = (nn.Linear(width, width), PReLU(), nn.Linear(width, width)) if mlp else ()
        self.head = nn.Sequential(*head)
        self.informative, self.benign = BilinearCritic(width), BilinearCritic(width)

    def subgraph_summaries(self, projected: Tensor, adjacency: Operator) -> Tensor:
        """Return Eq. 10's ``SGC(s)`` [N, d]: the GCN's own weights, without activations."""
        return self.head(self.gcn.propagate(projected, adjacency, linear=True))

    def mismatch(self, projected: Tensor, adjacency: Operator, keys: Tensor) -> Tensor:
        """Return ``−E log D(z', s)``, which the attack raises; ``keys`` are the summaries' ``W s``."""
        z = self.gcn.propagate(projected, adjacency)
        return F.softplus(-self.informative.score(z, keys)).mean()


def fixed_variance_kl(attacked: Tensor, clean: Tensor) -> Tensor:
    """Return Eq. 12's bound for Gaussians of one fixed variance: ``mean ‖z' − z‖²``."""
    return (attacked - clean).square().sum(1).float().mean()


@dataclass(kw_only=True, eq=False)
class RGIB(Encoder):
    """Maximises ``α I(S; Z') + (1 − α) I(S; Z) − β I(S'; Z' | S)`` (Eq. 5) under feature PGD.

    The defaults are the authors' released ones with a cheaper inner attack: one step an epoch, from
    where the last epoch's ended, in place of the ``"released"`` preset's twenty from the centre.
    ``"paper"`` is what the text states.
    """

    name = "rgib"
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "released": {"attack_steps": 20},
        "paper": {
            "attack_steps": 20,
            "scaling": "l2",
            "norm": "l2",
            "radius": 0.1,
            "layers": 2,
            "edge_drop": 0.0,
            "summary_mlp": False,
            "benign_estimator": "subgraph",
        },
    }
    per_dataset: ClassVar[dict[str, dict[str, Any]]] = {
        "citeseer": {"layers": 3, "radius": 0.001, "edge_drop": 0.1},
        "cora-ml": {"edge_drop": 0.1},
        "pubmed": {"layers": 1},
    }

    alpha: float = 0.9
    beta: float = 0.1
    layers: int = 2
    radius: float = 0.002
    norm: str = "linf"
    attack_steps: int = 1
    edge_drop: float = 0.5
    flip_share: float = 0.0
    summary_mlp: bool = True
    estimator: str = "subgraph"
    benign_estimator: str = "graph"

    def __post_init__(self) -> None:
        super().__post_init__()
        for estimator in (self.estimator, self.benign_estimator):
            check_choice(estimator, ESTIMATORS, "estimator")
        if self.attack_steps < 1:
            raise ValueError("attack_steps must be 1 or more; radius=0 turns the attack off.")

    def build(self, features: int) -> RGIBNetwork:
        return RGIBNetwork(features, self.width, self.layers, self.summary_mlp)

    def objective(self, network: RGIBNetwork, graph: Data) -> EpochLoss:
        x, adjacency = compact(graph.x), normalized_adjacency(graph.edge_index, graph.num_nodes)
        gcn, ball, steps = network.gcn, Ball(graph.x, self.radius, self.norm), self.attack_steps
        adversary = StructureAdversary(graph, self.flip_share, steps) if self.flip_share else None

        moved = graph.x

        def attack(projected: Tensor, keys: Tensor) -> tuple[Tensor, Operator]:
            nonlocal moved

            def mismatch(x: Tensor) -> Tensor:
                return network.mismatch(gcn.project(x), adjacency, keys)

            if steps > 1:
                moved = ball.ascend(mismatch, steps, self.radius / steps)
            else:
                (gradient,) = torch.autograd.grad(
                    mismatch(leaf := moved.detach().requires_grad_()), leaf
                )
                moved = ball.step(moved, gradient, WARM_STEP * self.radius)
            if adversary:
                return moved, adversary.attack(lambda tape: network.mismatch(projected, tape, keys))
            return moved, drop_edges(adjacency, self.edge_drop)

        def loss() -> Tensor:
            projected = gcn.project(x)
            z = gcn.propagate(projected, adjacency)
            summaries = {"graph": graph_summary(z)}
            if "subgraph" in (self.estimator, self.benign_estimator):
                summaries["subgraph"] = network.subgraph_summaries(projected, adjacency)
            keys = network.informative.keys(summaries[self.estimator])

            with frozen(network):
                features, view = attack(projected.detach(), keys.detach())
            perturbed = gcn.project(features)
            attacked = gcn.propagate(perturbed, view)

            informative = network.informative.loss(
                keys, attacked, gcn.propagate(shuffle_rows(perturbed), view)
            )
            corrupted = gcn.propagate(shuffle_rows(projected), adjacency)
            benign = network.benign(summaries[self.benign_estimator], z, corrupted)
            kl = fixed_variance_kl(attacked, z)
            return self.alpha * informative + (1 - self.alpha) * benign + self.beta * kl

        return loss


@dataclass(kw_only=True, eq=False)
class StructureRGIB(RGIB):
    """RGIB-S: the training attack also flips edges (block-sampled), in place of dropping them."""

    name = "rgib-s"

    flip_share: float = 0.05


@dataclass(kw_only=True, eq=False)
class GraphSummaryRGIB(RGIB):
    """RGIB-DGI: DGI's one summary of the graph, in place of one for each node's subgraph."""

    name = "rgib-dgi"

    estimator: str = "graph"
