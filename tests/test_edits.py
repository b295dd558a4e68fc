"""What every attack promises."""

import numpy as np
import pytest
import torch
from torch_geometric.data import Data

from oracles import assert_same_graph, dense, pair_set
from robust_graphs import attacks
from robust_graphs.attacks import Edits
from robust_graphs.data.toy import planted_partition
from robust_graphs.data.transforms import replace

BLOCK = {"block_size": 300, "steps": 5}
FLIPPING = {
    "nettack": lambda g, s, b, **k: attacks.nettack(g, s, [2], b, **k),
    "influencers": lambda g, s, b, **k: attacks.nettack(g, s, [2], b, influencers=2, **k),
    "metattack": lambda g, s, b, **k: attacks.metattack(g, range(9), b, inner_steps=5, **k),
    "pgd": lambda g, s, b, **k: attacks.pgd_topology(g, s, range(40), b, steps=5, **k),
    "minmax": lambda g, s, b, **k: attacks.minmax(g, s, range(40), b, loss="cw", steps=5, **k),
    "clga": lambda g, s, b, **k: attacks.clga(g, b, epochs=2, width=8, flips_per_round=4, **k),
    "prbcd": lambda g, s, b, **k: attacks.prbcd(g, s, range(40), b, **BLOCK, **k),
    "grbcd": lambda g, s, b, **k: attacks.grbcd(g, s, range(40), b, **BLOCK, **k),
    "random": lambda g, s, b, **k: attacks.random_flips(g, b, **k),
}
EVERY = FLIPPING | {
    "removal": lambda g, s, b, **k: attacks.remove_edges(g, 0.1, **k),
    "noise": lambda g, s, b, **k: attacks.feature_noise(g, 0.4, [1, 2], **k),
    "feature_pgd": lambda g, s, b, **k: attacks.feature_pgd(g, s, [1], 0.1, steps=2, **k),
}


@pytest.fixture(scope="module")
def problem():
    graph = planted_partition(nodes=40, features=12, degree=3, seed=2)
    assert graph.has_isolated_nodes()
    return graph, attacks.fit_surrogate(graph, range(20), epochs=20)


def assert_same_edits(first, second):
    assert_same_graph(vars(first), vars(second))


@pytest.mark.parametrize("name", EVERY)
def test_an_attack_is_seeded_within_budget_symmetric_and_leaves_its_input_alone(name, problem):
    graph, surrogate = problem
    before, weight, state = graph.clone(), surrogate.weight, torch.get_rng_state()
    edits = EVERY[name](graph, surrogate, 6, seed=1)
    attacked = edits.apply(graph)
    assert_same_graph(graph, before)
    assert torch.equal(surrogate.weight, weight) and torch.equal(torch.get_rng_state(), state)
    assert_same_edits(edits, EVERY[name](graph, surrogate, 6, seed=1))

    assert attacked.is_undirected() and not attacked.has_self_loops()
    assert pair_set((dense(attacked) != dense(graph)).nonzero().T) == pair_set(edits.edges)
    assert len(pair_set(edits.edges)) == edits.edges.shape[1] <= 6
    assert edits.edges.numel() or not torch.equal(attacked.x, graph.x)


@pytest.mark.parametrize("name", EVERY)
def test_self_loops_repeats_and_edge_order_change_nothing(name, problem):
    graph, surrogate = problem
    extra = [graph.edge_index[:, :7], torch.arange(5).repeat(2, 1)]
    messy = replace(graph, edge_index=torch.cat([graph.edge_index.flip(1), *extra], dim=1))
    assert_same_edits(EVERY[name](messy, surrogate, 3), EVERY[name](graph, surrogate, 3))


@pytest.mark.parametrize("name", FLIPPING)
def test_budgets_of_zero_and_beyond_the_candidates(name, problem):
    assert FLIPPING[name](*problem, 0).edges.shape == (2, 0)
    with pytest.raises(ValueError, match="possible flips"):
        FLIPPING[name](*problem, 781)


@pytest.mark.parametrize("name", sorted(EVERY.keys() - {"noise", "random", "removal"}))
def test_nan_features_and_one_way_edges_are_refused(name, problem):
    graph, surrogate = problem
    with pytest.raises(ValueError, match="NaN"):
        EVERY[name](replace(graph, x=graph.x / graph.x), surrogate, 1)
    with pytest.raises(ValueError, match="asymmetric"):
        EVERY[name](replace(graph, edge_index=graph.edge_index[:, 1:]), surrogate, 1)


def test_feature_noise_has_the_stated_amplitude_on_the_given_rows_only():
    graph = Data(x=torch.full((4, 20_000), -3.0), edge_index=torch.tensor([[0, 1], [1, 0]]))
    change = attacks.feature_noise(graph, 0.4, [2]).apply(graph).x - graph.x
    assert change.std(1).tolist() == pytest.approx([0, 0, 1.2, 0], abs=0.02)


def test_the_table_describes_each_flip():
    graph = Data(
        x=torch.eye(3), edge_index=torch.tensor([[0, 1], [1, 0]]), y=torch.tensor([0, 0, -1])
    )
    table = Edits("test", 3, torch.tensor([[1, 2], [0, 0]])).table(graph)
    assert table.change.tolist() == ["removed", "added"] and table.degree_u.tolist() == [1, 0]
    assert table.same_class[0] and table.same_class.isna()[1]


def test_edits_survive_a_file_of_plain_arrays(problem, tmp_path):
    for edits in attacks.nettack(*problem, [2, 3], 6, features=True), EVERY["noise"](*problem, 0):
        edits.save(tmp_path / "edits.npz")
        assert_same_edits(Edits.load(tmp_path / "edits.npz"), edits)
    with pytest.raises(ValueError, match="40 nodes, not 120"):
        edits.apply(planted_partition())


def test_a_pickled_or_cut_off_file_is_refused(tmp_path):
    np.savez(tmp_path / "pickled.npz", edges=np.array([{}]))
    (tmp_path / "cut.npz").write_bytes((tmp_path / "pickled.npz").read_bytes()[:40])
    for name in ("pickled.npz", "cut.npz"):
        with pytest.raises(ValueError, match="not a file of edits"):
            Edits.load(tmp_path / name)
