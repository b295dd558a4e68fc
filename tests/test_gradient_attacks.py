import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torch_geometric.nn import SAGEConv
from torch_geometric.nn.models import GCN

import robust_graphs as rg
from oracles import dense, normalized, pair_set
from robust_graphs import attacks
from robust_graphs.attacks import deeprobust_backend, pair_gradient
from robust_graphs.attacks.features import Ball
from robust_graphs.attacks.greedy import steepest_flips
from robust_graphs.attacks.meta import MetaObjective
from robust_graphs.attacks.pair_gradient import PairGradient, Tape
from robust_graphs.attacks.relaxation import RelaxedFlips
from robust_graphs.attacks.surrogate import initial_factors
from robust_graphs.data.edges import key_pairs, pair_keys
from robust_graphs.data.toy import planted_partition
from robust_graphs.nn.contrast import TwoViewContrast
from robust_graphs.nn.propagation import looped_pattern
from robust_graphs.nn.training import seeded, train

needs_deeprobust = pytest.mark.skipif(not deeprobust_backend.available(), reason="no DeepRobust")


def assert_equals_dense_gradient(ours, loss, adjacency):
    (gradient,) = torch.autograd.grad(loss, adjacency)
    expected = (gradient + gradient.T).triu(1)
    assert expected.abs().max() > 1e-4
    assert_close((ours.left @ ours.right.T).triu(1), expected, atol=1e-9, rtol=1e-6)


def test_the_contrastive_gradient_equals_dense_autograds(small):
    pattern, x = looped_pattern(small.edge_index, 30), small.x.double()
    with seeded(0):
        network = TwoViewContrast(12, width=8, feature_drops=(0, 0)).double()
        masks = torch.rand(2, small.num_edges).gt(0.3).double()
    tapes = [Tape(pattern, mask) for mask in masks]
    change = torch.zeros(30, 30, dtype=torch.float64, requires_grad=True)
    views = [change.detach().index_put(tuple(small.edge_index.flip(0)), m) + change for m in masks]
    ours = PairGradient.of(network(x, tapes), tapes)
    assert_equals_dense_gradient(ours, network(x, [normalized(view) for view in views]), change)


def test_the_meta_gradient_equals_dense_autograds(small):
    x, nodes, adjacency = small.x.double(), torch.arange(9), dense(small).requires_grad_()
    with seeded(0):
        initial = [factor.double() for factor in initial_factors(12, 3)]
    propagated = normalized(adjacency) @ normalized(adjacency) @ x
    weights, velocities = [w.clone().requires_grad_() for w in initial], [0, 0]
    for _ in range(100):
        loss = F.cross_entropy((propagated @ weights[0] @ weights[1])[nodes], small.y[nodes])
        gradients = torch.autograd.grad(loss, weights, create_graph=True)
        velocities = [0.9 * v + g for v, g in zip(velocities, gradients, strict=True)]
        weights = [w - 0.1 * v for w, v in zip(weights, velocities, strict=True)]
    loss = F.cross_entropy((propagated @ weights[0] @ weights[1])[9:], small.y[9:])
    ours = MetaObjective(x, nodes, small.y).gradient(small.edge_index, *initial)
    assert_equals_dense_gradient(ours, loss, adjacency)


@pytest.mark.parametrize(("limit", "above"), [(1, -np.inf), (3, 0.0), (40, 1.0), (9999, -np.inf)])
def test_the_blockwise_scan_finds_the_top_pairs(limit, above, monkeypatch):
    monkeypatch.setattr(pair_gradient, "BLOCK", 400)
    left, right = torch.randn(2, 50, 4, generator=torch.Generator().manual_seed(0))
    keys = pair_keys(torch.triu_indices(50, 50, 1), 50)
    scores = (left @ right.T).flatten()
    allowed = [key for key in keys[1::2].tolist() if scores[key] > above]
    found, values = PairGradient(left, right).largest(limit, keys[::2].contiguous(), above)
    assert set(found.tolist()) == set(sorted(allowed, key=lambda key: -scores[key])[:limit])
    assert_close(values, scores[found])


