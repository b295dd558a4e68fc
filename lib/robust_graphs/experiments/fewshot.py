"""The protocol of the SA²GFM paper: pretrain, fit on a few labels, score under a threat."""

import copy
import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import torch
from torch_geometric.data import Data

from robust_graphs.data.catalogue import BUNDLED_NAMES, load
from robust_graphs.data.fingerprint import fingerprint
from robust_graphs.data.transforms import replace
from robust_graphs.data.validation import check_choice, check_graph, check_labels
from robust_graphs.experiments.grid import (
    Methods,
    Seeds,
    Threat,
    parse_methods,
    parse_threats,
    runs_of,
    seed_list,
)
from robust_graphs.experiments.probes import accuracy
from robust_graphs.experiments.splits import Split, few_shot_split
from robust_graphs.experiments.sweep import Rows, sweep
from robust_graphs.experiments.threats import FITTED_CLEAN, THREATS, attacked_graph
from robust_graphs.fewshot.base import SCALING, Classifier
from robust_graphs.fewshot.readout import TASKS
from robust_graphs.fewshot.registry import classifier
from robust_graphs.nn.training import seeded


@dataclass
class _Trial:
    """One classifier on one split. The clean run and evasion share its clean fit."""

    model: Any
    sources: list[Data]
    graph: Data
    split: Split
    seed: int

    def fit(self, graph: Data) -> Any:
        model, support = copy.deepcopy(self.model), self.split.support
        with seeded(self.seed):
            if self.sources:
                model.pretrain(self.sources)
            model.fit(replace(graph, y=None), support, graph.y[support])
        return model

    @functools.cached_property
    def clean_fit(self) -> Any:
        return self.fit(self.graph)

    def score(self, threat: Threat) -> Rows:
        attacked = attacked_graph(self.graph, threat, self.split, self.seed)
        model = self.clean_fit if threat.name in FITTED_CLEAN else self.fit(attacked)
        predicted = torch.as_tensor(model.predict(replace(attacked, y=None)))
        if predicted.shape != self.graph.y.shape:
            raise ValueError(f"predict must return a class for each node, not {predicted.shape}.")
        groups = {"queries": self.split.queries}
        if threat.name in FITTED_CLEAN:
            groups["targets"] = self.split.targets
        return [
            {
                "scored": name,
                "metric": "accuracy",
                "value": accuracy(predicted[nodes], self.graph.y[nodes]),
            }
            for name, nodes in groups.items()
        ]


def other_bundled_graphs(graph: Data) -> list[Data]:
    """Return the bundled graphs that are not this one, nor a reordered or attacked copy of it."""
    bundled = map(load, BUNDLED_NAMES)
    return [other for other in bundled if other.num_features != graph.num_features]


def _sources_of(model: Any, graph: Data, given: Sequence[Data] | None) -> Sequence[Data]:
    if not isinstance(model, Classifier):
        return (given or ()) if hasattr(model, "pretrain") else ()
    if not model.uses_sources:
        return ()
    if model.sources is not None:
        return model.sources
    return other_bundled_graphs(graph) if given is None else given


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
) -> pd.DataFrame:
    """Score few-shot classifiers under threats, and return a record for each run.

    ``methods`` are names or objects with ``fit(graph, support, labels)`` and ``predict(graph)``, in
    a list or in a dict from label to either. Those that pretrain do so on ``sources``. A model of
    ours that is already pretrained keeps its own, and the default is the other bundled graphs.
    All share splits and attacked graphs, and see no label but the supports'. The clean run and
    evasion give two records, on all queries and on the evasion targets. docs/protocols.md defines
    the threats.
    """
    problem = check_graph(graph).update({"y": check_labels(graph)})
    name, parsed = str(graph.get("name", "graph")), parse_threats(threats, THREATS)
    check_choice(task, TASKS, "task")
    shared = {"dataset": name, "task": task, "shots": shots, "scaling": SCALING}
    digest, target = fingerprint([evaluate, problem, shots]), fingerprint(replace(problem, y=None))
    rows = []
    for method in parse_methods(methods, lambda method: classifier(method, device=device)):
        named = _sources_of(method.model, graph, sources)
        unlabelled = [check_graph(source) for source in named]
        digests = [fingerprint(source) for source in unlabelled]
        if target in digests:
            raise ValueError("The target is among its own sources, which would leak its edges.")
        columns = shared | {
            "sources": "+".join(str(source.get("name", "graph")) for source in named)
        }
        rows.append((method, unlabelled, columns, fingerprint([digest, digests])))

    batches = []
    for seed in seed_list(seeds):
        split = few_shot_split(problem.y, shots, seed)
        for method, unlabelled, columns, key in rows:
            chosen = method.with_settings(seed=seed, task=task)
            trial = _Trial(chosen.model, unlabelled, problem, split, seed)
            batches.append(runs_of(trial.score, chosen, parsed, columns | {"seed": seed}, key))
    return sweep(batches, jobs)
