"""How each family of datasets gets from its files to a graph."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch_geometric.data import Data, download_url
from torch_geometric.data.data import DataEdgeAttr, DataTensorAttr
from torch_geometric.data.storage import GlobalStorage

from robust_graphs.data.edges import both_directions

BUNDLED = Path(__file__).parent / "bundled"
SQUIRREL = (
    "https://github.com/yandex-research/heterophilous-graphs/raw/main/data/squirrel_filtered.npz"
)


def bundled(name: str) -> Data:
    """Read one of the graphs that ``scripts/build_bundled.py`` packs."""
    with np.load(BUNDLED / f"{name}.npz") as arrays:
        x = sp.csr_array((arrays["values"], arrays["columns"], arrays["offsets"]), arrays["shape"])
        masks = {key: torch.tensor(arrays[key]) for key in arrays if key.endswith("_mask")}
        return Data(
            x=torch.tensor(x.toarray()),
            edge_index=both_directions(torch.tensor(arrays["edges"]).long()),
            y=torch.tensor(arrays["y"]).long(),
            **masks,
        )


def from_pyg(dataset: str, root: Path, *name: str, **options: Any) -> Data:
    """Load through a PyG dataset class, which downloads what is missing."""
    from torch_geometric import datasets

    kind = getattr(datasets, dataset)
    # PyG announces its first processing on stderr, which would end up in notebook outputs.
    quiet = type(dataset, (kind,), {"log": property(lambda _: False, lambda _, __: None)})
    return quiet(str(root), *name, **options)[0]


def from_ogb(name: str, root: Path) -> Data:
    """Load through OGB's dataset class, which asks before a large download."""
    from ogb.nodeproppred import PygNodePropPredDataset

    with torch.serialization.safe_globals([Data, DataEdgeAttr, DataTensorAttr, GlobalStorage]):
        return PygNodePropPredDataset(name, str(root))[0]


def products_cut(categories: tuple[int, ...], root: Path) -> Data:
    """Return the subgraph of ogbn-products that some of its categories induce."""
    products = from_ogb("ogbn-products", root)
    cut = products.subgraph(torch.isin(products.y.flatten(), torch.tensor(categories)))
    return Data(x=cut.x, edge_index=cut.edge_index, y=cut.y.unique(return_inverse=True)[1])


def filtered_squirrel(root: Path) -> Data:
    """Read Squirrel without its duplicated nodes (Platonov et al., 2023), which PyG lacks."""
    path = download_url(SQUIRREL, str(root / "WikipediaFiltered"), log=False)
    with np.load(path) as arrays:
        x, edges, y = (
            torch.tensor(arrays[key]) for key in ("node_features", "edges", "node_labels")
        )
    return Data(x=x, edge_index=edges.T.long(), y=y.long())
