import os
import platform
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close
from torch_geometric.nn import APPNP, GCNConv

from oracles import dense, normalized
from robust_graphs.fewshot.readout import readout
from robust_graphs.nn.gcn import GCN, PReLU
from robust_graphs.nn.hardware import choose_device
from robust_graphs.nn.losses import BilinearCritic, shuffle_rows, two_view_info_nce
from robust_graphs.nn.propagation import PageRank, normalized_adjacency
from robust_graphs.nn.receptive_field import ReceptiveField
from robust_graphs.nn.sparse import Pattern, SparseMatrix, dropout
from robust_graphs.nn.training import seeded, train


@pytest.fixture(autouse=True)
def fixed_seed():
    with seeded(0):
        yield


def variable(*shape):
    return torch.randn(*shape, dtype=torch.float64, requires_grad=True)


def assert_same_function(ours, theirs, inputs):
    assert_close(ours, theirs)
    direction = torch.randn_like(ours)
    assert_close(*(torch.autograd.grad(output, inputs, direction) for output in (ours, theirs)))


def test_sparse_products_and_their_gradients_equal_dense_ones():
    # More entries than positions: unsorted, with repeats, and with an empty row.
    pattern = Pattern(torch.randint(4, (30,)), torch.randint(4, (30,)), (5, 4))
    values, left, right = variable(30), variable(5, 3), variable(4, 3)
    matrix = SparseMatrix(pattern, values)
    assert_same_function(matrix @ right, matrix.to_dense() @ right, [values, right])
    assert_same_function(matrix.T @ left, matrix.to_dense().T @ left, [values, left])
    expected = (left @ right.T)[pattern.rows, pattern.columns]
    assert_same_function(pattern.dots(left, right), expected, [left, right])


def test_a_wide_product_taken_in_panels_equals_the_dense_one():
    full, wide = torch.rand(40, 45, dtype=torch.float64), variable(45, 70)
    assert_same_function(SparseMatrix.from_dense(full) @ wide, full @ wide, [wide])


def test_the_adjacency_equals_the_dense_formula(graph):
    ours = normalized_adjacency(graph.edge_index, graph.num_nodes).to_dense()
    assert_close(ours, normalized(dense(graph)).float())


def test_a_weighted_layer_equals_pygs(graph):
    weights = torch.rand(graph.num_edges, requires_grad=True)
    ours, theirs = GCN([48, 8], activate_last=False), GCNConv(48, 8)
    theirs.lin.weight.data = ours.weights[0].data.T
    adjacency = normalized_adjacency(graph.edge_index, graph.num_nodes, weights)
    expected = theirs(graph.x, graph.edge_index, weights)
    assert_same_function(ours(graph.x, adjacency), expected, weights)


def test_pagerank_equals_pygs(graph):
    adjacency, x = normalized_adjacency(graph.edge_index, graph.num_nodes), graph.x.requires_grad_()
    assert_same_function(PageRank(adjacency) @ x, APPNP(10, 0.1)(x, graph.edge_index), x)


@pytest.mark.parametrize("slope", [0.25, -0.5])
def test_prelu_equals_torchs(slope):
    ours, x = PReLU().double(), variable(9, 4)
    ours.slope.data.fill_(slope)
    assert_same_function(ours(x), F.prelu(x, ours.slope), [x, ours.slope])


def test_the_critic_equals_a_bilinear_layer():
    critic, summaries, z, corrupted = BilinearCritic(4), *torch.randn(3, 9, 4)
    scores = [F.bilinear(summaries, e, critic.weight[None]) + critic.bias for e in (z, corrupted)]
    truth = torch.cat([torch.ones(9, 1), torch.zeros(9, 1)])
    expected = F.binary_cross_entropy_with_logits(torch.cat(scores), truth)
    assert_same_function(critic(summaries, z, corrupted), expected, critic.weight)


def test_shuffling_equals_indexing():
    x = variable(9, 2)
    with seeded(1):
        ours = shuffle_rows(x)
    with seeded(1):
        theirs = x[torch.randperm(9)]
    assert_same_function(ours, theirs, x)


def test_blockwise_info_nce_equals_the_dense_loss():
    first, second = variable(300, 5), variable(300, 5)
    z = F.normalize(torch.cat([first, second]))
    logits = (z @ z.T / 0.4).fill_diagonal_(-torch.inf)
    expected = F.cross_entropy(logits, torch.arange(600).roll(300))
    assert_same_function(two_view_info_nce(first, second, 0.4), expected, [first, second])


def test_dropout_keeps_the_mean():
    dropped = dropout(torch.ones(100_000), 0.3)
    assert (dropped == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("task", ["node", "graph"])
def test_the_receptive_field_gives_the_full_graphs_rows(graph, task):
    adjacency, network = normalized_adjacency(graph.edge_index, graph.num_nodes), GCN([48, 8, 3])
    pool = readout(task, graph.edge_index, graph.num_nodes, torch.tensor([17, 3]))
    field = ReceptiveField(adjacency.pattern, pool, layers=2)
    ours = field.readout @ network(graph.x[field.nodes], field.hops(adjacency))
    assert len(field.nodes) < graph.num_nodes
    assert_same_function(ours, pool @ network(graph.x, adjacency), list(network.parameters()))


def test_patience_stops_training_and_restores_the_best_weights():
    network, seen = nn.Linear(1, 1, bias=False), []
    script = iter([3.0, 1.0, 2.0, 2.0, 0.0])

    def loss():
        seen.append(network.weight.item())
        return network.weight.sum() - network.weight.item() + next(script)

    assert train(network, loss, 5, 0.1, patience=2) == pytest.approx([3, 1, 2, 2])
    assert network.weight.item() == seen[1]


def test_a_diverging_loss_is_an_error():
    network = nn.Linear(1, 1)
    with pytest.raises(FloatingPointError, match="epoch 0"):
        train(network, lambda: network.weight.sum() * torch.nan, 3, 0.1)


def test_a_missing_gpu_is_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device() == "cpu"
    with pytest.raises(ValueError, match="no CUDA GPU"):
        choose_device("cuda:0")


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is tuned")
def test_freed_memory_is_kept_inside_the_block_and_handed_back_after_it():
    script = """
import psutil, torch
from robust_graphs.nn.memory import keeping_freed_memory
def held():
    torch.ones(50_000_000)
    return round((psutil.Process().memory_info().rss - before) / 200e6)
before = psutil.Process().memory_info().rss
with keeping_freed_memory():
    with keeping_freed_memory():
        pass
    print(held())
print(held())
"""
    plain = {name: value for name, value in os.environ.items() if not name.startswith("MALLOC_")}
    assert subprocess.check_output([sys.executable, "-c", script], env=plain).split() == [
        b"1",
        b"0",
    ]
