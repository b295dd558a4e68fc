"""One look for every figure, and one title and colour for each method."""

import re

import seaborn as sns
from matplotlib import rcParams

_COLOURS = sns.color_palette("colorblind")
BLUE, ORANGE, GREEN, RED, PURPLE, BROWN, PINK, GREY, YELLOW, SKY = _COLOURS
BLACK = (0.1, 0.1, 0.1)


def _darker(colour: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(0.55 * channel for channel in colour)


# In the order of the tables. The two papers' methods never share a figure, so they share colours.
METHODS = {
    "features-only": ("Features only", YELLOW),
    "label-propagation": ("Label propagation", BROWN),
    "prototypes": ("Prototypes", GREY),
    "gcn": ("GCN", GREEN),
    "gat": ("GAT", _darker(GREEN)),
    "gae": ("GAE", GREY),
    "dgi": ("DGI", BLUE),
    "graphcl": ("GraphCL", SKY),
    "graphprompt": ("GraphPrompt", PINK),
    "mdgpt": ("MDGPT", ORANGE),
    "gcope": ("GCOPE", _darker(ORANGE)),
    "bridge": ("BRIDGE", _darker(BLUE)),
    "mdgfm": ("MDGFM", PURPLE),
    "grace": ("GRACE", GREEN),
    "mvgrl": ("MVGRL", PURPLE),
    "dgi-jaccard": ("DGI-Jaccard", SKY),
    "dgi-svd": ("DGI-SVD", BROWN),
    "grv": ("GRV", ORANGE),
    "rgib-s": ("RGIB-S", PINK),
    "rgib-dgi": ("RGIB-DGI", YELLOW),
    "rgib": ("RGIB", RED),
    "sa2gfm": ("SA²GFM", RED),
    "rgib-plus": ("RGIB-plus†", BLACK),
    "sa2gfm-plus": ("SA²GFM-plus†", BLACK),
}
OURS = "† Ours, and in neither paper."
TITLES = {name: title for name, (title, _) in METHODS.items()}
PALETTE = dict(METHODS.values())

THREAT_TITLES = {
    "clean": "clean",
    "feature_noise": "support noise {:g}",
    "feature_noise_all": "noise on all {:g}",
    "edge_removal": "edge removal {:g}",
    "nettack_evasion": "evasion {:g}",
    "nettack_poisoning": "poisoning {:g}",
    "pgd": "PGD {:.0%}",
    "pgd_edges": "PGD edges {:.0%}",
    "pgd_features": "PGD features {:g}",
    "pgd_poisoning": "PGD {:.0%}, retrained",
    "feature_pgd": "white-box features {:g}",
    "minmax": "MinMax {:.0%}",
    "metattack": "Metattack {:.0%}",
    "clga": "CLGA {:.0%}",
    "pgd_evasion": "PGD evasion {:g}",
    "adaptive": "adaptive {:g}",
    "adaptive_features": "adaptive {:g} + features",
}


def threat_title(threat: str, budget: float) -> str:
    """Return a threat's title. ``"adaptive@gcn"`` is the adaptive attack that was made for GCN."""
    name, _, made_for = threat.partition("@")
    return THREAT_TITLES[name].format(budget) + f" from {TITLES.get(made_for, made_for)}" * bool(
        made_for
    )


def literal(text: object) -> str:
    """Return text that matplotlib draws as it is: no mathematics, and not hidden from a legend."""
    return re.sub("^_", " _", str(text).replace("$", r"\$"))


def use_style() -> None:
    """Set matplotlib's defaults."""
    sns.set_theme("notebook", "ticks", "colorblind", font_scale=0.85)
    rcParams.update(
        {
            "axes.spines.right": False,
            "axes.spines.top": False,
            "figure.autolayout": True,
            "figure.dpi": 90,
            "figure.figsize": (6, 3.2),
            "legend.frameon": False,
            "savefig.dpi": 130,
        }
    )