def test_the_greedy_step_takes_the_steepest_admissible_flip():
    graph = planted_partition(degree=2)
    for seed in range(10):
        half = torch.randn(120, 3, generator=torch.Generator().manual_seed(seed))
        adjacency = dense(graph).float()
        gains = ((half @ half.T) * (1 - 2 * adjacency)).triu(1)
        lonely = adjacency.sum(1) == 1
        gains[(adjacency > 0) & (lonely | lonely[:, None])] = 0
        first, second = gains.flatten().topk(2).indices.split(1)
        gradient = PairGradient(half, half)
        assert steepest_flips(gradient, graph.edge_index, first[:0], 1) == first
        assert steepest_flips(gradient, graph.edge_index, first, 1) == second


def test_sparse_pgd_follows_the_dense_iterates(small):
    surrogate = attacks.fit_surrogate(small, range(30), epochs=10)
    h, adjacency = surrogate.project(small.x), dense(small).float()

    def objective(operator):
        return F.cross_entropy(operator @ (operator @ h), small.y)

    flips, expected = RelaxedFlips(small.edge_index, 30, budget=5), torch.zeros(30, 30)
    for _ in range(6):
        tape = flips.tape()
        flips.ascend(objective(tape), tape, step_size=20)
        expected.requires_grad_()
        loss = objective(normalized(adjacency + (1 - 2 * adjacency) * (expected + expected.T)))
        scores = (expected + 20 * torch.autograd.grad(loss, expected)[0]).detach().triu(1)
        shifts = torch.linspace(0, scores.max(), 5000)[:, None, None]
        projections = (scores - shifts).clamp(0, 1)
        expected = projections[projections.sum((1, 2)) <= 5][0]
    ours = torch.zeros(30, 30).index_put(tuple(key_pairs(flips.keys, 30)), flips.probabilities)
    assert_close(ours, expected, atol=0.01, rtol=0)
    assert flips.probabilities.sum() == pytest.approx(5, abs=1e-3)


def accuracy(victim, graph, nodes=slice(None)):
    return (victim(graph.x, graph.edge_index, None).argmax(1) == graph.y)[nodes].float().mean()


@needs_deeprobust
@pytest.mark.parametrize("loss", ["ce", "cw"])
@pytest.mark.parametrize("attack", [attacks.pgd_topology, attacks.minmax])
def test_topology_attacks_do_deeprobusts_damage(graph, attack, loss):
    surrogate = attacks.fit_surrogate(graph, range(30), epochs=30)

    def left(backend):
        runs = [
            attack(graph, surrogate, range(120), 30, loss=loss, seed=s, backend=backend)
            for s in (0, 1)
        ]
        return sum(accuracy(surrogate, edits.apply(graph)) for edits in runs) / 2

    assert left("native") <= left("deeprobust") + 0.015
    assert left("native") < accuracy(surrogate, graph)


@needs_deeprobust
def test_metattack_picks_deeprobusts_flips_from_the_same_initial_weights(small, monkeypatch):
    with seeded(0):
        initial = initial_factors(12, 3)

    def initialize(attack):
        attack.weights = [factor.clone() for factor in initial]
        attack.w_velocities = [torch.zeros_like(factor) for factor in initial]

    monkeypatch.setattr(
        deeprobust_backend.library().global_attack.Metattack, "_initialize", initialize
    )
    monkeypatch.setattr("robust_graphs.attacks.meta.initial_factors", lambda *_: initial)
    ours, theirs = (
        attacks.metattack(small, range(9), 4, backend=b) for b in ("native", "deeprobust")
    )
    assert pair_set(ours.edges) == pair_set(theirs.edges)


def test_metattack_poisons_a_retrained_model_and_reads_only_training_labels():
    graph = planted_partition(features=12)
    edits = attacks.metattack(graph, range(15), 40, inner_steps=30)
    hidden = graph.clone()
    hidden.y[15:] = -1
    assert torch.equal(
        attacks.metattack(hidden, range(15), 5, inner_steps=30).edges, edits.edges[:, :5]
    )

    def retrained(attacked):
        return accuracy(attacks.fit_surrogate(attacked, range(15)), attacked, slice(15, None))

    assert (
        retrained(edits.apply(graph))
        < retrained(attacks.random_flips(graph, 40).apply(graph)) - 0.1
    )


