"""What attacks ask of their arguments: budgets, back ends, victims and losses."""

import numbers
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psutil
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data

from robust_graphs.data.validation import Nodes, check_choice, check_labels, check_nodes

Victim = Callable[[Tensor, Tensor, Tensor], Tensor]
Loss = Callable[[Tensor, Tensor], Tensor]


def check_budget(budget: int, candidates: int) -> int:
    """Return the budget as an int, if there are that many flips to choose from."""
    if not isinstance(budget, numbers.Integral) or budget < 0:
        raise ValueError(f"budget is a number of flips: a whole number from 0, not {budget!r}.")
    if budget > candidates:
        raise ValueError(f"A budget of {budget} exceeds the {candidates} possible flips.")
    return int(budget)


def check_pair_budget(budget: int, num_nodes: int) -> int:
    """Check the budget of an attack that may flip any pair."""
    return check_budget(budget, num_nodes * (num_nodes - 1) // 2)


def uses_deeprobust(backend: str) -> bool:
    """Tell which of the two back ends was named."""
    return check_choice(backend, ("native", "deeprobust"), "backend") == "deeprobust"


def check_memory(attack: str, floats: int, alternative: str) -> None:
    """Refuse, before anything is allocated, an attack that would not fit in memory."""
    needed, free = 4 * floats, psutil.virtual_memory().available
    if needed > free:
        raise MemoryError(
            f"{attack} needs about {needed / 1e9:.1f} GB on this graph and {free / 1e9:.1f} GB "
            f"is free. Use {alternative} instead."
        )


@contextmanager
def evaluating(victim: Victim) -> Iterator[None]:
    """Switch a module's dropout off inside the block, then put its mode back."""
    modules = list(victim.modules()) if isinstance(victim, nn.Module) else []
    modes = [module.training for module in modules]
    for module in modules:
        module.training = False
    try:
        yield
    finally:
        for module, mode in zip(modules, modes, strict=True):
            module.training = mode


def attacked_nodes(
    graph: Data, nodes: Nodes, logits: Tensor, name: str = "nodes"
) -> tuple[Tensor, Tensor]:
    """Return nodes [k] and the classes [k] to push them out of: their own, else the predicted."""
    chosen = check_nodes(nodes, graph.num_nodes, name)
    labels = check_labels(graph)[chosen]
    if labels.max() >= logits.shape[1]:
        raise ValueError(
            f"{name} include class {labels.max()}, but the victim knows {logits.shape[1]} classes."
        )
    labels = torch.where(labels >= 0, labels, logits.argmax(1).cpu()[chosen])
    return chosen.to(logits.device), labels.to(logits.device)


def margins(logits: Tensor, labels: Tensor) -> Tensor:
    """Return each row's true logit less its best other one: negative where misclassified.

    >>> margins(torch.tensor([[3.0, 1.0, 2.0], [0.0, 5.0, 1.0]]), torch.tensor([0, 0]))
    tensor([ 1., -5.])
    """
    others = logits.scatter(1, labels[:, None], -torch.inf)
    return logits.gather(1, labels[:, None]).squeeze(1) - others.amax(1)


def _carlini_wagner(logits: Tensor, labels: Tensor) -> Tensor:
    return -margins(logits, labels).clamp(min=0).mean()


def choose_loss(name: str) -> Loss:
    """Return the loss to raise: cross-entropy (``"ce"``) or the clipped margin (``"cw"``)."""
    losses: dict[str, Loss] = {"ce": F.cross_entropy, "cw": _carlini_wagner}
    return losses[check_choice(name.lower(), losses, "loss")]
