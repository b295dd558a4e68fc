"""From the methods, threats and seeds that a user asks for to the runs of a sweep."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from torch import Tensor

from robust_graphs.attacks.edits import Edits
from robust_graphs.data import cache
from robust_graphs.data.fingerprint import fingerprint
from robust_graphs.data.validation import check_choice
from robust_graphs.experiments import ledger
from robust_graphs.experiments.runs import Rows, Run
from robust_graphs.nn.hardware import device_kind
from robust_graphs.nn.model import Model

Methods = Iterable[Any] | Mapping[str, Any]
Seeds = int | Iterable[int]


@dataclass(frozen=True)
class Threat:
    """A threat's name and budget, written ``"name:budget"``.

    ``"adaptive@gcn:3"`` is the adaptive attack on the sweep's method ``gcn``, transferred.
    """

    name: str
    budget: float = 0
    made_for: str = ""

    @property
    def is_adaptive(self) -> bool:
        return self.name.startswith("adaptive")

    @classmethod
    def parse(cls, text: str, defaults: Mapping[str, float]) -> "Threat":
        """Read a threat. Its default budget also says the kind: a count of flips, or an amount."""
        called, _, written = text.partition(":")
        name, _, made_for = called.strip().partition("@")
        default = defaults[check_choice(name, defaults, "threat")]
        try:
            budget = type(default)(written) if written else default
        except ValueError:
            budget = -1
        if not 0 <= budget < float("inf") or (budget and not default):
            example = f"{name}:{default}" if default else name
            raise ValueError(f"The threat {text!r} has no valid budget. Write it like {example!r}.")
        threat = cls(name, budget, made_for)
        if made_for and not threat.is_adaptive:
            raise ValueError(f"Only an adaptive attack is made for one method, so not {text!r}.")
        return threat


def parse_threats(threats: Iterable[str], defaults: Mapping[str, float]) -> list[Threat]:
    """Read a list of threats, or one."""
    texts = [threats] if isinstance(threats, str) else threats
    return list(dict.fromkeys(Threat.parse(text, defaults) for text in texts))


def seed_list(seeds: Seeds) -> list[int]:
    """Return 0 to n − 1 for a count, or the seeds given."""
    return list(dict.fromkeys(map(int, seeds))) if isinstance(seeds, Iterable) else [*range(seeds)]


def _named(setting: Any) -> str:
    """Return a short, stable name for a setting that JSON cannot hold."""
    if isinstance(setting, Tensor):
        return f"tensor {fingerprint(setting)[:8]}"
    return getattr(setting, "__qualname__", None) or str(setting)


@dataclass(frozen=True)
class Method:
    """One row of a table: a model of ours or the user's own, and the label it was given."""

    model: Any
    variant: str = ""

    @property
    def label(self) -> str:
        return self.variant or self.columns()["method"]

    def columns(self) -> dict[str, Any]:
        ours = isinstance(self.model, Model)
        return {
            "method": getattr(self.model, "name", type(self.model).__name__),
            "variant": self.variant,
            "settings": json.dumps(self.model.changed_settings(), default=_named) if ours else "",
            "precision": self.model.precision if ours else "",
            "device": device_kind(self.model.device) if ours else "",
        }

    def with_settings(self, **settings: Any) -> "Method":
        """Return the method with these settings changed. A user's own object stays as it is."""
        if not isinstance(self.model, Model):
            return self
        for name, own in self.model.changed_settings().items():
            if name in settings and settings[name] != own:
                raise ValueError(
                    f"All methods of a sweep share one {name}, here {settings[name]!r}, but "
                    f"{self.model.name} was given {own!r}. Pass {name}={own!r} to the sweep."
                )
        return Method(self.model.with_settings(**settings), self.variant)


def parse_methods(methods: Methods, create: Callable[[str], Any]) -> list[Method]:
    """Read names and model objects, given as a list or as a dict from label to either."""
    if isinstance(methods, str):
        methods = [methods]
    labelled = methods.items() if isinstance(methods, Mapping) else [("", m) for m in methods]
    parsed = [Method(create(m) if isinstance(m, str) else m, str(label)) for label, m in labelled]
    names = [method.label for method in parsed]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(
            f"Two methods are both called {repeated[0]!r}. Pass a dict from label to model."
        )
    return parsed


@dataclass
class Trial:
    """One method with one seed. ``digest`` covers the data, the protocol and its code.

    Its runs share whatever it has fitted. ``rivals`` are the trials whose attacks it is shown.
    """

    method: Method
    seed: int
    digest: str
    rivals: dict[str, "Trial"] = field(default_factory=dict, init=False)

    def score(self, threat: Threat) -> Rows:
        """Return the ``scored``, ``metric`` and ``value`` of each number that a run gives."""
        raise NotImplementedError

    def attack(self, threat: Threat) -> Edits:
        """Compute the adaptive attack on this trial's own model."""
        raise NotImplementedError

    def adaptive_edits(self, threat: Threat) -> Edits:
        """Return the adaptive attack on this model, or on the rival that the threat names. Cached."""
        victim, own = self.rivals.get(threat.made_for, self), Threat(threat.name, threat.budget)
        path = cache.entry("adaptive", victim.digest, victim.method.model, own)
        return cache.read_or_compute(path, lambda: victim.attack(own))

    def runs(self, threats: list[Threat], columns: dict[str, Any]) -> Iterator[Run]:
        """Yield a run for each threat, but for those that an open ledger skips."""
        shared, book = columns | self.method.columns() | {"seed": self.seed}, ledger.current.get()
        for threat in threats:
            name = "@".join(filter(None, [threat.name, threat.made_for]))
            own = shared | {"threat": name, "budget": threat.budget}
            if not (book and book.skips(own)):
                victim = self.rivals.get(threat.made_for, self)
                rests_on = [(trial.digest, trial.method.model) for trial in (self, victim)]
                yield Run(own, partial(self.score, threat), cache.entry("runs", rests_on, threat))


def batches_of(
    trials: list[tuple[Trial, dict[str, Any]]], threats: list[Threat]
) -> list[list[Run]]:
    """Return a batch for each of one seed's trials, given with their columns: a run for each threat."""
    by_label = {trial.method.label: trial for trial, _ in trials}
    rivals = {
        name: by_label[check_choice(name, by_label, "method to transfer an attack from")]
        for threat in threats
        if (name := threat.made_for)
    }
    for trial, _ in trials:
        trial.rivals = rivals
        if any(t.is_adaptive and t.made_for in ("", trial.method.label) for t in threats) and (
            not hasattr(trial.method.model, "differentiable")
        ):
            raise ValueError(
                f"An adaptive attack needs {trial.method.label} to have differentiable(graph)."
            )
    return [list(trial.runs(threats, columns)) for trial, columns in trials]
