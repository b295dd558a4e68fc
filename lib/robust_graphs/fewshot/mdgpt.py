"""MDGPT (Yu et al., 2024): a token for each source domain, then two prompts for the target."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from robust_graphs.fewshot.backbone import Backbone, FeaturePrompted
from robust_graphs.fewshot.base import Episode
from robust_graphs.nn.link_contrast import link_info_nce, sample_pairs


class DomainTokens(nn.Module):
    """The backbone, and a token [sources, width] that multiplies each source's features."""

    def __init__(self, sources: int, width: int, hidden: int) -> None:
        super().__init__()
        self.backbone, self.tokens = (
            Backbone(width, hidden),
            nn.Parameter(torch.ones(sources, width)),
        )


class DualPrompts(nn.Module):
    """The mean of a learned mixture of the frozen source tokens and a free, unifying prompt."""

    def __init__(self, foundation: DomainTokens) -> None:
        super().__init__()
        self.backbone, self.tokens = foundation.backbone, foundation.tokens
        self.mixing = nn.Parameter(torch.full((len(self.tokens),), 1 / len(self.tokens)))
        self.unifying = nn.Parameter(torch.ones_like(self.tokens[0]))

    def forward(self) -> Tensor:
        return (self.mixing @ self.tokens + self.unifying) / 2


@dataclass(kw_only=True, eq=False)
class MDGPT(FeaturePrompted):
    """Pretrains by link contrast, with each source's features multiplied by its own token."""

    name = "mdgpt"

    def foundation(self, sources: int) -> DomainTokens:
        return DomainTokens(sources, self.width, self.hidden)

    def pretext(self, foundation: DomainTokens, graphs: Sequence[Data]) -> Tensor:
        losses = [
            link_info_nce(
                foundation.backbone(graph.x * token, graph.hops),
                *sample_pairs(graph.edge_index, graph.num_nodes, 50),
                temperature=1.0,
            )
            for graph, token in zip(graphs, foundation.tokens, strict=True)
        ]
        return torch.stack(losses).mean()

    def adapter(self, foundation: DomainTokens, episode: Episode) -> DualPrompts:
        return DualPrompts(foundation)
