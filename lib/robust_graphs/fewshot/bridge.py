"""BRIDGE (Yuan et al., 2025), which the SA²GFM paper describes under the name GraphBridge."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from robust_graphs.data.cache import cached
from robust_graphs.fewshot.backbone import Backbone, FeaturePrompted
from robust_graphs.fewshot.base import Episode
from robust_graphs.nn.link_contrast import link_info_nce, sample_pairs
from robust_graphs.nn.propagation import looped_pattern
from robust_graphs.nn.sparse import SparseMatrix
from robust_graphs.nn.training import seeded


class Aligners(nn.Module):
    """The backbone, and the logits [sources, width] of a soft mask on each source's features."""

    def __init__(self, sources: int, width: int, hidden: int) -> None:
        super().__init__()
        self.backbone, self.logits = (
            Backbone(width, hidden),
            nn.Parameter(torch.zeros(sources, width)),
        )


@cached
def spectral_steps(x: Tensor, edge_index: Tensor, components: int) -> Tensor:
    """Return, for each column of ``x``, the mean of ``|λ_i u_iᵀx − λ_{i+1} u_{i+1}ᵀx|``: [width].

    The pairs (λ, u) are the largest of the Laplacian ``D − A``, found by subspace iteration.
    """
    degree = edge_index[0].bincount(minlength=len(x)).to(x)
    values = torch.cat([-x.new_ones(edge_index.shape[1]), degree])
    laplacian = SparseMatrix(looped_pattern(edge_index, len(x)), values)
    with seeded(0):
        basis = torch.randn(len(x), min(components, len(x)), device=x.device)
    for _ in range(10):
        basis = torch.linalg.qr(laplacian @ (laplacian @ basis)).Q
    eigenvalues, rotation = torch.linalg.eigh(basis.T @ (laplacian @ basis))
    return (eigenvalues[:, None] * ((basis @ rotation).T @ x)).diff(dim=0).abs().mean(0)


class RoutedPrompt(nn.Module):
    """The mean of the source masks, as a small router weighs them, and a free prompt."""

    steps: Tensor

    def __init__(self, foundation: Aligners, steps: Tensor) -> None:
        super().__init__()
        self.backbone, self.logits = foundation.backbone, foundation.logits
        self.router = nn.Sequential(
            nn.Linear(len(steps), 64), nn.ReLU(), nn.Linear(64, 1, bias=False)
        )
        self.free = nn.Parameter(torch.full_like(steps, 0.5))
        self.register_buffer("steps", steps)

    def forward(self) -> Tensor:
        masks = self.logits.sigmoid()
        return (self.router(masks)[:, 0].softmax(0) @ masks + self.free) / 2

    def spectral_penalty(self, threshold: float) -> Tensor:
        """Return how far the prompted features' spectral steps exceed ``threshold`` times the raw."""
        return (self.steps * (self().abs() - threshold).relu()).mean()


@dataclass(kw_only=True, eq=False)
class BRIDGE(FeaturePrompted):
    """Pretrains by link contrast, with a penalty on the loss's variance under noise in masked columns.

    Tuning adds the predictions' entropy and the spectral penalty to the cross-entropy.
    """

    name = "bridge"

    variance_weight: float = 100.0
    entropy_weight: float = 0.2
    spectral_weight: float = 1.0
    spectral_threshold: float = 0.4
    components: int = 100

    def foundation(self, sources: int) -> Aligners:
        return Aligners(sources, self.width, self.hidden)

    def pretext(self, foundation: Aligners, graphs: Sequence[Data]) -> Tensor:
        losses = []
        for graph, mask in zip(graphs, foundation.logits.sigmoid(), strict=True):
            pairs = sample_pairs(graph.edge_index, graph.num_nodes, 50)
            shifts = [0, *(torch.randn_like(mask) * (1 - mask) ** 2 for _ in range(2))]
            embeddings = (foundation.backbone(graph.x * mask + s, graph.hops) for s in shifts)
            losses.append(torch.stack([link_info_nce(z, *pairs, 1.0) for z in embeddings]))
        by_shift = torch.stack(losses).mean(0)
        return by_shift[0] + self.variance_weight * by_shift[1:].var()

    def adapter(self, foundation: Aligners, episode: Episode) -> RoutedPrompt:
        x, edges = self.projection(episode.graph.x), episode.graph.edge_index
        steps = spectral_steps(x, edges, self.components)
        # Relative, so that one weight suits graphs of any degree.
        return RoutedPrompt(foundation, steps / steps.mean().clamp(min=1e-12))

    def penalty(self, network: RoutedPrompt, logits: Tensor) -> Tensor:
        entropy = -(logits.softmax(1) * logits.log_softmax(1)).sum(1).mean()
        spectral = network.spectral_penalty(self.spectral_threshold)
        return self.entropy_weight * entropy + self.spectral_weight * spectral
