"""Wall time and peak memory of the robust-graphs command, each run with an empty cache.

It reads user_formats/ and ogbn-arxiv-structure/ in the data folder (docs/datasets.md). Arguments
choose jobs by words of their titles. Close other programs first.
"""

import functools
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

from common import describe_machine, duration, report
from large_graph import arxiv
from robust_graphs.data.edges import one_direction
from robust_graphs.data.files import data_folder

FILES = data_folder() / "user_formats"
COMMAND = Path(sys.executable).with_name("robust-graphs")


def facebook(folder):
    """Return the arguments of the Facebook pages graph, with five labels a class."""
    nodes = pd.read_csv(FILES / "facebook_pages/facebook_target.csv")
    nodes["page_type"] = nodes.groupby("page_type").sample(5, random_state=0).page_type
    nodes.to_csv(folder / "nodes.csv", index=False)
    return [
        FILES / "facebook_pages/facebook_edges.csv",
        "--nodes",
        "nodes.csv",
        "--label",
        "page_type",
    ]


@functools.cache
def write_large(folder):
    """Write ogbn-arXiv's edges, with generated features and a tenth labelled."""
    graph = arxiv(share=1)
    edges = pd.DataFrame(one_direction(graph.edge_index).T, columns=["source", "target"])
    edges.to_csv(folder / "large_edges.csv", index=False)
    nodes = pd.DataFrame(graph.x).round(3).add_prefix("x").rename_axis("id")
    nodes["area"] = "area " + pd.Series(graph.y)[::10].astype(str)
    nodes.to_csv(folder / "large_nodes.csv")


def run(arguments, folder):
    """Return the seconds, and the most memory that the command and its children held together."""
    environment = os.environ | {"ROBUST_GRAPHS_CACHE": tempfile.mkdtemp(dir=folder)}
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [COMMAND, *arguments], cwd=folder, env=environment, stdout=subprocess.DEVNULL
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(True)]))
        time.sleep(0.03)
    if process.returncode:
        raise SystemExit(f"robust-graphs {arguments[0]} failed.")
    return duration(time.perf_counter() - started), f"{peak / 1e9:.1f} GB"


def rows(folder):
    pages, cora = facebook(folder), [FILES / "cora_linqs/cora.cites"]
    big = ["large_edges.csv", "--nodes", "large_nodes.csv", "--label", "area"]
    words = ["--features", FILES / "facebook_pages/facebook.json"]
    jobs = {
        "--help": ["--help"],
        "predict, Cora": ["predict", *cora],
        "predict, Facebook pages, 4,714 features": ["predict", *pages, *words],
        "predict, Facebook pages, their names as text": ["predict", *pages],
        "embed, Facebook pages, 4,714 features": ["embed", *pages, *words],
        "audit, Cora": ["audit", *cora],
        "predict, arXiv's size": ["predict", *big],
        "embed, arXiv's size": ["embed", *big],
        "audit, arXiv's size, one split": ["audit", *big, "--seeds", "1"],
    }
    for title, arguments in jobs.items():
        if any(word in title for word in sys.argv[1:] or [""]):
            if big[0] in arguments:
                write_large(folder)
            yield title, *run(arguments, folder)


if __name__ == "__main__":
    describe_machine()
    with tempfile.TemporaryDirectory() as scratch:
        report(["Command", "Wall time", "Peak memory"], rows(Path(scratch)))
