"""The part of a graph that a few output rows depend on."""

import torch
from torch import Tensor

from robust_graphs.nn.sparse import Pattern, SparseMatrix


def _restrict(pattern: Pattern, rows: Tensor) -> tuple[Tensor, Pattern, Tensor]:
    """Return the entries in ``rows``, their pattern renumbered, and the columns that they read."""
    position = rows.new_full((pattern.shape[0],), -1)
    position[rows] = torch.arange(len(rows), device=rows.device)
    entries = (position[pattern.rows] >= 0).nonzero().flatten()
    read, columns = pattern.columns[entries].unique(return_inverse=True)
    return entries, Pattern(position[pattern.rows[entries]], columns, (len(rows), len(read))), read


class ReceptiveField:
    """The slices of an adjacency that ``layers`` layers need, to give ``readout @ Z`` exactly.

    ``nodes`` are the nodes whose features are read. ``self.readout`` takes the last layer's output.
    """

    def __init__(self, pattern: Pattern, readout: SparseMatrix, layers: int) -> None:
        outputs = torch.arange(readout.shape[0], device=readout.values.device)
        _, renumbered, self.nodes = _restrict(readout.pattern, outputs)
        self.readout = SparseMatrix(renumbered, readout.values)
        self._slices: list[tuple[Tensor, Pattern]] = []
        for _ in range(layers):
            entries, block, self.nodes = _restrict(pattern, self.nodes)
            self._slices.insert(0, (entries, block))

    def hops(self, adjacency: SparseMatrix) -> list[SparseMatrix]:
        """Cut one matrix per layer, first layer first, from an adjacency of the same pattern."""
        values = adjacency.values
        return [
            SparseMatrix(block, values.index_select(0, entries)) for entries, block in self._slices
        ]
