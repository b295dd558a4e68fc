"""The protocol of the RGIB paper: train without labels, attack, then score the embeddings."""

import copy
import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd
from torch import Tensor, nn
from torch_geometric.data import Data

from robust_graphs.attacks.edits import Edits
from robust_graphs.attacks.features import feature_pgd
from robust_graphs.attacks.setting import Victim
from robust_graphs.data.fingerprint import fingerprint
from robust_graphs.data.transforms import with_tenth_split
from robust_graphs.data.validation import check_choice, check_labelled
from robust_graphs.encoders.registry import encoder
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
from robust_graphs.experiments.probes import (
    LinkSplit,
    accuracy,
    community_nmi,
    node_accuracy,
    standardised,
)
from robust_graphs.experiments.runs import Rows
from robust_graphs.experiments.shown import problem_of, shown
from robust_graphs.experiments.sweep import sweep
from robust_graphs.experiments.transfer import RELEASED_RADIUS, pgd_evasion, transferred
from robust_graphs.nn.hardware import autocast, choose_device
from robust_graphs.nn.heads import fit_probe
from robust_graphs.nn.training import seeded

# Each threat's default budget: a share of the edges, or an L∞ radius on scaled features.
THREATS = {
    "clean": 0,
    "pgd": 0.2,
    "pgd_edges": 0.2,
    "pgd_features": RELEASED_RADIUS,
    "pgd_poisoning": 0.2,
    "minmax": 0.2,
    "metattack": 0.2,
    "clga": 0.2,
    "feature_pgd": RELEASED_RADIUS,
    "pgd_evasion": 0.2,
    "adaptive": 0.2,
    "adaptive_features": 0.2,
}
# These attack the test nodes, and keep the probe that was fitted on the clean graph.
PROBE_KEPT = ("feature_pgd", "pgd_evasion", "adaptive", "adaptive_features")
TASKS = ("node", "link", "community")


def scaled_problem(graph: Data, scaling: str = "sum") -> Data:
    """Return the graph that a sweep attacks: checked, rows scaled, with labels and a split."""
    problem = problem_of(graph, scaling)
    if problem.y.max() < 1:
        raise ValueError("Scoring embeddings needs at least two classes in graph.y.")
    if "train_mask" not in graph or "test_mask" not in graph:
        return with_tenth_split(problem)
    for name in ("train_mask", "val_mask", "test_mask"):
        if name in graph:
            check_labelled(graph, graph[name], name)
            problem[name] = graph[name].cpu()
    return problem


