"""Few-shot splits, shared by every method and threat."""

from dataclasses import dataclass

import torch
from torch import Tensor

from robust_graphs.data.transforms import first_per_class, shuffled

MAX_TARGETS = 300


@dataclass(frozen=True)
class Split:
    """Node numbers: the supports, all other labelled nodes, and two seeded tenths of the labelled.

    ``targets`` (at most 300, never supports) are whom an evasion attack goes for. ``known`` are the
    nodes whose labels the attacker's surrogate learns from. Where labels are few, each is at least
    as many as the supports.
    """

    support: Tensor
    queries: Tensor
    targets: Tensor
    known: Tensor


def few_shot_split(y: Tensor, shots: int = 5, seed: int = 0) -> Split:
    """Draw ``shots`` supports from each class of ``y`` [N], where -1 is unlabelled."""
    if shots < 1:
        raise ValueError(f"shots must be 1 or more, got {shots}.")
    classes, sizes = y[y >= 0].unique(return_counts=True)
    if len(classes) < 2:
        raise ValueError("A few-shot split needs at least two classes in graph.y.")
    if sizes.min() <= shots:
        raise ValueError(
            f"Class {classes[sizes.argmin()]} has {sizes.min()} labelled nodes; {shots} shots and a "
            f"query need {shots + 1}. Lower shots, or set that class's labels to -1."
        )
    order = shuffled(len(y), seed)
    order = order[y[order] >= 0]
    support = first_per_class(order, y, shots)
    tenth = max(len(order) // 10, len(support))
    queries = order[~torch.isin(order, support)]
    # From the far end: the front of the order is short of the classes whose supports came early.
    targets = queries[-min(tenth, MAX_TARGETS) :]
    known = order[shuffled(len(order), seed + 1_000_003)[:tenth]]
    return Split(support, queries, targets, known)
