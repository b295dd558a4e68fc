"""Training against graph representation vulnerability (Xu et al., 2022)."""

from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor
from torch_geometric.data import Data

from robust_graphs.attacks.features import Ball
from robust_graphs.encoders.adversary import StructureAdversary, frozen
from robust_graphs.encoders.base import EpochLoss
from robust_graphs.encoders.dgi import Infomax, InfomaxEncoder
from robust_graphs.nn.propagation import normalized_adjacency
from robust_graphs.nn.sparse import compact


@dataclass(kw_only=True, eq=False)
class GRV(InfomaxEncoder):
    """DGI that trains on an attacked graph whenever the attack raises its loss by over ``margin``.

    The structure attack is block-sampled. The released preset takes the authors' ten steps.
    """

    name = "grv"
    presets: ClassVar[dict[str, dict[str, Any]]] = {"released": {"attack_steps": 10}}
    per_dataset: ClassVar[dict[str, dict[str, Any]]] = {"cora": {"margin": 0.005}}

    margin: float = 0.01
    flip_share: float = 0.4
    radius: float = 1e-4
    attack_steps: int = 1

    def objective(self, network: Infomax, graph: Data) -> EpochLoss:
        x, adjacency = compact(graph.x), normalized_adjacency(graph.edge_index, graph.num_nodes)
        ball, steps, project = Ball(graph.x, self.radius), self.attack_steps, network.gcn.project
        adversary = StructureAdversary(graph, self.flip_share, steps)

        def loss() -> Tensor:
            projected = project(x)
            with frozen(network):
                attacked = adversary.attack(lambda tape: network(projected.detach(), tape))
                moved = ball.ascend(
                    lambda x: network(project(x), adjacency), steps, self.radius / steps, steps > 1
                )
            worst, clean = network(project(moved), attacked), network(projected, adjacency)
            return worst if worst - clean > self.margin else clean

        return loss
