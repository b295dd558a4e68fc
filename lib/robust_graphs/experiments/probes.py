"""The three tasks that embeddings are scored on. Each returns a percentage."""

from dataclasses import dataclass

import torch
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score, roc_auc_score
from torch import Tensor
from torch_geometric.data import Data

from robust_graphs.attacks.edits import flip_edges
from robust_graphs.data.edges import distinct_pairs, one_direction, pair_keys
from robust_graphs.data.transforms import replace
from robust_graphs.nn.heads import fit_probe
from robust_graphs.nn.training import seeded


def accuracy(predicted: Tensor, truth: Tensor) -> float:
    """Return the percentage of classes that agree."""
    return 100 * (predicted.cpu() == truth.cpu()).double().mean().item()


def node_accuracy(z: Tensor, graph: Data, seed: int = 0, fitted_on: Tensor | None = None) -> float:
    """Fit a linear probe on the training nodes, of ``fitted_on`` or else ``z``; score the test's."""
    source = z if fitted_on is None else fitted_on
    probe = fit_probe(source[graph.train_mask], graph.y[graph.train_mask], seed)
    return accuracy(probe(z[graph.test_mask]).argmax(1), graph.y[graph.test_mask])


def standardised(z: Tensor, like: Tensor | None = None) -> Tensor:
    """Centre and scale to unit variance overall, by ``like``'s statistics if it is given.

    A hundred small steps cannot fit small embeddings, and the probe then predicts the largest class.
    """
    reference = z if like is None else like
    centre = reference.mean(0)
    return (z - centre) / (reference - centre).std().clamp(min=1e-12)


def community_nmi(z: Tensor, graph: Data, seed: int = 0) -> float:
    """Cluster by k-means, one cluster per class and ten restarts; compare with the classes."""
    known = graph.y >= 0
    clusters = KMeans(len(graph.y[known].unique()), n_init=10, random_state=seed).fit_predict(z)
    return 100 * float(normalized_mutual_info_score(graph.y[known], clusters[known.numpy()]))


@dataclass(frozen=True)
class LinkSplit:
    """A graph without its test edges, and pairs [2, 2k] to train and test on: edges first."""

    graph: Data
    train: Tensor
    test: Tensor

    @classmethod
    def of(cls, graph: Data, seed: int = 0) -> "LinkSplit":
        """Hold out a tenth of the edges, and draw as many non-edges as there are edges."""
        count, edges = graph.num_nodes, one_direction(graph.edge_index)
        total, taken = edges.shape[1], pair_keys(edges, count)
        if not 10 <= total <= count * (count - 1) // 5:
            raise ValueError("Link prediction needs ten edges or more, and under 40% of all pairs.")
        with seeded(seed):
            others = distinct_pairs(total, count, excluding=taken)
            edges = edges[:, torch.randperm(total)]
        held = total // 10
        return cls(
            replace(graph, edge_index=flip_edges(graph.edge_index, edges[:, :held], count)),
            train=torch.cat([edges[:, held:], others[:, held:]], dim=1),
            test=torch.cat([edges[:, :held], others[:, :held]], dim=1),
        )

    def auc(self, z: Tensor, seed: int = 0) -> float:
        """Fit the probe to the element-wise products of the pairs' embeddings; score the test's."""

        def examples(pairs: Tensor) -> tuple[Tensor, Tensor]:
            is_edge = torch.arange(pairs.shape[1]) < pairs.shape[1] // 2
            return z[pairs[0]] * z[pairs[1]], is_edge.long()

        (train, known), (test, truth) = examples(self.train), examples(self.test)
        logits = fit_probe(standardised(train), known, seed)(standardised(test, like=train))
        return 100 * float(roc_auc_score(truth, logits[:, 1] - logits[:, 0]))
