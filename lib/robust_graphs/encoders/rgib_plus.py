"""RGIB's objective against the worst attack on edges, which is to lose them all, in closed form."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data

from robust_graphs.encoders.base import Embedder
from robust_graphs.nn.model import Differentiable, reusing
from robust_graphs.structure.gating import Diffusion, Reader, Ridge, fit_reader, squared_distances


class Distilled(nn.Module):
    """The reader, the student, and a final rotation."""

    rotation: Tensor

    def __init__(self, reader: Reader, student: Ridge, width: int) -> None:
        super().__init__()
        self.reader, self.student = reader, student
        # Changes no distance. Adam scales each coordinate's steps alike, so a probe would otherwise
        # lean on the faint SVD directions as much as on the strong.
        rotation = nn.init.orthogonal_(torch.empty(2 * student.weight.shape[1], width))
        self.register_buffer("rotation", rotation.contiguous().to(student.weight))


@dataclass(kw_only=True, eq=False)
class RGIBPlus(Embedder):
    """A student predicts each node's subgraph summary from that node's features alone::

        s = argmin ‖s(x) − PageRank(X)‖²        w_uv = exp(−‖s_u − s_v‖² / gate_width)
        z ∝ PageRank_w s

    A node's own features stand beside ``z``, for graphs whose edges mislead.
    """

    name = "rgib-plus"

    precision: str = "fp32"
    width: int = 256
    rank: int = 48
    student_width: int = 512
    damping: bool = True
    idf: bool = True
    restart: float = 0.05
    near_weight: float = 0.5
    student: bool = True
    ridge: float = 0.3
    gating: bool = True
    gate_width: float = 0.6
    own_weight: float = 0.4

    def _leading(self, rows: Tensor) -> Tensor:
        return F.normalize(rows[:, : self.rank])

    def learn(self, graph: Data) -> tuple[Distilled, list[float]]:
        reader = fit_reader(graph.x, self.student_width, self.damping, self.idf)
        rows, edges = reader(graph.x), graph.edge_index
        summaries = own = self._leading(rows)
        if self.student:
            pagerank = Diffusion(own, self.near_weight, self.restart).over(
                edges, rows.new_ones(edges.shape[1])
            )
            spread = F.normalize(pagerank @ own)
            summaries = F.normalize(spread - spread.mean(0))
        student = Ridge(rows, summaries, self.ridge)
        return Distilled(reader, student, self.width), []

    def differentiable(self, graph: Data) -> Differentiable:
        graph, network = self._check_fitted(graph), self.network
        read = reusing(network.reader)
        diffusion = Diffusion(self._leading(read(graph.x)), self.near_weight, self.restart)

        def embed(x: Tensor, edge_index: Tensor, edge_weight: Tensor) -> Tensor:
            rows = read(x)
            guessed = network.student(rows)
            if self.gating:
                edge_weight = (
                    edge_weight * (-squared_distances(guessed, edge_index) / self.gate_width).exp()
                )
            z = F.normalize(diffusion.over(edge_index, edge_weight) @ guessed)
            both = torch.cat([z, self.own_weight * self._leading(rows)], dim=1)
            return 2 * F.normalize(both) @ network.rotation

        return Differentiable(embed, self.device)
