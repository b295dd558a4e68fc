"""Synthetic graphs with a planted truth, for drawings and tests."""

from itertools import combinations

import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected


def three_groups() -> Data:
    """Return twelve nodes in three near-cliques joined by three bridges, with two features each."""
    inside = [pair for start in (0, 4, 8) for pair in combinations(range(start, start + 4), 2)]
    pairs = [pair for pair in inside if pair not in [(0, 3), (9, 10)]] + [(3, 4), (7, 8), (2, 10)]
    y = torch.arange(12) // 4
    return Data(
        x=torch.eye(3)[y].repeat_interleave(2, dim=1),
        edge_index=to_undirected(torch.tensor(pairs).T),
        y=y,
        name="three-groups",
    )


def planted_partition(
    nodes: int = 120,
    classes: int = 3,
    features: int = 48,
    degree: float = 5,
    homophily: float = 0.8,
    seed: int = 0,
) -> Data:
    """Return a graph whose edges and binary features both hint at the class, in linear time."""
    generator = torch.Generator().manual_seed(seed)
    y = torch.arange(nodes) % classes
    count = int(nodes * degree / 2)
    u, v = torch.randint(nodes - nodes % classes, (2, count), generator=generator)
    v = torch.where(torch.rand(count, generator=generator) < homophily, v - y[v] + y[u], v)
    typical = torch.arange(features) % classes == y[:, None]
    x = torch.bernoulli(0.08 + 0.2 * typical, generator=generator)
    edges = to_undirected(torch.stack([u, v])[:, u != v], num_nodes=nodes)
    return Data(x=x, edge_index=edges, y=y, name="planted")
