"""A few-shot classifier that keeps what SA²GFM's ablations show to work, and distrusts its edges."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data

from robust_graphs.fewshot.base import Classifier, Episode
from robust_graphs.fewshot.self_training import SelfTrained, edges_help
from robust_graphs.nn.model import GraphFunction, reusing
from robust_graphs.structure.gating import Diffusion, Ridge, edge_cosines, fit_reader

SHARPNESS = 2.0  # at which mean confidence is near accuracy on the development graphs


class TwoOpinions(nn.Module):
    """Adds the neighbourhood's class scores to the node's own, which end its embedding."""

    def __init__(self, teacher: SelfTrained, own_weight: float) -> None:
        super().__init__()
        self.teacher, self.own_weight = teacher, own_weight

    def forward(self, z: Tensor) -> Tensor:
        spread, own = z.tensor_split([len(self.teacher.centre)], dim=1)
        return SHARPNESS * (self.teacher(spread) + self.own_weight * own)


@dataclass(kw_only=True, eq=False)
class SA2GFMPlus(Classifier):
    """A teacher labels every node from its neighbourhood, and a student learns that from features.

    The student reads no edge. Its scores ``s`` gate the edges, and join the teacher's::

        w_uv = cos(softmax(s_u / T), softmax(s_v / T))
        logits ∝ teacher(PageRank_w X) + own_weight · s

    It needs no source graph, text model or gradient step.
    """

    name = "sa2gfm-plus"

    precision: str = "fp32"
    width: int = 64
    student_width: int = 512
    damping: bool = True
    idf: bool = True
    restart: float = 0.05
    near_weight: float = 0.5
    rounds: int = 4
    whiten: bool = True
    choose_edges: bool = True
    ridge: float = 0.3
    gating: bool = True
    gate_temperature: float = 0.15
    own_weight: float = 1.5

    def _leading(self, rows: Tensor) -> Tensor:
        return F.normalize(rows[:, : self.width])

    def adapt(self, episode: Episode) -> nn.Module:
        graph, centres, labels = episode.graph, episode.centres, episode.labels
        self.reader = fit_reader(graph.x, self.student_width, self.damping, self.idf)
        rows = self.reader(graph.x)
        own, pool = self._leading(rows), self._readout(graph, torch.arange(graph.num_nodes))
        diffusion = Diffusion(own, self.near_weight, self.restart)
        spread = diffusion.over(graph.edge_index, episode.unit_weights) @ own
        trusted = not self.choose_edges or edges_help(
            own, spread, graph.edge_index, centres, labels
        )
        if not trusted:
            spread = diffusion.over(graph.edge_index, 0 * episode.unit_weights) @ own
        self.trust, spread = own.new_tensor(float(trusted)), pool @ spread
        teacher = SelfTrained(spread, centres, labels, self.rounds, self.whiten)
        self.student = Ridge(rows, teacher.pseudo_labels(spread, centres, labels), self.ridge)
        return TwoOpinions(teacher, self.own_weight)

    def gate(self, scores: Tensor, edge_index: Tensor) -> Tensor:
        """Return the edges' weights [E], given the student's scores [N, C]."""
        if not self.gating:
            return self.trust.expand(edge_index.shape[1])
        return self.trust * edge_cosines((scores / self.gate_temperature).softmax(1), edge_index)

    def embedder(self, graph: Data) -> GraphFunction:
        read, student = reusing(self.reader), self.student
        diffusion = Diffusion(self._leading(read(graph.x)), self.near_weight, self.restart)

        def embed(x: Tensor, edge_index: Tensor, edge_weight: Tensor) -> Tensor:
            rows = read(x)
            scores = student(rows)
            pagerank = diffusion.over(edge_index, edge_weight * self.gate(scores, edge_index))
            return torch.cat([pagerank @ self._leading(rows), scores], dim=1)

        return embed
