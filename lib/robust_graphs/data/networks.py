"""NetworkX graphs, and the GraphML and GML files that it parses."""

from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from robust_graphs.data.limits import MAX_NODES, InputError, check_size, read_text
from robust_graphs.data.raw_graph import RawGraph
from robust_graphs.data.tables import from_frame, key

LAYOUT = {"x", "y", "z", "r", "g", "b", "size"}  # where and how Gephi draws a node


def from_networkx(graph: nx.Graph, where: str = "The NetworkX graph") -> RawGraph:
    """Read a graph of any of NetworkX's classes. Node attributes become the table's columns."""
    check_size(where, len(graph), MAX_NODES, "nodes")
    if len(graph) == 0:
        raise InputError(f"{where} has no nodes.")
    place, edges = (
        {node: n for n, node in enumerate(graph)},
        list(graph.edges(data="weight", default=1)),
    )
    pairs = np.array([(place[u], place[v]) for u, v, _ in edges], dtype=int).reshape(-1, 2).T
    raw = RawGraph(where, list(graph), pairs)
    raw.drop_weights(pd.to_numeric([weight for *_, weight in edges], errors="coerce").astype(float))
    rows = [
        {k: v for k, v in own.items() if not isinstance(v, dict)} for own in graph.nodes.values()
    ]
    if any(rows):
        raw.table = from_frame(pd.DataFrame(rows, dtype=object), where)
    return raw


def read_network_file(path: Path, label: Any) -> RawGraph:
    """Read GraphML or GML. A GML node is known by its ``label``, if every node has its own."""
    if path.suffix.lower() == ".graphml":
        graph = nx.read_graphml(path)
    else:
        graph = nx.parse_gml(read_text(path), label="id")
        names = nx.get_node_attributes(graph, "label")
        if len(set(names.values())) == len(graph) and key(label) != "label":
            graph = nx.relabel_nodes(graph, names)
    attributes = {name for own in graph.nodes.values() for name in own}
    drawing = attributes & LAYOUT - {label} if {"x", "y", "size"} <= attributes else set()
    for own in graph.nodes.values():
        for name in drawing:
            own.pop(name, None)
    raw = from_networkx(graph, str(path))
    if drawing:
        raw.notes.append(f"Layout attributes not used: {', '.join(sorted(drawing))}")
    return raw
