"""Small functions from a graph to a graph. None changes its input."""

import copy
from typing import Any

import torch
from scipy.sparse.csgraph import breadth_first_order
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import index_to_mask, to_scipy_sparse_matrix

from robust_graphs.data.validation import check_choice

SCALINGS = {"sum": 1, "l2": 2}


def replace(graph: Data, **attributes: Any) -> Data:
    """Return a shallow copy with some attributes replaced; None removes one."""
    return copy.copy(graph).update(attributes)


def row_scales(x: Tensor, scaling: str) -> Tensor:
    """Return the factors [N, 1] that give rows unit sum (``"sum"``) or unit length (``"l2"``)."""
    order = SCALINGS[check_choice(scaling, SCALINGS, "scaling")]
    norms = x.abs().sum(1, keepdim=True) if order == 1 else x.norm(dim=1, keepdim=True)
    return 1 / torch.where(norms > 0, norms, 1)


def scale_rows(x: Tensor, scaling: str) -> Tensor:
    """Scale rows [N, F] to unit sum or unit length. An empty row stays empty."""
    return x * row_scales(x, scaling)


def shuffled(count: int, seed: int) -> Tensor:
    """Return a seeded permutation of ``range(count)``."""
    return torch.randperm(count, generator=torch.Generator().manual_seed(seed))


def first_per_class(nodes: Tensor, y: Tensor, counts: Tensor | int) -> Tensor:
    """Return the first ``counts`` (one number, or one per class) of ``nodes`` in each class."""
    classes = int(y.max()) + 1
    limits = torch.as_tensor(counts).expand(classes)
    return torch.cat([nodes[y[nodes] == label][: limits[label]] for label in range(classes)])


def with_split(graph: Data, per_class: Tensor | int, validation: int, test: int) -> Data:
    """Add a fixed random split as ``train_mask``, ``val_mask`` and ``test_mask``."""
    order = shuffled(graph.num_nodes, seed=0)
    order = order[graph.y[order] >= 0]
    train = first_per_class(order, graph.y, per_class)
    rest = order[~torch.isin(order, train)]
    parts = {"train": train, "val": rest[:validation], "test": rest[validation:][:test]}
    masks = {f"{name}_mask": index_to_mask(part, graph.num_nodes) for name, part in parts.items()}
    return replace(graph, **masks)


def with_tenth_split(graph: Data) -> Data:
    """Add a 10/10/80 split whose training part is stratified by class."""
    sizes = graph.y[graph.y >= 0].bincount()
    return with_split(graph, (sizes / 10).ceil().long(), int(sizes.sum()) // 10, graph.num_nodes)


def miniature(graph: Data, nodes: int = 240, features: int = 128) -> Data:
    """Cut a tiny graph for smoke runs: three classes, each grown around its best-linked node."""
    pieces = []
    for label in graph.y[graph.y >= 0].bincount().argsort(descending=True, stable=True)[:3]:
        members = (graph.y == label).nonzero().flatten()
        adjacency = to_scipy_sparse_matrix(graph.subgraph(members).edge_index, None, len(members))
        start = int(adjacency.sum(1).argmax())
        reached = breadth_first_order(adjacency.tocsr(), start, return_predecessors=False)
        pieces.append(members[reached[: nodes // 3].astype(int)])
    small = graph.subgraph(torch.cat(pieces))
    columns = (small.x != 0).sum(0).argsort(descending=True, stable=True)[:features]
    y = small.y.unique(return_inverse=True)[1]
    return with_tenth_split(
        Data(x=small.x[:, columns], edge_index=small.edge_index, y=y, name=graph.name)
    )
