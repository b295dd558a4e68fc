"""GraphPrompt (Liu et al., 2023): link prediction between subgraphs, then a prompted readout."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from robust_graphs.data.transforms import scale_rows
from robust_graphs.encoders.base import Encoder, EpochLoss
from robust_graphs.fewshot.base import SCALING, Episode
from robust_graphs.fewshot.tuning import PromptTuned, SupportEmbeddings
from robust_graphs.nn.link_contrast import link_info_nce, sample_pairs
from robust_graphs.nn.model import GraphFunction, reusing
from robust_graphs.nn.propagation import looped_adjacency
from robust_graphs.nn.receptive_field import ReceptiveField
from robust_graphs.nn.sparse import SparseMatrix
from robust_graphs.structure.alignment import fit_projection

LAYERS = 3


class SubgraphGIN(nn.Module):
    """GIN layers ``H ← MLP((A + I) H)``, side by side, summed over each node's one-hop subgraph."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        # Sums grow with the degree at every layer; the norm keeps a hub from drowning the rest.
        self.mlps = nn.ModuleList(
            nn.Sequential(
                nn.Linear(inputs, width), nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, width)
            )
            for inputs in [features] + [width] * (LAYERS - 1)
        )

    def forward(self, x: Tensor, hops: list[SparseMatrix]) -> Tensor:
        """Return the readouts [·, 3 · width], given four slices of ``A + I``."""
        states = []
        for mlp, hop in zip(self.mlps, hops[:-1], strict=True):
            states.append(x := mlp(hop @ x))
        return hops[-1] @ torch.cat([state[: hops[-1].shape[1]] for state in states], dim=1)


@dataclass(kw_only=True, eq=False)
class LinkPretext(Encoder):
    """Trains the GIN so that the subgraphs of linked nodes are alike."""

    name = "graphprompt"

    def build(self, features: int) -> SubgraphGIN:
        return SubgraphGIN(features, self.width)

    def objective(self, network: SubgraphGIN, graph: Data) -> EpochLoss:
        x, edges, count = graph.x, graph.edge_index, graph.num_nodes
        hops = [looped_adjacency(edges, count, graph.x.new_ones(graph.num_edges))] * (LAYERS + 1)
        return lambda: link_info_nce(
            network(x, hops), *sample_pairs(edges, count, 50), temperature=1.0
        )


class PromptedReadout(nn.Module):
    """The frozen GIN, and a weight for each dimension of its readout."""

    def __init__(self, gin: SubgraphGIN, width: int) -> None:
        super().__init__()
        self.gin, self.prompt = gin, nn.Parameter(torch.ones(LAYERS * width))


@dataclass(kw_only=True, eq=False)
class GraphPrompt(PromptTuned):
    """Pretrains on the target itself, without labels; only the readout's prompt sees them."""

    name = "graphprompt"

    width: int = 64
    hidden: int = 128
    pretrain_epochs: int = 30
    pretrain_rate: float = 0.001
    pretrain_seed: int = 0

    def build(self, episode: Episode) -> PromptedReadout:
        pretext = LinkPretext(
            scaling=SCALING,
            width=self.hidden,
            epochs=self.pretrain_epochs,
            learning_rate=self.pretrain_rate,
            seed=self.pretrain_seed,
            device=self.device,
            precision=self.precision,
        )
        graph = episode.graph
        self.projection = fit_projection(graph.x, self.width)
        pretext.fit(Data(x=self.projection(graph.x), edge_index=graph.edge_index))
        return PromptedReadout(pretext.network, self.hidden)

    def inputs(self, x: Tensor) -> Tensor:
        """Return what the GIN reads: the leading directions of ``x``, in rows of unit length."""
        return scale_rows(self.projection(x), SCALING)

    def on_supports(self, network: PromptedReadout, episode: Episode) -> SupportEmbeddings:
        graph, gin = episode.graph, network.gin
        adjacency = looped_adjacency(graph.edge_index, graph.num_nodes, episode.unit_weights)
        field = ReceptiveField(adjacency.pattern, episode.readout, LAYERS + 1)
        readouts = field.readout @ gin(self.inputs(graph.x[field.nodes]), field.hops(adjacency))
        return lambda: readouts * network.prompt

    def embedder(self, graph: Data) -> GraphFunction:
        gin, prompt = self.network.gin, self.network.prompt
        project = reusing(self.inputs)
        return lambda x, edges, weights: (
            prompt * gin(project(x), [looped_adjacency(edges, len(x), weights)] * (LAYERS + 1))
        )
