"""The one place that talks to DeepRobust: its four attacks, returning our ``Edits``."""

import contextlib
import functools
import importlib
import io
import sys
import warnings
from collections.abc import Iterator
from importlib.util import find_spec
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import to_dense_adj, to_scipy_sparse_matrix

from robust_graphs.attacks.edits import Edits, net_flips
from robust_graphs.attacks.setting import check_memory
from robust_graphs.attacks.surrogate import Surrogate
from robust_graphs.nn.training import seeded

INSTALL = "pip install gensim tensorboardX texttable && pip install --no-deps deeprobust==0.2.11"
# These need torch_scatter and torch_sparse, and none of the four attacks needs them.
_UNUSED = {
    "targeted_attack.sga": "SGAttack",
    "global_attack.prbcd": "PRBCD",
    "defense.median_gcn": "MedianGCN",
}


def available() -> bool:
    """Tell whether DeepRobust is installed."""
    return find_spec("deeprobust") is not None


@contextlib.contextmanager
def _contained(seed: int) -> Iterator[None]:
    """Seed the global generators that DeepRobust draws from, and mute its prints and bars."""
    state, muted = np.random.get_state(), io.StringIO()  # noqa: NPY002
    with contextlib.redirect_stdout(muted), contextlib.redirect_stderr(muted):
        np.random.seed(seed)  # noqa: NPY002
        try:
            with seeded(seed), torch.enable_grad(), warnings.catch_warnings(action="ignore"):
                yield
        finally:
            np.random.set_state(state)  # noqa: NPY002


@functools.cache
def library() -> SimpleNamespace:
    """Import DeepRobust's ``targeted_attack``, ``global_attack`` and ``defense`` packages."""
    if not available():
        raise ImportError(f"DeepRobust is not installed. Run: {INSTALL}")
    for path, name in _UNUSED.items():
        stub = ModuleType(f"deeprobust.graph.{path}")
        setattr(stub, name, None)
        sys.modules.setdefault(stub.__name__, stub)
    packages = [path.split(".")[0] for path in _UNUSED]
    with _contained(0):
        return SimpleNamespace(
            **{name: importlib.import_module(f"deeprobust.graph.{name}") for name in packages}
        )


def _as_gcn(surrogate: Surrogate) -> Any:
    """Return DeepRobust's linear GCN with a copy of the surrogate's weights."""
    factors = [factor.detach().cpu().clone() for factor in surrogate.factors]
    if len(factors) != 2:
        factors = [surrogate.weight.cpu().clone(), torch.eye(surrogate.weight.shape[1])]
    sizes = *factors[0].shape, factors[1].shape[1]
    gcn = library().defense.GCN(*sizes, dropout=0, with_relu=False, with_bias=False, device="cpu")
    gcn.gc1.weight.data, gcn.gc2.weight.data = factors
    return gcn


def _dense_adjacency(graph: Data, attack: str, copies: int) -> Tensor:
    check_memory(f"DeepRobust's {attack}", copies * graph.num_nodes**2, 'backend="native"')
    return to_dense_adj(graph.edge_index, max_num_nodes=graph.num_nodes)[0]


def _features(graph: Data) -> sp.csr_matrix:
    """Sparse features are DeepRobust's fast path: with dense ones Metattack is several times slower."""
    return sp.csr_matrix(graph.x.numpy())


def _difference(name: str, before: Tensor, after: Tensor) -> Edits:
    return Edits(f"{name} (DeepRobust)", len(before), (before != after).triu(1).nonzero().T)


def nettack(
    graph: Data,
    surrogate: Surrogate,
    plan: list[tuple[int, int, int]],
    structure: bool,
    features: bool,
    influencers: int,
    degree_test: bool,
) -> Edits:
    """Attack each (target, class, budget) of the plan in turn."""
    count = graph.num_nodes
    if structure and len(graph.edge_index.unique()) < count:
        raise ValueError(
            "DeepRobust's Nettack misreads the neighbours in a graph with isolated nodes. "
            'Use backend="native".'
        )
    adjacency = to_scipy_sparse_matrix(graph.edge_index, num_nodes=count).tocsr()
    x, edges, flips = _features(graph), [], []
    options = {"direct": not influencers, "n_influencers": influencers, "verbose": False}
    cutoff = {} if degree_test else {"ll_cutoff": np.inf}
    with _contained(0):
        gcn = _as_gcn(surrogate)
        for target, label, budget in (step for step in plan if step[2] > 0):
            # A reused object would go on attacking its first target, and LIL input is edited.
            attack = library().targeted_attack.Nettack(gcn, count, structure, features)
            attack.attack(x, adjacency, np.full(count, label), target, budget, **options, **cutoff)
            adjacency, x = attack.modified_adj.tocsr(), attack.modified_features.tocsr()
            edges += [pair for pair in attack.structure_perturbations if pair]
            flips += [pair for pair in attack.feature_perturbations if pair]
    return Edits("Nettack (DeepRobust)", count, net_flips(edges), net_flips(flips, False))


def metattack(
    graph: Data,
    surrogate: Surrogate,
    train_nodes: Tensor,
    labels: Tensor,
    budget: int,
    inner_steps: int,
    seed: int,
) -> Edits:
    """Run Meta-Self against the self-training ``labels`` [N]."""
    adjacency = _dense_adjacency(graph, "Metattack", copies=40)
    others = np.setdiff1d(np.arange(len(labels)), train_nodes.numpy())
    with _contained(seed):
        gcn = _as_gcn(surrogate)
        gcn.output = torch.nn.functional.one_hot(labels)  # where it looks for predicted classes
        attack = library().global_attack.Metattack(
            gcn, len(labels), graph.x.shape, lambda_=0, train_iters=inner_steps
        )
        attack.attack(
            _features(graph), adjacency, labels, train_nodes, others, budget, ll_constraint=False
        )
    return _difference("Metattack", adjacency, attack.modified_adj)


def topology(
    graph: Data,
    surrogate: Surrogate,
    nodes: Tensor,
    labels: Tensor,
    budget: int,
    loss: str,
    steps: int,
    retrain: bool,
    seed: int,
) -> Edits:
    """Run the PGD topology attack or, with ``retrain``, MinMax, at DeepRobust's own step sizes."""
    name = "MinMax" if retrain else "PGD topology"
    if retrain and steps != 200:
        raise ValueError("DeepRobust's MinMax always takes 200 steps.")
    adjacency = _dense_adjacency(graph, name, copies=20)
    # Its CW loss sizes a one-hot matrix by the largest label that it is given.
    if loss.lower() == "cw" and labels.max() + 1 < surrogate.weight.shape[1]:
        raise ValueError("DeepRobust's CW loss needs a node of the last class among the nodes.")
    every_label = labels.new_zeros(len(adjacency)).index_put((nodes,), labels)
    with _contained(seed):
        attacks = library().global_attack
        kind = attacks.MinMax if retrain else attacks.PGDAttack
        attack = kind(_as_gcn(surrogate), len(adjacency), loss_type=loss.upper())
        attack.attack(_features(graph), adjacency, every_label, nodes, budget, epochs=steps)
    return _difference(name, adjacency, attack.modified_adj)
