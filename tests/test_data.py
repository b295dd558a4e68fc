import gzip
import json
import urllib.error

import numpy as np
import pytest
import torch
from torch_geometric.data import Data

import robust_graphs as rg
from oracles import assert_same_graph, pair_set
from robust_graphs.data import catalogue
from robust_graphs.data.catalogue import CATALOGUE, PAPER_SOURCES, Dataset, DatasetUnavailable
from robust_graphs.data.transforms import miniature, scale_rows
from robust_graphs.data.validation import check_graph, check_nodes

COUNTS = {
    "cora": (2708, 5278, 1433, 7),
    "citeseer": (3327, 4552, 3703, 6),
    "pubmed": (19717, 44324, 500, 3),
    "cora-planetoid": (2708, 5278, 1433, 7),
    "cora-ml": (2995, 8158, 2879, 7),
    "dblp": (17716, 52867, 1639, 4),
    "photo": (7650, 119081, 745, 8),
    "computers": (13752, 245861, 767, 10),
    "wiki": (2405, 11596, 4973, 17),
}


@pytest.mark.parametrize("name", COUNTS)
def test_catalogue_graphs_have_their_published_counts(name, require_files):
    require_files(*(f"{CATALOGUE[name].folder}/{file}" for file in CATALOGUE[name].files))
    graph = rg.load(name)
    counts = graph.num_nodes, graph.num_edges // 2, graph.num_features, len(graph.y.unique())
    assert counts == COUNTS[name]
    assert graph.is_undirected() and not graph.has_self_loops()
    assert (graph.train_mask.int() + graph.val_mask + graph.test_mask).max() == 1


def test_bundled_cora_has_a_split_of_the_standard_sizes():
    graph = rg.load("Cora")
    assert graph.y[graph.train_mask].bincount().tolist() == [20] * 7
    assert (graph.val_mask.sum(), graph.test_mask.sum()) == (500, 1000)


def test_bundled_citeseer_is_planetoids(require_files):
    require_files("Planetoid/CiteSeer/raw")
    theirs = catalogue.from_pyg("Planetoid", catalogue.data_folder() / "Planetoid", "CiteSeer")
    ours = rg.load("citeseer")
    assert pair_set(ours.edge_index) == pair_set(theirs.edge_index)
    assert all(torch.equal(ours[key], theirs[key]) for key in ("x", "y", "train_mask", "test_mask"))


def test_table_c2_names_catalogue_graphs_and_no_target_among_its_sources():
    for target, sources in PAPER_SOURCES.items():
        assert {target, *sources} <= CATALOGUE.keys() and target not in sources


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ROBUST_GRAPHS_DATA", str(tmp_path))
    return tmp_path


def test_a_failed_download_names_the_folder_and_files(folder, monkeypatch):
    def offline(*_, **__):
        raise urllib.error.URLError("offline")

    monkeypatch.setattr("torch_geometric.datasets.amazon.download_url", offline)
    with pytest.raises(DatasetUnavailable) as error:
        rg.load("photo")
    assert f"{folder / 'Amazon/Photo/raw'}: amazon_electronics_photo.npz" in str(error.value)


def write_ogb(folder, labels, edges):
    (folder / "raw").mkdir(parents=True)
    (folder / "RELEASE_v1.txt").touch()
    tables = {
        "edge": edges,
        "node-feat": np.arange(len(labels) * 2).reshape(-1, 2) + 0.5,
        "node-label": labels,
        "node_year": [2019] * len(labels),
        "num-node-list": [len(labels)],
        "num-edge-list": [len(edges)],
    }
    for name, table in tables.items():
        with gzip.open(folder / "raw" / f"{name}.csv.gz", "wt") as file:
            np.savetxt(file, table, "%s", ",")


def test_ogbn_arxiv_loads_from_its_raw_format(folder):
    write_ogb(folder / "ogbn_arxiv", [0, 1, 1, 0], [(0, 1), (2, 1), (1, 2)])
    graph = rg.load("ogbn-arxiv")
    assert graph.edge_index.tolist() == [[0, 1, 1, 2], [1, 0, 2, 1]]
    assert graph.y.tolist() == [0, 1, 1, 0] and graph.x[3].tolist() == [6.5, 7.5]


def test_a_products_cut_is_induced_and_checked_against_the_papers_counts(folder, monkeypatch):
    write_ogb(folder / "ogbn_products", [14, 3, 19, 15, 23], [(0, 1), (0, 2), (2, 3), (3, 4)])
    with pytest.raises(DatasetUnavailable, match=r"\(3, 2\).*\(47428, 2077241\)"):
        rg.load("ogbn-tech")
    unchecked = Dataset("ogbn-Tech", "products", CATALOGUE["ogbn-tech"].read)
    monkeypatch.setitem(CATALOGUE, "ogbn-tech", unchecked)
    graph = rg.load("ogbn-tech")
    assert graph.y.tolist() == [0, 2, 1]
    assert pair_set(graph.edge_index) == {frozenset((0, 1)), frozenset((1, 2))}


def test_wiki_cs_loads_from_its_raw_format(folder):
    (folder / "WikiCS/raw").mkdir(parents=True)
    masks = {f"{name}_masks": [[True, False, False]] * 2 for name in ("train", "val", "stopping")}
    raw = {"features": [[0.5], [1], [2]], "labels": [0, 1, 1], "links": [[0, 1], [2], []]}
    raw |= masks | {"test_mask": [False, True, True]}
    (folder / "WikiCS/raw/data.json").write_text(json.dumps(raw))
    graph = rg.load("wiki-cs")
    assert graph.edge_index.tolist() == [[0, 1, 1, 2], [1, 0, 2, 1]]
    assert graph.train_mask.shape == (3,)


def test_a_misspelt_dataset_gets_a_suggestion():
    with pytest.raises(ValueError, match="Did you mean 'citeseer'"):
        rg.load("citeser")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"edge_index": torch.tensor([[0], [1]])}, r"asymmetric: it has \(0, 1\)"),
        ({"edge_index": torch.tensor([[0, 7], [7, 0]])}, "names node 7"),
        ({"edge_index": torch.zeros(3, 2, dtype=torch.long)}, "shape"),
        ({"edge_index": torch.ones(2, 2)}, "integers"),
        ({"x": torch.tensor([[1.0], [torch.nan], [0.0]])}, "node 1, column 0"),
        ({"x": torch.ones(3)}, "shape"),
    ],
)
def test_a_bad_graph_is_refused_with_its_cause(change, message):
    parts = {"x": torch.ones(3, 1), "edge_index": torch.tensor([[0, 1], [1, 0]])}
    with pytest.raises(ValueError, match=message):
        check_graph(Data(**parts | change))


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([], "empty"),
        ([1, 1], "twice"),
        ([-1], "Unknown node -1"),
        ([0.5], "numbers"),
        ([True], "3"),
    ],
)
def test_bad_nodes_are_refused(nodes, message):
    with pytest.raises(ValueError, match=message):
        check_nodes(nodes, 3, "nodes")


def test_scaling_leaves_an_empty_row_empty():
    x = torch.tensor([[3.0, 4.0], [0.0, 0.0]])
    torch.testing.assert_close(scale_rows(x, "l2"), x / 5)
    torch.testing.assert_close(scale_rows(x, "sum"), x / 7)


def test_a_miniature_is_small_and_leaves_its_source_alone():
    graph = rg.load("cora")
    small = miniature(graph)
    assert small.x.shape == (240, 128) and small.y.bincount().tolist() == [80] * 3
    assert_same_graph(graph, rg.load("cora"))
