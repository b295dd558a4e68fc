"""What every few-shot classifier shares. A method supplies its adaptation and its embedding."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from robust_graphs.data.fingerprint import fingerprint
from robust_graphs.data.transforms import scale_rows
from robust_graphs.data.validation import Nodes, check_choice, check_graph, check_nodes
from robust_graphs.fewshot.readout import TASKS, readout
from robust_graphs.nn.model import Differentiable, GraphFunction, Model, reusing
from robust_graphs.nn.sparse import SparseMatrix
from robust_graphs.nn.training import seeded

SCALING = "l2"
IMPOSSIBLE = -1e4  # the logit of a class that no support node has


@dataclass(frozen=True)
class Episode:
    """All that a method sees: a graph without labels, the supports' readout [k, N], their classes.

    Classes are renumbered from 0, without gaps. ``centres`` [k] are the support nodes themselves.
    """

    graph: Data
    readout: SparseMatrix
    labels: Tensor
    centres: Tensor = field(default_factory=lambda: torch.empty(0, dtype=torch.long))

    @property
    def num_classes(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def unit_weights(self) -> Tensor:
        return self.graph.x.new_ones(self.graph.num_edges)


class Source(NamedTuple):
    """What a model remembers of a graph that it was pretrained on."""

    name: str
    digest: str

    @classmethod
    def of(cls, graph: Data) -> "Source":
        return cls(str(graph.get("name", "graph")), fingerprint(check_graph(graph)))


def scaled(graph: Data) -> Data:
    """Return a checked graph with feature rows of unit length, as every classifier takes them."""
    return Data(x=scale_rows(graph.x, SCALING), edge_index=graph.edge_index)


@dataclass(kw_only=True, eq=False)
class Classifier(Model):
    """Classifies nodes (``task="node"``) or their ego-graphs (``"graph"``) from a few labels."""

    kind = "classifier"
    uses_sources: ClassVar[bool] = False
    uses_edges: ClassVar[bool] = True
    uses_features: ClassVar[bool] = True

    task: str = "node"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice(self.task, TASKS, "task")
        self.sources: list[Source] | None = None
        self.pretrained: list[Any] = []

    def adapt(self, episode: Episode) -> nn.Module:
        """Learn from the episode, and return the head that turns embeddings into logits."""
        raise NotImplementedError

    def embedder(self, graph: Data) -> GraphFunction:
        """Return ``(x, edge_index, edge_weight) → [N, d]``, with discrete steps taken on ``graph``."""
        raise NotImplementedError

    def learn_from(self, sources: list[Data]) -> list[nn.Module]:
        """Return the frozen modules that pretraining on scaled graphs gives."""
        raise NotImplementedError

    def pretrain(self, sources: Sequence[Data]) -> Self:
        """Learn from other graphs, without labels. Methods that need none ignore them."""
        if self.uses_sources:
            graphs = [sources] if isinstance(sources, Data) else list(sources)
            checked = [scaled(check_graph(graph, self.device)) for graph in graphs]
            self.pretrained = self.learn_from(checked) if checked else []
            self.sources = [Source.of(graph) for graph in graphs]
        return self

    def with_settings(self, **settings: Any) -> Self:
        """Return an unfitted copy with some settings changed. It keeps the pretrained parts."""
        copy = super().with_settings(**settings)
        copy.sources, copy.pretrained = self.sources, self.pretrained
        return copy

    def _readout(self, graph: Data, centres: Tensor) -> SparseMatrix:
        task = self.task if self.uses_edges else "node"
        return readout(task, graph.edge_index, graph.num_nodes, centres.to(self.device))

    def fit(self, graph: Data, support: Nodes, labels: Nodes) -> Self:
        """Learn from the ``support`` nodes [k] and their ``labels`` [k]. ``graph.y`` is never read."""
        given, graph = graph, scaled(check_graph(graph, self.device))
        support, known = check_nodes(support, graph.num_nodes, "support"), torch.as_tensor(labels)
        if known.shape != support.shape or known.is_floating_point() or (known < 0).any():
            raise ValueError(
                f"labels must hold a class, numbered from 0, for each of the {len(support)} "
                "support nodes."
            )
        classes, renumbered = known.long().to(self.device).unique(return_inverse=True)
        if len(classes) < 2:
            raise ValueError("The support nodes must cover at least two classes.")
        self.fitted_columns = None  # a failed fit must not leave half a model in use
        episode = Episode(graph, self._readout(graph, support), renumbered, support.to(self.device))
        with seeded(self.seed):
            head = self.adapt(episode)
        self.head, self.classes = head.requires_grad_(False), classes
        self._note_fitted(given)
        return self

    def _embeddings(self, graph: Data) -> GraphFunction:
        graph = scaled(self._check_fitted(graph))
        embed, pool = self.embedder(graph), self._readout(graph, torch.arange(graph.num_nodes))
        scale = reusing(lambda x: scale_rows(x, SCALING))
        return lambda x, edges, weights: pool @ embed(scale(x), edges, weights)

    def differentiable(self, graph: Data) -> Differentiable:
        """Return a module ``(x, edge_index, edge_weight) → logits`` [N, C].

        Discrete steps (partition, prompts, ego-graphs) stay those of ``graph``.
        """
        embed, head, classes = self._embeddings(graph), self.head, self.classes

        def logits(x: Tensor, edge_index: Tensor, edge_weight: Tensor) -> Tensor:
            seen = head(embed(x, edge_index, edge_weight))
            return seen.new_full((len(x), int(classes[-1]) + 1), IMPOSSIBLE).index_copy(
                1, classes, seen
            )

        return Differentiable(logits, self.device)

    @torch.no_grad()
    def embed(self, graph: Data) -> Tensor:
        """Return the embeddings [N, d] that are classified."""
        return Differentiable(self._embeddings(graph), self.device).on(graph)

    @torch.no_grad()
    def predict_proba(self, graph: Data) -> Tensor:
        """Return class probabilities [N, C], on any graph with the fitted feature columns."""
        return self.differentiable(graph).on(graph).softmax(1)

    def predict(self, graph: Data) -> Tensor:
        """Return every node's class [N]."""
        return self.predict_proba(graph).argmax(1)
