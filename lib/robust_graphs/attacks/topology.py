"""The PGD topology attack and its MinMax form (Xu et al., 2019)."""

import copy
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from robust_graphs.attacks import deeprobust_backend
from robust_graphs.attacks.edits import Edits
from robust_graphs.attacks.relaxation import MAX_EXACT_NODES, RelaxedFlips
from robust_graphs.attacks.setting import (
    attacked_nodes,
    check_pair_budget,
    choose_loss,
    uses_deeprobust,
)
from robust_graphs.attacks.surrogate import Surrogate
from robust_graphs.data.progress import progress
from robust_graphs.data.validation import Nodes, check_graph
from robust_graphs.nn.hardware import choose_device
from robust_graphs.nn.propagation import Operator
from robust_graphs.nn.sparse import compact
from robust_graphs.nn.training import seeded

# The margin's gradient does not fade as cross-entropy's does, and long steps make it oscillate.
STEP_SIZES = {"ce": 200.0, "cw": 1.0}


def pgd_topology(
    graph: Data,
    surrogate: Surrogate,
    nodes: Nodes,
    budget: int,
    *,
    loss: str = "ce",
    steps: int = 200,
    step_size: float | None = None,
    block_size: int | None = None,
    retrain: bool = False,
    seed: int = 0,
    device: str = "auto",
    backend: str = "native",
) -> Edits:
    """Flip up to ``budget`` pairs to raise the surrogate's loss on ``nodes``.

    Step t moves the flip probabilities by ``step_size / √t`` times the gradient. Each step scores
    every pair, unless ``block_size`` is given or the graph has over 30,000 nodes: then it scores a
    random block (by default a million pairs), and the edits are labelled block-sampled.
    ``retrain`` makes this the MinMax attack.
    """
    clean = check_graph(graph, choose_device(device))
    count, loss_of = clean.num_nodes, choose_loss(loss)
    budget = check_pair_budget(budget, count)
    chosen, labels = attacked_nodes(graph, nodes, surrogate(clean.x, clean.edge_index))
    name = "MinMax" if retrain else "PGD topology"
    if budget == 0:
        return Edits(name, count)
    if uses_deeprobust(backend):
        problem = clean.cpu(), surrogate, chosen.cpu(), labels.cpu(), budget
        return deeprobust_backend.topology(*problem, loss, steps, retrain, seed)
    if step_size is None:
        step_size = STEP_SIZES[loss.lower()]
    if block_size is None and count > MAX_EXACT_NODES:
        block_size = 1_000_000

    x, model = compact(clean.x), copy.deepcopy(surrogate).to(clean.x.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    def objective(adjacency: Operator) -> Tensor:
        return loss_of((adjacency @ (adjacency @ (x @ model.product())))[chosen], labels)

    flips = RelaxedFlips(clean.edge_index, count, budget, block_size)
    with seeded(seed), torch.enable_grad():
        for step in progress(range(1, steps + 1), name):
            tape = flips.tape()
            if retrain:
                optimizer.zero_grad()
                objective(tape.adjacency).backward()
                optimizer.step()
            flips.ascend(objective(tape), tape, step_size / step**0.5)
        edges = flips.round(objective).cpu()
    return Edits(name + (" (block-sampled)" if block_size else ""), count, edges)


def minmax(graph: Data, surrogate: Surrogate, nodes: Nodes, budget: int, **options: Any) -> Edits:
    """Run ``pgd_topology`` against a copy of the surrogate that takes an Adam step before each step.

    The flips then have to survive retraining, which makes this a poisoning attack.
    """
    return pgd_topology(graph, surrogate, nodes, budget, retrain=True, **options)
