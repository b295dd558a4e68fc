"""What GRV and RGIB need to attack a network inside each epoch of its training."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn
from torch_geometric.data import Data

from robust_graphs.attacks.relaxation import Objective, RelaxedFlips
from robust_graphs.nn.propagation import Operator

STEP_SIZE = 20.0


@contextmanager
def frozen(network: nn.Module) -> Iterator[None]:
    """Spare an attack's backward passes the gradients of the weights, which it has no use for."""
    network.requires_grad_(False)
    try:
        yield
    finally:
        network.requires_grad_(True)


class StructureAdversary:
    """Block-sampled PGD on a ``share`` of the edges, rounded by one random draw.

    With one step an epoch, the flip probabilities carry over from epoch to epoch. With more, each
    epoch starts from zero, as in the authors' code.
    """

    def __init__(self, graph: Data, share: float, steps: int) -> None:
        self.graph, self.steps = graph, steps
        self.budget = max(int(share * graph.num_edges / 2), 1)
        self.block_size = max(10 * self.budget, 20_000)
        # A block stands in for all pairs, so it takes the probability mass that they would.
        self.step_size = STEP_SIZE * max(graph.num_nodes**2 / 2 / self.block_size, 1)
        self.flips = self._fresh()

    def _fresh(self) -> RelaxedFlips:
        edges, count = self.graph.edge_index, self.graph.num_nodes
        return RelaxedFlips(edges, count, self.budget, self.block_size, self.block_size)

    def attack(self, objective: Objective) -> Operator:
        """Return ``Â`` of a graph on which ``objective`` is higher."""
        if self.steps > 1:
            self.flips = self._fresh()
        for _ in range(self.steps):
            tape = self.flips.tape()
            self.flips.ascend(objective(tape), tape, self.step_size)
        return self.flips.tape(self.flips.sample()).adjacency
