"""An adaptive attack on edges and features at once, through any differentiable victim.

It is PR-BCD's relaxation (Geisler et al., 2021) on pairs that touch an attacked node, with either
one budget for all of them or, as Nettack has, a budget for each.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import Data

from robust_graphs.attacks.edits import Edits
from robust_graphs.attacks.features import Ball
from robust_graphs.attacks.node_flips import NodeFlips
from robust_graphs.attacks.setting import (
    Victim,
    attacked_nodes,
    check_pair_budget,
    evaluating,
    margins,
)
from robust_graphs.data.validation import Nodes, check_choice, check_graph
from robust_graphs.nn.memory import keeping_freed_memory
from robust_graphs.nn.training import seeded

# Each is raised, and takes logits in units of the victim's typical margin, so it suits any scale.
LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "tanh_margin": lambda logits, labels: -margins(logits, labels).tanh().mean(),
    "clipped_margin": lambda logits, labels: -margins(logits, labels).clamp(min=-0.5).mean(),
    "cross_entropy": lambda logits, labels: F.cross_entropy(2 * logits, labels),
}
SEARCHING = 0.7  # of the steps; the rest keep their candidates and settle on whole flips


@keeping_freed_memory()
def white_box(
    graph: Data,
    victim: Victim,
    nodes: Nodes,
    budget: int,
    *,
    per_node: bool = False,
    radius: float = 0.0,
    norm: str = "linf",
    loss: str = "tanh_margin",
    steps: int = 30,
    start: Edits | None = None,
    seed: int = 0,
) -> Edits:
    """Raise the victim's loss on ``nodes`` by flipping their edges, and moving features.

    Parameters
    ----------
    victim
        ``(x, edge_index, edge_weight) → logits`` [N, C], such as ``model.differentiable(graph)``.
    budget, per_node
        Flips in all, or with ``per_node`` for each attacked node.
    radius, norm
        How far features may move: ``"linf"`` or the row-wise ``"l2"``. With ``per_node`` only the
        attacked nodes' features move, and otherwise every node's.
    start
        Another attack, whose flips are among the first candidates.
    """
    clean, loss_of = check_graph(graph, graph.x.device), LOSSES[check_choice(loss, LOSSES, "loss")]
    count, budget = clean.num_nodes, check_pair_budget(budget, clean.num_nodes)
    with seeded(seed), evaluating(victim):
        with torch.no_grad():
            logits = victim(clean.x, clean.edge_index, clean.x.new_ones(clean.num_edges)).float()
        chosen, labels = attacked_nodes(graph, nodes, logits)
        unit = margins(logits[chosen], labels).abs().clamp(max=1e3).mean().clamp(min=1e-12)
        flips = NodeFlips(clean.edge_index, count, chosen, budget, per_node)
        if start is not None:
            flips.propose(start.edges.to(chosen.device))
        movable = (chosen if per_node else torch.arange(count).to(chosen))[: count * bool(radius)]
        ball, rows = Ball(clean.x[movable], radius, norm) if radius else None, clean.x[movable]
        for step in range(steps):
            searching = step < SEARCHING * steps
            if searching:
                flips.resample()
            leaves = [flips.probabilities.detach().requires_grad_(), rows.detach().requires_grad_()]
            with torch.enable_grad():
                x = clean.x.index_copy(0, movable, leaves[1]) if ball else clean.x
                value = loss_of(victim(x, *flips.graph(leaves[0]))[chosen].float() / unit, labels)
            if not value.requires_grad:  # the victim reads nothing that may be changed
                break
            slopes = torch.autograd.grad(value, leaves, materialize_grads=True)
            flips.ascend(slopes[0], settling=not searching)
            if ball:
                rows = ball.step(rows, slopes[1], 4 * radius / steps)
    return Edits("white box", count, flips.rounded().cpu(), nodes=movable.cpu(), rows=rows.cpu())
