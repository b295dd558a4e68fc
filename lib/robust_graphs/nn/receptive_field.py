"""The part of a graph that a few output rows depend on."""

import torch
from torch import Tensor

from robust_graphs.nn.sparse import Pattern, SparseMatrix


def _restrict(pattern: Pattern, rows: Tensor) -> tuple[Tensor, Pattern, Tensor]:
    """Return the entries in ``rows``, their pattern renumbered, and the nodes read, ``rows`` first."""
    position = rows.new_full((pattern.shape[0],), -1)
    position[rows] = torch.arange(len(rows), device=rows.device)
    entries = (position[pattern.rows] >= 0).nonzero().flatten()
    columns = pattern.columns[entries]
    read = torch.cat([rows, columns[position[columns] < 0].unique()])
    position[read] = torch.arange(len(read), device=rows.device)
    block = Pattern(position[pattern.rows[entries]], position[columns], (len(rows), len(read)))
    return entries, block, read


class ReceptiveField:
    """The slices of an adjacency that ``layers`` layers need, to give ``readout @ Z`` exactly.

    ``nodes`` are the nodes whose features are read. ``self.readout`` takes the last layer's output.
    A slice's m rows are its first m columns, so a residual connection is ``h[:m]``.
    """

    def __init__(self, pattern: Pattern, readout: SparseMatrix, layers: int) -> None:
        self.nodes, columns = readout.pattern.columns.unique(return_inverse=True)
        shape = (readout.shape[0], len(self.nodes))
        self.readout = SparseMatrix(Pattern(readout.pattern.rows, columns, shape), readout.values)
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
