"""What encoders and classifiers have in common."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from torch import Tensor, nn
from torch_geometric.data import Data

from robust_graphs.data.edges import simplify
from robust_graphs.data.tensor_files import write_tensors
from robust_graphs.data.validation import check_choice, check_features, check_graph
from robust_graphs.nn.hardware import choose_device, choose_precision

GraphFunction = Callable[[Tensor, Tensor, Tensor], Tensor]


def reusing(function: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """Keep a frozen function's last result, for an attack that changes edges and never features."""
    seen: tuple[Tensor, int, Tensor] | None = None

    def reuse(x: Tensor) -> Tensor:
        nonlocal seen
        if x.requires_grad or x.is_inference():
            return function(x)
        if seen is None or seen[0] is not x or seen[1] != x._version:
            seen = x, x._version, function(x)
        return seen[2]

    return reuse


class Differentiable(nn.Module):
    """A fitted model as a function of ``(x, edge_index, edge_weight)``, for gradient attacks."""

    def __init__(self, function: GraphFunction, device: str) -> None:
        super().__init__()
        self.function, self.device = function, device

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        edges, weights = simplify(edge_index, len(x), edge_weight)
        inputs = (tensor.to(self.device) for tensor in (x, edges, weights))
        return self.function(*inputs).to(x.device)

    def on(self, graph: Data) -> Tensor:
        """Return the output on a graph as it stands."""
        return self(check_features(graph), graph.edge_index.long())


@dataclass(kw_only=True, eq=False)
class Model:
    """A method's settings are its dataclass fields. What ``fit`` learns lives beside them."""

    name: ClassVar[str]
    kind: ClassVar[str]

    seed: int = 0
    device: str = "auto"
    precision: str = "auto"

    def __post_init__(self) -> None:
        self.device = choose_device(self.device)
        self.precision = choose_precision(self.precision, self.device)
        self.fitted_columns: int | None = None
        self.recipe: str | None = None  # how read_graph made the features that were fitted on
        self.class_names: list[str] | None = None

    @classmethod
    def create(cls, **settings: Any) -> Self:
        """Construct the model, naming the valid settings if one is misspelt."""
        for setting in settings:
            check_choice(setting, [f.name for f in dataclasses.fields(cls)], f"{cls.name} setting")
        return cls(**settings)

    def with_settings(self, **settings: Any) -> Self:
        """Return an unfitted copy with some settings changed."""
        return dataclasses.replace(self, **settings)

    def changed_settings(self) -> dict[str, Any]:
        """Return the settings that differ from the defaults, leaving out seed and hardware."""
        own = dataclasses.fields(self)[len(dataclasses.fields(Model)) :]
        return {
            f.name: value for f in own if f.init and (value := getattr(self, f.name)) != f.default
        }

    def learned(self) -> dict[str, nn.Module | Tensor]:
        """Return the modules and tensors that pretraining and fitting have left, by name."""
        settings = {f.name for f in dataclasses.fields(self)}
        held = {name: value for name, value in vars(self).items() if name not in settings}
        if held.get("pretrained"):
            held["pretrained"] = nn.ModuleList(held["pretrained"])
        return {name: part for name, part in held.items() if isinstance(part, nn.Module | Tensor)}

    def save(self, path: str | Path) -> None:
        """Write a pretrained or fitted model to one safetensors file, for ``rg.load_model``."""
        if not (self.fitted_columns or getattr(self, "pretrained", None)):
            raise RuntimeError(
                f"This {self.name} model has learned nothing yet, so call fit first."
            )
        tensors: dict[str, Tensor] = {}
        for name, part in self.learned().items():
            tensors |= (
                {name: part} if isinstance(part, Tensor) else part.state_dict(prefix=f"{name}.")
            )
        own = [
            f.name
            for f in dataclasses.fields(self)
            if f.init and f.name not in ("device", "factory")
        ]
        facts = ("kind", "name", "fitted_columns", "recipe", "class_names", "sources")
        description = {fact: getattr(self, fact, None) for fact in facts}
        description["settings"] = {name: getattr(self, name) for name in own}
        write_tensors(Path(path).expanduser(), tensors, description)

    def _note_fitted(self, graph: Data) -> None:
        self.fitted_columns = graph.num_features
        self.recipe, self.class_names = graph.get("recipe"), graph.get("class_names")

    def _check_fitted(self, graph: Data) -> Data:
        if self.fitted_columns is None:
            raise RuntimeError(f"Call fit on this {self.name} model first.")
        recipe, graph = getattr(graph, "recipe", None), check_graph(graph, self.device)
        if self.recipe and recipe and recipe != self.recipe:
            raise ValueError(
                "This graph's features have other columns, categories or scales than those that the "
                "model was fitted on. Read it with read_graph(..., like=model)."
            )
        if graph.num_features != self.fitted_columns:
            raise ValueError(
                f"The model was fitted on {self.fitted_columns} feature columns, "
                f"but this graph has {graph.num_features}."
            )
        return graph
