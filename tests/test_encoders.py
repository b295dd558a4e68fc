import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torch_geometric.nn import DeepGraphInfomax

import robust_graphs as rg
from oracles import assert_same_graph, dense, normalized
from robust_graphs.attacks.features import Ball
from robust_graphs.data import cache
from robust_graphs.data.toy import planted_partition
from robust_graphs.data.transforms import replace
from robust_graphs.encoders import dgi, rgib
from robust_graphs.encoders.adversary import StructureAdversary
from robust_graphs.encoders.purified import jaccard
from robust_graphs.encoders.registry import ENCODERS
from robust_graphs.experiments.probes import node_accuracy, standardised
from robust_graphs.experiments.unsupervised import scaled_problem
from robust_graphs.nn.propagation import normalized_adjacency
from robust_graphs.nn.training import seeded

VARIANTS = [(name, None) for name in ENCODERS] + [
    ("rgib", "released"),
    ("rgib", "paper"),
    ("grv", "released"),
]


def small_encoder(name, preset=None, **settings):
    small = {"width": 32, "epochs": 4, "learning_rate": 0.01}
    small = {key: value for key, value in small.items() if hasattr(ENCODERS[name], key)}
    return rg.encoder(name, preset=preset, **small | settings)


@pytest.mark.parametrize("name", [name for name in ENCODERS if hasattr(ENCODERS[name], "epochs")])
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_training_lowers_the_loss_and_gives_useful_embeddings(name, precision, graph):
    problem, model = (
        scaled_problem(graph),
        small_encoder(name, epochs=40, precision=precision).fit(graph),
    )
    assert min(model.losses[-5:]) < model.losses[0] - 0.02
    assert node_accuracy(standardised(model.embed(graph)), problem) > 55


@pytest.mark.parametrize(("name", "preset"), VARIANTS)
def test_an_encoder_is_seeded_label_free_and_differentiable(name, preset, graph):
    before, model = graph.clone(), small_encoder(name, preset).fit(graph)
    assert_same_graph(graph, before)
    with cache.disabled():
        assert torch.equal(
            small_encoder(name, preset).fit(replace(graph, y=None)).embed(graph), model.embed(graph)
        )
    assert not torch.equal(
        small_encoder(name, preset, seed=1).fit(graph).embed(graph), model.embed(graph)
    )

    attacked = rg.attacks.random_flips(graph, 30).apply(graph)
    weights = torch.ones(attacked.num_edges, requires_grad=True)
    z = model.differentiable(attacked)(attacked.x, attacked.edge_index, weights)
    assert_close(z, model.embed(attacked))
    assert 0 < torch.autograd.grad(z.square().sum(), weights)[0].abs().sum() < torch.inf


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("rgib", {"alpha": 0.5}),
        ("rgib", {"beta": 10.0}),
        ("rgib", {"radius": 0.0}),
        ("rgib", {"edge_drop": 0.0}),
        ("rgib", {"estimator": "graph"}),
        ("rgib-s", {"flip_share": 0.5}),
        ("grv", {"margin": -1.0}),
        ("dgi", {"edge_drop": 0.5}),
        ("dgi-jaccard", {"threshold": 0.2}),
        ("dgi-svd", {"rank": 5}),
        ("mvgrl", {"restart": 0.9}),
        ("grace", {"max_contrasted": 30}),
    ],
    ids=str,
)
def test_each_defining_part_changes_the_output(name, setting, graph):
    usual, changed = (
        small_encoder(name, epochs=30, **s).fit(graph).embed(graph) for s in ({}, setting)
    )
    assert (usual - changed).abs().max() > 1e-4


def test_dgis_loss_is_half_of_pygs(graph, monkeypatch):
    monkeypatch.setattr(dgi, "shuffle_rows", lambda rows: rows.flip(0))
    ours, adjacency = dgi.Infomax(48, 8), normalized_adjacency(graph.edge_index, 120)
    theirs = DeepGraphInfomax(
        8, lambda x: ours.gcn(x, adjacency), lambda z, *_: z.mean(0).sigmoid(), lambda x: x.flip(0)
    )
    theirs.weight.data = ours.critic.weight.data.T
    assert_close(2 * ours(ours.gcn.project(graph.x), adjacency), theirs.loss(*theirs(graph.x)))


