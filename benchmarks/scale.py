"""Time and peak memory of attacks and encoders on PubMed. Each job runs in a process of its own."""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import robust_graphs as rg
from common import describe_machine, duration, peak_gigabytes, report, seconds
from robust_graphs import attacks
from robust_graphs.data.transforms import shuffled
from robust_graphs.encoders.registry import ENCODERS
from robust_graphs.experiments.probes import accuracy


def on_pubmed(attack, count, **options):
    graph = rg.load("pubmed")
    train, others = shuffled(graph.num_nodes, 0).tensor_split([graph.num_nodes // 10])
    surrogate, nodes = attacks.fit_surrogate(graph, train), others[:count]

    def damage(edits):
        predicted = [surrogate(g.x, g.edge_index).argmax(1) for g in (graph, edits.apply(graph))]
        before, after = (accuracy(classes[nodes], graph.y[nodes]) for classes in predicted)
        return (
            f"{edits.attack}: {edits.edges.shape[1]} flips, surrogate {before:.1f} → {after:.1f}%"
        )

    return partial(attack, graph, surrogate, nodes, **options), damage


def clga():
    graph = rg.load("cora")
    return partial(attacks.clga, graph, graph.num_edges // 10), repr


def encoders():
    graph = rg.load("pubmed")

    def briefly():
        trained = [name for name, kind in ENCODERS.items() if hasattr(kind, "epochs")]
        models = (rg.encoder(name, dataset="pubmed", epochs=3) for name in trained)
        return [model.fit(graph).embed(graph).shape for model in models]

    return briefly, lambda shapes: f"{len(shapes)} encoders"


topology = partial(on_pubmed, attacks.pgd_topology, None, budget=44_324 // 5)
JOBS = {
    "nettack": ("Nettack, 300 PubMed targets", partial(on_pubmed, attacks.nettack, 300, budget=3)),
    "sampled": ("PGD, 20% of PubMed, blocks of 10⁶", partial(topology, block_size=1_000_000)),
    "exact": ("PGD, 20% of PubMed, all pairs", topology),
    "encoders": ("Every encoder on PubMed, 3 epochs each", encoders),
    "clga": ("CLGA, 20% of Cora", clga),
}


def measure(name):
    title, prepare = JOBS[name]
    (work, describe), results = prepare(), []
    taken = seconds(lambda: results.append(work()))
    return title, duration(taken), f"{peak_gigabytes():.1f} GB", describe(results[0])


if __name__ == "__main__":
    describe_machine()
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        report(["Job", "Time", "Peak memory", "Result"], pool.map(measure, sys.argv[1:] or JOBS))
