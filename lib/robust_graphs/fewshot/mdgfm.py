"""MDGFM (Wang et al., 2025): the graph is rebuilt from features, and mixed with the given one."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data

from robust_graphs.data.edges import both_directions, one_direction, simplify
from robust_graphs.fewshot.backbone import Backbone
from robust_graphs.fewshot.base import Episode
from robust_graphs.fewshot.multi_domain import MultiDomain
from robust_graphs.fewshot.tuning import PromptTuned, SupportEmbeddings
from robust_graphs.nn.model import GraphFunction, reusing
from robust_graphs.nn.propagation import looped_pattern, normalize, normalized_adjacency
from robust_graphs.nn.receptive_field import ReceptiveField
from robust_graphs.nn.sparse import Pattern, SparseMatrix, coarse_dropout
from robust_graphs.structure.neighbours import nearest_neighbours

CONTRASTED = 512  # anchors drawn from each source in an epoch


class NeighbourGraph:
    """The pairs that are near in ``[X, ÂX]``. They are searched once; their weights are learned."""

    def __init__(self, x: Tensor, adjacency: SparseMatrix, neighbours: int) -> None:
        found = nearest_neighbours(torch.cat([x, adjacency @ x], dim=1), neighbours)
        pairs = one_direction(simplify(both_directions(found), len(x))[0])
        self.pairs = Pattern(pairs[0], pairs[1], adjacency.shape)
        self.pattern = looped_pattern(both_directions(pairs), len(x))

    def weighted(
        self, x: Tensor, adjacency: SparseMatrix, balance: Tensor, dropout: float = 0.0
    ) -> SparseMatrix:
        """Return the rebuilt ``Â``, whose weights are the cosines of ``balance ⊙ [X, ÂX]``."""
        unit = F.normalize(torch.cat([x, adjacency @ x], dim=1) * balance)
        weights = coarse_dropout(self.pairs.dots(unit, unit).relu(), dropout)
        return normalize(self.pattern, weights.repeat(2))

    def joined(self, adjacency: SparseMatrix) -> Pattern:
        """Return the pattern of the given graph's entries followed by the rebuilt one's."""
        given, own = adjacency.pattern, self.pattern
        rows, columns = torch.cat([given.rows, own.rows]), torch.cat([given.columns, own.columns])
        return Pattern(rows, columns, given.shape)


class Tokens(nn.Module):
    """The backbone, a shared token, and a domain token and a balance token for each source."""

    def __init__(self, sources: int, width: int, hidden: int) -> None:
        super().__init__()
        self.backbone, self.shared = Backbone(width, hidden), nn.Parameter(torch.ones(width))
        self.domain = nn.Parameter(torch.ones(sources, width))
        self.balance = nn.Parameter(torch.ones(sources, 2 * width))

    def unified(self, x: Tensor, token: Tensor) -> Tensor:
        return self.shared * (token * x).relu()


class TargetPrompts(nn.Module):
    """A mixture of the frozen domain tokens, a free prompt, and the target's own balance token."""

    def __init__(self, foundation: Tokens) -> None:
        super().__init__()
        self.foundation, sources = foundation, len(foundation.domain)
        self.mixing = nn.Parameter(torch.full((sources,), 1 / sources))
        self.free = nn.Parameter(torch.ones_like(foundation.shared))
        self.balance = nn.Parameter(foundation.balance.mean(0))

    def prompted(self, x: Tensor) -> Tensor:
        return (
            self.foundation.unified(x, self.mixing @ self.foundation.domain) + self.free * x
        ) / 2

    def forward(
        self, x: Tensor, adjacency: SparseMatrix, near: NeighbourGraph, joined: Pattern
    ) -> tuple[Tensor, SparseMatrix]:
        """Return the prompted features, and the mean of the given and the rebuilt ``Â``."""
        x = self.prompted(x)
        rebuilt = near.weighted(x, adjacency, self.balance)
        return x, SparseMatrix(joined, torch.cat([adjacency.values, rebuilt.values]) / 2)


@dataclass(kw_only=True, eq=False)
class MDGFM(PromptTuned, MultiDomain):
    """Pretrains so that a node on the given graph finds itself, and its neighbours, on the rebuilt."""

    name = "mdgfm"

    epochs: int = 20
    learning_rate: float = 0.005
    neighbours: int = 30
    edge_dropout: float = 0.5
    contrast_temperature: float = 0.2

    def foundation(self, sources: int) -> Tokens:
        return Tokens(sources, self.width, self.hidden)

    def prepared(self, graph: Data) -> Data:
        adjacency = normalized_adjacency(graph.edge_index, graph.num_nodes)
        near = NeighbourGraph(graph.x, adjacency, self.neighbours)
        return Data(x=graph.x, adjacency=adjacency, near=near)

    def pretext(self, foundation: Tokens, graphs: Sequence[Data]) -> Tensor:
        losses = []
        for graph, token, balance in zip(
            graphs, foundation.domain, foundation.balance, strict=True
        ):
            x = foundation.unified(graph.x, token)
            rebuilt = graph.near.weighted(x, graph.adjacency, balance, self.edge_dropout)
            views = [foundation.backbone(a @ x, [a, a]) for a in (graph.adjacency, rebuilt)]
            given, other = (F.normalize(z - z.mean(0)) for z in views)
            # Cross-entropy is linear in its positives, so neighbours enter through their mean.
            positives = SparseMatrix(rebuilt.pattern, rebuilt.values.detach())
            wanted = (other + (positives @ other) / (positives @ torch.ones_like(x[:, :1]))) / 2
            anchors = torch.randperm(len(x), device=x.device)[:CONTRASTED]
            given = given[anchors] / self.contrast_temperature
            partition = (given @ other[anchors].T).float().logsumexp(1)
            losses.append((partition - (given * wanted[anchors]).sum(1)).mean())
        return torch.stack(losses).mean()

    def adapter(self, foundation: Tokens, episode: Episode) -> TargetPrompts:
        return TargetPrompts(foundation)

    def projected(self, graph: Data) -> Data:
        return self.prepared(Data(x=self.projection(graph.x), edge_index=graph.edge_index))

    def on_supports(self, network: TargetPrompts, episode: Episode) -> SupportEmbeddings:
        graph = self.projected(episode.graph)
        joined = graph.near.joined(graph.adjacency)
        field = ReceptiveField(joined, episode.readout, layers=3)

        def embed() -> Tensor:
            x, mixed = network(graph.x, graph.adjacency, graph.near, joined)
            first, *hops = field.hops(mixed)
            smoothed = first @ x.index_select(0, field.nodes)
            return field.readout @ network.foundation.backbone(smoothed, hops)

        return embed

    def embedder(self, graph: Data) -> GraphFunction:
        network, project, near = self.network, reusing(self.projection), self.projected(graph).near

        def embed(x: Tensor, edge_index: Tensor, edge_weight: Tensor) -> Tensor:
            adjacency = normalized_adjacency(edge_index, len(x), edge_weight)
            features, mixed = network(project(x), adjacency, near, near.joined(adjacency))
            return network.foundation.backbone(mixed @ features, [mixed, mixed])

        return embed
