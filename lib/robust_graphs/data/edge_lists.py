"""An edge list, with or without a table of the nodes."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from robust_graphs.data.limits import MAX_NODES, InputError, check_size
from robust_graphs.data.raw_graph import RawGraph, positions
from robust_graphs.data.tables import Table, key, lookalikes

Column = str | int | None

SOURCES = (
    "source",
    "src",
    "from",
    "id1",
    "node1",
    "sourceid",
    "fromid",
    "fromnodeid",
    "nodea",
    "citing",
)
TARGETS = (
    "target",
    "dst",
    "to",
    "id2",
    "node2",
    "targetid",
    "toid",
    "tonodeid",
    "nodeb",
    "cited",
    "dest",
)
IDS = ("id", "nodeid", "node")
WEIGHTS = ("weight", "weights")
TOTALS = ("total", "grandtotal", "sum")
NUMBER = re.compile(r"[+-]?\d+(\.\d*)?")


def _named(*columns: Column) -> list[str]:
    return [key(column) for column in columns if isinstance(column, str) and not column.isdigit()]


def _starts_with_header(edges: Table, known: pd.Index | None) -> bool:
    """Tell whether a first row of no familiar name is a header or an edge."""
    first, rest = edges.cells.iloc[0, :2], edges.cells.iloc[1:, :2]
    if all(map(NUMBER.fullmatch, first)):
        return False
    if known is not None:
        return not first.isin(known).any()
    if len(rest) and all(map(NUMBER.fullmatch, rest[:1000].to_numpy().flat)):
        return True
    if rest.isin(list(first)).any(axis=None):
        return False
    raise edges.error(
        edges.cells.index[0],
        f"{' and '.join(map(repr, first))} could be a header or an edge. Set source and target to "
        "those names if they are a header, and to 1 and 2 if they are an edge.",
    )


def edge_columns(
    edges: Table, source: Column, target: Column, known: pd.Index | None
) -> tuple[Table, list[str]]:
    """Return the table with its header settled, and the columns of the edges' two ends."""
    if edges.cells.shape[1] < 2:
        raise edges.error(
            edges.cells.index[0],
            "an edge needs two cells. Separate them by commas, tabs or spaces.",
        )
    if (source is None) != (target is None):
        raise InputError("Name both the source and the target column, or neither.")
    has_header = edges.headed
    if not edges.headed:
        named = _named(source, target)
        position = edges.row_naming(named or SOURCES + TARGETS, needed=2)
        if position is None and (named or (source is None and _starts_with_header(edges, known))):
            position = 0
        edges, has_header = edges.with_header(position), position is not None
    if source is not None and target is not None:
        return edges, [edges.column(source, "source"), edges.column(target, "target")]
    if (start := edges.find(SOURCES)) and (end := edges.find(TARGETS)):
        return edges, [start, end]
    others = [c for c in edges.cells if key(c) not in WEIGHTS and not c.startswith("Unnamed: ")]
    if not 2 <= len(others) <= (2 if has_header else 4):
        raise InputError(
            f"{edges.where} has the columns {', '.join(edges.cells.columns[:12])}. Say which two hold "
            "an edge's ends, with source and target."
        )
    return edges, others[:2]


def node_rows(nodes: Table, id_column: Column, label: Column, seen: set[str]) -> tuple[Table, str]:
    """Return a table of nodes with its header settled, and its column of ids.

    ``seen`` are ids that occur elsewhere: a first row that starts with one is no header.
    """
    if not nodes.headed:
        named = _named(id_column, label)
        position = nodes.row_naming(named or IDS, needed=max(len(named), 1))
        first = nodes.cells.iloc[0, 0]
        if position is None and (named or not (first in seen or NUMBER.fullmatch(first))):
            position = 0
        nodes = nodes.with_header(position)
    if id_column is not None:
        column = nodes.column(id_column, "id")
    else:
        column = nodes.find(IDS) or _likeliest_ids(nodes, seen)
    first = nodes.cells.iloc[-1, 0]
    if key(first) in TOTALS and first not in seen:  # a spreadsheet's last row
        nodes = replace(nodes, cells=nodes.cells[:-1])
    ids = nodes.cells[column]
    if (blank := ids == "").any():
        raise nodes.error(
            ids.index[blank][0], f"{column!r} is empty. Give the node an id, or delete the row."
        )
    if (again := ids.duplicated()).any():
        name = ids[again].iloc[0]
        raise nodes.error(
            ids.index[again][0],
            f"the id {name!r} is already in row {ids.index[ids == name][0]}. Merge the two rows, or "
            f"set id to another column than {column!r}.",
        )
    return nodes, column


