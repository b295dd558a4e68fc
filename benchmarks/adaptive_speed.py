"""The adaptive attack beside PyG's PR-BCD at its defaults: time, and the accuracy that is left."""

import sys
from functools import partial

import robust_graphs as rg
from common import describe_machine, duration, report, seconds
from robust_graphs.experiments.probes import accuracy
from robust_graphs.experiments.splits import few_shot_split


def row(name):
    """Attack a 5-shot GCN's test nodes with 5% of the edges."""
    graph = rg.load(name)
    support, test = few_shot_split(graph.y).support, graph.test_mask
    model = rg.classifier("gcn").fit(graph, support, graph.y[support])
    arguments, found = (graph, model.differentiable(graph), test, graph.num_edges // 40), []

    def run(attack):
        found.append(attack(*arguments).apply(graph))

    peer, ours = (seconds(partial(run, a)) for a in (rg.attacks.prbcd, rg.attacks.white_box))
    left = [f"{accuracy(model.predict(g)[test], graph.y[test]):.1f}" for g in (graph, *found)]
    return name, duration(peer), duration(ours), f"{peer / ours:.0f}x", *left


if __name__ == "__main__":
    describe_machine()
    header = ["Graph", "PR-BCD", "white_box", "Ratio", "Clean", "After PR-BCD", "After white_box"]
    report(header, map(row, sys.argv[1:] or ["cora", "pubmed"]))
