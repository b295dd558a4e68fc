"""The graph attention network (Veličković et al., 2018), trained from scratch on the supports."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data

from robust_graphs.fewshot.base import Episode
from robust_graphs.fewshot.supervised import Supervised
from robust_graphs.fewshot.tuning import SupportEmbeddings
from robust_graphs.nn.gcn import glorot
from robust_graphs.nn.model import GraphFunction
from robust_graphs.nn.propagation import looped_adjacency
from robust_graphs.nn.receptive_field import ReceptiveField
from robust_graphs.nn.sparse import (
    Features,
    Pattern,
    SparseMatrix,
    coarse_dropout,
    compact,
    drop_features,
)


@lru_cache(maxsize=2)  # one for each layer
def _by_head(pattern: Pattern, heads: int) -> Pattern:
    """Give every node a row and a column for each head, so that one product serves them all."""
    offsets = torch.arange(heads, device=pattern.rows.device)
    rows, columns = (heads * end[:, None] + offsets for end in (pattern.rows, pattern.columns))
    return Pattern(
        rows.flatten(), columns.flatten(), (heads * pattern.shape[0], heads * pattern.shape[1])
    )


class AttentionLayer(nn.Module):
    """``h'_i = Σ_j α_ij W h_j`` for each head, with ``α_ij ∝ A_ij exp LeakyReLU(a·Wh_i + b·Wh_j)``."""

    def __init__(self, inputs: int, heads: int, width: int, dropout: float) -> None:
        super().__init__()
        self.weight = glorot(inputs, heads * width)
        self.receiver, self.sender = glorot(heads, width), glorot(heads, width)
        self.bias, self.dropout = nn.Parameter(torch.zeros(heads * width)), dropout

    def forward(self, x: Features, hop: SparseMatrix) -> Tensor:
        """Return [m, heads · width] from inputs [n, ·] and a slice [m, n] of ``A + I``."""
        rate, pattern, count = self.dropout * self.training, hop.pattern, hop.shape[0]
        messages = (drop_features(x, rate) @ self.weight).unflatten(1, self.sender.shape)
        sent, received = (messages * self.sender).sum(2), (messages[:count] * self.receiver).sum(2)
        own = F.leaky_relu(sent[:count] + received, 0.2).detach()  # keeps the exponential in range
        scores = sent.index_select(0, pattern.columns) + received.index_select(0, pattern.rows)
        scores = F.leaky_relu(scores, 0.2) - own.index_select(0, pattern.rows)
        weights = scores.clamp(max=50).exp() * hop.values[:, None]
        totals = torch.zeros_like(own).index_add(0, pattern.rows, weights)
        by_head = SparseMatrix(
            _by_head(pattern, len(self.sender)), coarse_dropout(weights, rate).flatten()
        )
        gathered = (by_head @ messages.flatten(0, 1)).unflatten(0, totals.shape)
        return (gathered / totals[:, :, None]).flatten(1) + self.bias


class GAT(nn.Module):
    def __init__(self, features: int, classes: int, heads: int, width: int, dropout: float) -> None:
        super().__init__()
        self.first = AttentionLayer(features, heads, width, dropout)
        self.second = AttentionLayer(heads * width, 1, classes, dropout)

    def forward(self, x: Features, hops: Sequence[SparseMatrix]) -> Tensor:
        return self.second(F.elu(self.first(x, hops[0])), hops[1])


@dataclass(kw_only=True, eq=False)
class GATClassifier(Supervised):
    """Two layers of attention, with the authors' settings for the citation graphs."""

    name = "gat"

    learning_rate: float = 0.005
    heads: int = 8
    width: int = 8
    dropout: float = 0.6

    def build(self, episode: Episode) -> GAT:
        sizes = episode.graph.num_features, episode.num_classes
        return GAT(*sizes, self.heads, self.width, self.dropout)

    def on_supports(self, network: GAT, episode: Episode) -> SupportEmbeddings:
        graph = episode.graph
        adjacency = looped_adjacency(graph.edge_index, graph.num_nodes, episode.unit_weights)
        field = ReceptiveField(adjacency.pattern, episode.readout, layers=2)
        x, hops = compact(graph.x[field.nodes]), field.hops(adjacency)
        return lambda: field.readout @ network(x, hops)

    def embedder(self, graph: Data) -> GraphFunction:
        network = self.network
        return lambda x, edges, weights: network(x, [looped_adjacency(edges, len(x), weights)] * 2)