def test_rgibs_loss_is_the_dense_equation_5_at_the_attacked_features(graph, monkeypatch):
    monkeypatch.setattr(rgib, "shuffle_rows", lambda rows: rows.flip(0))
    model = rg.encoder("rgib", width=8, edge_drop=0.0, radius=0.2, alpha=0.7, beta=0.3)
    network, a, x = model.build(48), normalized(dense(graph)).float(), graph.x
    (w1, w2), informative, benign = network.gcn.weights, network.informative, network.benign

    def encode(x):
        return F.leaky_relu(a @ F.leaky_relu(a @ x @ w1, 0.25) @ w2, 0.25)

    def information(critic, summaries, x):
        true, false = (
            ((summaries @ critic.weight) * encode(h)).sum(1).sigmoid() for h in (x, x.flip(0))
        )
        return true.log().mean(), (1 - false).log().mean()

    summaries, leaf = network.head(a @ a @ x @ w1 @ w2), x.clone().requires_grad_()
    (slope,) = torch.autograd.grad(information(informative, summaries, leaf)[0], leaf)
    attacked = (x - 0.05 * slope.sign()).clamp(0, 1)  # a quarter of the radius
    objective = 0.7 * sum(information(informative, summaries, attacked)) / 2
    objective += 0.3 * sum(information(benign, encode(x).mean(0).sigmoid(), x)) / 2
    objective -= 0.3 * (encode(attacked) - encode(x)).square().sum(1).mean()
    assert_close(model.objective(network, graph)(), -objective)


def test_the_one_step_attack_goes_on_from_the_last_epochs_and_stays_in_the_ball(graph, monkeypatch):
    distances, step = [], Ball.step

    def watched(ball, *arguments):
        moved = step(ball, *arguments)
        distances.append((moved - ball.center).abs().max().item())
        return moved

    monkeypatch.setattr(Ball, "step", watched)
    with cache.disabled():
        small_encoder("rgib", radius=0.04, epochs=6).fit(graph)
    assert distances == pytest.approx([0.01, 0.02, 0.03, 0.04, 0.04, 0.04], abs=1e-6)


def test_the_training_attacks_raise_the_loss_within_their_budgets(graph):
    network = small_encoder("dgi", epochs=30, scaling="l2").fit(graph).network
    adjacency, x = normalized_adjacency(graph.edge_index, 120), F.normalize(graph.x)

    def loss(x, operator):
        with seeded(0):
            return network(network.gcn.project(x), operator)

    with seeded(0):
        attacked = StructureAdversary(graph, 0.1, steps=10).attack(lambda tape: loss(x, tape))
    moved = Ball(x, 0.02).ascend(lambda x: loss(x, adjacency), 5, 0.004)
    assert min(loss(x, attacked), loss(moved, adjacency)) > loss(x, adjacency) + 0.02
    assert ((attacked.to_dense() > 0) != (adjacency.to_dense() > 0)).sum() <= 0.1 * graph.num_edges


def test_jaccard_against_sets(graph):
    words = [set(row.nonzero().flatten().tolist()) for row in graph.x]
    expected = [len(words[u] & words[v]) / len(words[u] | words[v]) for u, v in graph.edge_index.T]
    assert_close(jaccard(graph.x, graph.edge_index), torch.tensor(expected))


def test_the_low_rank_operator_is_the_normalised_truncated_svd(small):
    left, strengths, right = torch.linalg.svd(dense(small).float())
    truncated = left[:, :15] * strengths[:15] @ right[:15]
    operator = rg.encoder("dgi-svd", rank=15).adjacency(small)(
        small.edge_index, torch.ones(small.num_edges)
    )
    assert_close(operator @ torch.eye(30), normalized(truncated), atol=1e-3, rtol=0)


def test_settings_layer_over_presets_over_datasets():
    assert rg.encoder("rgib", dataset="citeseer").layers == 3
    assert rg.encoder("rgib", dataset="citeseer", preset="paper").layers == 2
    assert rg.encoder("rgib", preset="released", attack_steps=5).changed_settings() == {
        "attack_steps": 5
    }
    assert rg.encoder("grv", dataset="cora-planetoid").margin == 0.005
    with pytest.raises(ValueError, match="Unknown rgib preset"):
        rg.encoder("rgib", preset="fast")


def test_a_large_graph_is_trained_in_parts_and_embedded_whole():
    graph = planted_partition(600)
    whole, cut = (small_encoder("rgib", epochs=40, max_nodes=n).fit(graph) for n in (600, 200))
    assert len(cut.losses) == 40 and cut.losses != whole.losses
    assert node_accuracy(standardised(cut.embed(graph)), scaled_problem(graph)) > 80
