"""Dense, literal forms of what the library computes sparsely."""

import torch


def dense(graph, dtype=torch.float64):
    adjacency = torch.zeros(graph.num_nodes, graph.num_nodes, dtype=dtype)
    adjacency[*graph.edge_index] = 1
    return adjacency


def normalized(adjacency):
    looped = adjacency + torch.eye(len(adjacency))
    scale = looped.sum(1).pow(-0.5).diag()
    return scale @ looped @ scale


def flipped(adjacency, u, v):
    changed = adjacency.clone()
    changed[u, v] = changed[v, u] = 1 - adjacency[u, v]
    return changed


def pair_set(pairs):
    return {frozenset(pair) for pair in pairs.T.tolist()}


def assert_same_graph(first, second):
    assert set(first.keys()) == set(second.keys())
    for key, value in first.items():
        assert torch.equal(value, second[key]) if torch.is_tensor(value) else value == second[key]
