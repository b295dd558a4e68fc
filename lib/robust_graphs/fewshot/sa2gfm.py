"""SA²GFM: Algorithm 1 is ``pretrain`` and Algorithm 2 is ``fit``."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data

from robust_graphs.fewshot.base import Classifier, Episode
from robust_graphs.fewshot.cluster_view import ClusterView
from robust_graphs.fewshot.expert import Expert, Pretraining
from robust_graphs.fewshot.routing import Router, routing_entropy, similarities
from robust_graphs.fewshot.structure_learning import StructureLearner
from robust_graphs.nn.heads import NearestPrototype
from robust_graphs.nn.model import GraphFunction, reusing
from robust_graphs.nn.propagation import Operator, looped_pattern, normalize, normalized_adjacency
from robust_graphs.nn.receptive_field import ReceptiveField
from robust_graphs.nn.sparse import Pattern, SparseMatrix
from robust_graphs.nn.training import train
from robust_graphs.structure.augmentation import Augmentation
from robust_graphs.structure.text import BERT, model_version


class PromptedMixture(nn.Module):
    """The experts (the null one last), the router, the structure learner and the prompt.

    Without a router the experts are averaged. Without a structure learner the graph stays as it is.
    """

    def __init__(
        self, experts: Sequence[Expert], router: Router | None, structure: StructureLearner | None
    ) -> None:
        super().__init__()
        self.experts, self.router, self.structure = nn.ModuleList(experts), router, structure
        self.prompt = nn.Parameter(torch.ones_like(experts[0].prototype))

    def routing(self) -> Tensor:
        """Return α, one weight for each expert."""
        return self.router() if self.router else self.prompt.new_ones(len(self.experts)).softmax(0)

    def refiner(
        self, view: ClusterView, edges: Tensor, weights: Tensor
    ) -> tuple[Pattern, Callable[[Tensor], tuple[SparseMatrix, Tensor]]]:
        """Return the refined graph's pattern, and ``X' → (its Â, the uncertainty loss)``."""
        structure = self.structure
        if structure is None:
            plain = normalize(looped_pattern(edges, view.num_nodes), weights)
            return plain.pattern, lambda _: (plain, weights.new_zeros(()))
        pattern, pagerank = view.pattern(edges), view.pagerank_at(edges, weights)

        def refine(features: Tensor) -> tuple[SparseMatrix, Tensor]:
            refined, uncertainty = structure(features, view, edges, weights, pagerank)
            return normalize(pattern, refined), uncertainty

        return pattern, refine

    def forward(self, features: Tensor, first_hop: Operator, second_hop: Operator) -> Tensor:
        """Return Eq. 18 mixed by Eq. 10: ``Σ α_i F_i(P ⊙ X', A')``."""
        smoothed = (first_hop @ features) * self.prompt
        outputs = torch.stack([expert(smoothed) for expert in self.experts])
        return second_hop @ torch.tensordot(self.routing(), outputs, 1)


@dataclass(kw_only=True, eq=False)
class SA2GFM(Classifier):
    """Frozen source experts and a null expert, routed, on a learned structure with a prompt.

    ``augmentation``, ``routing`` and ``structure_learning`` switch the paper's three ablations.
    ``partition`` is ``"entropy"``, ``"louvain"`` or fixed clusters [N].
    ``pretrain_seed`` seeds all label-free work, so that splits with different seeds can share it.
    After ``fit``: ``network``, ``fusion`` and ``history``, the routing weights by epoch.
    """

    name = "sa2gfm"
    uses_sources = True

    augmentation: bool = True
    routing: bool = True
    structure_learning: bool = True

    partition: str | Tensor = "entropy"
    prompts: str = "cluster"
    text_model: str = BERT
    text_model_version: str = field(init=False, repr=False)
    text_weight: float = 0.25
    width: int = 32

    pretrain_seed: int = 0
    pretrain_epochs: int = 100
    pretrain_rate: float = 0.001
    contrast_temperature: float = 1.0
    ib_weight: float = 0.01

    epochs: int = 100
    learning_rate: float = 0.001
    router_rate: float = 0.02
    null_rate: float = 3e-5
    temperature: float = 1.0
    routing_weight: float = 0.5
    uncertainty_weight: float = 0.1
    heads: int = 4
    max_block: int = 32

    def __post_init__(self) -> None:
        super().__post_init__()
        self.text_model = str(self.text_model)
        self.text_model_version = model_version(self.text_model)
        if not isinstance(self.partition, str):
            self.partition = torch.as_tensor(self.partition)
        self.describer = Augmentation(
            self.prompts if self.augmentation else "none",
            self.text_model,
            self.width,
            self.text_weight,
            self.pretrain_seed,
            self.precision,
            self.partition,
        )
        self.pretraining = Pretraining(
            epochs=self.pretrain_epochs,
            learning_rate=self.pretrain_rate,
            temperature=self.contrast_temperature,
            ib_weight=self.ib_weight,
            bottleneck=self.augmentation,
            seed=self.pretrain_seed,
            precision=self.precision,
        )

    @property
    def experts(self) -> list[Expert]:
        """The source experts."""
        return self.pretrained

    def learn_from(self, sources: list[Data]) -> list[nn.Module]:
        describer = self.describer
        if not isinstance(self.partition, str):  # fixed clusters are the target's
            describer = replace(describer, partition="entropy")
        return [self.pretraining.run(describer.fit(g)[1], g.edge_index) for g in sources]

    def assemble(self, episode: Episode, features: Tensor, view: ClusterView) -> PromptedMixture:
        """Return the network as it stands before fine-tuning."""
        edges, experts, router = episode.graph.edge_index, list(self.experts), None
        if self.routing:
            adjacency = normalized_adjacency(edges, len(features))
            router = Router(similarities(experts, features, adjacency, episode.readout))
            experts.append(self.pretraining.run(features, edges).requires_grad_())
        elif not experts:
            raise ValueError("Without routing there is no null expert, so call pretrain first.")
        structure = (
            StructureLearner(features.shape[1], view, self.heads)
            if self.structure_learning
            else None
        )
        return PromptedMixture(experts, router, structure).to(self.device)

    def on_supports(
        self, episode: Episode, features: Tensor, view: ClusterView
    ) -> Callable[[], tuple[Tensor, Tensor]]:
        """Return the function that gives the supports' embeddings and the uncertainty loss."""
        network, edges = self.network, episode.graph.edge_index
        pattern, refine = network.refiner(view, edges, features.new_ones(edges.shape[1]))
        field = ReceptiveField(pattern, episode.readout, layers=2)
        nearby = features[field.nodes]

        def embed() -> tuple[Tensor, Tensor]:
            adjacency, uncertainty = refine(features)
            return field.readout @ network(nearby, *field.hops(adjacency)), uncertainty

        return embed

    def adapt(self, episode: Episode) -> nn.Module:
        graph, labels = episode.graph, episode.labels
        self.fusion, features = self.describer.fit(graph)
        view = ClusterView(graph.edge_index, self.describer.clusters(graph), self.max_block)
        self.network = network = self.assemble(episode, features, view)
        embed = self.on_supports(episode, features, view)
        self.history: list[list[float]] = []

        def loss() -> Tensor:  # Eq. 20
            z, uncertainty = embed()
            logits, routing = NearestPrototype(z, labels, self.temperature)(z), network.routing()
            self.history.append(routing.tolist())
            regularisers = self.routing_weight * routing_entropy(routing)
            regularisers = regularisers + self.uncertainty_weight * uncertainty
            return F.cross_entropy(logits, labels, reduction="sum") + regularisers

        rates = (
            {network.router: self.router_rate, network.experts[-1]: self.null_rate}
            if network.router
            else {}
        )
        train(network, loss, self.epochs, self.learning_rate, other_rates=rates)
        network.requires_grad_(False)
        return NearestPrototype(embed()[0], labels, self.temperature)

    def embedder(self, graph: Data) -> GraphFunction:
        clusters, text = self.describer.describe(graph)
        view = ClusterView(graph.edge_index, clusters, self.max_block)
        fuse, network = reusing(partial(self.fusion, text=text)), self.network

        def embed(x: Tensor, edge_index: Tensor, edge_weight: Tensor) -> Tensor:
            features = fuse(x)
            adjacency, _ = network.refiner(view, edge_index, edge_weight)[1](features)
            return network(features, adjacency, adjacency)

        return embed
