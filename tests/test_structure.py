import math
from itertools import pairwise, product

import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

import robust_graphs as rg
from oracles import dense, normalized
from robust_graphs.data.toy import planted_partition, three_groups
from robust_graphs.structure import alignment
from robust_graphs.structure.alignment import Projection
from robust_graphs.structure.augmentation import Augmentation
from robust_graphs.structure.edge_pagerank import edge_pagerank
from robust_graphs.structure.prompts import structural_prompts
from robust_graphs.structure.text import embed_texts
from robust_graphs.structure.tree import structural_entropy


def entropy_by_definition(graph, *levels):
    adjacency, count, bits = dense(graph), graph.num_nodes, 0
    for child, parent in pairwise([torch.arange(count), *levels, torch.zeros(count)]):
        for inside in (child == name for name in child.unique()):
            if cut := adjacency[inside][:, ~inside].sum():
                share = adjacency[inside].sum() / adjacency[parent == parent[inside][0]].sum()
                bits -= cut / adjacency.sum() * math.log2(share)
    return float(bits)


@pytest.mark.parametrize("seed", range(3))
def test_deeper_trees_are_nested_and_their_entropy_is_the_definitions(seed):
    graph = planted_partition(degree=3, seed=seed)
    trees = [rg.encoding_tree(graph, height, seed) for height in (2, 3, 4)]
    for height, tree in enumerate(trees, 2):
        assert len(tree.levels) == height - 1
        assert tree.entropy == pytest.approx(entropy_by_definition(graph, *tree.levels))
        assert tree.entropy == pytest.approx(structural_entropy(graph, *tree.levels))
        assert tree.history[0] == pytest.approx(entropy_by_definition(graph))
        assert all(later <= earlier + 1e-9 for earlier, later in pairwise(tree.history))
        for fine, coarse in pairwise(tree.levels):
            assert torch.stack([fine, coarse]).unique(dim=1).shape[1] == len(fine.unique())
    assert trees[0].entropy > trees[1].entropy >= trees[2].entropy


def test_the_search_finds_the_optimum_of_a_tiny_graph():
    edges = torch.tensor([[0, 1], [1, 2], [0, 2], [2, 3], [3, 4], [4, 5], [3, 5], [5, 6]])
    graph = Data(edge_index=to_undirected(edges.T), num_nodes=7)
    partitions = (torch.tensor([0, *rest]) for rest in product(range(3), repeat=6))
    best = min(structural_entropy(graph, partition) for partition in partitions)
    assert rg.encoding_tree(graph).entropy == pytest.approx(best)


def test_planted_groups_are_recovered():
    graph = three_groups()
    clusters = rg.encoding_tree(graph).clusters
    assert torch.equal(clusters[:, None] == clusters, graph.y[:, None] == graph.y)


@pytest.mark.parametrize(("name", "bits"), [("cora", 5.55), ("citeseer", 4.51)])
def test_entropy_on_real_graphs(name, bits):
    assert rg.encoding_tree(rg.load(name)).entropy <= bits


def test_nodes_without_edges_are_singletons():
    tree = rg.encoding_tree(Data(edge_index=torch.empty(2, 0, dtype=torch.long), num_nodes=4), 3)
    assert len(tree.clusters.unique()) == 4 and tree.entropy == 0


def test_edge_pagerank_equals_equation_15_and_truncation_only_lowers_it(graph):
    step = 0.9 * normalized(dense(graph))
    expected = (0.1 * sum(step.matrix_power(t) for t in range(11)))[*graph.edge_index].float()
    assert_close(edge_pagerank(graph.edge_index, graph.num_nodes, tolerance=0), expected)
    ratio = edge_pagerank(graph.edge_index, graph.num_nodes) / expected
    assert ratio.min() > 0.85 and ratio.max() < 1 + 1e-6


def test_prompts_follow_the_template():
    clusters = torch.tensor([0, 0, 0, 0, 1, 1, 2, 3])
    shared, own = (structural_prompts(clusters, form) for form in ("cluster", "node"))
    assert len(shared.texts) == 3 and len(own.texts) == 8
    assert shared[0] == shared[3] != shared[4] and shared[6] == shared[7]
    assert shared[0].startswith("There are 4 structural clusters.")
    assert "contains 4 nodes" in own[1] and "contains 2 nodes" in own[5]


def test_ids_in_prompts_do_not_follow_node_order():
    prompts = structural_prompts(torch.arange(500), "node")
    ids = [int(prompts[node].split("Node ")[1].split()[0]) for node in range(500)]
    assert sorted(ids) == list(range(500))
    assert torch.corrcoef(torch.tensor([ids, sorted(ids)]).float())[0, 1].abs() < 0.15


def test_text_embeddings_are_masked_means_from_a_hub_name_or_a_folder(text_model, tmp_path):
    from transformers import AutoModel, AutoTokenizer

    texts = ["A much longer sentence than the other one is.", "Short."]
    network, tokenizer = (
        AutoModel.from_pretrained(text_model),
        AutoTokenizer.from_pretrained(text_model),
    )
    with torch.no_grad():
        states = [network(**tokenizer(t, return_tensors="pt")).last_hidden_state for t in texts]
    expected = torch.cat([state.mean(1) for state in states])
    assert_close(embed_texts(texts, text_model, "cpu", "fp32"), expected, atol=1e-4, rtol=0)
    assert (
        torch.cosine_similarity(embed_texts(texts, text_model, "cpu", "bf16"), expected).min()
        > 0.999
    )

    network.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    assert_close(embed_texts(texts, str(tmp_path), "cpu", "fp32"), expected, atol=1e-4, rtol=0)
    network.encoder.layer[-1].output.LayerNorm.bias.data += 1
    network.save_pretrained(tmp_path)  # the cache must notice new weights under the old name
    assert_close(embed_texts(texts, str(tmp_path), "cpu", "fp32"), expected + 1, atol=1e-4, rtol=0)


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(OSError, match="could not be loaded"):
        embed_texts(["text"], str(tmp_path))


def test_the_projection_is_the_scaled_truncated_svd(graph):
    coordinates = Projection(graph.x, 2, scale=0.5)(graph.x)
    left, strengths, _ = torch.linalg.svd(graph.x - graph.x.mean(0))
    expected = left[:, :2] * strengths[:2]
    expected *= 0.5 / expected.square().mean().sqrt() * expected.pow(3).sum(0).sign()
    assert_close(coordinates, expected, atol=1e-3, rtol=0)


def test_the_projection_pads_beyond_the_rank():
    assert Projection(torch.ones(9, 3), 5)(torch.rand(4, 3)).equal(torch.zeros(4, 5))
    coordinates = Projection(torch.eye(3).repeat(3, 1), 5)(torch.eye(3))
    assert (coordinates.abs().sum(0) > 0).tolist() == [True, True, False, False, False]


def test_fusion_concatenates_two_blocks_at_their_scales(graph, text_model):
    _, features = Augmentation(text_model=text_model, width=8).fit(graph)
    sizes = [block.square().mean().sqrt().item() for block in features.split(8, dim=1)]
    assert sizes == pytest.approx([1, 0.25], abs=1e-3)


def test_a_large_sparse_matrix_is_projected_as_a_dense_one_would_be(monkeypatch):
    x = planted_partition(300, classes=4, features=200).x
    expected = Projection(x, 3)(x)
    monkeypatch.setattr(alignment, "MAX_DENSE", 0)
    assert x.mean() < 0.2
    assert_close(Projection(x, 3)(x).abs(), expected.abs(), atol=0.02, rtol=0)
