"""The adaptive attack is sound, and the two stronger models do what their equations say."""

from itertools import combinations

import pytest
import torch
import torch.nn.functional as F
from sklearn.linear_model import Ridge as SklearnRidge
from torch.testing import assert_close

import robust_graphs as rg
from oracles import assert_same_graph, dense, normalized, pair_set
from robust_graphs.attacks import Edits, white_box
from robust_graphs.attacks.node_flips import NodeFlips
from robust_graphs.attacks.relaxation import budget_shift
from robust_graphs.attacks.setting import margins
from robust_graphs.attacks.white_box import LOSSES
from robust_graphs.data.toy import planted_partition
from robust_graphs.data.transforms import replace
from robust_graphs.fewshot.self_training import assortativity, left_out_accuracy
from robust_graphs.nn.training import seeded
from robust_graphs.structure.gating import Reader, Ridge, edge_cosines, squared_distances

SUPPORT, TARGETS = torch.arange(15), torch.arange(60, 90)


def fitted(name, graph, **settings):
    return rg.classifier(name, **settings).fit(graph, SUPPORT, graph.y[SUPPORT])


def right(model, graph, edits):
    return (model.predict(edits.apply(graph)) == graph.y)[TARGETS].sum().item()


@pytest.mark.parametrize("loss", LOSSES)
def test_it_keeps_each_nodes_budget_beats_nettack_and_grows(loss, graph):
    before, model = graph.clone(), fitted("prototypes", graph)
    surrogate, kept = rg.attacks.fit_surrogate(graph, SUPPORT), []
    for budget in (0, 1, 3):
        edits = white_box(
            graph, model.differentiable(graph), TARGETS, budget, per_node=True, loss=loss
        )
        assert torch.isin(edits.edges[0], TARGETS).all() and len(edits.nodes) == 0
        assert edits.edges[0].bincount(minlength=1).max() <= budget
        assert len(pair_set(edits.edges)) == edits.edges.shape[1]
        kept.append(right(model, graph, edits))
    assert kept[0] > kept[1] > kept[2]
    assert kept[2] <= right(model, graph, rg.attacks.nettack(graph, surrogate, TARGETS, 3))
    assert_same_graph(graph, before)


def test_one_flip_is_about_as_good_as_the_best_by_brute_force(small):
    victim = rg.classifier("prototypes").fit(small, range(6), small.y[:6]).differentiable(small)

    def margin(node, pairs):
        return margins(victim.on(Edits("", 30, pairs).apply(small)), small.y)[node].item()

    ranks = []
    for node in range(10, 20):
        found = margin(node, white_box(small, victim, [node], 1, per_node=True).edges)
        ranks.append(
            sum(margin(node, torch.tensor([[node], [v]])) < found for v in range(30) if v != node)
        )
    assert sorted(ranks)[5] <= 1


def test_with_one_budget_it_is_as_strong_as_pygs_prbcd(graph):
    model = fitted("gcn", graph, epochs=50)
    victim = model.differentiable(graph)
    ours, theirs = (
        white_box(graph, victim, TARGETS, 25),
        rg.attacks.prbcd(graph, victim, TARGETS, 25, block_size=5000),
    )
    assert ours.edges.shape[1] <= 25
    assert right(model, graph, ours) <= right(model, graph, theirs) + 1
    assert right(model, graph, ours) < right(model, graph, rg.attacks.random_flips(graph, 25)) - 5


def test_features_stay_in_their_ball_and_reach_a_model_that_reads_no_edge(graph):
    model = fitted("features-only", graph)
    victim = model.differentiable(graph)
    edits = white_box(graph, victim, TARGETS, 2, per_node=True, radius=1.0, norm="l2")
    moved = (edits.apply(graph).x - graph.x).norm(dim=1)
    assert moved.max() <= 1 + 1e-5 and moved.nonzero().flatten().equal(TARGETS)
    assert (
        right(model, graph, edits)
        < right(model, graph, white_box(graph, victim, TARGETS, 2, per_node=True)) - 5
    )


def test_each_budget_is_projected_as_one_alone_would_be(graph):
    with seeded(0):
        flips = NodeFlips(graph.edge_index, 120, TARGETS[:4], budget=2, per_node=True)
        flips.resample()
        scores = flips.probabilities = 1.5 * torch.rand(flips.pairs.shape[1])
    flips.ascend(torch.zeros_like(scores), settling=False)
    for own in (flips.pairs[0] == node for node in TARGETS[:4]):
        expected = (scores[own] - budget_shift(scores[own], 2)).clamp(0, 1)
        assert_close(flips.probabilities[own], expected, atol=1e-4, rtol=0)


