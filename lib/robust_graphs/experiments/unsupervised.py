"""The protocol of the RGIB paper: train without labels, attack, then score the embeddings."""

import copy
import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd
from torch import Tensor
from torch_geometric.data import Data

from robust_graphs.attacks.features import feature_pgd
from robust_graphs.data.fingerprint import fingerprint
from robust_graphs.data.transforms import scale_rows, with_tenth_split
from robust_graphs.data.validation import check_choice, check_graph, check_labelled, check_labels
from robust_graphs.encoders.registry import encoder
from robust_graphs.experiments.grid import (
    Methods,
    Seeds,
    Threat,
    parse_methods,
    parse_threats,
    runs_of,
    seed_list,
)
from robust_graphs.experiments.probes import LinkSplit, community_nmi, node_accuracy, standardised
from robust_graphs.experiments.sweep import Rows, sweep
from robust_graphs.experiments.transfer import RELEASED_RADIUS, transferred
from robust_graphs.nn.hardware import choose_device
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
}
TASKS = ("node", "link", "community")


def scaled_problem(graph: Data, scaling: str = "sum") -> Data:
    """Return the graph that a sweep attacks: checked, rows scaled, with labels and a split."""
    problem = check_graph(graph).update({"y": check_labels(graph)})
    problem.x = scale_rows(problem.x, scaling)
    if problem.y.max() < 1:
        raise ValueError("Scoring embeddings needs at least two classes in graph.y.")
    if "train_mask" not in graph or "test_mask" not in graph:
        return with_tenth_split(problem)
    for name in ("train_mask", "val_mask", "test_mask"):
        if name in graph:
            check_labelled(graph, graph[name], name)
            problem[name] = graph[name].cpu()
    return problem


def _unlabelled(graph: Data) -> Data:
    return Data(x=graph.x, edge_index=graph.edge_index)


@dataclass
class _Trial:
    """One encoder on one graph with one seed. The threats that leave it frozen share its fit."""

    model: Any
    problem: Data
    task: str
    scaling: str
    seed: int
    device: str

    @functools.cached_property
    def links(self) -> LinkSplit:
        return LinkSplit.of(self.problem, self.seed)

    @property
    def graph(self) -> Data:
        return self.links.graph if self.task == "link" else self.problem

    def fit(self, graph: Data) -> Any:
        model = copy.deepcopy(self.model)
        with seeded(self.seed):
            model.fit(_unlabelled(graph))
        return model

    @functools.cached_property
    def frozen(self) -> Any:
        return self.fit(self.graph)

    def white_box_accuracy(self, radius: float) -> float:
        """Attack the test nodes through the frozen encoder and a probe fitted on the clean graph."""
        graph, embed = self.graph, self.frozen.differentiable(_unlabelled(self.graph))
        clean = self.frozen.embed(_unlabelled(graph))
        probe = fit_probe(clean[graph.train_mask], graph.y[graph.train_mask], self.seed)

        def victim(x: Tensor, edge_index: Tensor, edge_weight: Tensor) -> Tensor:
            return probe(embed(x, edge_index, edge_weight))

        attacked = feature_pgd(graph, victim, graph.test_mask, radius).apply(graph)
        return node_accuracy(self.frozen.embed(_unlabelled(attacked)), graph, self.seed, clean)

    def score(self, threat: Threat) -> Rows:
        if threat.name == "feature_pgd":
            value = self.white_box_accuracy(threat.budget)
            return [{"scored": "test nodes", "metric": "accuracy", "value": value}]
        attacked = transferred(self.graph, threat, self.scaling, self.seed, self.device)
        model = self.fit(attacked) if threat.name == "pgd_poisoning" else self.frozen
        z = model.embed(_unlabelled(attacked)).detach().cpu()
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
) -> pd.DataFrame:
    """Score encoders under attack, and return a record for each run.

    ``methods`` are names or objects with ``fit(graph)`` and ``embed(graph)``, in a list or in a
    dict from label to either. ``task`` is ``"node"``, ``"link"`` or ``"community"``. Every method
    gets the same ``scaling`` of feature rows, splits and attacked graphs. docs/protocols.md defines
    the threats.
    """
    name, device = str(graph.get("name", "graph")), choose_device(device)
    problem, parsed = scaled_problem(graph, scaling), parse_threats(threats, THREATS)
    check_choice(task, TASKS, "task")
    if task != "node" and any(threat.name == "feature_pgd" for threat in parsed):
        raise ValueError('feature_pgd attacks a node classifier, so it needs task="node".')
    shared = {"dataset": name, "sources": "", "task": task, "shots": 0, "scaling": scaling}
    digest = fingerprint([evaluate_encoders, problem, task, scaling, device])
    rows = parse_methods(methods, lambda method: encoder(method, dataset=name, device=device))
    batches = []
    for seed in seed_list(seeds):
        for method in rows:
            chosen = method.with_settings(seed=seed, scaling=scaling)
            trial = _Trial(chosen.model, problem, task, scaling, seed, device)
            batches.append(runs_of(trial.score, chosen, parsed, shared | {"seed": seed}, digest))
    return sweep(batches, jobs)
