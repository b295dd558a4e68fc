"""What defines each of SA²GFM's baselines, and that its fast fit equals the plain loop."""

import copy

import networkx as nx
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import robust_graphs as rg
from oracles import dense, normalized, pair_set
from plain_loops import PLAIN, plainly
from robust_graphs.data import cache
from robust_graphs.data.toy import planted_partition
from robust_graphs.fewshot import bridge, gcope
from robust_graphs.fewshot.base import scaled
from robust_graphs.nn.sparse import coarse_dropout
from robust_graphs.nn.training import seeded
from robust_graphs.structure import neighbours
from robust_graphs.structure.partitions import PARTITIONS, parts

SUPPORT = torch.arange(9)
SOURCES = [planted_partition(60, features=20, seed=1), planted_partition(90, features=30, seed=2)]
SMALL = {"epochs": 8, "pretrain_epochs": 6, "pretrain_rate": 0.01, "width": 8, "hidden": 16}


def fitted(name, graph, **settings):
    default = rg.classifier(name)
    small = SMALL | {"precision": "fp32", "prompts": "none", "dropout": 0.0}
    model = rg.classifier(
        name, **{k: v for k, v in small.items() if hasattr(default, k)} | settings
    )
    return model.pretrain(SOURCES).fit(graph, SUPPORT, graph.y[SUPPORT])


def differ(first, second, graph):
    return (first.predict_proba(graph) - second.predict_proba(graph)).abs().max() > 1e-5


@pytest.mark.parametrize("task", ["node", "graph"])
@pytest.mark.parametrize("name", PLAIN)
def test_the_fast_fit_equals_the_plain_full_graph_loop(name, task):
    graph = planted_partition(400, degree=3)  # the supports reach only part of it
    fast = fitted(name, graph, task=task)
    with plainly(fast):
        plain = fitted(name, graph, task=task)
    assert_close(fast.predict_proba(graph), plain.predict_proba(graph), atol=2e-4, rtol=0)


# Each part, and the setting that leaves it as it was drawn.
@pytest.mark.parametrize(
    ("name", "part", "stage"),
    [
        ("gcn", "weights", "epochs"),
        ("gat", "first.sender", "epochs"),
        ("gat", "first.receiver", "epochs"),
        ("dgi", "weights", "pretrain_epochs"),
        ("graphcl", "weights", "pretrain_epochs"),
        ("graphprompt", "gin", "pretrain_epochs"),
        ("graphprompt", "prompt", "epochs"),
        ("mdgpt", "tokens", "pretrain_epochs"),
        ("mdgpt", "mixing", "epochs"),
        ("mdgpt", "unifying", "epochs"),
        ("gcope", "encoder.gates", "epochs"),
        ("bridge", "logits", "pretrain_epochs"),
        ("bridge", "router", "epochs"),
        ("bridge", "free", "epochs"),
        ("mdgfm", "foundation.domain", "pretrain_epochs"),
        ("mdgfm", "foundation.shared", "pretrain_epochs"),
        ("mdgfm", "balance", "epochs"),
        ("mdgfm", "mixing", "epochs"),
        ("mdgfm", "free", "epochs"),
    ],
)
def test_a_defining_part_is_trained_and_changes_the_output(name, part, stage, graph):
    model, untrained = fitted(name, graph), fitted(name, graph, **{stage: 0})
    drawn = {k: v for k, v in untrained.network.state_dict().items() if k.startswith(part)}
    assert drawn
    reset = copy.deepcopy(model)
    reset.network.load_state_dict(drawn, strict=False)
    assert (model.embed(graph) - reset.embed(graph)).abs().max() > 1e-5


@pytest.mark.parametrize(
    ("name", "without"),
    [
        ("graphcl", {"augmentation": 0.0}),
        ("gcope", {"reconstruction_weight": 0.0}),
        ("bridge", {"variance_weight": 0.0}),
        ("bridge", {"spectral_weight": 0.0}),
        ("bridge", {"entropy_weight": 0.0}),
        ("mdgfm", {"neighbours": 0}),
    ],
)
def test_a_defining_term_changes_the_output(name, without, graph):
    assert differ(fitted(name, graph), fitted(name, graph, **without), graph)


def test_pretraining_moves_mdgfms_balance_tokens_and_tuning_leaves_the_backbone(graph):
    (trained,), (drawn,) = (fitted("mdgfm", graph, pretrain_epochs=n).pretrained for n in (6, 0))
    assert not torch.allclose(trained.balance, drawn.balance)
    for name in ("mdgpt", "bridge", "mdgfm", "gcope"):
        tuned, untouched = (fitted(name, graph, epochs=n).pretrained[0] for n in (8, 0))
        assert_close(tuned.state_dict(), untouched.state_dict())


