"""Time and peak memory on the larger inputs. Each job runs in a process of its own.

The ogbn-arXiv job reads ogbn-arxiv-structure/ in the data folder (docs/datasets.md).
"""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import scipy.sparse as sp
from torch_geometric.data import Data
from torch_geometric.utils import from_scipy_sparse_matrix

import robust_graphs as rg
from common import describe_machine, duration, report, seconds
from robust_graphs import attacks
from robust_graphs.data.files import data_folder
from robust_graphs.data.toy import three_groups
from robust_graphs.data.transforms import shuffled
from robust_graphs.encoders.registry import ENCODERS
from robust_graphs.experiments.probes import accuracy


def tree():
    adjacency = sp.load_npz(data_folder() / "ogbn-arxiv-structure" / "adj_full.npz")
    edges = from_scipy_sparse_matrix(adjacency + adjacency.T)[0]
    rg.encoding_tree(three_groups())  # compiles
    return partial(rg.encoding_tree, Data(edge_index=edges, num_nodes=adjacency.shape[0])), repr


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
        models = (rg.encoder(name, dataset="pubmed", epochs=3) for name in ENCODERS)
        return [model.fit(graph).embed(graph).shape for model in models]

    return briefly, lambda shapes: f"{len(shapes)} encoders"


topology = partial(on_pubmed, attacks.pgd_topology, None, budget=44_324 // 5)
JOBS = {
    "tree": ("Encoding tree, ogbn-arXiv's edges", tree),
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
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    return title, duration(taken), f"{peak / 1e9:.1f} GB", describe(results[0])


if __name__ == "__main__":
    describe_machine()
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        report(["Job", "Time", "Peak memory", "Result"], pool.map(measure, sys.argv[1:] or JOBS))
