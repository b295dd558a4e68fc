"""Epoch times beside the plain PyG form of the same model, and the other training targets."""

import sys

import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric.nn import GAE, DeepGraphInfomax, GCNConv, Sequential
from torch_geometric.utils import dropout_edge, mask_feature

import robust_graphs as rg
from common import compared, describe_machine, duration, report, seconds, seconds_per_step
from robust_graphs.data import cache
from robust_graphs.data.transforms import scale_rows


def convolutions(*layers):
    steps = [(layer, "x, edges -> x") if isinstance(layer, GCNConv) else layer for layer in layers]
    return Sequential("x, edges", steps)


def pyg_dgi(x, edges):
    encoder = convolutions(GCNConv(x.shape[1], 512, cached=True), nn.PReLU())
    model = DeepGraphInfomax(
        512,
        encoder,
        summary=lambda z, *_: z.mean(0).sigmoid(),
        corruption=lambda x, edges: (x[torch.randperm(len(x))], edges),
    )
    return model, lambda: model.loss(*model(x, edges))


def pyg_gae(x, edges):
    first, second = GCNConv(x.shape[1], 32, cached=True), GCNConv(32, 16, cached=True)
    model = GAE(convolutions(first, nn.ReLU(), second))
    return model, lambda: model.recon_loss(model.encode(x, edges), edges)


def pyg_grace(x, edges):
    encoder = convolutions(GCNConv(x.shape[1], 256), nn.ReLU(), GCNConv(256, 128), nn.ReLU())
    head = nn.Sequential(nn.Linear(128, 128), nn.ELU(), nn.Linear(128, 128))

    def view(edge_rate, feature_rate):
        z = encoder(mask_feature(x, feature_rate)[0], dropout_edge(edges, edge_rate)[0])
        return F.normalize(head(z))

    def one_way(u, v):
        within, across = (u @ u.T / 0.4).exp(), (u @ v.T / 0.4).exp()
        return -(across.diag() / (within.sum(1) + across.sum(1) - within.diag())).log().mean()

    def loss():
        u, v = view(0.2, 0.3), view(0.4, 0.4)
        return (one_way(u, v) + one_way(v, u)) / 2

    return nn.ModuleList([encoder, head]), loss


def pyg_epoch(build, graph):
    model, loss = build(scale_rows(graph.x, "sum"), graph.edge_index)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.001)

    def epoch():
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()

    return seconds(epoch, repeats=4)


def our_epoch(graph, name, epochs, **settings):
    return seconds_per_step(lambda n: rg.encoder(name, epochs=n, **settings).fit(graph), epochs, 2)


def epoch_rows(name):
    graph = rg.load(name)
    peers = {"dgi": pyg_dgi, "gae": pyg_gae, "grace": pyg_grace}
    if graph.num_nodes > rg.encoder("grace").max_contrasted:
        del peers["grace"]  # ours would sample its negatives, and be another model
    times = {method: pyg_epoch(build, graph) for method, build in peers.items()}
    for method, peer in times.items():
        ours = our_epoch(graph, method, 50 if method == "gae" else 10)
        yield name, f"{method.upper()} epoch", *compared(peer, ours)
    if name == "cora":
        ours = our_epoch(graph, "dgi", 10, precision="fp32")
        yield name, "DGI epoch, ours in fp32", *compared(times["dgi"], ours)
        for preset in ("released", None):
            ours = our_epoch(graph, "rgib", 3, preset=preset)
            label = f"RGIB epoch, {preset or 'default'}, against PyG's DGI"
            yield (
                name,
                label,
                duration(times["dgi"]),
                duration(ours),
                f"{ours / times['dgi']:.1f} epochs",
            )


def whole_fit(name):
    """Return wall time on all cores: the one figure here that other load disturbs."""
    with cache.disabled():
        return rg.encoder(name).fit(rg.load("cora")).seconds


if __name__ == "__main__":
    describe_machine()
    names = sys.argv[1:] or ["cora", "citeseer", "pubmed"]
    report(["Graph", "Job", "PyG", "Ours", "Ratio"], (r for n in names for r in epoch_rows(n)))
    for name in ("rgib", "rgib-plus"):
        print(
            f"\n{name} fit on Cora, on {torch.get_num_threads()} threads: {duration(whole_fit(name))}"
        )
