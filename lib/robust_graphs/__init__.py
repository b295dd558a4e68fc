"""A notebook-first, reproducible companion to SA²GFM and RGIB."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from robust_graphs import attacks
    from robust_graphs.data.catalogue import load
    from robust_graphs.encoders.registry import encoder
    from robust_graphs.experiments.fewshot import evaluate
    from robust_graphs.experiments.saved_models import load_model
    from robust_graphs.experiments.unsupervised import evaluate_encoders
    from robust_graphs.fewshot.registry import classifier
    from robust_graphs.structure.reading import read_graph
    from robust_graphs.structure.tree import encoding_tree

__version__ = "0.2.0"
__all__ = [
    "attacks",
    "classifier",
    "encoder",
    "encoding_tree",
    "evaluate",
    "evaluate_encoders",
    "load",
    "load_model",
    "read_graph",
]

_HOMES = {
    "classifier": "fewshot.registry",
    "encoder": "encoders.registry",
    "encoding_tree": "structure.tree",
    "evaluate": "experiments.fewshot",
    "evaluate_encoders": "experiments.unsupervised",
    "load": "data.catalogue",
    "load_model": "experiments.saved_models",
    "read_graph": "structure.reading",
}


def __getattr__(name: str) -> Any:
    # Imported on first use: torch takes seconds, and `run_all.py --list` does not need it.
    if name == "attacks":
        return import_module(f"{__name__}.attacks")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
