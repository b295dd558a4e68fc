"""CLGA (Zhang et al., 2022): poisoning without labels, through a contrastive loss."""

import torch
from torch import Tensor
from torch_geometric.data import Data

from robust_graphs.attacks.edits import Edits
from robust_graphs.attacks.greedy import flip_greedily
from robust_graphs.attacks.pair_gradient import PairGradient, Tape
from robust_graphs.attacks.relaxation import MAX_EXACT_NODES
from robust_graphs.attacks.setting import check_pair_budget
from robust_graphs.data.validation import check_graph
from robust_graphs.nn.contrast import TwoViewContrast
from robust_graphs.nn.hardware import choose_device, choose_precision
from robust_graphs.nn.propagation import drop_edges, edge_mask, normalized_adjacency
from robust_graphs.nn.sparse import compact
from robust_graphs.nn.training import seeded, train

EDGE_DROPS = (0.2, 0.4)


def clga(
    graph: Data,
    budget: int,
    seed: int = 0,
    *,
    epochs: int = 200,
    warm_epochs: int | None = 5,
    flips_per_round: int | None = None,
    width: int = 128,
    device: str = "auto",
) -> Edits:
    """Flip the pairs whose gradient, summed over two masked views, most raises GRACE's loss.

    The surrogate trains for ``epochs`` once, then for ``warm_epochs`` before each further round.
    A round flips, by default, a thousandth of the edges. The paper's plain form, a fresh surrogate
    for every flip, is ``warm_epochs=None, flips_per_round=1``.
    """
    device = choose_device(device)
    clean = check_graph(graph, device)
    count, budget = clean.num_nodes, check_pair_budget(budget, clean.num_nodes)
    if count > MAX_EXACT_NODES:
        raise ValueError(
            f"CLGA scores every node pair, so it takes at most {MAX_EXACT_NODES:,} nodes, not "
            f"{count:,}. Use prbcd or grbcd, which sample pairs, instead."
        )
    if flips_per_round is None:
        flips_per_round = clean.num_edges // 2000 + 1
    x, precision = compact(clean.x), choose_precision("auto", device)
    network: TwoViewContrast | None = None

    def gradient_on(edge_index: Tensor) -> PairGradient:
        nonlocal network
        length = warm_epochs
        if network is None or length is None:
            network, length = TwoViewContrast(clean.num_features, width).to(device), epochs
        model, adjacency = network, normalized_adjacency(edge_index, count)

        def loss() -> Tensor:
            return model(x, [drop_edges(adjacency, rate) for rate in EDGE_DROPS])

        train(model, loss, length, 5e-4, weight_decay=1e-5, precision=precision)
        tapes = [Tape(adjacency.pattern, edge_mask(adjacency, rate)) for rate in EDGE_DROPS]
        return PairGradient.of(model(x, tapes), tapes)

    with seeded(seed), torch.enable_grad():
        edges = flip_greedily(gradient_on, clean.edge_index, count, budget, flips_per_round, "CLGA")
    plain = warm_epochs is None and flips_per_round == 1
    start = "fresh surrogate" if warm_epochs is None else "warm start"
    return Edits("CLGA" if plain else f"CLGA ({start}, {flips_per_round} a round)", count, edges)
