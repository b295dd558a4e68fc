"""Features for a graph that has none."""

import torch
import torch.nn.functional as F
from torch import Tensor

from robust_graphs.nn.propagation import normalized_adjacency

WIDTH, HOPS, DEGREE_WEIGHT = 128, 4, 0.2


def structural_features(edge_index: Tensor, num_nodes: int) -> Tensor:
    """Return [N, 130]: where a node lies, then the log degrees of itself and its neighbours.

    The position is a fixed random code for each node, spread over two to four hops (FastRP; Chen et
    al., 2019). Unlike eigenvectors it changes little when a few edges do, so it can be recomputed on
    an attacked graph without turning under a fitted model.
    """
    adjacency = normalized_adjacency(edge_index, num_nodes)
    spread = adjacency @ torch.randn(num_nodes, WIDTH, generator=torch.Generator().manual_seed(0))
    position = torch.zeros_like(spread)
    for _ in range(HOPS - 1):
        spread = adjacency @ spread
        position += F.normalize(spread - spread.mean(0))
    own = edge_index[0].bincount(minlength=num_nodes).log1p()[:, None]
    degrees = torch.cat([own, adjacency @ own / (adjacency @ torch.ones_like(own))], dim=1)
    return torch.cat([F.normalize(position), DEGREE_WEIGHT * (degrees - degrees.mean(0))], dim=1)
