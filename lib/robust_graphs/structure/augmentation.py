"""Structure-aware semantic augmentation: ``x' = SVD(x) ⊕ SVD(BERT(prompt))`` (SA²GFM Eq. 2)."""

from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from robust_graphs.data.cache import cached
from robust_graphs.data.validation import check_choice
from robust_graphs.structure.alignment import Projection
from robust_graphs.structure.partitions import PARTITIONS
from robust_graphs.structure.prompts import FORMS, structural_prompts
from robust_graphs.structure.text import BERT, embed_texts, model_version


class Fusion(nn.Module):
    """The two projections, frozen on the graph that they were fitted on."""

    def __init__(self, x: Tensor, text: Tensor, width: int, text_weight: float) -> None:
        super().__init__()
        self.features, self.text = Projection(x, width), Projection(text, width, text_weight)

    def forward(self, x: Tensor, text: Tensor) -> Tensor:
        """Return ``X'`` [N, 2 · width] from features [N, F] and prompt embeddings [N, 768]."""
        return torch.cat([self.features(x), self.text(text)], dim=1)


@dataclass(frozen=True)
class Augmentation:
    """How a graph is described to the experts. With ``prompts="none"`` the text block is zero.

    ``partition`` is ``"entropy"``, ``"louvain"``, or clusters [N] to use whatever the edges are.
    """

    prompts: str = "cluster"
    text_model: str = BERT
    width: int = 32
    text_weight: float = 0.25
    seed: int = 0
    precision: str = "auto"
    partition: str | Tensor = "entropy"
    text_model_version: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        check_choice(self.prompts, (*FORMS, "none"), "prompt form")
        if isinstance(self.partition, str):
            check_choice(self.partition, PARTITIONS, "partition")
        object.__setattr__(self, "text_model_version", model_version(self.text_model))

    def clusters(self, graph: Data) -> Tensor:
        """Return every node's cluster [N]."""
        if isinstance(self.partition, str):
            return PARTITIONS[self.partition](graph, self.seed).to(graph.x.device)
        if self.partition.shape != (graph.num_nodes,):
            raise ValueError(
                f"The partition must give a cluster to each of {graph.num_nodes} nodes."
            )
        return self.partition.unique(return_inverse=True)[1].to(graph.x.device)

    def describe(self, graph: Data) -> tuple[Tensor, Tensor]:
        """Return every node's cluster [N] and the embedding of its prompt [N, 768]."""
        clusters, device = self.clusters(graph), graph.x.device
        if self.prompts == "none":
            return clusters, graph.x.new_zeros(graph.num_nodes, 1)
        prompts = structural_prompts(clusters, self.prompts, self.seed)
        text = embed_texts(prompts.texts, self.text_model, device.type, self.precision)
        return clusters, text[prompts.of_node].to(device)

    def fit(self, graph: Data) -> tuple[Fusion, Tensor]:
        """Return the fusion fitted on a graph, and that graph's ``X'``. Cached."""
        return _fusion(self, graph)


@cached
def _fusion(augmentation: Augmentation, graph: Data) -> tuple[Fusion, Tensor]:
    _, text = augmentation.describe(graph)
    fusion = Fusion(graph.x, text, augmentation.width, augmentation.text_weight)
    return fusion, fusion(graph.x, text)
