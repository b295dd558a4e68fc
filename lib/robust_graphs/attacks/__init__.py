"""Attacks on graphs. Each returns ``Edits`` and leaves its input alone."""

from robust_graphs.attacks.adaptive import grbcd, prbcd
from robust_graphs.attacks.contrastive import clga
from robust_graphs.attacks.edits import Edits
from robust_graphs.attacks.features import feature_pgd
from robust_graphs.attacks.meta import metattack
from robust_graphs.attacks.noise import feature_noise, random_flips, remove_edges
from robust_graphs.attacks.surrogate import Surrogate, fit_surrogate
from robust_graphs.attacks.targeted import nettack
from robust_graphs.attacks.topology import minmax, pgd_topology
from robust_graphs.attacks.white_box import white_box

__all__ = [
    "Edits",
    "Surrogate",
    "clga",
    "feature_noise",
    "feature_pgd",
    "fit_surrogate",
    "grbcd",
    "metattack",
    "minmax",
    "nettack",
    "pgd_topology",
    "prbcd",
    "random_flips",
    "remove_edges",
    "white_box",
]
