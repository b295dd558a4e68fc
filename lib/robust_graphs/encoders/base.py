"""What every encoder shares. A method supplies its network and the loss of one epoch."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle
from typing import Any, ClassVar, Self

import torch
from torch import Tensor
from torch_geometric.data import Data

from robust_graphs.data.cache import cached
from robust_graphs.data.transforms import scale_rows
from robust_graphs.data.validation import check_graph
from robust_graphs.nn.model import Differentiable, Model, reusing
from robust_graphs.nn.propagation import Operator, normalized_adjacency
from robust_graphs.nn.training import seeded, train
from robust_graphs.structure.partitions import MAX_NODES, parts

EpochLoss = Callable[[], Tensor]
AdjacencyOf = Callable[[Tensor, Tensor], Operator]


@dataclass(kw_only=True, eq=False)
class Embedder(Model):
    """Learns node embeddings without labels. Feature rows are scaled to unit sum or unit length.

    After ``fit``: ``network``, ``losses`` by epoch, and the ``seconds`` that training took.
    """

    kind = "encoder"
    presets: ClassVar[dict[str, dict[str, Any]]] = {}
    per_dataset: ClassVar[dict[str, dict[str, Any]]] = {}  # the method's authors' own settings

    scaling: str = "sum"
    width: int = 512

    def learn(self, graph: Data) -> tuple[Any, list[float]]:
        """Return the network learned on a graph with scaled features, and its losses."""
        raise NotImplementedError

    def differentiable(self, graph: Data) -> Differentiable:
        """Return a module ``(x, edge_index, edge_weight) → embeddings`` [N, d]."""
        raise NotImplementedError

    def fit(self, graph: Data) -> Self:
        """Train on the graph's features and edges, or fetch the same training from the cache."""
        checked = check_graph(graph, self.device)
        self.network, self.losses, self.seconds = _trained_encoder(self, checked)
        self._note_fitted(graph)
        return self

    @torch.no_grad()
    def embed(self, graph: Data) -> Tensor:
        """Return the embeddings [N, d] of this graph, or of any with the same feature columns."""
        return self.differentiable(graph).on(graph)


@cached
def _trained_encoder(encoder: Embedder, graph: Data) -> tuple[Any, list[float], float]:
    started = time.perf_counter()
    with seeded(encoder.seed):
        scaled = Data(x=scale_rows(graph.x, encoder.scaling), edge_index=graph.edge_index)
        network, losses = encoder.learn(scaled)
    return network.requires_grad_(False), losses, time.perf_counter() - started


@dataclass(kw_only=True, eq=False)
class Encoder(Embedder):
    """A GCN trained by gradient descent.

    A graph of over ``max_nodes`` nodes is cut into parts, and each epoch trains on the next part.
    """

    epochs: int = 200
    learning_rate: float = 0.001
    weight_decay: float = 0.0
    patience: int | None = None
    max_nodes: int = MAX_NODES

    def build(self, features: int) -> Any:
        """Return the untrained network: a module whose ``gcn`` embeds, as a ``GCN`` does."""
        raise NotImplementedError

    def objective(self, network: Any, graph: Data) -> EpochLoss:
        """Return the function that gives each epoch's loss, on a graph with scaled features."""
        raise NotImplementedError

    def adjacency(self, graph: Data) -> AdjacencyOf:
        """Return ``(edge_index, edge_weight) → Â``, with any discrete step taken on ``graph``."""
        return lambda edges, weights: normalized_adjacency(edges, graph.num_nodes, weights)

    def learn(self, graph: Data) -> tuple[Any, list[float]]:
        network = self.build(graph.num_features).to(self.device)
        objectives = [self.objective(network, part) for part in parts(graph, self.max_nodes)]
        turns = cycle(objectives)
        patience = self.patience if len(objectives) == 1 else None  # parts' losses do not compare
        settings = self.epochs, self.learning_rate, self.weight_decay, patience, self.precision
        return network, train(network, lambda: next(turns)(), *settings)

    def differentiable(self, graph: Data) -> Differentiable:
        adjacency_of, gcn = self.adjacency(self._check_fitted(graph)), self.network.gcn
        project = reusing(lambda x: gcn.project(scale_rows(x, self.scaling)))
        return Differentiable(
            lambda x, edges, weights: gcn.propagate(project(x), adjacency_of(edges, weights)),
            self.device,
        )
