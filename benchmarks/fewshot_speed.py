"""Each few-shot method's fit beside its plain full-graph loop, at equal steps.

Label-free work is cached, and timed apart. The plain loops are slow on a large graph, so there both
sides take ``--steps`` steps, which counts against ours: set-up weighs more in a short fit.
"""

import argparse
import os
import tempfile
from functools import partial

import robust_graphs as rg
from common import compared, describe_machine, duration, report, seconds
from plain_loops import PLAIN, plainly
from robust_graphs.experiments.sources import MIRRORED_SOURCES
from robust_graphs.experiments.splits import few_shot_split


def timed(model, graph, sources, steps):
    """Return a method's cells, given an empty cache."""
    pretraining = seconds(partial(model.pretrain, sources), use_cache=True)
    if hasattr(model, "epochs") and graph.num_edges > 100_000:
        model = model.with_settings(epochs=min(model.epochs, steps))
    support = few_shot_split(graph.y).support
    fit = partial(model.fit, graph, support, graph.y[support])
    first, ours = seconds(fit, use_cache=True), seconds(fit, repeats=2, use_cache=True)
    cells = ["", duration(ours), ""]
    if model.name in PLAIN:
        with plainly(model):
            cells = compared(seconds(fit, use_cache=True), ours)
    apart = [duration(time) if time > 0.1 else "" for time in (first - ours, pretraining)]
    return getattr(model, "epochs", 100 if model.name in PLAIN else 0), *cells, *apart


def rows(name, methods, steps):
    graph, sources = rg.load(name), [rg.load(source) for source in MIRRORED_SOURCES[name]]
    for method in methods:
        with tempfile.TemporaryDirectory() as os.environ["ROBUST_GRAPHS_CACHE"]:
            yield name, method, *timed(rg.classifier(method), graph, sources, steps)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=["cora", "computers"])
    parser.add_argument("--methods", nargs="+", default=[*PLAIN, "sa2gfm-plus"])
    parser.add_argument("--steps", type=int, default=25)
    options = parser.parse_args()
    describe_machine()
    header = ["Graph", "Method", "Steps", "Plain", "Ours", "Ratio", "Once a graph", "Pretraining"]
    for graph in options.graphs:
        report(header, rows(graph, options.methods, options.steps))