def _likeliest_ids(nodes: Table, seen: set[str]) -> str:
    """Return the first column, unless it only numbers the rows and the second names the nodes."""
    first, *others = nodes.cells.columns[:2]
    if first.startswith("Unnamed: ") and others and seen and seen <= set(nodes.cells[others[0]]):
        return others[0]
    return first


def _in_order(ids: set[str]) -> list[str]:
    return sorted(ids, key=lambda name: (len(name) if name.isdigit() else np.inf, name))


def read_edge_list(
    edges: Table,
    nodes: Table | None,
    columns: dict[str, Column],
    add_unknown: bool,
    further_ids: set[str],
) -> RawGraph:
    """Join an edge list to its nodes. ``columns`` names ``source``, ``target``, ``id`` and ``label``.

    Without a node table, the nodes are the edges' ends and ``further_ids``, in order.
    """
    listed = None
    if nodes is not None:
        seen = set(edges.cells.iloc[0 if edges.headed else 1 :, :2].to_numpy().flat)
        seen -= {
            name
            for name in edges.cells[:30].to_numpy().flat
            if key(name) in SOURCES + TARGETS + IDS
        }
        nodes, id_column = node_rows(nodes, columns["id"], columns["label"], seen)
        listed = pd.Index(nodes.cells[id_column], dtype=object)
    edges, ends = edge_columns(
        edges, columns["source"], columns["target"], None if add_unknown else listed
    )
    if (blank := (edges.cells[ends] == "").any(axis=1)).any():
        raise edges.error(
            blank.idxmax(), "an end of the edge is missing. Complete or delete the row."
        )

    named = set(edges.cells[ends].to_numpy().flat)
    ids = [] if listed is None else list(listed)
    if listed is None or add_unknown:
        ids += _in_order((named | further_ids) - set(ids))
        if (twins := lookalikes(ids)) and twins[1] >= (0 if listed is None else len(listed)):
            first, second = (ids[place] for place in twins)
            raise edges.error(
                (edges.cells[ends] == second).any(axis=1).idxmax(),
                (
                    f"{second!r} differs from {first!r} only in case, spaces or encoding. Spell them "
                    "alike, or list both in a table of nodes."
                ),
            )
    check_size(edges.where, len(ids), MAX_NODES, "nodes")
    remedy, table = "Add a row for it, or set add_unknown to add such nodes without data.", None
    if nodes is not None:
        if not named <= set(ids) and (
            better := [c for c in nodes.cells if named <= set(nodes.cells[c])]
        ):
            remedy = f"Its column {better[0]!r} has every node of the edges, so set id to that."
        rows = nodes.cells.drop(columns=id_column)
        added = pd.DataFrame("", ["(added)"] * (len(ids) - len(rows)), rows.columns, dtype=object)
        table = replace(nodes, cells=pd.concat([rows, added]))
    index, where = pd.Index(ids, dtype=object), nodes.where if nodes else ""
    cells = edges.cells[ends].stack().droplevel(1)  # row by row, so that the first fault is named
    raw = RawGraph(
        edges.where, ids, positions(cells, index, edges, where, remedy).reshape(-1, 2).T, table
    )

    if weight := edges.find(WEIGHTS):
        written = edges.cells[weight].replace("", "1").str.replace(",", ".")
        weights = pd.to_numeric(written, errors="coerce")
        if (wrong := ~(weights >= 0)).any():
            raise edges.error(
                wrong.idxmax(),
                f"the weight {edges.cells[weight][wrong].iloc[0]!r} is not a number from 0. The models "
                "take every edge to mean likeness, so correct or delete the row.",
            )
        raw.drop_weights(weights.to_numpy(float))
    if unused := [column for column in edges.cells if column not in (*ends, weight)]:
        raw.notes.append(f"Edge columns not used: {', '.join(unused)}")
    return raw
