"""What a method is shown of a graph: no label, and no feature that remembers other edges."""

from torch import Tensor
from torch_geometric.data import Data

from robust_graphs.data.transforms import scale_rows
from robust_graphs.data.validation import check_graph, check_labels
from robust_graphs.structure.positions import structural_features
from robust_graphs.structure.reading import has_structural_features


def _scaled(x: Tensor, scaling: str | None) -> Tensor:
    return scale_rows(x, scaling) if scaling else x


def problem_of(graph: Data, scaling: str | None = None) -> Data:
    """Return the graph that a sweep attacks: checked, with its labels, and with rows scaled."""
    problem = check_graph(graph).update({"y": check_labels(graph)})
    problem.x = _scaled(problem.x, scaling)
    if has_structural_features(graph):
        problem.from_edges = problem.x
    return problem


def shown(graph: Data, scaling: str | None = None) -> Data:
    """Return a problem's features and edges, attacked or not. Structural features are recomputed."""
    x = graph.x
    if "from_edges" in graph:
        x = x - graph.from_edges + _scaled(structural_features(graph.edge_index, len(x)), scaling)
    return Data(x=x, edge_index=graph.edge_index)
