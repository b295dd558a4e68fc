"""GCOPE (Zhao et al., 2024): the sources become one graph, joined by learned coordinator nodes."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data

from robust_graphs.data.edges import both_directions
from robust_graphs.fewshot.base import Episode
from robust_graphs.fewshot.multi_domain import MultiDomain
from robust_graphs.fewshot.readout import readout
from robust_graphs.fewshot.tuning import SupportEmbeddings
from robust_graphs.nn.gcn import glorot
from robust_graphs.nn.losses import two_view_info_nce
from robust_graphs.nn.model import GraphFunction, reusing
from robust_graphs.nn.propagation import drop_edges, normalized_adjacency
from robust_graphs.nn.receptive_field import ReceptiveField
from robust_graphs.nn.sparse import SparseMatrix, coarse_dropout

SUBGRAPHS = 128  # drawn from each source in an epoch


class FAGCN(nn.Module):
    """Two layers of ``h_i ← ε h⁰_i + Σ_j tanh(a·h_i + b·h_j + c) Â_ij h_j`` (Bo et al., 2021)."""

    def __init__(self, width: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(width, hidden), nn.Linear(hidden, hidden)
        self.gates = nn.ParameterList(0.1 * glorot(hidden, 2).data for _ in range(2))
        self.biases, self.dropout = nn.Parameter(torch.ones(2)), dropout

    def forward(self, x: Tensor, hops: Sequence[SparseMatrix]) -> Tensor:
        hidden = initial = self.first(coarse_dropout(x, self.dropout * self.training)).relu()
        for gate, bias, hop in zip(self.gates, self.biases, hops, strict=True):
            (received, sent), pattern = (hidden @ gate).float().T.contiguous(), hop.pattern
            scores = received.index_select(0, pattern.rows) + sent.index_select(0, pattern.columns)
            gated = SparseMatrix(pattern, (scores + bias).tanh() * hop.values)
            hidden = 0.1 * initial[: hop.shape[0]] + gated @ hidden
        return self.last(hidden)


class Coordinated(nn.Module):
    """The encoder, a coordinator's features for each source, and the decoder of features."""

    def __init__(self, sources: int, width: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.encoder, self.coordinators = FAGCN(width, hidden, dropout), glorot(sources, width)
        self.decoder = nn.Sequential(nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, width))


def join(graphs: Sequence[Data]) -> tuple[Tensor, Tensor]:
    """Return the edges of the graphs side by side, and those that join them through coordinators.

    The coordinators are numbered after all other nodes. Each is linked to its own graph's nodes and
    to every other coordinator.
    """
    sizes = torch.tensor([graph.num_nodes for graph in graphs], device=graphs[0].x.device)
    starts, total = sizes.cumsum(0) - sizes, int(sizes.sum())
    own = torch.cat([g.edge_index + start for g, start in zip(graphs, starts, strict=True)], dim=1)
    spokes = torch.stack([torch.arange(total).to(sizes), total + torch.repeat_interleave(sizes)])
    among = total + torch.triu_indices(len(graphs), len(graphs), 1).to(sizes)
    return own, both_directions(torch.cat([spokes, among], dim=1))


class FineTuned(nn.Module):
    """A copy of the encoder, free to change, and a linear head."""

    def __init__(self, encoder: FAGCN, classes: int) -> None:
        super().__init__()
        self.encoder = copy.deepcopy(encoder).requires_grad_()
        self.head = nn.Linear(encoder.last.out_features, classes)

    def forward(self, x: Tensor, hops: Sequence[SparseMatrix]) -> Tensor:
        return self.head(self.encoder(x, hops))


@dataclass(kw_only=True, eq=False)
class GCOPE(MultiDomain):
    """Pretrains by contrasting ego-graphs and reconstructing features; then all of it is tuned."""

    name = "gcope"

    width: int = 100
    hidden: int = 128
    dropout: float = 0.2
    reconstruction_weight: float = 0.2
    epochs: int = 100
    learning_rate: float = 0.005
    weight_decay: float = 0.03

    def foundation(self, sources: int) -> Coordinated:
        return Coordinated(sources, self.width, self.hidden, self.dropout)

    def pretext(self, foundation: Coordinated, graphs: Sequence[Data]) -> Tensor:
        features, (own, joining) = torch.cat([graph.x for graph in graphs]), join(graphs)
        x = torch.cat([features, foundation.coordinators])
        adjacency = normalized_adjacency(torch.cat([own, joining], dim=1), len(x))
        views = [foundation.encoder(x, [drop_edges(adjacency, 0.2)] * 2) for _ in range(2)]
        centres = torch.randperm(len(features), device=x.device)[: SUBGRAPHS * len(graphs)]
        pool = readout("graph", own, len(x), centres)
        contrast = two_view_info_nce(pool @ views[0], pool @ views[1], temperature=0.2)
        rebuilt = foundation.decoder(views[0][centres]).float()
        return contrast + self.reconstruction_weight * F.mse_loss(rebuilt, features[centres])

    def adapter(self, foundation: Coordinated, episode: Episode) -> FineTuned:
        return FineTuned(foundation.encoder, episode.num_classes)

    def on_supports(self, network: FineTuned, episode: Episode) -> SupportEmbeddings:
        graph = episode.graph
        adjacency = normalized_adjacency(graph.edge_index, graph.num_nodes)
        field = ReceptiveField(adjacency.pattern, episode.readout, layers=2)
        x, hops = self.projection(graph.x[field.nodes]), field.hops(adjacency)
        return lambda: field.readout @ network(x, hops)

    def embedder(self, graph: Data) -> GraphFunction:
        network, project = self.network, reusing(self.projection)
        return lambda x, edges, weights: network(
            project(x), [normalized_adjacency(edges, len(x), weights)] * 2
        )
