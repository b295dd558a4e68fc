import pytest
import torch
import torch.nn.functional as F
from torch.distributions import Normal, kl_divergence
from torch.testing import assert_close

import robust_graphs as rg
from oracles import dense, normalized
from robust_graphs.data.toy import planted_partition
from robust_graphs.fewshot import sa2gfm
from robust_graphs.fewshot.base import scaled
from robust_graphs.fewshot.cluster_view import ClusterView, pack_blocks
from robust_graphs.fewshot.expert import Pretraining, gaussian_kl, link_info_nce, sample_pairs
from robust_graphs.fewshot.routing import routing_entropy
from robust_graphs.fewshot.structure_learning import StructureLearner
from robust_graphs.nn.training import seeded, train

SUPPORT = torch.arange(15)


@pytest.fixture
def fitted(graph, text_model):
    def fit(**settings):
        small = {"text_model": text_model, "width": 8, "pretrain_epochs": 10, "epochs": 5}
        sources = [planted_partition(60, features=20, seed=seed) for seed in (1, 2)]
        model = rg.classifier("sa2gfm", **small | settings).pretrain(sources)
        return model.fit(graph, SUPPORT, graph.y[SUPPORT])

    return fit


def test_equation_4_with_linked_positives_and_unlinked_negatives(small):
    with seeded(0):
        z, (pairs, pool, linked) = torch.randn(30, 4), sample_pairs(small.edge_index, 30, 10)
    adjacency, losses = dense(small), []
    for anchor, positive in pairs.T.tolist():
        assert adjacency[anchor, positive]
        negatives = [j for j in pool.tolist() if j != anchor and not adjacency[anchor, j]]
        scores = (F.cosine_similarity(z[anchor], z[[positive, *negatives]]) / 0.5).exp()
        losses.append(-(scores[0] / scores.sum()).log())
    assert len(losses) == 30
    assert_close(link_info_nce(z, pairs, pool, linked, 0.5), torch.stack(losses).mean())


def test_equations_5_and_11_against_torch_distributions():
    mean, log_variance = torch.linspace(-2, 2, 24).view(2, 3, 4)
    expected = kl_divergence(Normal(mean, (log_variance / 2).exp()), Normal(0, 1)).sum(1).mean()
    assert_close(gaussian_kl(mean, log_variance), expected)
    weights = torch.tensor([0.7, 0.3, 0.0])
    assert_close(routing_entropy(weights), torch.distributions.Categorical(weights).entropy())


def test_a_heavier_bottleneck_compresses_more(graph):
    experts = [Pretraining(ib_weight=w, epochs=40).run(graph.x, graph.edge_index) for w in (0, 1)]
    adjacency = normalized(dense(graph)).float()
    loose, tight = (gaussian_kl(*e.posterior(adjacency @ graph.x, adjacency)) for e in experts)
    assert tight < 0.7 * loose


def test_structure_learning_equals_the_dense_equations_12_to_17(small):
    clusters, x, adjacency = rg.encoding_tree(small).clusters, small.x, dense(small).float()
    view = ClusterView(small.edge_index, clusters, max_block=16)
    with seeded(0):
        learner = StructureLearner(12, view, heads=4)
        for parameter in learner.parameters():
            parameter.data += 0.3 * torch.randn_like(parameter)
    attention, gate = learner.attention, learner.gate

    intra, variances = torch.zeros(30, 30), []
    for members in ((clusters == c).nonzero().flatten() for c in clusters.unique()):
        hidden, block = attention.project(x[members]), (members[:, None], members)
        heads = zip(
            attention.queries(x[members]).chunk(4, 1),
            attention.keys(hidden).chunk(4, 1),
            strict=True,
        )
        by_head = torch.stack([(queries @ keys.T / 4).softmax(1) for queries, keys in heads])
        variances.append(by_head.var(0, correction=0)[~torch.eye(len(members), dtype=torch.bool)])
        share, mean = attention.share(hidden.mean(0)).sigmoid(), by_head.mean(0)
        intra[block] = (1 - share) * adjacency[block] + share * (mean + mean.T) / 2
    scores = torch.zeros(30, 30).index_put(tuple(small.edge_index), view.pagerank)
    inter = (
        adjacency
        * (clusters[:, None] != clusters)
        * (scores / gate.spread - gate.threshold).sigmoid()
    )
    balance = learner.balance.sigmoid()
    expected = 2 * (balance * intra.fill_diagonal_(0) + (1 - balance) * inter)

    weights, uncertainty = learner(
        x, view, small.edge_index, torch.ones(small.num_edges), view.pagerank
    )
    pairs = tuple(torch.cat([small.edge_index, view.pairs], dim=1))
    assert_close(torch.zeros(30, 30).index_put(pairs, weights, accumulate=True), expected)
    assert_close(uncertainty, torch.cat(variances).mean())


