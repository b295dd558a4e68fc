"""Attack speed beside DeepRobust, on Cora and on a graph that the code was not tuned on."""

import sys
import time
from contextlib import suppress
from functools import partial
from unittest.mock import patch

from torch_geometric.transforms import LargestConnectedComponents

import robust_graphs as rg
from common import compared, describe_machine, report, seconds, seconds_per_step
from robust_graphs import attacks
from robust_graphs.attacks import deeprobust_backend
from robust_graphs.data.transforms import shuffled


class Enough(Exception):
    pass


def deeprobust_iteration(attack, module):
    """Time two iterations of a DeepRobust attack's main loop, through its progress bar."""
    ticks = []

    def bar(steps, **_):
        for step in steps:
            ticks.append(time.process_time())
            if len(ticks) == 3:
                raise Enough
            yield step

    packages = deeprobust_backend.library()
    with patch.object(getattr(packages.global_attack, module), "tqdm", bar), suppress(Enough):
        seconds(partial(attack, backend="deeprobust"))
    return min(ticks[1] - ticks[0], ticks[2] - ticks[1])


def rows(name):
    # DeepRobust's Nettack cannot take isolated nodes.
    graph = rg.load(name) if name == "cora" else LargestConnectedComponents()(rg.load(name))
    train, targets = shuffled(graph.num_nodes, 0).split(graph.num_nodes // 10)[:2]
    surrogate, budget = attacks.fit_surrogate(graph, train), graph.num_edges // 40

    for label, features in (("edges", False), ("edges and features", True)):
        attack = partial(attacks.nettack, graph, surrogate, budget=3, features=features)
        for backend in ("native", "deeprobust"):
            attack(targets[:1], backend=backend)  # both compile on first use
        peer = seconds(partial(attack, targets[:5], backend="deeprobust")) / 5
        ours = seconds(partial(attack, targets[:100]), 3) / 100
        yield name, f"Nettack, {label}: per target, of 100", *compared(peer, ours)
        alone = seconds(partial(attack, targets[:1]), 3)
        yield name, f"Nettack, {label}: one target alone", *compared(peer, alone)

    attack = partial(attacks.metattack, graph, train)
    peer = deeprobust_iteration(partial(attack, 3), "mettack")
    yield name, "Metattack, per flip", *compared(peer, seconds_per_step(attack, 20))

    for label, function in (("PGD topology", attacks.pgd_topology), ("MinMax", attacks.minmax)):
        for loss in ("ce", "cw"):
            attack = partial(function, graph, surrogate, train, budget, loss=loss)
            peer = deeprobust_iteration(attack, "topology_attack")
            # Ours is the whole attack, rounding included, over its 200 steps.
            yield name, f"{label}, {loss.upper()}: per step", *compared(peer, seconds(attack) / 200)


if __name__ == "__main__":
    describe_machine()
    names = sys.argv[1:] or ["cora", "citeseer"]
    report(["Graph", "Job", "DeepRobust", "Ours", "Ratio"], (r for n in names for r in rows(n)))