def test_the_threats_are_ordered_and_an_attack_can_be_shown_to_another_method(graph):
    threats = [
        "clean",
        "nettack_evasion:1",
        "adaptive:1",
        "adaptive_features:1",
        "adaptive@prototypes:1",
    ]
    runs = rg.evaluate(graph, ["prototypes", "sa2gfm-plus"], threats, seeds=2, jobs=1)
    table = runs[runs.scored == "targets"].pivot_table("value", ["method", "seed"], "threat")
    assert (table.adaptive_features <= table.adaptive).all() and (
        table.adaptive <= table.nettack_evasion
    ).all()
    assert table.adaptive["prototypes"].mean() < table.clean["prototypes"].mean() - 10
    assert table.adaptive["prototypes"].equals(table["adaptive@prototypes"]["prototypes"])
    with pytest.raises(ValueError, match="transfer an attack from 'gat'"):
        rg.evaluate(graph, ["gcn"], ["adaptive@gat:1"])
    with pytest.raises(ValueError, match="needs object to have differentiable"):
        rg.evaluate(graph, [object()], ["adaptive"])


def test_ridge_and_edge_scores_equal_their_oracles(small):
    x, targets, (u, v) = small.x, F.one_hot(small.y).float(), small.edge_index
    expected = (
        SklearnRidge(alpha=0.3 * x.var(0, correction=0).mean().item() * 30)
        .fit(x, targets)
        .predict(x)
    )
    assert_close(
        Ridge(x, targets, 0.3)(x) + targets.mean(0),
        torch.tensor(expected).float(),
        atol=1e-4,
        rtol=0,
    )
    assert_close(edge_cosines(x, small.edge_index), F.cosine_similarity(x[u], x[v]))
    assert_close(squared_distances(x, small.edge_index), (x[u] - x[v]).square().sum(1))


def test_damping_mutes_faint_changes_and_leaves_them_a_gradient(graph):
    faint = 0.03 * (graph.x == 0)
    moves = [
        (read(graph.x + faint) - read(graph.x)).norm()
        for read in (Reader(graph.x, 16, d) for d in (True, False))
    ]
    assert moves[0] < moves[1] / 10
    x = graph.x.clone().requires_grad_()
    Reader(graph.x, 16)(x)[:, 0].sum().backward()
    assert x.grad[graph.x == 0].all()


def test_sa2gfm_plus_equals_its_dense_equations(graph):
    model = fitted("sa2gfm-plus", graph, width=8, near_weight=0.0)
    rows = model.reader(F.normalize(graph.x))
    own, scores = F.normalize(rows[:, :8]), model.student(rows)
    opinions = F.normalize((scores / 0.15).softmax(1))
    adjacency, spread = normalized(dense(graph) * (opinions @ opinions.T)).float(), own
    for _ in range(10):
        spread = 0.95 * adjacency @ spread + 0.05 * own
    expected = 2 * (model.head.teacher(spread) + 1.5 * scores)
    assert_close(model.differentiable(graph).on(graph), expected, atol=1e-4, rtol=0)


def test_sa2gfm_plus_drops_edges_that_say_nothing_and_keeps_those_that_do():
    helpful, useless = (planted_partition(600, homophily=h) for h in (0.8, 0))
    assert fitted("sa2gfm-plus", helpful).trust == 1 and fitted("sa2gfm-plus", useless).trust == 0
    model = fitted("sa2gfm-plus", useless)
    assert_close(model.embed(useless), model.embed(replace(useless, edge_index=helpful.edge_index)))


def test_the_two_signs_of_helpful_edges():
    z, labels = (
        torch.tensor([[1, 0.1], [1, 0], [0, 1], [1, 0.2], [-1, 0]]),
        torch.tensor([0, 0, 1, 1, 2]),
    )
    assert left_out_accuracy(z, labels) == pytest.approx(3 / 5)
    pairs = torch.tensor(list(combinations(range(4), 2))).T
    classes, both = torch.tensor([0, 0, 1, 1]), torch.cat([pairs, pairs.flip(0)], dim=1)
    assert assortativity(classes, both) == pytest.approx(-1 / 3)
    assert assortativity(classes, both[:, classes[both[0]] == classes[both[1]]]) == 1


@pytest.mark.parametrize(
    "without",
    [
        {"idf": False},
        {"near_weight": 0.0},
        {"gating": False},
        {"own_weight": 0.0},
        {"student": False},
    ],
    ids=str,
)
def test_each_part_of_rgib_plus_changes_its_useful_embeddings(without, graph):
    whole, ablated = (
        rg.encoder("rgib-plus", rank=8, **s).fit(graph).embed(graph) for s in ({}, without)
    )
    assert (whole - ablated).abs().max() > 1e-3
    assert_close(whole.norm(dim=1), torch.full((120,), 2.0))
    alike = graph.y[:, None] == graph.y
    assert (whole @ whole.T)[alike].mean() > (whole @ whole.T)[~alike].mean() + 1


def test_on_cora_sa2gfm_plus_is_no_worse_than_prototypes_and_loses_under_half_as_much():
    runs = rg.evaluate(
        rg.load("cora"),
        ["prototypes", "sa2gfm-plus"],
        ["clean", "nettack_evasion:3"],
        [100, 101],
        jobs=1,
    )
    table = runs[runs.scored == "targets"].pivot_table("value", "method", "threat")
    lost = table.clean - table.nettack_evasion
    assert (
        table.clean["sa2gfm-plus"] > table.clean["prototypes"]
        and lost["sa2gfm-plus"] < lost["prototypes"] / 2
    )
