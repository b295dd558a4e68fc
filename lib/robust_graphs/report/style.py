"""One look for every figure, and one title and colour for each method."""

import seaborn as sns
from matplotlib import rcParams

_COLOURS = sns.color_palette("colorblind")
BLUE, ORANGE, GREEN, RED, PURPLE, BROWN, PINK, GREY, YELLOW, SKY = _COLOURS

# In the order of the tables. The two papers' methods never share a figure, so they share colours.
METHODS = {
    "features-only": ("Features only", YELLOW),
    "prototypes": ("Prototypes", GREY),
    "gcn": ("GCN", GREEN),
    "gae": ("GAE", GREY),
    "dgi": ("DGI", BLUE),
    "grace": ("GRACE", GREEN),
    "mvgrl": ("MVGRL", PURPLE),
    "dgi-jaccard": ("DGI-Jaccard", SKY),
    "dgi-svd": ("DGI-SVD", BROWN),
    "grv": ("GRV", ORANGE),
    "rgib-s": ("RGIB-S", PINK),
    "rgib-dgi": ("RGIB-DGI", YELLOW),
    "rgib": ("RGIB", RED),
    "sa2gfm": ("SA²GFM", RED),
}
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
}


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
