"""Attack strength beside DeepRobust, Pro-GNN's published Metattack graphs and random flips.

Takes about 45 minutes. The Metattack part reads ProGNN/ in the data folder (docs/datasets.md).
"""

import json
import sys
from functools import partial
from itertools import product
from unittest.mock import patch

import numpy as np
import scipy.sparse as sp
import torch
from torch_geometric.data import Data
from torch_geometric.utils import from_scipy_sparse_matrix

import robust_graphs as rg
from common import report
from robust_graphs import attacks
from robust_graphs.attacks import deeprobust_backend
from robust_graphs.data.files import data_folder
from robust_graphs.data.transforms import replace, shuffled
from robust_graphs.experiments.grid import Threat
from robust_graphs.experiments.probes import accuracy, node_accuracy
from robust_graphs.experiments.sweep import one_thread
from robust_graphs.experiments.transfer import transferred
from robust_graphs.experiments.unsupervised import scaled_problem


def retrained_gcn(graph, train, test):
    """Return the mean test accuracy of five GCNs trained on the graph."""
    models = [
        rg.classifier("gcn", seed=seed).fit(graph, train, graph.y[train]) for seed in range(5)
    ]
    return f"{np.mean([accuracy(m.predict(graph)[test], graph.y[test]) for m in models]):.1f}"


def normalize_by_broadcasting(adjacency):
    """DeepRobust's normalisation, without the two N×N matrix products that take most of its time."""
    looped = adjacency + torch.eye(len(adjacency))
    scale = looped.sum(1).pow(-0.5)
    return scale[:, None] * looped * scale


def topology_rows():
    graph = rg.load("cora")
    train, test = shuffled(graph.num_nodes, 0).tensor_split([graph.num_nodes // 10])
    surrogate, budget = attacks.fit_surrogate(graph, train), graph.num_edges // 40
    # The attacker knows the training labels, and takes the surrogate's word for the others.
    known = replace(graph, y=torch.full_like(graph.y, -1).index_put((train,), graph.y[train]))

    def evaded(attacked):
        predicted = surrogate(attacked.x, attacked.edge_index).argmax(1)
        return f"{accuracy(predicted[test], graph.y[test]):.1f}"

    poisoned = partial(retrained_gcn, train=train, test=test)
    deeprobust_backend.library()
    for name, attack, nodes, score in (
        ("PGD topology: the surrogate, not retrained", attacks.pgd_topology, test, evaded),
        ("MinMax: a retrained GCN", attacks.minmax, train, poisoned),
    ):
        for loss in ("ce", "cw"):
            run = partial(attack, known, surrogate, nodes, budget, loss=loss)
            with patch("deeprobust.graph.utils.normalize_adj_tensor", normalize_by_broadcasting):
                peer = run(backend="deeprobust")
            yield name, loss.upper(), *map(score, (graph, peer.apply(graph), run().apply(graph)))


def prognn_graph(name):
    """Return the largest component, which the published attacks and splits index."""
    with np.load(data_folder() / "ProGNN" / f"{name}.npz") as arrays:
        parts = ("data", "indices", "indptr")
        adjacency, x = (
            sp.csr_matrix(
                tuple(arrays[f"{kind}_{part}"] for part in parts), arrays[f"{kind}_shape"]
            )
            for kind in ("adj", "attr")
        )
        y = arrays["labels"]
    adjacency = adjacency + adjacency.T
    component = sp.csgraph.connected_components(adjacency)[1]
    kept = np.flatnonzero(component == np.bincount(component).argmax())
    edges = from_scipy_sparse_matrix(adjacency[kept][:, kept])[0]
    return Data(
        x=torch.tensor(x[kept].toarray()).float(),
        edge_index=edges[:, edges[0] != edges[1]],
        y=torch.tensor(y[kept]).long(),
    )


def metattack_rows():
    folder = data_folder() / "ProGNN"
    for name in ("cora", "citeseer"):
        graph = prognn_graph(name)
        split = json.loads((folder / f"{name}_prognn_splits.json").read_text())
        train, test = torch.tensor(split["idx_train"]), torch.tensor(split["idx_test"])
        edits = attacks.metattack(graph, train, int(0.2 * graph.num_edges / 2))
        for rate in (0.05, 0.2):
            # The attack is greedy, so a smaller budget is a prefix of a larger one.
            first = edits.edges[:, : int(rate * graph.num_edges / 2)]
            ours = attacks.Edits(edits.attack, graph.num_nodes, first).apply(graph)
            published = sp.load_npz(folder / f"{name}_meta_adj_{rate}.npz")
            theirs = replace(graph, edge_index=torch.tensor(np.stack(published.nonzero())).long())
            yield (
                name,
                f"{rate:.0%}",
                *(retrained_gcn(g, train, test) for g in (graph, theirs, ours)),
            )


def clga_rows():
    """Table IV's batched CLGA beside as many random flips, under that table's probe."""
    graph, seed = scaled_problem(rg.load("cora-planetoid")), 1
    random = attacks.random_flips(graph, graph.num_edges // 10, seed).apply(graph)
    graphs = graph, random, transferred(graph, Threat("clga", 0.2), "sum", seed, "cpu")
    for name, retrained in product(("dgi", "grace"), (False, True)):
        model = rg.encoder(name, dataset="cora-planetoid", seed=seed, scaling="sum")
        embeddings = (model.fit(g if retrained else graph).embed(g) for g in graphs)
        label = f"{name.upper()}, {'retrained' if retrained else 'frozen'}"
        yield label, *(f"{node_accuracy(z, graph, seed):.1f}" for z in embeddings)


if __name__ == "__main__":
    parts = sys.argv[1:] or ["topology", "metattack", "clga"]
    with one_thread():
        if "topology" in parts:
            report(["Cora, 5% of edges", "Loss", "Clean", "DeepRobust", "Ours"], topology_rows())
        if "metattack" in parts:
            report(["Graph", "Metattack", "Clean", "Published", "Ours"], metattack_rows())
        if "clga" in parts:
            report(["Cora, 20% of edges", "Clean", "Random flips", "CLGA"], clga_rows())
