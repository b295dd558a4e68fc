"""The properties that every classifier has."""

import dataclasses

import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Data
from torch_geometric.nn.models import GCN
from torch_geometric.utils import to_undirected

import robust_graphs as rg
from oracles import assert_same_graph, dense
from robust_graphs.data import cache
from robust_graphs.data.toy import planted_partition
from robust_graphs.data.transforms import replace, shuffled
from robust_graphs.experiments.profiles import SMOKE_SETTINGS
from robust_graphs.fewshot.readout import readout
from robust_graphs.fewshot.registry import CLASSIFIERS

SUPPORT = torch.arange(15)


def pyg_model(features, classes):
    return GCN(features, 16, 2, classes, dropout=0.5)


@pytest.fixture(params=[*CLASSIFIERS, pyg_model], ids=[*CLASSIFIERS, "module"])
def model(request):
    model = rg.classifier(request.param)
    small = SMOKE_SETTINGS | {"epochs": 20, "pretrain_epochs": 10}
    return dataclasses.replace(model, **{k: v for k, v in small.items() if hasattr(model, k)})


def fit(model, graph, **settings):
    model = dataclasses.replace(model, **settings).pretrain([planted_partition(60, features=20)])
    return model.fit(graph, SUPPORT, graph.y[SUPPORT])


@pytest.mark.parametrize("task", ["node", "graph"])
def test_it_learns_and_differentiable_agrees_with_predict(model, graph, task):
    before, model = graph.clone(), fit(model, graph, task=task)
    assert (model.predict(graph) == graph.y).float().mean() > 0.6
    assert len(model.embed(graph)) == graph.num_nodes
    assert_same_graph(graph, before)

    for scored in (graph, rg.attacks.random_flips(graph, 30).apply(graph)):
        x, weights = (
            scored.x.clone().requires_grad_(),
            torch.ones(scored.num_edges, requires_grad=True),
        )
        logits = model.differentiable(scored)(x, scored.edge_index, weights)
        assert_close(logits.softmax(1), model.predict_proba(scored))
        logits[:, 0].sum().backward()
        assert (x.grad is not None) == model.uses_features
        assert x.grad is None or (x.grad.isfinite().all() and x.grad.any())
        assert (weights.grad is not None) == model.uses_edges
        assert weights.grad is None or 0 < weights.grad.abs().sum() < torch.inf


def test_an_edge_of_weight_zero_is_no_edge(model, graph):
    module, more = fit(model, graph).differentiable(graph), rg.attacks.random_flips(graph, 40)
    edges = torch.cat([graph.edge_index, to_undirected(more.edges)], dim=1)
    weights = (torch.arange(edges.shape[1]) < graph.num_edges).float()
    assert_close(
        module(graph.x, edges, weights), module(graph.x, graph.edge_index), atol=1e-4, rtol=0
    )


def test_scrambling_query_labels_changes_no_prediction(model, graph):
    scrambled = replace(graph, y=torch.cat([graph.y[:15], graph.y[15:][shuffled(105, 0)]]))
    assert torch.equal(
        fit(model, graph).predict_proba(graph), fit(model, scrambled).predict_proba(scrambled)
    )


def test_the_same_seed_gives_the_same_numbers_with_or_without_the_cache(model, graph):
    state, first = torch.get_rng_state(), fit(model, graph, seed=3).predict_proba(graph)
    assert torch.equal(torch.get_rng_state(), state)
    with cache.disabled():
        assert torch.equal(fit(model, graph, seed=3).predict_proba(graph), first)


@pytest.mark.parametrize(
    "edges", [[], [(0, 1)], [(0, n) for n in range(1, 18)]], ids=["none", "one", "star"]
)
def test_degenerate_graphs_run(model, edges):
    pairs = to_undirected(torch.tensor(edges, dtype=torch.long).reshape(-1, 2).T, num_nodes=18)
    graph = Data(x=torch.eye(2).repeat(9, 1), edge_index=pairs, y=torch.arange(18) % 2)
    assert_close(fit(model, graph).predict_proba(graph).sum(1), torch.ones(18))


def test_a_graph_sorted_by_class_scores_no_better(text_model):
    # Neither edges nor features say anything of the class, so only node order could.
    graph = planted_partition(300, features=6, degree=1, homophily=0)
    graph.x, graph.y = torch.ones(300, 6), torch.arange(300) // 100
    model = rg.classifier(
        "sa2gfm", text_model=text_model, prompts="node", text_weight=1, epochs=0, pretrain_epochs=0
    )
    runs = rg.evaluate(graph, [model], seeds=5, shots=30, sources=[], jobs=1)
    assert runs[runs.scored == "queries"].value.mean() < 100 / 3 + 5


def test_classes_keep_their_numbers_when_some_have_no_support(graph):
    known = SUPPORT[graph.y[SUPPORT] != 1]
    probabilities = (
        rg.classifier("prototypes").fit(graph, known, graph.y[known]).predict_proba(graph)
    )
    assert probabilities.shape[1] == 3 and not probabilities[:, 1].any()


def test_ego_graphs_are_bounded_two_hop_neighbourhoods():
    graph = planted_partition(200, degree=14)
    pool = readout("graph", graph.edge_index, 200, torch.arange(200)).to_dense()
    adjacency, members = dense(graph) + torch.eye(200), pool > 0
    assert_close(pool, members / members.sum(1, keepdim=True))
    assert members.diagonal().all() and 40 < members.sum(1).max() <= 51
    assert not (members & (adjacency @ adjacency == 0)).any()
    assert ((members & (adjacency > 0)).sum(1) >= adjacency.sum(1).clamp(max=11)).all()


def test_mistakes_are_named(graph):
    model = rg.classifier("prototypes")
    with pytest.raises(RuntimeError, match="Call fit"):
        model.predict(graph)
    with pytest.raises(ValueError, match="for each of the 15 support"):
        model.fit(graph, SUPPORT, graph.y)
    with pytest.raises(ValueError, match="two classes"):
        model.fit(graph, [0, 3], [0, 0])
    with pytest.raises(ValueError, match="48 feature columns"):
        fit(model, graph).predict(planted_partition(features=5))
    with pytest.raises(ValueError, match="Did you mean 'epochs'"):
        rg.classifier("gcn", epoch=3)