def test_warm_started_clga_raises_the_contrastive_loss_as_the_plain_form_does():
    graph = planted_partition(nodes=60, degree=4)

    def retrained_loss(edits):
        grace = [rg.encoder("grace", width=16, epochs=60, seed=s, scaling="l2") for s in range(3)]
        return np.mean([model.fit(edits.apply(graph)).losses[-20:] for model in grace])

    def damage(attack, **options):
        losses = [retrained_loss(attack(graph, 20, seed, **options)) for seed in range(4)]
        return np.mean(losses) - retrained_loss(attacks.random_flips(graph, 0))

    small = {"width": 16, "epochs": 40}
    plain = {"warm_epochs": None, "flips_per_round": 1} | small
    warm = damage(attacks.clga, **small)
    assert warm > 0.7 * damage(attacks.clga, **plain) and warm > damage(attacks.random_flips) > 0
    batched = attacks.clga(graph, 3, flips_per_round=2, **small)
    assert (batched.attack, batched.edges.shape[1]) == ("CLGA (warm start, 2 a round)", 3)
    assert attacks.clga(graph, 1, **plain).attack == "CLGA"


def test_block_sampling_is_labelled_and_still_hurts(graph, monkeypatch):
    surrogate = attacks.fit_surrogate(graph, range(30))
    edits = attacks.pgd_topology(graph, surrogate, range(120), 40, block_size=500, steps=30)
    assert "block-sampled" in edits.attack
    assert accuracy(surrogate, edits.apply(graph)) < accuracy(surrogate, graph) - 0.05
    monkeypatch.setattr("robust_graphs.attacks.topology.MAX_EXACT_NODES", 100)
    assert "block-sampled" in attacks.minmax(graph, surrogate, range(30), 4, steps=1).attack


@pytest.mark.parametrize(("norm", "order"), [("linf", torch.inf), ("l2", 2)])
@pytest.mark.parametrize("shift", [0, -3])
def test_feature_pgd_stays_inside_the_ball_and_hurts(graph, norm, order, shift):
    graph.x += shift
    surrogate, radius = attacks.fit_surrogate(graph, range(30)), 0.1 if norm == "linf" else 0.7
    attacked = attacks.feature_pgd(graph, surrogate, range(120), radius, norm=norm).apply(graph)
    distance = (attacked.x - graph.x).norm(order, dim=1).max()
    assert 0.9 * radius < distance <= radius + 1e-6
    assert shift or (attacked.x.min() >= 0 and attacked.x.max() <= 1)
    assert accuracy(surrogate, attacked) < accuracy(surrogate, graph) - 0.1


def test_ascent_reaches_the_optimum_of_a_linear_objective():
    center, slope = torch.full((1, 2), 5.0), torch.tensor([[3.0, -4.0]])
    for norm, expected in [("linf", [[6.0, 4.0]]), ("l2", [[5.6, 4.2]])]:
        found = Ball(center, 1, norm).ascend(lambda x: (x * slope).sum(), steps=5, size=0.5)
        assert_close(found, torch.tensor(expected))


@pytest.mark.parametrize("attack", [attacks.prbcd, attacks.grbcd])
def test_adaptive_attacks_beat_random_flips_against_a_users_pyg_model(graph, attack):
    with seeded(0):
        victim = GCN(48, 16, 2, 3, dropout=0.5)
        train(victim, lambda: F.cross_entropy(victim(graph.x, graph.edge_index), graph.y), 30, 0.01)
    edits = attack(graph, victim.train(), range(120), 40, block_size=2000, steps=20)
    assert victim.training
    chance = accuracy(victim.eval(), attacks.random_flips(graph, 40).apply(graph))
    assert accuracy(victim, edits.apply(graph)) < chance - 0.05


def test_a_victim_that_ignores_edge_weights_is_refused(graph):
    layer = SAGEConv(48, 3)
    with pytest.raises(ValueError, match="edge_weight"):
        attacks.prbcd(graph, lambda x, edges, weights: layer(x, edges), [0], 1)


def test_dense_attacks_refuse_what_will_not_fit_and_name_an_alternative():
    huge = planted_partition(nodes=600_000, features=2, degree=0.1)
    with pytest.raises(MemoryError, match=r"Metattack needs about .* GB.*minmax"):
        attacks.metattack(huge, range(60_000), 1)
    with pytest.raises(MemoryError, match='backend="native"'):
        attacks.pgd_topology(huge, attacks.Surrogate(torch.eye(2, 3)), [0], 1, backend="deeprobust")
    with pytest.raises(ValueError, match="prbcd"):
        attacks.clga(huge, 1)
