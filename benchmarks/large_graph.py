"""Time and peak memory on ogbn-arXiv's edges, and on shares of them.

The features are generated, so no accuracy is reported. Each job runs in a process of its own, with
an empty cache. It reads ogbn-arxiv-structure/ in the data folder (docs/datasets.md).

    python benchmarks/large_graph.py sa2gfm rgib nettack --shares 0.1 0.3 1 --plot
    python benchmarks/large_graph.py --others --epochs 5
"""

import argparse
import json
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import pandas as pd
import scipy.sparse as sp
import torch
from torch_geometric.data import Data
from torch_geometric.utils import from_scipy_sparse_matrix

import robust_graphs as rg
from common import describe_machine, duration, peak_gigabytes, report, seconds
from robust_graphs.data.files import data_folder
from robust_graphs.data.toy import three_groups
from robust_graphs.data.validation import check_edges
from robust_graphs.encoders.registry import ENCODERS
from robust_graphs.experiments.splits import few_shot_split
from robust_graphs.fewshot.base import scaled
from robust_graphs.fewshot.registry import CLASSIFIERS
from robust_graphs.structure.partitions import parts

RESULTS = Path(__file__).with_name("large_graph.csv")


def arxiv(share):
    """Return whole clusters that make up a share of the nodes, with 128 generated features."""
    folder = data_folder() / "ogbn-arxiv-structure"
    adjacency, classes = (
        sp.load_npz(folder / "adj_full.npz"),
        json.loads((folder / "class_map.json").read_bytes()),
    )
    count = adjacency.shape[0]
    whole = Data(
        x=torch.arange(count)[:, None],
        edge_index=from_scipy_sparse_matrix(adjacency + adjacency.T)[0],
    )
    whole.edge_index = check_edges(whole)
    graph = parts(whole, int(share * count) + 1)[0]
    y = torch.tensor([classes[str(node)] for node in graph.x[:, 0].tolist()])
    torch.manual_seed(0)
    x = torch.randn(40, 128)[y] + 4 * torch.randn(len(y), 128)
    return Data(x=x, edge_index=graph.edge_index, y=torch.where(y.bincount()[y] > 5, y, -1))


def stages(job, graph, epochs):
    """Yield the name and the work of each stage of a job."""
    split = few_shot_split(graph.y)
    if job == "nettack":
        rg.attacks.nettack(
            toy := three_groups(), rg.attacks.fit_surrogate(toy, range(12)), [0], 1
        )  # compiles
        fitted = []
        yield "surrogate", lambda: fitted.append(rg.attacks.fit_surrogate(graph, split.known))
        yield "300 targets", lambda: rg.attacks.nettack(graph, fitted[0], split.targets, 3)
        return
    name = job.removesuffix(" encoder")
    model = rg.classifier(name) if job in CLASSIFIERS else rg.encoder(name)
    cut = {key: epochs for key in ("epochs", "pretrain_epochs") if epochs and hasattr(model, key)}
    model = model.with_settings(**cut)
    if model.kind == "encoder":
        yield "fit", lambda: model.fit(graph)
        yield "embed", lambda: model.embed(graph)
        return
    if name == "sa2gfm":
        yield "partition", lambda: rg.encoding_tree(graph)
        yield "prompts", lambda: model.describer.describe(scaled(graph))
    if model.uses_sources:
        yield "pretrain", lambda: model.pretrain([rg.load("cora"), rg.load("citeseer")])
    yield "fit", lambda: model.fit(graph, split.support, graph.y[split.support])
    yield "predict", lambda: model.predict(graph)


def measure(job, share, epochs):
    with tempfile.TemporaryDirectory() as os.environ["ROBUST_GRAPHS_CACHE"]:
        graph = arxiv(share)
        taken = {stage: seconds(work, use_cache=True) for stage, work in stages(job, graph, epochs)}
    row = {
        "job": job,
        "epochs": epochs or "all",
        "nodes": graph.num_nodes,
        "edges": graph.num_edges // 2,
    }
    by_stage = "; ".join(f"{stage} {duration(time)}" for stage, time in taken.items())
    return row | {
        "seconds": round(sum(taken.values()), 1),
        "GB": round(peak_gigabytes(), 2),
        "stages": by_stage,
    }


def keep(row):
    """Put a row in the results file, in place of an earlier one of the same job and size."""
    earlier = [pd.read_csv(RESULTS, dtype={"epochs": str})] if RESULTS.exists() else []
    rows = pd.concat([*earlier, pd.DataFrame([row]).astype({"epochs": str})])
    rows.drop_duplicates(["job", "epochs", "nodes"], keep="last").to_csv(RESULTS, index=False)
    return row.values()


def plot():
    import matplotlib.pyplot as plt

    from robust_graphs.report.style import TITLES, use_style

    use_style()
    rows = pd.read_csv(RESULTS).query("epochs == 'all'").sort_values("nodes")
    rows = rows[rows.groupby("job").nodes.transform("size") > 1]
    figure, axes = plt.subplots(1, 2, figsize=(9.5, 3))
    for job, own in rows.groupby("job"):
        for ax, column in zip(axes, ("seconds", "GB"), strict=True):
            ax.plot(own.nodes / 1000, own[column], marker="o", label=TITLES.get(job, job.title()))
    for ax, label in zip(axes, ("CPU seconds on one thread", "peak memory (GB)"), strict=True):
        ax.set(xlabel="thousands of nodes", ylabel=label, xlim=(0, None), ylim=(0, None))
    axes[1].legend(loc="center left", bbox_to_anchor=(1, 0.5))
    figure.savefig(RESULTS.with_suffix(".png"), bbox_inches="tight")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("jobs", nargs="*", help="nettack, or methods; 'dgi encoder' is the encoder")
    parser.add_argument("--others", action="store_true", help="every method but sa2gfm and rgib")
    parser.add_argument("--shares", nargs="+", type=float, default=[1.0])
    parser.add_argument("--epochs", type=int, help="cut every training to this many epochs")
    parser.add_argument("--plot", action="store_true", help="draw benchmarks/large_graph.png")
    options = parser.parse_args()
    every = [
        *CLASSIFIERS,
        *(f"{name} encoder" if name in CLASSIFIERS else name for name in ENCODERS),
    ]
    jobs = options.jobs + [job for job in every if options.others and job not in ("sa2gfm", "rgib")]
    describe_machine()
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        futures = [
            pool.submit(measure, *case, options.epochs) for case in product(jobs, options.shares)
        ]
        header = ["Job", "Epochs", "Nodes", "Edges", "Seconds", "GB", "Stages"]
        report(header, (keep(future.result()) for future in futures))
    if options.plot:
        plot()
