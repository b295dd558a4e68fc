"""Metattack in its Meta-Self form (Zügner and Günnemann, 2019)."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import Data

from robust_graphs.attacks import deeprobust_backend
from robust_graphs.attacks.edits import Edits
from robust_graphs.attacks.greedy import flip_greedily
from robust_graphs.attacks.pair_gradient import PairGradient, Tape
from robust_graphs.attacks.setting import check_memory, check_pair_budget, uses_deeprobust
from robust_graphs.attacks.surrogate import fit_surrogate, initial_factors
from robust_graphs.data.validation import Nodes, check_graph, check_labelled
from robust_graphs.nn.hardware import choose_device
from robust_graphs.nn.propagation import looped_pattern
from robust_graphs.nn.sparse import Features, compact
from robust_graphs.nn.training import seeded

RATE, MOMENTUM = 0.1, 0.9


def train_differentiably(
    inputs: Tensor, labels: Tensor, first: Tensor, second: Tensor, steps: int
) -> Tensor:
    """Fit ``softmax(P W₁ W₂)`` to ``P = inputs`` [L, F] by momentum descent; return ``W₁ W₂``.

    Every gradient of ``W₁`` is ``Pᵀ`` times something, so ``W₁ = first + Pᵀ B`` and the loop needs
    only ``B`` [L, 16] and the kernel ``P Pᵀ``.
    """
    kernel, start = inputs @ inputs.T, inputs @ first
    wanted = F.one_hot(labels, second.shape[1]).to(inputs)
    mix, mix_velocity, velocity = (torch.zeros_like(like) for like in (start, start, second))
    for _ in range(steps):
        hidden = torch.addmm(start, kernel, mix)
        error = (hidden @ second).softmax(1) - wanted
        mix_velocity = torch.addmm(mix_velocity, error, second.T, beta=MOMENTUM)
        velocity = torch.addmm(velocity, hidden.T, error, beta=MOMENTUM)
        mix = mix.sub(mix_velocity, alpha=RATE / len(labels))
        second = second.sub(velocity, alpha=RATE / len(labels))
    return (first + inputs.T @ mix) @ second


@dataclass(frozen=True)
class MetaObjective:
    """The loss on all other nodes, against ``labels`` [N], after training on ``train_nodes``."""

    x: Features
    train_nodes: Tensor
    labels: Tensor
    inner_steps: int = 100

    def gradient(self, edge_index: Tensor, first: Tensor, second: Tensor) -> PairGradient:
        """Differentiate through the whole training run, from the given initial weights."""
        count, nodes = self.x.shape[0], self.train_nodes
        tape = Tape(looped_pattern(edge_index, count), first.new_ones(edge_index.shape[1]))
        # Â is symmetric, so the labelled rows of Â²X are (Â² E)ᵀ X, with E their indicator columns.
        indicators = first.new_zeros(count, len(nodes)).scatter_(0, nodes[None], 1)
        inputs = (self.x.T @ (tape @ (tape @ indicators))).T
        weight = train_differentiably(inputs, self.labels[nodes], first, second, self.inner_steps)
        logits = tape @ (tape @ (self.x @ weight))
        loss = F.cross_entropy(logits, self.labels.index_fill(0, nodes, -1), ignore_index=-1)
        return PairGradient.of(loss, [tape])


def metattack(
    graph: Data,
    train_nodes: Nodes,
    budget: int,
    seed: int = 0,
    *,
    inner_steps: int = 100,
    flips_per_round: int = 1,
    device: str = "auto",
    backend: str = "native",
) -> Edits:
    """Poison the graph for a model that will be trained on ``train_nodes``.

    Only their labels are read; the other nodes take the classes that a surrogate predicts. Each
    round retrains from fresh weights and flips the pair with the largest meta-gradient.
    """
    clean = check_graph(graph, choose_device(device))
    count, budget = clean.num_nodes, check_pair_budget(budget, clean.num_nodes)
    nodes, known = check_labelled(graph, train_nodes, "train_nodes")
    if len(nodes) == count:
        raise ValueError("Metattack attacks the nodes outside train_nodes, and there are none.")
    floats = 20 * count * len(nodes) + 4 * len(nodes) ** 2
    check_memory("Metattack", floats, "minmax, or prbcd, whose memory is linear in the edges")
    surrogate = fit_surrogate(graph, nodes, seed)
    labels = surrogate(clean.x, clean.edge_index).argmax(1).cpu().index_put((nodes,), known)
    if uses_deeprobust(backend):
        problem = clean.cpu(), surrogate, nodes, labels, budget
        return deeprobust_backend.metattack(*problem, inner_steps, seed)

    on = clean.x.device
    objective = MetaObjective(compact(clean.x), nodes.to(on), labels.to(on), inner_steps)

    def gradient_on(edge_index: Tensor) -> PairGradient:
        first, second = initial_factors(*surrogate.weight.shape)
        return objective.gradient(edge_index, first.to(on), second.to(on))

    with seeded(seed), torch.enable_grad():
        edges = flip_greedily(
            gradient_on, clean.edge_index, count, budget, flips_per_round, "Metattack"
        )
    return Edits("Metattack", count, edges)