@dataclass
class _Trial(Trial):
    """One encoder on one graph with one seed. The threats that leave it frozen share its fit."""

    problem: Data
    task: str
    scaling: str
    device: str

    @functools.cached_property
    def links(self) -> LinkSplit:
        return LinkSplit.of(self.problem, self.seed)

    @property
    def graph(self) -> Data:
        return self.links.graph if self.task == "link" else self.problem

    def fit(self, graph: Data) -> Any:
        model = copy.deepcopy(self.method.model)
        with seeded(self.seed):
            model.fit(shown(graph, self.scaling))
        return model

    @functools.cached_property
    def frozen(self) -> Any:
        return self.fit(self.graph)

    @functools.cached_property
    def probe(self) -> nn.Module:
        graph, clean = self.graph, self.frozen.embed(shown(self.graph, self.scaling))
        return fit_probe(clean[graph.train_mask], graph.y[graph.train_mask], self.seed)

    def kept_probe_accuracy(self, attacked: Data) -> float:
        z, test = self.frozen.embed(shown(attacked, self.scaling)), self.graph.test_mask
        return accuracy(self.probe(z[test]).argmax(1), self.graph.y[test])

    def victim(self, precision: str = "fp32") -> Victim:
        """Return the frozen encoder followed by the clean graph's probe."""
        embed, probe = self.frozen.differentiable(shown(self.graph, self.scaling)), self.probe

        def logits(x: Tensor, edge_index: Tensor, edge_weight: Tensor) -> Tensor:
            with autocast(precision, self.device):
                z = embed(x, edge_index, edge_weight)
            return probe(z.float())

        return logits

    def attack(self, threat: Threat) -> Edits:
        if threat.name == "adaptive":
            start, radius = pgd_evasion(self.graph, threat.budget, self.seed, self.device), 0.0
        else:
            start, radius = self.adaptive_edits(Threat("adaptive", threat.budget)), RELEASED_RADIUS
        return strongest_attack(
            self.graph,
            self.victim(getattr(self.frozen, "precision", "fp32")),
            self.kept_probe_accuracy,
            self.graph.test_mask.nonzero().flatten(),
            int(threat.budget * self.graph.num_edges / 2),
            start,
            radius=radius,
            seed=self.seed,
        )

    def evasion(self, threat: Threat) -> Edits:
        if threat.is_adaptive:
            return self.adaptive_edits(threat)
        if threat.name == "pgd_evasion":
            return pgd_evasion(self.graph, threat.budget, self.seed, self.device)
        return feature_pgd(self.graph, self.victim(), self.graph.test_mask, threat.budget)

    def score(self, threat: Threat) -> Rows:
        if threat.name in PROBE_KEPT:
            value = self.kept_probe_accuracy(self.evasion(threat).apply(self.graph))
            return [{"scored": "test nodes", "metric": "accuracy", "value": value}]
        attacked = transferred(self.graph, threat, self.scaling, self.seed, self.device)
        model = self.fit(attacked) if threat.name == "pgd_poisoning" else self.frozen
        z = model.embed(shown(attacked, self.scaling)).detach().cpu()
        if self.task == "link":
            return [
                {"scored": "test edges", "metric": "auc", "value": self.links.auc(z, self.seed)}
            ]
        if self.task == "community":
            value = community_nmi(z, self.problem, self.seed)
            return [{"scored": "all nodes", "metric": "nmi", "value": value}]
        return [
            {
                "scored": "test nodes",
                "metric": metric,
                "value": node_accuracy(inputs, self.problem, self.seed),
            }
            for metric, inputs in (("accuracy", z), ("accuracy_standardised", standardised(z)))
        ]


def evaluate_encoders(
    graph: Data,
    methods: Methods = ("dgi", "rgib"),
    threats: Iterable[str] = ("clean", "pgd"),
    seeds: Seeds = 3,
    *,
    task: str = "node",
    scaling: str = "sum",
    jobs: int | None = None,
    device: str = "auto",
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Score encoders under attack, and return a record for each run.

    ``methods`` are names or objects with ``fit(graph)`` and ``embed(graph)``, in a list or in a
    dict from label to either. ``task`` is ``"node"``, ``"link"`` or ``"community"``. Every method
    gets the same ``scaling`` of feature rows, splits and attacked graphs. docs/protocols.md defines
    the threats. Runs are spread over ``jobs`` cores, or over the workers of a Dask ``scheduler``.
    """
    name, device = str(graph.get("name", "graph")), choose_device(device)
    problem, parsed = scaled_problem(graph, scaling), parse_threats(threats, THREATS)
    check_choice(task, TASKS, "task")
    if task != "node" and (kept := [t.name for t in parsed if t.name in PROBE_KEPT]):
        raise ValueError(f'{kept[0]} attacks a node classifier, so it needs task="node".')
    shared = {"dataset": name, "sources": "", "task": task, "shots": 0, "scaling": scaling}
    digest = fingerprint([evaluate_encoders, problem, task, scaling, device])
    rows = parse_methods(methods, lambda method: encoder(method, dataset=name, device=device))
    batches = []
    for seed in seed_list(seeds):
        chosen = [method.with_settings(seed=seed, scaling=scaling) for method in rows]
        trials = [_Trial(method, seed, digest, problem, task, scaling, device) for method in chosen]
        batches += batches_of([(trial, shared) for trial in trials], parsed)
    return sweep(batches, jobs, scheduler)
