"""The protocol of the SA²GFM paper: pretrain, fit on a few labels, score under a threat."""

import copy
import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import torch
from torch_geometric.data import Data

from robust_graphs.attacks.edits import Edits
from robust_graphs.data.catalogue import load
from robust_graphs.data.fingerprint import fingerprint
from robust_graphs.data.validation import check_choice, check_graph
from robust_graphs.experiments.adaptive import strongest_attack
from robust_graphs.experiments.grid import (
    Methods,
    Seeds,
    Threat,
    Trial,
    batches_of,
    parse_methods,
    parse_threats,
    seed_list,
)
from robust_graphs.experiments.probes import accuracy
from robust_graphs.experiments.runs import Rows
from robust_graphs.experiments.shown import problem_of, shown
from robust_graphs.experiments.sources import other_bundled_names
from robust_graphs.experiments.splits import Split, few_shot_split
from robust_graphs.experiments.sweep import sweep
from robust_graphs.experiments.threats import (
    FEATURE_SHARE,
    FITTED_CLEAN,
    THREATS,
    attacked_graph,
    transferred_nettack,
)
from robust_graphs.fewshot.base import SCALING, Classifier, Source
from robust_graphs.fewshot.readout import TASKS
from robust_graphs.fewshot.registry import classifier
from robust_graphs.nn.training import seeded


@dataclass
class _Trial(Trial):
    """One classifier on one split. The clean run and evasion share its clean fit."""

    sources: list[Data]
    graph: Data
    split: Split

    @functools.cached_property
    def pretrained(self) -> Any:
        model = copy.deepcopy(self.method.model)
        if self.sources:
            with seeded(self.seed):
                model.pretrain(self.sources)
        return model

    def fit(self, graph: Data) -> Any:
        model, support = copy.deepcopy(self.pretrained), self.split.support
        with seeded(self.seed):
            model.fit(shown(graph), support, graph.y[support])
        return model

    @functools.cached_property
    def clean_fit(self) -> Any:
        return self.fit(self.graph)

    def accuracies(self, model: Any, graph: Data, *groups: torch.Tensor) -> list[float]:
        predicted = torch.as_tensor(model.predict(shown(graph)))
        if predicted.shape != graph.y.shape:
            raise ValueError(f"predict must return a class for each node, not {predicted.shape}.")
        return [accuracy(predicted[nodes], graph.y[nodes]) for nodes in groups]

    def attack(self, threat: Threat) -> Edits:
        graph, targets, flips = self.graph, self.split.targets, int(threat.budget)
        if threat.name == "adaptive":
            start = transferred_nettack(graph, targets, self.split.known, flips, self.seed)
            radius = 0.0
        else:
            start = self.adaptive_edits(Threat("adaptive", flips))
            radius = FEATURE_SHARE * graph.x.norm(dim=1).mean().item()
        return strongest_attack(
            graph,
            self.clean_fit.differentiable(shown(graph)),
            lambda attacked: self.accuracies(self.clean_fit, attacked, targets)[0],
            targets,
            flips,
            start,
            per_node=True,
            radius=radius,
            norm="l2",
            seed=self.seed,
        )

    def score(self, threat: Threat) -> Rows:
        if threat.is_adaptive:
            attacked = self.adaptive_edits(threat).apply(self.graph)
        else:
            attacked = attacked_graph(self.graph, threat, self.split, self.seed)
        evasion = threat.name in FITTED_CLEAN
        groups = {"queries": self.split.queries} | (
            {"targets": self.split.targets} if evasion else {}
        )
        model = self.clean_fit if evasion else self.fit(attacked)
        return [
            {"scored": name, "metric": "accuracy", "value": value}
            for name, value in zip(
                groups, self.accuracies(model, attacked, *groups.values()), strict=True
            )
        ]


def _needs_sources(model: Any, given: bool) -> bool:
    if isinstance(model, Classifier):
        return model.uses_sources and model.sources is None
    return given and hasattr(model, "pretrain")


def evaluate(
    graph: Data,
    methods: Methods = ("prototypes", "gcn", "sa2gfm"),
    threats: Iterable[str] = ("clean",),
    seeds: Seeds = 5,
    *,
    sources: Sequence[Data] | None = None,
    shots: int = 5,
    task: str = "node",
    jobs: int | None = None,
    device: str = "auto",
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Score few-shot classifiers under threats, and return a record for each run.

    ``methods`` are names or objects with ``fit(graph, support, labels)`` and ``predict(graph)``, in
    a list or in a dict from label to either. Those that pretrain do so on ``sources``. A model of
    ours that is already pretrained keeps its own, and the default is the other bundled graphs.
    All share splits and attacked graphs, and see no label but the supports'. The clean run and
    evasion give two records, on all queries and on the evasion targets. docs/protocols.md defines
    the threats. Runs are spread over ``jobs`` cores, or over the workers of a Dask ``scheduler``.
    """
    problem = problem_of(graph)
    name, parsed = str(graph.get("name", "graph")), parse_threats(threats, THREATS)
    check_choice(task, TASKS, "task")
    shared = {"dataset": name, "task": task, "shots": shots, "scaling": SCALING}
    chosen = parse_methods(methods, lambda method: classifier(method, device=device))
    needs = [_needs_sources(method.model, sources is not None) for method in chosen]
    if sources is None:
        sources = [load(other) for other in other_bundled_names(graph)] if any(needs) else []
    offered, unlabelled = list(map(Source.of, sources)), list(map(check_graph, sources))
    protocol, target = fingerprint([evaluate, problem, shots]), Source.of(problem).digest

    rows = []
    for method, needed in zip(chosen, needs, strict=True):
        ours = isinstance(method.model, Classifier)
        used = offered if needed else (ours and method.model.sources) or []
        if any(source.digest == target for source in used):
            raise ValueError("The target is among its own sources, which would leak its edges.")
        digest = fingerprint([protocol, used, method.model.pretrained if ours else None])
        columns = shared | {"sources": "+".join(source.name for source in used)}
        rows.append((method, digest, unlabelled if needed else [], columns))

    batches = []
    for seed in seed_list(seeds):
        split = few_shot_split(problem.y, shots, seed)
        trials: list[tuple[Trial, dict[str, Any]]] = [
            (
                _Trial(
                    method.with_settings(seed=seed, task=task), seed, digest, own, problem, split
                ),
                columns,
            )
            for method, digest, own, columns in rows
        ]
        batches += batches_of(trials, parsed)
    return sweep(batches, jobs, scheduler)
