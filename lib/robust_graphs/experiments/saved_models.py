"""Opening a model that ``save`` wrote."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from robust_graphs.data import cache
from robust_graphs.data.limits import InputError, check_features_fit
from robust_graphs.data.tensor_files import read_tensors
from robust_graphs.data.toy import planted_partition
from robust_graphs.encoders.registry import encoder
from robust_graphs.fewshot.base import Classifier, Source
from robust_graphs.fewshot.registry import classifier
from robust_graphs.nn.model import Model


def _outline(model: Model, saved: dict[str, Any], tensors: dict[str, Tensor]) -> dict[str, Any]:
    """Return modules of the saved shapes: the model's own code builds them, on a toy graph."""
    quick = {name: 0 for name in ("epochs", "pretrain_epochs") if hasattr(model, name)}
    # A fixed partition would not fit the toy graph, and shapes no module.
    stand_in: Any = model.with_settings(
        **quick | ({"partition": "entropy"} if hasattr(model, "partition") else {})
    )
    classes = len(tensors["classes"]) if "classes" in tensors else 2
    toy = planted_partition(8 * classes, classes, saved["fitted_columns"] or 8)
    with cache.disabled():
        if isinstance(stand_in, Classifier):
            stand_in.pretrain([toy] * len(saved["sources"] or ()))
            if saved["fitted_columns"]:
                stand_in.fit(toy, range(classes), toy.y[:classes])
        else:
            stand_in.fit(toy)
    return stand_in.learned()


def load_model(
    path: str | Path, factory: Callable[[int, int], nn.Module] | None = None, device: str = "auto"
) -> Any:
    """Return a saved classifier or encoder. One around your own module needs its ``factory`` again."""
    path = Path(path).expanduser()
    tensors, saved = read_tensors(path)
    check_features_fit(
        str(path), 8 * len(tensors.get("classes", "ab")), saved["fitted_columns"] or 0
    )
    if (saved["name"] == "module") != (factory is not None):
        raise InputError(
            f"{path} holds a {saved['name']} model. Pass factory for a module of your own, and only then."
        )
    settings = {
        name: tuple(v) if isinstance(v, list) else v for name, v in saved["settings"].items()
    }
    try:
        create: Any = classifier if saved["kind"] == "classifier" else encoder
        model = create(factory or saved["name"], device=device, **settings)
        for name, part in _outline(model, saved, tensors).items():
            if isinstance(part, Tensor):
                part = tensors[name].to(model.device)
            else:
                part.load_state_dict(
                    {
                        k.removeprefix(f"{name}."): t
                        for k, t in tensors.items()
                        if k.startswith(f"{name}.")
                    }
                )
            setattr(model, name, list(part) if name == "pretrained" else part)
    except (KeyError, RuntimeError, ValueError) as error:
        raise InputError(
            f"{path} does not fit this version of robust-graphs, or this factory. ({error})"
        ) from error
    model.fitted_columns, model.recipe, model.class_names = (
        saved[k] for k in ("fitted_columns", "recipe", "class_names")
    )
    if saved["sources"] is not None:
        model.sources = [Source(*source) for source in saved["sources"]]
    return model
