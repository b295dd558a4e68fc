"""GRACE (Zhu et al., 2020)."""

from dataclasses import dataclass
from typing import Any, ClassVar

from torch_geometric.data import Data

from robust_graphs.encoders.base import Encoder, EpochLoss
from robust_graphs.nn.contrast import TwoViewContrast
from robust_graphs.nn.propagation import drop_edges, normalized_adjacency
from robust_graphs.nn.sparse import compact


@dataclass(kw_only=True, eq=False)
class GRACE(Encoder):
    """Contrasts two views with dropped edges and masked features, node against node.

    On a graph of more than ``max_contrasted`` nodes, each epoch contrasts a sample of that size.
    """

    name = "grace"
    per_dataset: ClassVar[dict[str, dict[str, Any]]] = {
        "citeseer": {
            "width": 256,
            "temperature": 0.9,
            "learning_rate": 0.001,
            "edge_drops": (0.2, 0.0),
            "feature_drops": (0.3, 0.2),
        },
        "pubmed": {
            "width": 256,
            "temperature": 0.7,
            "learning_rate": 0.001,
            "epochs": 1500,
            "edge_drops": (0.4, 0.1),
            "feature_drops": (0.0, 0.2),
            "max_contrasted": 2048,
        },
    }

    width: int = 128
    learning_rate: float = 0.0005
    weight_decay: float = 1e-5
    temperature: float = 0.4
    edge_drops: tuple[float, float] = (0.2, 0.4)
    feature_drops: tuple[float, float] = (0.3, 0.4)
    max_contrasted: int = 4096

    def build(self, features: int) -> TwoViewContrast:
        return TwoViewContrast(
            features, self.width, self.temperature, self.feature_drops, self.max_contrasted
        )

    def objective(self, network: TwoViewContrast, graph: Data) -> EpochLoss:
        x, adjacency = compact(graph.x), normalized_adjacency(graph.edge_index, graph.num_nodes)
        return lambda: network(x, [drop_edges(adjacency, rate) for rate in self.edge_drops])
