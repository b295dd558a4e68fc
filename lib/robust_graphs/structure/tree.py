"""The encoding tree of least structural entropy (Li and Pan, 2016; SA²GFM Eq. 1)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch_geometric.data import Data

from robust_graphs.data.transforms import shuffled
from robust_graphs.data.validation import check_edges
from robust_graphs.structure.local_moves import contract, search_level


@dataclass(frozen=True, eq=False, repr=False)
class EncodingTree:
    """Nested partitions of the nodes.

    Attributes
    ----------
    levels : list of Tensor, each of shape (N,)
        Every node's cluster at each level between the leaves and the root, finest first.
    entropy : float
        The tree's structural entropy, in bits.
    history : list of float
        The entropy with no clusters, then after each stage of the search.
    """

    levels: list[Tensor]
    entropy: float
    history: list[float]

    @property
    def clusters(self) -> Tensor:
        """Every node's finest cluster [N], numbered from 0. An isolated node is its own."""
        return self.levels[0]

    def __repr__(self) -> str:
        counts = " < ".join(str(int(level.max()) + 1) for level in self.levels)
        return f"EncodingTree({counts} clusters, {self.entropy:.3f} bits)"


def _with_leaves_and_root(levels: Sequence[np.ndarray], count: int) -> list[np.ndarray]:
    return [np.arange(count), *levels, np.zeros(count, np.int64)]


def _entropy(edges: np.ndarray, levels: Sequence[np.ndarray], count: int) -> float:
    # A node's edges that leave α count towards g_α, so the sum over α is a sum over nodes.
    u, v = edges
    degree, bits = np.bincount(u, minlength=count), 0.0
    for child, parent in pairwise(_with_leaves_and_root(levels, count)):
        leaving = np.bincount(u, child[u] != child[v], count) if child.max() < count - 1 else degree
        inner, outer = (np.bincount(level, degree)[level].clip(1) for level in (child, parent))
        bits += (leaving * np.log2(outer / inner)).sum()
    return float(bits / max(len(u), 1))


def structural_entropy(graph: Data, *levels: Tensor) -> float:
    """Return ``H = −Σ_α (g_α / V) log₂(V_α / V_parent(α))`` over all tree nodes but the root.

    ``V_α`` is the sum of degrees under α and ``g_α`` the number of edges that leave it. ``levels``
    are nested partitions [N], finest first; with none, this is the entropy of the degrees.
    """
    partitions = [torch.as_tensor(level).unique(return_inverse=True)[1].cpu() for level in levels]
    if any(partition.shape != (graph.num_nodes,) for partition in partitions):
        raise ValueError(f"A level gives the cluster of each of the {graph.num_nodes} nodes.")
    edges = check_edges(graph).cpu().numpy()
    return _entropy(edges, [partition.numpy() for partition in partitions], graph.num_nodes)


def _insertions(adjacency: sp.csr_array, below: np.ndarray, above: np.ndarray) -> list[np.ndarray]:
    """Search for a level between two others, and return every node's cluster after each stage."""
    degree = adjacency.sum(1)
    parent = above[np.unique(below, return_index=True)[1]]
    units = contract(adjacency, below).tocoo()
    siblings = (units.row != units.col) & (parent[units.row] == parent[units.col])
    weights = sp.csr_array((units.data * siblings, units.coords), shape=units.shape)
    weights.eliminate_zeros()
    stages = search_level(weights, np.bincount(below, degree), np.bincount(above, degree)[parent])
    return [stage[below] for stage in stages]


def encoding_tree(graph: Data, height: int = 2, seed: int = 0) -> EncodingTree:
    """Find a tree of low structural entropy, in time about linear in the edges.

    Height 2 is one level of clusters. Each further level goes in wherever it saves most bits. Nodes
    are visited in a seeded shuffle, so their order in the graph carries no signal.
    """
    if height < 2:
        raise ValueError(f"An encoding tree has a height of 2 or more, not {height}.")
    checked, count = check_edges(graph).cpu(), graph.num_nodes
    alias = shuffled(count, seed)
    edges = alias[checked].numpy()
    adjacency = sp.csr_array((np.ones(edges.shape[1]), tuple(edges)), shape=(count, count))
    levels: list[np.ndarray] = []
    history = [_entropy(edges, levels, count)]
    for _ in range(height - 1):
        options = []
        for place, pair in enumerate(pairwise(_with_leaves_and_root(levels, count))):
            trees = [
                [*levels[:place], new, *levels[place:]] for new in _insertions(adjacency, *pair)
            ]
            options.append(([_entropy(edges, tree, count) for tree in trees], trees[-1]))
        descent, levels = min(options, key=lambda option: option[0][-1])
        history += descent[1:]
    return EncodingTree([torch.from_numpy(level)[alias] for level in levels], history[-1], history)
