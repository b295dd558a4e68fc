"""Classifiers by name."""

from collections.abc import Callable
from typing import Any

from torch import nn

from robust_graphs.data.validation import check_choice
from robust_graphs.fewshot.base import Classifier
from robust_graphs.fewshot.controls import FeaturesOnly, Prototypes
from robust_graphs.fewshot.probed import DGIClassifier
from robust_graphs.fewshot.sa2gfm import SA2GFM
from robust_graphs.fewshot.supervised import GCNClassifier, ModuleClassifier

_KINDS: tuple[type[Classifier], ...] = (
    Prototypes,
    FeaturesOnly,
    GCNClassifier,
    DGIClassifier,
    SA2GFM,
)
CLASSIFIERS = {kind.name: kind for kind in _KINDS}


def classifier(name: str | Callable[[int, int], nn.Module], **settings: Any) -> Classifier:
    """Return an unfitted classifier, by name or around ``factory(features, classes) → module``."""
    if isinstance(name, nn.Module):
        raise TypeError("Pass a function (features, classes) -> module, so each fit starts afresh.")
    if callable(name):
        return ModuleClassifier.create(factory=name, **settings)
    return CLASSIFIERS[check_choice(name, CLASSIFIERS, "classifier")].create(**settings)
