"""Sentences that describe a node's place in the encoding tree (SA²GFM §4.1)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from robust_graphs.data.transforms import shuffled
from robust_graphs.data.validation import check_choice

FORMS = ("cluster", "node", "random")
LISTED_MEMBERS = 3


@dataclass(frozen=True)
class Prompts:
    """The distinct ``texts``, and ``of_node`` [N], which says whose is which."""

    texts: list[str]
    of_node: Tensor

    def __getitem__(self, node: int) -> str:
        return self.texts[self.of_node[node]]


def structural_prompts(clusters: Tensor, form: str = "cluster", seed: int = 0) -> Prompts:
    """Write a prompt for every node, given its cluster [N].

    ``"node"`` is the paper's template. ``"cluster"`` leaves out the node's own id, so a cluster's
    members share a prompt, as do all isolated nodes. ``"random"`` deals those out at random, as a
    control. Ids come from a seeded shuffle, and a cluster is named after its lowest one, so that it
    keeps its name when the graph changes elsewhere.
    """
    check_choice(form, FORMS, "prompt form")
    alias, cluster_of = shuffled(len(clusters), seed), clusters.tolist()
    members: dict[int, list[int]] = {}
    for name, node in enumerate(alias.argsort().tolist()):
        members.setdefault(cluster_of[node], []).append(name)

    def describe(name: int, names: list[int]) -> str:
        if form != "node" and len(names) == 1:
            return "This node is alone in its cluster."
        subject = f"Node {name}" if form == "node" else "This node"
        listed = ", ".join(map(str, names[:LISTED_MEMBERS]))
        return (
            f"{subject} belongs to cluster {names[0]}, "
            f"which contains {len(names)} nodes, including {listed}."
        )

    numbers: dict[str, int] = {}
    sentences = map(describe, alias.tolist(), (members[cluster] for cluster in cluster_of))
    of_node = torch.tensor([numbers.setdefault(sentence, len(numbers)) for sentence in sentences])
    if form == "random":
        of_node = of_node[shuffled(len(of_node), seed + 1)]
    opening = f"There are {len(members)} structural clusters."
    return Prompts([f"{opening} {sentence}" for sentence in numbers], of_node)
