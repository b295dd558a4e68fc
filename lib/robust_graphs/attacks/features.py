"""Projected gradient ascent on node features."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import Data

from robust_graphs.attacks.edits import Edits
from robust_graphs.attacks.setting import Victim, attacked_nodes, choose_loss, evaluating
from robust_graphs.data.validation import Nodes, check_choice, check_graph
from robust_graphs.nn.training import seeded


class Ball:
    """The feature matrices within ``radius`` of ``center`` [N, F]: entry by entry, or row by row.

    If the features all lie in [0, 1], so do the ball's.
    """

    def __init__(self, center: Tensor, radius: float, norm: str = "linf") -> None:
        if not 0 <= radius < float("inf"):
            raise ValueError(f"The radius must be 0 or more, got {radius}.")
        self.center, self.radius = center, radius
        self.norm = check_choice(norm, ("linf", "l2"), "norm")
        self.low, self.high = center - radius, center + radius
        if center.min() >= 0 and center.max() <= 1:
            self.low.clamp_(min=0)
            self.high.clamp_(max=1)

    def step(self, x: Tensor, gradient: Tensor, size: float) -> Tensor:
        """Move ``size`` along the steepest direction in the ball's norm, and project back.

        The gradient's memory is reused.
        """
        if self.norm == "linf":
            moved = gradient.contiguous().sign_().mul_(size).add_(x)
        else:
            moved = x.add(F.normalize(gradient.to(x), dim=1, eps=1e-30), alpha=size)
            moved = moved.sub_(self.center).renorm_(2, 0, self.radius).add_(self.center)
        return moved.clamp_(self.low, self.high)

    def ascend(
        self, objective: Callable[[Tensor], Tensor], steps: int, size: float, keep_best: bool = True
    ) -> Tensor:
        """Raise ``objective`` by ``steps`` steps from the centre; return the best or last iterate."""
        x = best = self.center
        highest = -torch.inf
        for step in range(steps + keep_best):
            with torch.set_grad_enabled(step < steps):
                value = objective(leaf := x.detach().requires_grad_())
            if value.item() > highest:
                best, highest = x, value.item()
            if step < steps:
                x = self.step(x, torch.autograd.grad(value, leaf)[0], size)
        return best if keep_best else x


def feature_pgd(
    graph: Data,
    victim: Victim,
    nodes: Nodes,
    radius: float,
    *,
    norm: str = "linf",
    loss: str = "ce",
    steps: int = 20,
    step_size: float | None = None,
    seed: int = 0,
) -> Edits:
    """Move all features, within a ball, to raise the victim's loss on ``nodes``.

    ``victim(x, edge_index, edge_weight)`` returns logits [N, C]. ``norm`` is ``"linf"`` or the
    row-wise ``"l2"``. The default step lets the attack cross the ball: ``2.5 · radius / steps``.
    """
    clean = check_graph(graph)
    edges, ball = (
        clean.edge_index.to(graph.x.device),
        Ball(clean.x.to(graph.x.device), radius, norm),
    )
    weights, loss_of = ball.center.new_ones(edges.shape[1]), choose_loss(loss)
    with seeded(seed), evaluating(victim):
        with torch.no_grad():
            chosen, labels = attacked_nodes(graph, nodes, victim(ball.center, edges, weights))
        size = 2.5 * radius / max(steps, 1) if step_size is None else step_size
        x = ball.ascend(lambda x: loss_of(victim(x, edges, weights)[chosen], labels), steps, size)
    moved = (x != ball.center).any(1).nonzero().flatten()
    return Edits(f"feature PGD ({norm})", len(x), nodes=moved.cpu(), rows=x[moved].cpu())