def test_gcopes_coordinators_join_the_sources_are_trained_and_change_the_output(graph, monkeypatch):
    own, joining = gcope.join(SOURCES)
    assert pair_set(joining) == {frozenset((n, 150 + (n >= 60))) for n in range(150)} | {
        frozenset((150, 151))
    }
    assert own.shape[1] == sum(source.num_edges for source in SOURCES)
    model, drawn = fitted("gcope", graph), fitted("gcope", graph, pretrain_epochs=0)
    assert not torch.allclose(model.pretrained[0].coordinators, drawn.pretrained[0].coordinators)
    monkeypatch.setattr(gcope, "join", lambda _: (own, joining[:, :0]))
    with cache.disabled():
        assert differ(model, fitted("gcope", graph), graph)


def test_bridges_spectral_penalty_equals_the_dense_formula(small):
    adjacency = dense(small).float()
    values, vectors = torch.linalg.eigh(adjacency.sum(1).diag() - adjacency)
    # One eigenvector as the signal: its sign, which is arbitrary, then drops out.
    x = vectors[:, [5, 20]]

    def steps(signal):
        return (values[:, None] * (vectors.T @ signal)).diff(dim=0).abs()

    network = bridge.RoutedPrompt(
        bridge.Aligners(2, 2, 4), bridge.spectral_steps(x, small.edge_index, 30)
    )
    network.free.data = torch.tensor([0.1, -3.0])
    expected = (steps(x * network()) - 0.4 * steps(x)).relu().mean()
    assert_close(network.spectral_penalty(0.4), expected, atol=1e-3, rtol=1e-3)


def test_label_propagation_solves_the_linear_system(graph):
    model = fitted("label-propagation", graph, steps=200)
    known = torch.zeros(120, 3).index_put((SUPPORT, graph.y[SUPPORT]), torch.tensor(1 / 3))
    spread = 0.1 * torch.linalg.solve(
        torch.eye(120) - 0.9 * normalized(dense(graph)).float(), known
    )
    assert_close(model.embed(graph), spread)
    with pytest.raises(ValueError, match="fitted on 120 nodes"):
        model.predict(planted_partition(60))


def test_a_given_partition_replaces_the_recomputed_one(graph):
    attacked, clean = (
        rg.attacks.random_flips(graph, 60).apply(graph),
        rg.encoding_tree(graph).clusters,
    )
    leaky, honest = fitted("sa2gfm", graph, partition=clean), fitted("sa2gfm", graph)
    assert not differ(leaky, honest, graph) and differ(leaky, honest, attacked)
    assert torch.equal(leaky.describer.clusters(attacked), clean)
    assert differ(fitted("sa2gfm", graph, partition="louvain"), honest, graph)


def test_louvain_finds_a_partition_of_high_modularity(graph):
    clusters, drawing = PARTITIONS["louvain"](graph, 0), nx.from_numpy_array(dense(graph).numpy())
    groups = [(clusters == c).nonzero().flatten().tolist() for c in clusters.unique()]
    assert nx.community.modularity(drawing, groups) > 0.45


def test_parts_hold_every_node_once_and_more_edges_than_a_random_cut():
    graph = planted_partition(900, degree=4)
    graph.x = torch.arange(900.0)[:, None]
    pieces = parts(graph, max_nodes=250)
    assert [piece.num_nodes for piece in pieces] == [225] * 4
    assert torch.cat([piece.x for piece in pieces]).flatten().sort().values.equal(graph.x[:, 0])
    kept = set().union(*(pair_set(piece.x[:, 0].long()[piece.edge_index]) for piece in pieces))
    assert kept <= pair_set(graph.edge_index) and len(kept) > 0.5 * graph.num_edges / 2
    assert parts(graph, 900) == [graph]


def test_nearest_neighbours_are_exact_when_few_and_close_when_many(monkeypatch):
    z = (
        scaled(planted_partition(400)).x
        + torch.rand(400, 48, generator=torch.Generator().manual_seed(0)) / 99
    )
    cosines = (F.normalize(z) @ F.normalize(z).T).fill_diagonal_(-1)
    assert neighbours.nearest_neighbours(z, 5)[1].equal(cosines.topk(5).indices.flatten())
    monkeypatch.setattr(neighbours, "MAX_EXACT_NODES", 100)
    with cache.disabled():
        found = cosines[*neighbours.nearest_neighbours(z, 5)]
    assert found.min() > 0 and found.mean() > 0.85 * cosines.topk(5).values.mean()


def test_coarse_dropout_keeps_the_mean_and_drops_its_rate():
    with seeded(0):
        dropped = coarse_dropout(torch.ones(333, 301), 0.6)
    assert (dropped == 0).float().mean() == pytest.approx(0.6, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.02)
