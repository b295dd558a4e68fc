"""Which graphs a target's methods pretrain on."""

import functools

from torch_geometric.data import Data

from robust_graphs.data.catalogue import BUNDLED_NAMES, CATALOGUE, PAPER_SOURCES, load

_STAND_INS = {dataset.stands_in_for: name for name, dataset in CATALOGUE.items()}


def mirrored(name: str) -> str:
    """Return the dataset that our own runs put in the place of one of the paper's."""
    return _STAND_INS.get(name, name)


# Table C.2, with a stand-in for each dataset that is hard to get.
MIRRORED_SOURCES = {
    mirrored(target): tuple(map(mirrored, sources)) for target, sources in PAPER_SOURCES.items()
}


def setting(target: str, sources: tuple[str, ...]) -> str:
    """Return the paper's name for a transfer: whether any source is of the target's own domain."""
    shared = CATALOGUE[target].domain in {CATALOGUE[source].domain for source in sources}
    return "cross-dataset" if shared else "cross-domain"


@functools.cache
def _width(name: str) -> int:
    return load(name).num_features


def other_bundled_names(graph: Data) -> list[str]:
    """Name the bundled graphs that are not this one, nor a cut, reordered or attacked copy of it."""
    own = str(graph.get("name", "")).removesuffix("-planetoid")
    return [name for name in BUNDLED_NAMES if name != own and _width(name) != graph.num_features]
