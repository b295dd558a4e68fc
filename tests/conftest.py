import os
import tempfile

import pytest
import torch

from robust_graphs.data.files import data_folder
from robust_graphs.data.toy import planted_partition
from robust_graphs.experiments.profiles import SMOKE_SETTINGS

# Set before any worker or kernel starts, so that no test reads or fills the user's own cache.
CACHE = tempfile.TemporaryDirectory(prefix="robust-graphs-")
os.environ["ROBUST_GRAPHS_CACHE"] = CACHE.name
torch.set_num_threads(1)


@pytest.fixture
def graph():
    return planted_partition()


@pytest.fixture
def small():
    """Thirty nodes, none isolated: small enough for brute force."""
    graph = planted_partition(nodes=30, features=12, degree=6, seed=3)
    assert len(graph.edge_index.unique()) == 30
    return graph


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ROBUST_GRAPHS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def text_model():
    return SMOKE_SETTINGS["text_model"]


@pytest.fixture
def require_files():
    """Skip unless the data folder already holds these: tests never download a dataset."""

    def require(*paths):
        for path in paths:
            if not (data_folder() / path).exists():
                pytest.skip(f"{path} is not in the data folder")

    return require
