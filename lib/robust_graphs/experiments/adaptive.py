"""The adaptive threat: the worst of several attacks on the model itself (Mujkanovic et al., 2022)."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from robust_graphs.attacks.edits import Edits
from robust_graphs.attacks.setting import Victim
from robust_graphs.attacks.white_box import LOSSES, white_box
from robust_graphs.experiments.probes import accuracy


def strongest_attack(
    graph: Data,
    victim: Victim,
    accuracy_on: Callable[[Data], float],
    nodes: Tensor,
    budget: int,
    weaker: Edits,
    **options: Any,
) -> Edits:
    """Attack with each loss, starting from a ``weaker`` threat's edits, and return the worst.

    ``victim`` has its discrete steps frozen, and ranks the losses. ``accuracy_on`` recomputes those
    steps, and decides between the winner and ``weaker``.
    """

    @torch.no_grad()
    def frozen_accuracy(edits: Edits) -> float:
        attacked = edits.apply(graph)
        logits = victim(attacked.x, attacked.edge_index, attacked.x.new_ones(attacked.num_edges))
        return accuracy(logits[nodes].argmax(1), graph.y[nodes])

    tried = (
        white_box(graph, victim, nodes, budget, loss=loss, start=weaker, **options)
        for loss in LOSSES
    )
    return min(min(tried, key=frozen_accuracy), weaker, key=lambda e: accuracy_on(e.apply(graph)))
