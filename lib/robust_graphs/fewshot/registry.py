"""Classifiers by name."""

from collections.abc import Callable
from typing import Any

from torch import nn

from robust_graphs.data.validation import check_choice
from robust_graphs.fewshot.base import Classifier
from robust_graphs.fewshot.bridge import BRIDGE
from robust_graphs.fewshot.controls import FeaturesOnly, LabelPropagation, Prototypes
from robust_graphs.fewshot.gat import GATClassifier
from robust_graphs.fewshot.gcope import GCOPE
from robust_graphs.fewshot.graphprompt import GraphPrompt
from robust_graphs.fewshot.mdgfm import MDGFM
from robust_graphs.fewshot.mdgpt import MDGPT
from robust_graphs.fewshot.probed import DGIClassifier, GraphCLClassifier
from robust_graphs.fewshot.sa2gfm import SA2GFM
from robust_graphs.fewshot.sa2gfm_plus import SA2GFMPlus
from robust_graphs.fewshot.supervised import GCNClassifier, ModuleClassifier

_KINDS: tuple[type[Classifier], ...] = (
    FeaturesOnly, LabelPropagation, Prototypes, GCNClassifier, GATClassifier, DGIClassifier,
    GraphCLClassifier, GraphPrompt, MDGPT, GCOPE, BRIDGE, MDGFM, SA2GFM, SA2GFMPlus,
)  # fmt: skip
CLASSIFIERS = {kind.name: kind for kind in _KINDS}


def classifier(name: str | Callable[[int, int], nn.Module], **settings: Any) -> Classifier:
    """Return an unfitted classifier, by name or around ``factory(features, classes) → module``."""
    if isinstance(name, nn.Module):
        raise TypeError("Pass a function (features, classes) -> module, so each fit starts afresh.")
    if callable(name):
        return ModuleClassifier.create(factory=name, **settings)
    return CLASSIFIERS[check_choice(name, CLASSIFIERS, "classifier")].create(**settings)
