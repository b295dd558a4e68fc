"""Prototypes re-estimated from every node, and the choice of whether to use edges at all."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

TEMPERATURE = 0.05
ANCHOR = 0.5  # the supports' own mean, beside that of the pseudo-labelled nodes
SHRINKAGE = 4.0
MIN_ASSORTATIVITY = 0.15


class SelfTrained(nn.Module):
    """Cosines to prototypes that pseudo-labels refine, in a space whitened within their classes.

    ``z`` [N, d] are all nodes' embeddings, and ``centres`` [k] the supports among them.
    """

    centre: Tensor
    whitening: Tensor
    prototypes: Tensor

    def __init__(
        self, z: Tensor, centres: Tensor, labels: Tensor, rounds: int, whiten: bool = True
    ) -> None:
        super().__init__()
        members = F.one_hot(labels).to(z)
        self.register_buffer("centre", F.normalize(z).mean(0))
        self.register_buffer("whitening", torch.eye(z.shape[1]).to(z))
        unit = self._placed(z)
        self.register_buffer("prototypes", F.normalize(members.T @ unit[centres]))
        for _ in range(rounds):
            believed = self.pseudo_labels(z, centres, labels)
            if whiten:
                sums = believed.T @ unit
                variances, axes = torch.linalg.eigh(unit.T @ unit - sums.T / believed.sum(0) @ sums)
                variances = variances.clamp(min=0)
                self.whitening = (
                    axes / (variances / variances.mean().clamp(min=1e-9) + SHRINKAGE).sqrt()
                )
            placed = self._placed(z)
            known, guessed = (
                F.normalize(members.T @ placed[centres]),
                F.normalize(believed.T @ placed),
            )
            self.prototypes = F.normalize(guessed + ANCHOR * known)

    def _placed(self, z: Tensor) -> Tensor:
        return F.normalize((F.normalize(z) - self.centre) @ self.whitening)

    def forward(self, z: Tensor) -> Tensor:
        return self._placed(z) @ self.prototypes.T

    def pseudo_labels(self, z: Tensor, centres: Tensor, labels: Tensor) -> Tensor:
        """Return class probabilities [N, C], with the supports' own labels in their rows."""
        return (self(z) / TEMPERATURE).softmax(1).index_put((centres,), F.one_hot(labels).to(z))


def left_out_accuracy(z: Tensor, labels: Tensor) -> Tensor:
    """Return the share of supports [k, d] that are nearest to their own class's other members."""
    unit, members = F.normalize(z), F.one_hot(labels).to(z)
    others = F.normalize(members.T @ unit - members[:, :, None] * unit[:, None], dim=2)
    alone = members.sum(0)[labels] == 1
    return (((others * unit[:, None]).sum(2).argmax(1) == labels) & ~alone).float().mean()


def assortativity(guessed: Tensor, edge_index: Tensor) -> Tensor:
    """Return how much oftener than by chance edges join equal classes [N]: 0 at random, 1 always."""
    ends = guessed[edge_index]
    chance = (ends[0].bincount() / max(ends.shape[1], 1)).square().sum()
    return (((ends[0] == ends[1]).float().mean() - chance) / (1 - chance)).nan_to_num(0.0)


def edges_help(
    own: Tensor, spread: Tensor, edge_index: Tensor, centres: Tensor, labels: Tensor
) -> bool:
    """Tell whether embeddings ``spread`` along the edges beat the nodes' ``own`` [N, d].

    Two signs are added, and neither needs a further label: the supports' gain in leave-one-out
    accuracy, and how assortative the edges are in the classes that features alone suggest.
    """
    own, spread = (F.normalize(z) - F.normalize(z).mean(0) for z in (own, spread))
    gain = left_out_accuracy(spread[centres], labels) - left_out_accuracy(own[centres], labels)
    guessed = SelfTrained(own, centres, labels, rounds=2)(own).argmax(1)
    return bool(gain + assortativity(guessed, edge_index) > MIN_ASSORTATIVITY)
