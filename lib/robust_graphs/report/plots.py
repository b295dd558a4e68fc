"""The drawings that several notebooks share."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import networkx as nx
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from torch import Tensor
from torch_geometric.data import Data

from robust_graphs.data.edges import one_direction
from robust_graphs.report.style import GREY, PALETTE, RED, literal
from robust_graphs.report.tables import labelled


def layout(graph: Data) -> dict[int, Any]:
    """Return positions for a small graph's nodes."""
    drawing = nx.empty_graph(graph.num_nodes)
    drawing.add_edges_from(graph.edge_index.T.tolist())
    return nx.kamada_kawai_layout(drawing)


def draw_graph(
    graph: Data,
    ax: Axes,
    groups: Tensor | None = None,
    title: str = "",
    *,
    positions: Mapping[int, Any] | None = None,
    weights: Tensor | None = None,
    marked: Tensor | None = None,
    names: Sequence[Any] | None = None,
) -> None:
    """Draw a small graph with nodes coloured by ``groups`` [N] and named by ``names``.

    ``weights`` [E] set the edges' widths. The ``marked`` pairs [2, k] are dashed in red.
    """
    positions, edges = positions or layout(graph), graph.edge_index
    drawing = nx.empty_graph(graph.num_nodes)
    widths = 1.2 if weights is None else (3 * weights[edges[0] < edges[1]]).tolist()
    pairs = one_direction(edges).T.tolist()
    nx.draw_networkx_edges(drawing, positions, pairs, widths, [GREY], ax=ax)
    if marked is not None:
        nx.draw_networkx_edges(drawing, positions, marked.T.tolist(), 2.2, [RED], "--", ax=ax)
    shades = [
        sns.set_hls_values(colour, l=0.68, s=0.6) for colour in sns.color_palette("colorblind")
    ]
    shades[7] = (0.85, 0.85, 0.85)  # the palette's grey has no hue to lighten
    colours = ["white"] if groups is None else [shades[g % len(shades)] for g in groups.tolist()]
    size = 330 if graph.num_nodes <= 20 else 110
    nx.draw_networkx_nodes(drawing, positions, None, size, colours, edgecolors="0.25", ax=ax)
    shown = dict(enumerate(range(graph.num_nodes) if names is None else names))
    nx.draw_networkx_labels(drawing, positions, shown, font_size=9, ax=ax)
    ax.set(title=title)
    ax.margins(0.08)
    ax.set_axis_off()


def method_palette(methods: Sequence[str]) -> dict[str, Any]:
    """Return each method's own colour, and spare ones for variants and users' methods."""
    spare = cycle(sns.color_palette("dark")[n] for n in (0, 2, 4, 9, 7, 8, 5, 6))  # none near red
    return {method: PALETTE.get(method) or next(spare) for method in methods}


def threat_bars(records: pd.DataFrame, label: str = "accuracy (%)") -> Figure:
    """Draw a panel for each dataset, with a bar for each method under each threat, ± one deviation."""
    data = labelled(records)
    data["Method"] = data.Method.cat.rename_categories(literal)
    data["Dataset"] = data.Dataset.cat.rename_categories(literal)
    groups = data.Threat.nunique() * (data.Method.nunique() + 1)
    grid = sns.catplot(
        data,
        kind="bar",
        x="Threat",
        y="value",
        hue="Method",
        row="Dataset",
        palette=method_palette(list(data.Method.cat.categories)),
        errorbar="sd",
        err_kws={"linewidth": 1},
        saturation=1,
        height=2.5,
        aspect=min(max(groups / 8, 2.2), 3.6),
    )
    return grid.set_axis_labels("", label).set_titles("{row_name}").figure


def scatter_classes(
    xy: Any, classes: Any, ax: Axes, title: str = "", names: Sequence[str] = ()
) -> None:
    """Draw points [n, 2] coloured by class, with a legend if the classes have ``names``."""
    count = max(len(names), int(max(classes)) + 1)
    colours = sns.color_palette(
        "colorblind" if count <= 10 else "husl" if count > 20 else "tab20", count
    )
    size = min(max(9000 / len(xy), 4), 40)
    ax.scatter(
        xy[:, 0], xy[:, 1], size, [colours[c] for c in classes], linewidths=0, rasterized=True
    )
    ax.set(title=title, xticks=[], yticks=[], xlabel="UMAP 1", ylabel="UMAP 2")
    if 0 < len(names) <= 20:
        handles = [
            Patch(color=c, label=literal(name)) for c, name in zip(colours, names, strict=True)
        ]
        ax.legend(handles=handles, loc="center left", bbox_to_anchor=(1, 0.5))
