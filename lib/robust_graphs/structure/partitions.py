"""Ways to divide a graph's nodes: into clusters, and into parts small enough to train on."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import subgraph

from robust_graphs.data.cache import cached
from robust_graphs.data.transforms import shuffled
from robust_graphs.structure.tree import encoding_tree

MAX_NODES = 20_000


@cached
def _louvain(edge_index: Tensor, num_nodes: int, seed: int) -> Tensor:
    import networkx as nx

    graph = nx.empty_graph(num_nodes)
    graph.add_edges_from(edge_index.T.tolist())
    clusters = torch.empty(num_nodes, dtype=torch.long)
    for number, members in enumerate(nx.community.louvain_communities(graph, seed=seed)):
        clusters[list(members)] = number
    return clusters


# Each takes a graph and a seed, and gives every node's cluster [N].
PARTITIONS: dict[str, Callable[[Data, int], Tensor]] = {
    "entropy": lambda graph, seed: encoding_tree(graph, seed=seed).clusters,
    "louvain": lambda graph, seed: _louvain(graph.edge_index, graph.num_nodes, seed),
}


def parts(graph: Data, max_nodes: int = MAX_NODES) -> list[Data]:
    """Cut a graph into equal induced subgraphs of at most ``max_nodes`` nodes, as Cluster-GCN does.

    Whole clusters of the encoding tree are dealt out at random, so a part keeps its nodes' closest
    neighbours and still resembles the whole graph.
    """
    count = graph.num_nodes
    if count <= max_nodes:
        return [graph]
    clusters = encoding_tree(graph, height=3).levels[-1]
    order = shuffled(count, seed=0)[clusters].argsort(stable=True).to(graph.x.device)
    pieces = [nodes.sort().values for nodes in order.tensor_split(-(-count // max_nodes))]
    return [
        Data(
            x=graph.x[nodes],
            edge_index=subgraph(nodes, graph.edge_index, relabel_nodes=True, num_nodes=count)[0],
        )
        for nodes in pieces
    ]
