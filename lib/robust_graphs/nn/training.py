"""The one training loop, and seeding."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from robust_graphs.data.progress import progress
from robust_graphs.nn.hardware import autocast
from robust_graphs.nn.memory import keeping_freed_memory


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch inside the block, and leave the caller's random state as it was."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        yield


@keeping_freed_memory()
def train(
    network: nn.Module,
    loss_of_epoch: Callable[[], Tensor],
    epochs: int,
    learning_rate: float,
    weight_decay: float = 0.0,
    patience: int | None = None,
    precision: str = "fp32",
    other_rates: Mapping[nn.Module, float] | None = None,
) -> list[float]:
    """Minimise a loss with Adam, and return its value at each epoch.

    With ``patience``, stop after that many epochs without a lower loss and keep the best weights.
    ``other_rates`` gives parts of the network a learning rate of their own.
    """
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    rates = {p: rate for part, rate in (other_rates or {}).items() for p in part.parameters()}
    groups = defaultdict(list)
    for parameter in parameters:
        groups[rates.get(parameter, learning_rate)].append(parameter)
    optimizer = torch.optim.Adam(
        [{"params": group, "lr": rate} for rate, group in groups.items()],
        weight_decay=weight_decay,
        fused=True,
    )
    losses: list[float] = []
    best_epoch, best_state = 0, None
    network.train()
    for epoch in progress(range(epochs), "training"):
        optimizer.zero_grad()
        with torch.enable_grad(), autocast(precision, parameters[0].device.type):
            loss = loss_of_epoch()
        losses.append(loss.item())
        if not math.isfinite(losses[-1]):
            raise FloatingPointError(f"The loss became {losses[-1]} at epoch {epoch}.")
        if patience and losses[-1] <= losses[best_epoch]:
            best_epoch = epoch
            best_state = {name: value.clone() for name, value in network.state_dict().items()}
        if patience and epoch - best_epoch >= patience:
            break
        loss.backward()
        optimizer.step()
    if best_state:
        network.load_state_dict(best_state)
    optimizer.zero_grad()
    network.eval()
    return losses
