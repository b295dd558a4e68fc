"""The linear GCN that transferred attacks are computed on."""

import functools

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data

from robust_graphs.data.edges import simplify
from robust_graphs.data.validation import Nodes, check_graph, check_labelled, check_labels
from robust_graphs.nn.propagation import normalized_adjacency
from robust_graphs.nn.training import seeded, train

HIDDEN = 16


class Surrogate(nn.Module):
    """``logits = Â² X W``, where ``W`` [F, C] is the product of the given factors."""

    def __init__(self, *factors: Tensor) -> None:
        super().__init__()
        self.factors = nn.ParameterList(factor.detach().clone() for factor in factors)

    def product(self) -> Tensor:
        """Return ``W``, differentiable in its factors."""
        return functools.reduce(torch.matmul, self.factors)

    @property
    def weight(self) -> Tensor:
        """``W``, shape [F, C]."""
        return self.product().detach()

    def project(self, x: Tensor) -> Tensor:
        """Return ``X W``, shape [N, C]."""
        weight = self.weight.to(x)
        if x.shape[1] != len(weight):
            raise ValueError(
                f"The surrogate takes {len(weight)} feature columns; the graph has {x.shape[1]}."
            )
        return x @ weight

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        edges, weights = simplify(edge_index, len(x), edge_weight)
        adjacency = normalized_adjacency(edges, len(x), weights)
        return adjacency @ (adjacency @ self.project(x))


def initial_factors(features: int, classes: int) -> list[Tensor]:
    """Draw ``W₁`` [F, 16] and ``W₂`` [16, C], each uniform within ±1/√(its columns)."""
    shapes = [(features, HIDDEN), (HIDDEN, classes)]
    return [(2 * torch.rand(shape) - 1) / shape[1] ** 0.5 for shape in shapes]


def fit_surrogate(
    graph: Data,
    train_nodes: Nodes,
    seed: int = 0,
    validation_nodes: Nodes | None = None,
    epochs: int = 200,
) -> Surrogate:
    """Train the surrogate on the labels of ``train_nodes``, with Adam at 0.01.

    Given ``validation_nodes``, keep the epoch with the lowest loss on them. Without them, a
    weight decay of 5e-4 stands in for stopping early.
    """
    clean = check_graph(graph)
    nodes, labels = check_labelled(graph, train_nodes, "train_nodes")
    classes = int(check_labels(graph).max()) + 1
    if classes < 2:
        raise ValueError("A surrogate needs at least two classes in graph.y.")
    adjacency = normalized_adjacency(clean.edge_index, clean.num_nodes)
    propagated = adjacency @ (adjacency @ clean.x)
    with seeded(seed):
        surrogate = Surrogate(*initial_factors(clean.num_features, classes))
    inputs = propagated[nodes]
    history = []

    def loss() -> Tensor:
        if validation_nodes is not None:
            history.append([factor.detach().clone() for factor in surrogate.factors])
        return F.cross_entropy(inputs @ surrogate.product(), labels)

    train(surrogate, loss, epochs, 0.01, weight_decay=5e-4 * (validation_nodes is None))
    if validation_nodes is None:
        return surrogate
    held_out, truth = check_labelled(graph, validation_nodes, "validation_nodes")
    inputs = propagated[held_out]
    losses = [F.cross_entropy(inputs @ (first @ second), truth) for first, second in history]
    return Surrogate(*history[int(torch.stack(losses).argmin())])
