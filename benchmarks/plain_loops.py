"""Each few-shot method's fit as one would first write it: every step runs on the whole graph.

These are the peers of ``fewshot_speed.py`` and the oracles of the tests. They share the library's
initial weights and optimiser, and none of its kernels: layers are PyG's or plain torch, and whatever
is fixed (projected features, the normalised adjacency, MDGFM's neighbours) is computed once.
"""

import warnings
from contextlib import contextmanager
from unittest import mock

import torch
import torch.nn.functional as F
from torch.func import functional_call
from torch_geometric.nn import GATConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import add_self_loops, scatter, softmax

from robust_graphs.nn.training import seeded, train


def csr(edges, weights, count):
    with warnings.catch_warnings(action="ignore"):
        return torch.sparse_coo_tensor(edges.flip(0), weights, (count, count)).to_sparse_csr()


class Symmetric(torch.autograd.Function):
    """A symmetric sparse product, whose backward pass need not transpose the matrix."""

    @staticmethod
    def forward(context, matrix, dense):
        context.matrix = matrix
        return matrix @ dense

    @staticmethod
    def backward(context, gradient):
        return None, context.matrix @ gradient


def fixed_hop(graph):
    matrix = csr(*gcn_norm(graph.edge_index, num_nodes=graph.num_nodes), graph.num_nodes)
    return lambda h: Symmetric.apply(matrix, h)


def weighted_hop(edges, weights):
    """Message passing, as PyG does it where the weights need gradients."""
    return lambda h: scatter(weights[:, None] * h.index_select(0, edges[0]), edges[1], 0, len(h))


def looped_norm(edges, weights, count):
    return gcn_norm(*add_self_loops(edges, weights, 1.0, count), count, add_self_loops=False)


def gcn(model, network, graph):
    hop, (first, second), biases = fixed_hop(graph), network.weights, network.biases

    def drop(h):
        return F.dropout(h, model.dropout, network.training)

    return lambda: hop(drop((hop(drop(graph.x) @ first) + biases[0]).relu()) @ second) + biases[1]


def gat(model, network, graph):
    def attention(layer):
        with seeded(0):
            heads, width = layer.sender.shape
            conv = GATConv(len(layer.weight), width, heads, dropout=model.dropout)

        def apply(h):
            weights = {"lin.weight": layer.weight.T, "bias": layer.bias}
            weights |= {"att_src": layer.sender[None], "att_dst": layer.receiver[None]}
            inputs = F.dropout(h, model.dropout, network.training), graph.edge_index
            return functional_call(conv.train(network.training), weights, inputs)

        return apply

    first, second = attention(network.first), attention(network.second)
    return lambda: second(F.elu(first(graph.x)))


def graphprompt(model, network, graph):
    edges, _ = add_self_loops(graph.edge_index, num_nodes=graph.num_nodes)
    adjacency = csr(edges, torch.ones(edges.shape[1]), graph.num_nodes)
    states = [model.inputs(graph.x)]
    for mlp in network.gin.mlps:  # frozen, so once
        states.append(mlp(adjacency @ states[-1]))
    readouts = adjacency @ torch.cat(states[1:], dim=1)
    return lambda: readouts * network.prompt


def residual_gcn(backbone, x, hop):
    layers = zip(backbone.weights, backbone.biases, backbone.activations, strict=True)
    for depth, (weight, bias, activation) in enumerate(layers):
        new = F.leaky_relu(hop(x) @ weight + bias, activation.slope.item())
        x = x + new if depth else new
    return x


def feature_prompted(model, network, graph):
    x, hop = model.projection(graph.x), fixed_hop(graph)
    return lambda: residual_gcn(network.backbone, x * network(), hop)


def mdgfm(model, network, graph):
    projected, hop, count = model.projected(graph), fixed_hop(graph), graph.num_nodes
    pairs = torch.stack([projected.near.pairs.rows, projected.near.pairs.columns])
    given, given_weights = gcn_norm(graph.edge_index, num_nodes=count)

    def embed():
        x = network.prompted(projected.x)
        unit = F.normalize(torch.cat([x, hop(x)], dim=1) * network.balance)
        cosines = (unit.index_select(0, pairs[0]) * unit.index_select(0, pairs[1])).sum(1).relu()
        edges, weights = looped_norm(torch.cat([pairs, pairs.flip(0)], 1), cosines.repeat(2), count)
        mixed = weighted_hop(torch.cat([given, edges], 1), torch.cat([given_weights, weights]) / 2)
        return residual_gcn(network.foundation.backbone, x, mixed)

    return embed