def test_a_huge_cluster_is_cut_into_bounded_blocks():
    clusters = torch.cat([torch.zeros(5000), torch.arange(1, 100).repeat(3)]).long()
    nodes, blocks = pack_blocks(clusters, 32)
    real = blocks >= 0
    assert nodes[real].sort().values.equal(torch.arange(len(clusters)))
    assert blocks[real].bincount().max() <= 32 and nodes.numel() < 2 * len(clusters)
    assert (
        torch.stack([blocks[real], clusters[nodes[real]]]).unique(dim=1).shape[1]
        == blocks.max() + 1
    )


def test_the_loss_reaches_every_trainable_part_and_leaves_the_experts_alone(fitted, monkeypatch):
    seen = {}

    def watched(network, loss, *arguments, **options):
        seen["before"] = {name: p.detach().clone() for name, p in network.named_parameters()}
        return train(network, loss, *arguments, **options)

    monkeypatch.setattr(sa2gfm, "train", watched)
    network = fitted().network
    moved = {n for n, p in network.named_parameters() if not torch.equal(p, seen["before"][n])}
    frozen = {name for name in seen["before"] if name.startswith(("experts.0", "experts.1"))}
    unused = {"experts.2.to_log_variance", "experts.2.log_variance_bias"}  # only the mean is used
    assert moved == seen["before"].keys() - frozen - unused
    assert {name.split(".")[0] for name in moved} == {"prompt", "router", "structure", "experts"}


def test_the_output_is_equation_10s_mixture_of_whole_experts(fitted, graph):
    model = fitted(structure_learning=False)
    network, adjacency = model.network, normalized(dense(graph)).float()
    prompted = network.prompt * model.describer.fit(scaled(graph))[1]
    outputs = [expert.posterior(adjacency @ prompted, adjacency)[0] for expert in network.experts]
    expected = sum(weight * z for weight, z in zip(network.routing(), outputs, strict=True))
    assert_close(model.embed(graph), expected, atol=1e-4, rtol=1e-4)


def test_each_ablation_removes_its_part_and_changes_the_output(fitted, graph):
    names = ("augmentation", "routing", "structure_learning")
    full, plain, averaged, fixed = fitted(), *(fitted(**{name: False}) for name in names)
    assert not plain.describer.fit(scaled(graph))[1][:, 8:].any()
    assert not plain.experts[0].to_log_variance.any() and full.experts[0].to_log_variance.any()
    assert averaged.network.routing().tolist() == [0.5, 0.5] and len(full.network.routing()) == 3
    assert fixed.network.structure is None
    for model in (plain, averaged, fixed):
        assert (model.embed(graph) - full.embed(graph)).abs().max() > 0.01


def test_prediction_recomputes_the_partition_and_keeps_the_fitted_bases(fitted, graph):
    model, attacked = fitted(), rg.attacks.random_flips(graph, 60).apply(graph)
    basis = model.fusion.text.basis.clone()
    stale = model.differentiable(graph)(attacked.x, attacked.edge_index).softmax(1)
    assert (model.predict_proba(attacked) - stale).abs().max() > 0.01
    assert torch.equal(model.fusion.text.basis, basis)
