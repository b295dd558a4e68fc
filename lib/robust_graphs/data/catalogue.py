"""Every dataset of the two papers, stand-ins for those hard to get, and two heterophilous ones."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from torch_geometric.data import Data

from robust_graphs.data.edges import both_directions, simplify
from robust_graphs.data.files import data_folder
from robust_graphs.data.sources import bundled, filtered_squirrel, from_ogb, from_pyg, products_cut
from robust_graphs.data.transforms import with_tenth_split
from robust_graphs.data.validation import check_choice


class DatasetUnavailable(RuntimeError):
    """A dataset's files are missing, or do not hold the graph that they should."""


@dataclass(frozen=True)
class Dataset:
    """One row of the catalogue. ``files`` are relative to ``folder``, in the data folder."""

    title: str
    domain: str
    read: Callable[[Path], Data]
    folder: str = ""
    files: tuple[str, ...] = ()
    stands_in_for: str = ""
    required_counts: tuple[int, int] | None = None  # nodes and undirected edges


def _pyg(title: str, domain: str, raw: str, *files: str, stands_in_for: str = "") -> Dataset:
    kind, name = raw.split("/")
    return Dataset(
        title, domain, lambda root: from_pyg(kind, root / kind, name), f"{raw}/raw", files,
        stands_in_for,
    )  # fmt: skip


_OGB_TABLES = ("edge", "node-feat", "node-label", "num-edge-list", "num-node-list")
_OGB_FILES = ("RELEASE_v1.txt", *(f"raw/{table}.csv.gz" for table in _OGB_TABLES))
_PLANETOID_PARTS = ("x", "tx", "allx", "y", "ty", "ally", "graph", "test.index")


def _products(title: str, categories: tuple[int, ...], counts: tuple[int, int]) -> Dataset:
    read = partial(products_cut, categories)
    return Dataset(title, "products", read, "ogbn_products", _OGB_FILES, required_counts=counts)


BUNDLED_NAMES = ("cora", "citeseer", "pubmed")
CATALOGUE = {
    "cora": Dataset("Cora", "citation", lambda _: bundled("cora")),
    "citeseer": Dataset("CiteSeer", "citation", lambda _: bundled("citeseer")),
    "pubmed": Dataset("PubMed", "citation", lambda _: bundled("pubmed")),
    "cora-planetoid": _pyg(
        "Cora", "citation", "Planetoid/Cora", *(f"ind.cora.{part}" for part in _PLANETOID_PARTS)
    ),
    "cora-ml": _pyg("Cora-ML", "citation", "CitationFull/cora_ml", "cora_ml.npz"),
    "ogbn-arxiv": Dataset(
        "ogbn-arXiv",
        "citation",
        partial(from_ogb, "ogbn-arxiv"),
        "ogbn_arxiv",
        (*_OGB_FILES, "raw/node_year.csv.gz"),
    ),
    # No cutting script is public: the categories are inferred from their names, hence the counts.
    "ogbn-home": _products("ogbn-Home", (23, 25, 28, 36, 37), (9_790, 131_841)),
    "ogbn-tech": _products("ogbn-Tech", (14, 15, 19), (47_428, 2_077_241)),
    "wiki-cs": Dataset(
        "Wiki-CS",
        "web",
        lambda root: from_pyg("WikiCS", root / "WikiCS", is_undirected=True),
        "WikiCS/raw",
        ("data.json",),
    ),
    "dblp": _pyg("DBLP", "citation", "CitationFull/dblp", "dblp.npz", stands_in_for="ogbn-arxiv"),
    "photo": _pyg(
        "Amazon Photo",
        "products",
        "Amazon/Photo",
        "amazon_electronics_photo.npz",
        stands_in_for="ogbn-home",
    ),
    "computers": _pyg(
        "Amazon Computers",
        "products",
        "Amazon/Computers",
        "amazon_electronics_computers.npz",
        stands_in_for="ogbn-tech",
    ),
    "wiki": _pyg(
        "Wiki",
        "web",
        "AttributedGraphDataset/wiki",
        "attrs.npz",
        "edgelist.txt",
        "labels.txt",
        stands_in_for="wiki-cs",
    ),
    "actor": Dataset(
        "Actor",
        "co-occurrence",
        lambda root: from_pyg("Actor", root / "Actor"),
        "Actor/raw",
        ("out1_node_feature_label.txt", "out1_graph_edges.txt", "film_split_0.6_0.2_[0-9].npz"),
    ),
    "squirrel": Dataset(
        "Squirrel", "web", filtered_squirrel, "WikipediaFiltered", ("squirrel_filtered.npz",)
    ),
}

# SA²GFM's Table C.2: the graphs to pretrain on, for each target.
PAPER_SOURCES = {
    "cora": ("citeseer", "pubmed", "ogbn-home", "wiki-cs"),
    "citeseer": ("cora", "pubmed", "ogbn-home", "wiki-cs"),
    "pubmed": ("cora", "citeseer", "ogbn-home", "wiki-cs"),
    "ogbn-tech": ("cora", "citeseer", "pubmed", "ogbn-home", "wiki-cs"),
    "ogbn-home": ("cora", "citeseer", "pubmed", "wiki-cs"),
    "wiki-cs": ("cora", "citeseer", "pubmed", "ogbn-home"),
    "ogbn-arxiv": ("ogbn-home", "ogbn-tech", "wiki-cs"),
}


def _read(dataset: Dataset) -> Data:
    root = data_folder()
    try:
        return dataset.read(root)
    except (Exception, SystemExit) as error:  # OGB exits when a download is declined
        raise DatasetUnavailable(
            f"{dataset.title} could not be downloaded or read ({type(error).__name__}: {error}). "
            f"Put these files in {root / dataset.folder}: {', '.join(dataset.files)}. "
            "ROBUST_GRAPHS_DATA sets the data folder."
        ) from error


def load(name: str) -> Data:
    """Return a catalogue graph: undirected, without self-loops, with a split and its ``name``.

    A graph with no single public split gets a fixed, stratified 10/10/80 one.
    """
    name = check_choice(name.lower().replace("_", "-"), CATALOGUE, "dataset")
    dataset = CATALOGUE[name]
    raw = _read(dataset)
    edges, _ = simplify(both_directions(raw.edge_index), raw.num_nodes)
    counts = (raw.num_nodes, edges.shape[1] // 2)
    if dataset.required_counts not in (None, counts):
        raise DatasetUnavailable(
            f"Cutting {dataset.title} from ogbn-products gave {counts} nodes and edges, but the "
            f"paper has {dataset.required_counts}. This is not the paper's graph."
        )
    graph = Data(x=raw.x.to_dense().float(), edge_index=edges, y=raw.y.flatten(), name=name)
    if "train_mask" in raw and raw.train_mask.dim() == 1:
        return graph.update({key: raw[key] for key in ("train_mask", "val_mask", "test_mask")})
    return with_tenth_split(graph)
