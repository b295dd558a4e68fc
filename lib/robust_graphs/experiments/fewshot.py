"""The protocol of the SA²GFM paper: pretrain, fit on a few labels, score under a threat."""

import copy
import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import torch
from torch_geometric.data import Data

from robust_graphs.data.catalogue import load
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


def _takes_sources(model: Any) -> bool:
    return model.uses_sources if isinstance(model, Classifier) else hasattr(model, "pretrain")


def other_bundled_graphs(graph: Data) -> list[Data]:
    """Return the bundled graphs that are not this one, nor a reordered or attacked copy of it."""
    bundled = map(load, ("cora", "citeseer", "pubmed"))
    return [other for other in bundled if other.num_features != graph.num_features]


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
    a list or in a dict from label to either. Those that pretrain do so on ``sources``: by default,
    the bundled graphs other than this one. All share splits and attacked graphs, and see no label
    but the supports'. The clean run and evasion give two records, on all queries and on the evasion
    targets. docs/protocols.md defines the threats.
    """
    problem = check_graph(graph).update({"y": check_labels(graph)})
    name, parsed = str(graph.get("name", "graph")), parse_threats(threats, THREATS)
    check_choice(task, TASKS, "task")
    rows = parse_methods(methods, lambda method: classifier(method, device=device))
    if sources is None and any(_takes_sources(method.model) for method in rows):
        sources = other_bundled_graphs(graph)
    source_names = "+".join(str(source.get("name", "graph")) for source in sources or ())
    unlabelled = [check_graph(source) for source in sources or ()]
    if fingerprint(replace(problem, y=None)) in map(fingerprint, unlabelled):
        raise ValueError("The target is among its own sources, which would leak its clean edges.")

    shared = {"dataset": name, "task": task, "shots": shots, "scaling": SCALING}
    digest = fingerprint([evaluate, problem, shots])
    digests = {False: digest, True: fingerprint([digest, unlabelled])}
    batches = []
    for seed in seed_list(seeds):
        split = few_shot_split(problem.y, shots, seed)
        for method in rows:
            chosen, pretrains = (
                method.with_settings(seed=seed, task=task),
                _takes_sources(method.model),
            )
            trial = _Trial(chosen.model, unlabelled * pretrains, problem, split, seed)
            columns = shared | {"seed": seed, "sources": source_names * pretrains}
            batches.append(runs_of(trial.score, chosen, parsed, columns, digests[pretrains]))
    return sweep(batches, jobs)
