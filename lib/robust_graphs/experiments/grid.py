"""Reading the methods, threats and seeds that a user asks a sweep for."""

import dataclasses
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from robust_graphs.data import cache
from robust_graphs.data.validation import check_choice
from robust_graphs.experiments.sweep import Rows, Run
from robust_graphs.nn.model import Model

Methods = Iterable[Any] | Mapping[str, Any]
Seeds = int | Iterable[int]


@dataclass(frozen=True)
class Threat:
    """A threat's name and budget, written ``"name:budget"``."""

    name: str
    budget: float = 0

    @classmethod
    def parse(cls, text: str, defaults: Mapping[str, float]) -> "Threat":
        """Read a threat. Its default budget also says the kind: a count of flips, or an amount."""
        name, _, written = text.partition(":")
        default = defaults[check_choice(name.strip(), defaults, "threat")]
        try:
            budget = type(default)(written) if written else default
        except ValueError:
            budget = -1
        if not 0 <= budget < float("inf") or (budget and not default):
            example = f"{name}:{default}" if default else name
            raise ValueError(f"The threat {text!r} has no valid budget. Write it like {example!r}.")
        return cls(name.strip(), budget)


def parse_threats(threats: Iterable[str], defaults: Mapping[str, float]) -> list[Threat]:
    """Read a list of threats, or one."""
    texts = [threats] if isinstance(threats, str) else threats
    return list(dict.fromkeys(Threat.parse(text, defaults) for text in texts))


def seed_list(seeds: Seeds) -> list[int]:
    """Return 0 to n − 1 for a count, or the seeds given."""
    return list(dict.fromkeys(map(int, seeds))) if isinstance(seeds, Iterable) else [*range(seeds)]


@dataclass(frozen=True)
class Method:
    """One row of a table: a model of ours or the user's own, and the label it was given."""

    model: Any
    variant: str = ""

    def columns(self) -> dict[str, Any]:
        ours = isinstance(self.model, Model)
        return {
            "method": getattr(self.model, "name", type(self.model).__name__),
            "variant": self.variant,
            "settings": json.dumps(self.model.changed_settings(), default=str) if ours else "",
            "precision": self.model.precision if ours else "",
        }

    def with_settings(self, **settings: Any) -> "Method":
        """Return the method with these settings changed. A user's own object stays as it is."""
        if not isinstance(self.model, Model):
            return self
        for name, own in self.model.changed_settings().items():
            if settings.get(name, own) != own:
                raise ValueError(
                    f"All methods of a sweep share one {name}, here {settings[name]!r}, but "
                    f"{self.model.name} was given {own!r}. Pass {name}={own!r} to the sweep."
                )
        return Method(dataclasses.replace(self.model, **settings), self.variant)


def parse_methods(methods: Methods, create: Callable[[str], Any]) -> list[Method]:
    """Read names and model objects, given as a list or as a dict from label to either."""
    if isinstance(methods, str):
        methods = [methods]
    labelled = methods.items() if isinstance(methods, Mapping) else [("", m) for m in methods]
    parsed = [Method(create(m) if isinstance(m, str) else m, str(label)) for label, m in labelled]
    names = [method.variant or method.columns()["method"] for method in parsed]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(
            f"Two methods are both called {repeated[0]!r}. Pass a dict from label to model."
        )
    return parsed


def runs_of(
    score: Callable[[Threat], Rows],
    method: Method,
    threats: list[Threat],
    columns: dict[str, Any],
    digest: str,
) -> list[Run]:
    """Return a run for each threat. ``digest`` covers the data, the protocol and its code."""
    return [
        Run(
            columns | method.columns() | {"threat": threat.name, "budget": threat.budget},
            partial(score, threat),
            cache.entry("runs", digest, method.model, threat),
        )
        for threat in threats
    ]
