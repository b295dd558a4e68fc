"""Each few-shot method's fit beside its plain full-graph loop, at equal steps.

Label-free work is cached, and timed apart. The plain loops are slow on a large graph, so there both
sides take ``--steps`` steps, which counts against ours: set-up weighs more in a short fit.
"""

import argparse
from functools import partial

import robust_graphs as rg
from common import compared, describe_machine, duration, report, seconds
from plain_loops import PLAIN, plainly
from robust_graphs.experiments.sources import MIRRORED_SOURCES
from robust_graphs.experiments.splits import few_shot_split


def rows(name, methods, steps, label_free):
    graph, sources = rg.load(name), [rg.load(source) for source in MIRRORED_SOURCES[name]]
    support = few_shot_split(graph.y).support
    for method in methods:
        model = rg.classifier(method)
        if hasattr(model, "epochs") and graph.num_edges > 100_000:
            model = model.with_settings(epochs=min(model.epochs, steps))
        # Pretraining does not depend on the steps, so the default model's cache entry serves.
        pretrain = partial(rg.classifier(method).pretrain, sources)
        seconds(lambda: setattr(model, "pretrained", pretrain().pretrained), use_cache=True)  # noqa: B023
        fit = partial(model.fit, graph, support, graph.y[support])
        seconds(fit, use_cache=True)
        ours = seconds(fit, repeats=2, use_cache=True)
        with plainly(model):
            plain = seconds(fit, use_cache=True)
        apart = (
            [duration(max(seconds(fit) - ours, 0)), duration(seconds(pretrain))]
            if label_free
            else []
        )
        yield name, method, getattr(model, "epochs", 100), *compared(plain, ours), *apart


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=["cora", "computers"])
    parser.add_argument("--methods", nargs="+", default=list(PLAIN))
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--label-free", action="store_true", help="also time that, with no cache")
    options = parser.parse_args()
    describe_machine()
    header = ["Graph", "Method", "Steps", "Plain", "Ours", "Ratio"]
    header += ["Label-free, target", "Pretraining"] * options.label_free
    for graph in options.graphs:
        report(header, rows(graph, options.methods, options.steps, options.label_free))