def gcope(model, network, graph):
    x, encoder = model.projection(graph.x), network.encoder
    edges, norm = gcn_norm(graph.edge_index, num_nodes=graph.num_nodes)

    def embed():
        hidden = initial = encoder.first(F.dropout(x, model.dropout, network.training)).relu()
        for gate, bias in zip(encoder.gates, encoder.biases, strict=True):
            received, sent = (hidden @ gate).T
            gates = (received[edges[1]] + sent[edges[0]] + bias).tanh()
            hidden = 0.1 * initial + weighted_hop(edges, gates * norm)(hidden)
        return network.head(encoder.last(hidden))

    return embed


WHOLE_GRAPH = {
    "gcn": gcn,
    "gat": gat,
    "graphprompt": graphprompt,
    "mdgpt": feature_prompted,
    "bridge": feature_prompted,
    "mdgfm": mdgfm,
    "gcope": gcope,
}


def tuned(model, network, episode):
    embed = WHOLE_GRAPH[model.name](model, network, episode.graph)
    return lambda: episode.readout @ embed()


def probed(model, episode):
    model.learn_on(episode.graph)
    network = model.network
    z = fixed_hop(episode.graph)(episode.graph.x @ network.weights[0]) + network.biases[0]
    z = F.leaky_relu(z, network.activations[0].slope.item())
    with seeded(model.seed):
        probe = torch.nn.Linear(z.shape[1], episode.num_classes)
        torch.nn.init.xavier_uniform_(probe.weight)
        torch.nn.init.zeros_(probe.bias)
    train(probe, lambda: F.cross_entropy(episode.readout @ probe(z), episode.labels), 100, 0.01)
    return probe


def sa2gfm(model, episode, features, view):
    network, edges, count = model.network, episode.graph.edge_index, len(features)
    learner, attention = network.structure, network.structure.attention
    (u, v), loops = view.pairs, torch.arange(count)
    attending = torch.cat([view.pairs, loops.expand(2, -1)], dim=1)
    reverse = torch.empty_like(u).index_put(((v * count + u).argsort(),), (u * count + v).argsort())

    def embed():
        hidden = attention.project(features)
        queries, keys = (
            rows.view(count, model.heads, -1).index_select(0, end)
            for rows, end in zip(
                (attention.queries(features), attention.keys(hidden)), attending, strict=True
            )
        )
        scores = (queries * keys).sum(2) / attention.head_width**0.5
        by_head = softmax(scores, attending[0], num_nodes=count)[: len(u)]
        mean = by_head.mean(1)
        share = scatter(attention.share(hidden)[:, 0], view.clusters, reduce="mean")
        share, inside = share.sigmoid()[view.clusters], 2 * learner.balance.sigmoid()
        between = (2 - inside) * learner.gate(view.pagerank)
        kept = torch.where(view.crosses(edges), between, inside * (1 - share[edges[0]]))
        weights = torch.cat([kept, inside * share[u] * (mean + mean[reverse]) / 2])
        hop = weighted_hop(*looped_norm(torch.cat([edges, view.pairs], dim=1), weights, count))
        smoothed = hop(features * network.prompt)
        z = hop(
            sum(a * e(smoothed) for a, e in zip(network.routing(), network.experts, strict=True))
        )
        return episode.readout @ z, by_head.var(1, correction=0).mean()

    return embed


PLAIN = dict.fromkeys(WHOLE_GRAPH, ("on_supports", tuned))
PLAIN |= dict.fromkeys(["dgi", "graphcl"], ("adapt", probed))
PLAIN |= {"sa2gfm": ("on_supports", sa2gfm)}


@contextmanager
def plainly(model):
    """Inside the block, ``model.fit`` takes the plain loop."""
    with mock.patch.object(type(model), *PLAIN[model.name]):
        yield
