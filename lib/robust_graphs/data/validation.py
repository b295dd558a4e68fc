"""Checks on what users pass in. Each returns the form that the rest of the library assumes."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from robust_graphs.data.edges import among, pair_keys, simplify

Nodes = Tensor | np.ndarray | Sequence[int] | int


def check_choice(name: str, choices: Collection[str], kind: str) -> str:
    """Return ``name``, or say what may stand in its place."""
    if name in choices:
        return name
    close = get_close_matches(str(name).lower(), choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise ValueError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}.")


def check_edges(graph: Data) -> Tensor:
    """Return the edges [2, E]: symmetric, sorted, without self-loops or repeats."""
    if not isinstance(graph, Data):
        raise TypeError(f"Expected a torch_geometric Data, got {type(graph).__name__}.")
    edges, count = graph.edge_index, graph.num_nodes
    if not torch.is_tensor(edges) or edges.dim() != 2 or len(edges) != 2:
        raise ValueError("graph.edge_index must be a tensor of shape [2, number of edges].")
    if edges.numel() and edges.is_floating_point():
        raise ValueError(f"graph.edge_index must hold integers, not {edges.dtype}.")
    if (outside := edges[(edges < 0) | (edges >= count)]).numel():
        raise ValueError(f"An edge names node {outside[0]}, but the nodes are 0 to {count - 1}.")
    edges, _ = simplify(edges.long(), count)
    keys, reverses = pair_keys(edges, count), pair_keys(edges.flip(0), count)
    if not np.array_equal(keys.cpu(), np.sort(reverses.cpu())):
        u, v = edges[:, ~among(reverses, keys)][:, 0].tolist()
        raise ValueError(
            f"The edge list is asymmetric: it has ({u}, {v}) but not ({v}, {u}). "
            "Make it undirected with torch_geometric.utils.to_undirected."
        )
    return edges


def check_features(graph: Data) -> Tensor:
    """Return the features [N, F] as finite, dense float32."""
    x = graph.x
    if not torch.is_tensor(x) or x.dim() != 2 or x.numel() == 0:
        raise ValueError("graph.x must be a non-empty tensor of shape [nodes, features].")
    x = x.detach().to_dense().float()
    if not x.sum().isfinite() and (bad := (~x.isfinite()).nonzero()).numel():
        node, column = bad[0].tolist()
        raise ValueError(
            f"graph.x has NaN or infinite values, the first at node {node}, column {column}. "
            "Fill or drop them first."
        )
    return x


def check_graph(graph: Data, device: str = "cpu") -> Data:
    """Return a graph of checked edges and features only: no label gets past this point."""
    edges = check_edges(graph)
    return Data(x=check_features(graph).to(device), edge_index=edges.to(device))


def check_nodes(nodes: Nodes, num_nodes: int, name: str) -> Tensor:
    """Return distinct node numbers [k], given numbers or a boolean mask [N]."""
    chosen = torch.as_tensor(nodes).cpu()
    if chosen.dtype == torch.bool:
        if chosen.shape != (num_nodes,):
            raise ValueError(f"A mask for {name} needs {num_nodes} entries, one per node.")
        chosen = chosen.nonzero()
    chosen = chosen.flatten()
    if len(chosen) == 0:
        raise ValueError(f"{name} is empty.")
    if chosen.is_floating_point():
        raise ValueError(f"{name} must be node numbers or a boolean mask, not {chosen.dtype}.")
    if len(unknown := chosen[(chosen < 0) | (chosen >= num_nodes)]):
        raise ValueError(f"Unknown node {unknown[0]} in {name}: nodes are 0 to {num_nodes - 1}.")
    distinct, counts = chosen.unique(return_counts=True)
    if len(distinct) < len(chosen):
        raise ValueError(f"Node {distinct[counts > 1][0]} is listed twice in {name}.")
    return chosen.long()


def check_labels(graph: Data) -> Tensor:
    """Return the classes [N], with -1 for an unlabelled node."""
    y = graph.y
    if y is None:
        return torch.full((graph.num_nodes,), -1)
    if y.numel() != graph.num_nodes or y.is_floating_point():
        raise ValueError("graph.y must hold one integer class per node, -1 where it is unknown.")
    return y.flatten().long().cpu()


def check_labelled(graph: Data, nodes: Nodes, name: str) -> tuple[Tensor, Tensor]:
    """Return nodes [k] and their classes [k], all of which must be known."""
    chosen = check_nodes(nodes, graph.num_nodes, name)
    labels = check_labels(graph)[chosen]
    if (labels < 0).any():
        raise ValueError(f"Node {chosen[labels < 0][0]} in {name} has no label in graph.y.")
    return chosen, labels
