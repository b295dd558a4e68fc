"""What every attack returns."""

import dataclasses
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import Data

from robust_graphs.data.edges import among, as_pairs, both_directions, key_pairs, pair_keys
from robust_graphs.data.files import replacing
from robust_graphs.data.transforms import replace
from robust_graphs.data.validation import check_edges, check_features, check_labels


def _no_pairs() -> Tensor:
    return torch.empty(2, 0, dtype=torch.long)


def flip_edges(edge_index: Tensor, pairs: Tensor, num_nodes: int) -> Tensor:
    """Remove those of the pairs [2, k] that are edges and add the others, in both directions."""
    keys = pair_keys(torch.cat([edge_index, both_directions(pairs)], dim=1), num_nodes)
    keys, counts = keys.unique(return_counts=True)
    return key_pairs(keys[counts % 2 == 1], num_nodes)


def net_flips(flips: Iterable[Sequence[int]], undirected: bool = True) -> Tensor:
    """Return pairs [2, k] in their order, without those that a later flip undoes.

    >>> net_flips([(0, 1), (2, 3), (1, 0)]).T
    tensor([[2, 3]])
    """
    net: dict[Hashable, tuple[int, int]] = {}
    for u, v in flips:
        key = frozenset((u, v)) if undirected else (u, v)
        if net.pop(key, None) is None:
            net[key] = (u, v)
    return as_pairs(list(net.values()))


@dataclass(frozen=True, eq=False, repr=False)
class Edits:
    """Changes to a graph of ``num_nodes`` nodes, made by the attack that ``attack`` names.

    Attributes
    ----------
    edges : Tensor, shape (2, k)
        Undirected pairs to flip, in the order chosen.
    feature_flips : Tensor, shape (2, m)
        (node, column) of binary features to flip, in the order chosen.
    nodes, rows : Tensor, shapes (r,) and (r, F)
        Nodes whose features are replaced, and their new features.
    """

    attack: str
    num_nodes: int
    edges: Tensor = field(default_factory=_no_pairs)
    feature_flips: Tensor = field(default_factory=_no_pairs)
    nodes: Tensor = field(default_factory=lambda: torch.empty(0, dtype=torch.long))
    rows: Tensor = field(default_factory=lambda: torch.empty(0, 0))

    def __repr__(self) -> str:
        return (
            f"Edits({self.attack}: {self.edges.shape[1]} edge flips, "
            f"{self.feature_flips.shape[1]} feature flips, {len(self.nodes)} rows replaced)"
        )

    def _edges_of(self, graph: Data) -> Tensor:
        edges = check_edges(graph)
        if graph.num_nodes != self.num_nodes:
            raise ValueError(
                f"These edits are for a graph of {self.num_nodes} nodes, not {graph.num_nodes}."
            )
        return edges

    def apply(self, graph: Data) -> Data:
        """Return the attacked graph, without self-loops, repeated edges or edge attributes."""
        edges = self._edges_of(graph)
        attacked = replace(graph, edge_weight=None, edge_attr=None)
        attacked.edge_index = flip_edges(edges, self.edges.to(edges.device), self.num_nodes)
        if len(self.nodes) or self.feature_flips.numel():
            attacked.x = x = check_features(graph).clone()
            if len(self.nodes):
                x[self.nodes] = self.rows.to(x)
            x[*self.feature_flips] = 1 - x[*self.feature_flips]
        return attacked

    def table(self, graph: Data) -> pd.DataFrame:
        """Describe each edge flip, a row each, against the clean graph."""
        edges, x, y = self._edges_of(graph).cpu(), check_features(graph).cpu(), check_labels(graph)
        u, v = self.edges
        existed = among(pair_keys(self.edges, self.num_nodes), pair_keys(edges, self.num_nodes))
        degree = edges[0].bincount(minlength=self.num_nodes)
        same_class = pd.Series((y[u] == y[v]).numpy(), dtype="boolean")
        return pd.DataFrame(
            {
                "u": u.numpy(),
                "v": v.numpy(),
                "change": np.where(existed, "removed", "added"),
                "same_class": same_class.mask((torch.minimum(y[u], y[v]) < 0).numpy()),
                "degree_u": degree[u].numpy(),
                "degree_v": degree[v].numpy(),
                "feature_cosine": F.cosine_similarity(x[u], x[v]).numpy(),
            }
        )

    def save(self, path: str | Path) -> None:
        """Write the fields as plain arrays in one npz file."""
        arrays = {name: np.asarray(value) for name, value in vars(self).items()}
        with replacing(Path(path)) as scratch, scratch.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, path: str | Path) -> "Edits":
        """Read a file that ``save`` wrote. Nothing in it is unpickled."""
        tensors = [f.name for f in dataclasses.fields(cls)[2:]]
        with Path(path).open("rb") as file:
            try:
                arrays = np.load(file, allow_pickle=False)
                contents = [torch.tensor(arrays[name]) for name in tensors]
                return cls(str(arrays["attack"]), int(arrays["num_nodes"]), *contents)
            except Exception as error:
                raise ValueError(f"{path} is damaged, or is not a file of edits.") from error
