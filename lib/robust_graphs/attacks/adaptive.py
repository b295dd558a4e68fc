"""PR-BCD and GR-BCD (Geisler et al., 2021) against any differentiable victim, through PyG."""

import warnings
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from robust_graphs.attacks.edits import Edits, net_flips
from robust_graphs.attacks.setting import Victim, attacked_nodes, check_pair_budget, evaluating
from robust_graphs.data.validation import Nodes, check_choice, check_graph
from robust_graphs.nn.training import seeded

LOSSES = ("prob_margin", "tanh_margin", "margin", "masked")


class _LogProbabilities(nn.Module):
    """PyG's masked loss expects log-probabilities; its other losses are unchanged by them."""

    def __init__(self, victim: Victim) -> None:
        super().__init__()
        self.victim = victim

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor) -> Tensor:
        return self.victim(x, edge_index, edge_weight).log_softmax(1)


def _logits_if_differentiable(victim: Victim, graph: Data) -> Tensor:
    weights = graph.x.new_ones(graph.num_edges, requires_grad=True)
    logits = victim(graph.x, graph.edge_index, weights)
    if (
        not logits.requires_grad
        or torch.autograd.grad(logits.sum(), weights, allow_unused=True)[0] is None
    ):
        raise ValueError(
            "The victim's output has no gradient with respect to edge_weight. It must take "
            "(x, edge_index, edge_weight) and pass the weights to layers that use them, uncached."
        )
    return logits.detach()


def _attack(
    name: str, graph: Data, victim: Victim, nodes: Nodes, budget: int, seed: int, **options: Any
) -> Edits:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*contains experimental code")
        from torch_geometric.contrib.nn import GRBCDAttack, PRBCDAttack

    clean = check_graph(graph).to(graph.x.device)
    count, budget = clean.num_nodes, check_pair_budget(budget, clean.num_nodes)
    check_choice(options["loss"], LOSSES, "loss")
    if options["block_size"] <= budget:
        raise ValueError(f"block_size must exceed the budget of {budget}.")
    with seeded(seed), evaluating(victim), torch.enable_grad():
        chosen, labels = attacked_nodes(graph, nodes, _logits_if_differentiable(victim, clean))
        if budget == 0:
            return Edits(name, count)
        kind = PRBCDAttack if name == "PR-BCD" else GRBCDAttack
        attack = kind(_LogProbabilities(victim), log=False, **options)
        every_label = labels.new_zeros(count).index_put((chosen,), labels)
        _, pairs = attack.attack(clean.x, clean.edge_index, every_label, budget, chosen)
    return Edits(name, count, net_flips(pairs.T.tolist()))


def prbcd(
    graph: Data,
    victim: Victim,
    nodes: Nodes,
    budget: int,
    *,
    loss: str = "prob_margin",
    block_size: int = 250_000,
    steps: int = 125,
    learning_rate: float = 1_000,
    seed: int = 0,
) -> Edits:
    """Flip up to ``budget`` pairs by projected ascent on a resampled block of candidates.

    ``victim(x, edge_index, edge_weight)`` returns logits [N, C]: a PyG module, or
    ``model.differentiable(graph)``. The last fifth of the steps keeps its block.
    """
    schedule = {"epochs": steps, "epochs_resampling": int(0.8 * steps), "lr": learning_rate}
    return _attack(
        "PR-BCD", graph, victim, nodes, budget, seed, loss=loss, block_size=block_size, **schedule
    )


def grbcd(
    graph: Data,
    victim: Victim,
    nodes: Nodes,
    budget: int,
    *,
    loss: str = "masked",
    block_size: int = 250_000,
    steps: int = 125,
    seed: int = 0,
) -> Edits:
    """Flip up to ``budget`` pairs greedily over ``steps`` fresh blocks. See ``prbcd``."""
    return _attack(
        "GR-BCD", graph, victim, nodes, budget, seed, loss=loss, block_size=block_size, epochs=steps
    )
