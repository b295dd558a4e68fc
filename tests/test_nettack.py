import numpy as np
import pytest
import torch
from torch.testing import assert_close

import robust_graphs as rg
from oracles import dense, flipped, normalized, pair_set
from robust_graphs.attacks import Surrogate, deeprobust_backend, fit_surrogate, nettack
from robust_graphs.attacks.degree_test import tail_of
from robust_graphs.attacks.feature_flips import FeatureFlips
from robust_graphs.attacks.running_graph import flip, margins_after_flip, running_graph
from robust_graphs.data.toy import planted_partition
from robust_graphs.data.transforms import miniature, replace, shuffled

needs_deeprobust = pytest.mark.skipif(not deeprobust_backend.available(), reason="no DeepRobust")


def margin(adjacency, x, weight, target, label):
    logits = (normalized(adjacency).matrix_power(2)[target] @ x.double() @ weight.double()).tolist()
    return logits.pop(label) - max(logits)


def passes_degree_test(before, after):
    def likelihood(degrees):
        tail = degrees[degrees >= 2]
        exponent = 1 + len(tail) / (tail / 1.5).log().sum()
        return len(tail) * (exponent * 2**exponent).log() - (exponent + 1) * tail.log().sum()

    return (
        2 * (likelihood(before) + likelihood(after) - likelihood(torch.cat([before, after])))
        < 0.004
    )


def may_add(x, node):
    together = (x.T @ x).fill_diagonal_(0).gt(0).double()
    inverse = x[node] / (together.sum(0) + 1e-8)
    return together @ inverse > inverse.sum() / 2


def brute_force(graph, weight, targets, budget, features=False, influencers=0, degree_test=True):
    adjacency, x, edges, flips = dense(graph), graph.x.clone(), [], []
    for target in targets:
        start, label, attackers = adjacency.sum(1), int(graph.y[target]), [target]
        if influencers:
            attackers = sorted(
                adjacency[target].nonzero().flatten().tolist(),
                key=lambda v: margin(flipped(adjacency, target, v), x, weight, target, label),
            )[:influencers]
        for _ in range(budget):
            options = []
            for u in attackers:
                for v in set(range(len(x))) - {u, target}:
                    changed = flipped(adjacency, u, v)
                    allowed = not degree_test or passes_degree_test(start, changed.sum(1))
                    if allowed and changed[[u, v]].sum(1).all() and {u, v} not in map(set, edges):
                        options.append((changed, x, edges, (u, v)))
                for column in (may_add(graph.x, u) | (graph.x[u] > 0)).nonzero().flatten().tolist():
                    if features and (u, column) not in flips:
                        changed = x.clone()
                        changed[u, column] = 1 - x[u, column]
                        options.append((adjacency, changed, flips, (u, column)))
            if options:
                adjacency, x, made, pair = min(
                    options, key=lambda o: margin(*o[:2], weight, target, label)
                )
                made.append(pair)
    return edges, flips


def test_every_single_flip_is_scored_exactly_on_the_running_graph(small):
    h, adjacency = torch.randn(30, 3, generator=torch.Generator().manual_seed(0)), dense(small)
    running = running_graph(small.edge_index.numpy(), h.numpy(), flips=2)
    target, neighbour = small.edge_index[:, 0].tolist()
    stranger = int((adjacency[target] == 0).nonzero()[-1])
    for u, v in [(target, neighbour), (stranger, target)]:
        flip(running, u, v, tail_of(running.degree - 1))
        adjacency = flipped(adjacency, u, v)
    for u in (target, neighbour, stranger, int(adjacency[target].argmax())):
        others = [v for v in range(30) if v != u]
        expected = [margin(flipped(adjacency, u, v), h, torch.eye(3), target, 1) for v in others]
        assert_close(margins_after_flip(running, target, 1, u)[others], np.array(expected))


@pytest.mark.parametrize("influencers", [0, 2])
@pytest.mark.parametrize("features", [False, True])
@pytest.mark.parametrize("degree_test", [False, True])
def test_it_picks_what_brute_force_picks(influencers, features, degree_test):
    graph = planted_partition(nodes=45, features=12, degree=3.5, seed=1)
    surrogate = Surrogate(torch.randn(12, 3, generator=torch.Generator().manual_seed(1)))
    options = {"features": features, "influencers": influencers, "degree_test": degree_test}
    edits = nettack(graph, surrogate, [4, 9, 20], 3, **options)
    edges, flips = brute_force(graph, surrogate.weight, [4, 9, 20], 3, **options)
    assert [set(pair) for pair in edits.edges.T.tolist()] == [set(pair) for pair in edges]
    assert edits.feature_flips.T.tolist() == [list(pair) for pair in flips]
    assert edges and bool(flips) == features


def test_the_co_occurrence_constraint_binds_and_equals_the_formula():
    x = miniature(rg.load("cora"), features=600).x
    words = FeatureFlips(x.numpy(), np.zeros((600, 2)))
    for node in range(10):
        assert words.admissible(node).tolist() == (may_add(x, node) | (x[node] > 0)).tolist()
        assert 0 < words.admissible(node).mean() < 0.9


@needs_deeprobust
@pytest.mark.parametrize("options", [{}, {"degree_test": False}, {"features": True}])
def test_it_picks_what_deeprobust_picks(options):
    graph = miniature(rg.load("cora"))
    surrogate, targets = fit_surrogate(graph, graph.train_mask), shuffled(240, 0)[:4]
    ours, theirs = (
        nettack(graph, surrogate, targets, 3, backend=backend, **options)
        for backend in ("native", "deeprobust")
    )
    assert torch.equal(ours.edges, theirs.edges)
    assert torch.equal(ours.feature_flips, theirs.feature_flips)


def test_no_node_loses_its_last_neighbour_and_no_pair_is_flipped_twice():
    graph = planted_partition(nodes=30, degree=2)
    edits = nettack(graph, fit_surrogate(graph, range(30)), range(30), 8, degree_test=False)
    assert len(pair_set(edits.edges)) == edits.edges.shape[1] == 240
    assert set(graph.edge_index[0].tolist()) <= set(edits.apply(graph).edge_index[0].tolist())


def test_an_unlabelled_target_takes_its_predicted_class(graph):
    surrogate = fit_surrogate(graph, range(30))
    predicted = surrogate(graph.x, graph.edge_index).argmax(1)
    expected = nettack(replace(graph, y=predicted), surrogate, [40, 41], 2).edges
    for y in (None, torch.full((120,), -1)):
        assert torch.equal(nettack(replace(graph, y=y), surrogate, [40, 41], 2).edges, expected)


def test_each_target_may_have_its_own_budget(graph):
    edits = nettack(graph, fit_surrogate(graph, range(30)), [5, 6, 7], torch.tensor([1, 0, 2]))
    assert edits.edges[0].tolist() == [5, 7, 7]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"targets": [120]}, "Unknown node 120 in targets"),
        ({"budget": 120}, "exceeds the 119 possible"),
        ({"budget": 0.1}, "whole number"),
        ({"budget": [1, 2]}, "one for each"),
        ({"features": True}, "binary"),
        ({"structure": False}, "features=True"),
        ({"backend": "other"}, "Unknown backend"),
        ({"surrogate": Surrogate(torch.ones(5, 3))}, "5 feature columns"),
    ],
)
def test_bad_input_is_named(graph, change, message):
    usual = {"surrogate": Surrogate(torch.ones(48, 3)), "targets": [1], "budget": 1}
    with pytest.raises(ValueError, match=message):
        nettack(replace(graph, x=graph.x / 2), **usual | change)
