"""Features in a file of their own: (node, feature, value) rows, or a JSON list for each node."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from robust_graphs.data.edge_lists import IDS, NUMBER
from robust_graphs.data.limits import InputError, check_features_fit, read_text
from robust_graphs.data.numbers import Ambiguous, parse_numbers
from robust_graphs.data.raw_graph import RawGraph, positions
from robust_graphs.data.tables import Table, as_text

ENTRY = ["node", "feature", "value"]
VALUES = ("value", "count")
FEATURES = ("feature", "featureid", "word", "term", "attribute")


def read_lists(path: Path) -> dict[str, Any]:
    """Read a JSON object from node to list."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        names = pd.Index([name for name, _ in pairs])
        if names.has_duplicates:
            raise InputError(f"{path} lists {names[names.duplicated()][0]!r} twice. Merge the two.")
        return dict(pairs)

    try:
        lists = json.loads(read_text(path), object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, row {error.lineno}: the JSON is cut off or damaged ({error.msg}). Export it again."
        ) from error
    if not isinstance(lists, dict):
        raise InputError(f'{path} must map each node to its features, like {{"a": [3, 17]}}.')
    return lists


def entries_of_lists(lists: Mapping[Any, Any], where: str) -> Table:
    """Return the entries of lists that name a node's features, or that are its feature vector."""
    for node, items in lists.items():
        if not isinstance(items, list | tuple | np.ndarray) or not all(map(np.isscalar, items)):
            raise InputError(
                f"{where}: the features of {node!r} must be a list of numbers or words."
            )
    items, lengths = (
        [i for own in lists.values() for i in own],
        [len(own) for own in lists.values()],
    )
    if not items:
        raise InputError(f"{where} lists no feature. Leave it out to get structural features.")
    nodes = np.repeat(np.array([*map(as_text, lists)], dtype=object), lengths)
    numeric, even = not any(isinstance(item, str) for item in items), len(set(lengths)) == 1
    vectors = numeric and any(
        item % 1 or item < 0 or (even and isinstance(item, float | np.floating)) for item in items
    )
    if numeric and even and not vectors:
        vectors = any(len(set(own)) < len(own) for own in lists.values())
        if not vectors:
            raise InputError(
                f"{where}: equally long lists of whole numbers could be vectors or feature ids. "
                'Write vectors with a decimal point (3.0), and ids in quotes ("3").'
            )
    if vectors and not even:
        raise InputError(f"{where}: the feature vectors differ in length. Make them equally long.")
    features = np.tile(np.arange(lengths[0]), len(lists)) if vectors else items
    entries = {
        "node": nodes,
        "feature": [*map(as_text, features)],
        "value": items if vectors else 1,
    }
    rows = np.repeat(np.arange(1, len(lists) + 1), lengths)
    return Table(pd.DataFrame(entries, rows, dtype=object), where, headed=True)


def entries_of_rows(table: Table) -> Table | None:
    """Return a table as (node, feature, value) entries, or None if it has a row for each node."""
    named = table
    if not table.headed:
        position = table.row_naming(FEATURES + IDS)
        if position is None and not NUMBER.fullmatch(table.cells.iloc[0, -1]):
            position = None if table.cells.iloc[1:, 0].eq(table.cells.iloc[0, 0]).any() else 0
        named = table.with_header(position)
    node = named.find(IDS) or named.cells.columns[0]
    feature = named.find(FEATURES)
    value, narrow = named.find(VALUES), named.cells.shape[1] in (2, 3)
    if not ((feature and value) or (narrow and (feature or not named.cells[node].is_unique))):
        return None
    order = list(dict.fromkeys([node, *filter(None, [feature, feature and value]), *named.cells]))[
        :3
    ]
    cells = named.cells[order].set_axis(ENTRY[: len(order)], axis=1)
    return Table(cells.reindex(columns=ENTRY, fill_value="1"), table.where, headed=True)


def attach_entries(raw: RawGraph, entries: Table, decimal: str | None) -> None:
    """Make the entries the graph's feature matrix. Features that are whole numbers are its columns."""
    cells, ids = entries.cells, pd.Index([*map(as_text, raw.ids)], dtype=object)
    rows = positions(cells.node, ids, entries, "the graph", "Add the node, or delete its features.")
    codes, written = pd.factorize(cells.value)
    try:
        values = parse_numbers([*map(str, written)], decimal)[codes]
    except Ambiguous as error:
        place, remedy = error.args
        raise entries.error(
            cells.index[codes == place][0], f"{written[place]!r} {remedy}"
        ) from error
    if (wrong := ~np.isfinite(values) | (cells.feature == "").to_numpy()).any():
        problem = "it needs a feature, and a value like 0.5. Correct or delete it."
        raise entries.error(cells.index[wrong][0], problem)
    columns, names = pd.factorize(cells.feature, sort=True)
    if all(name.isdecimal() for name in names):
        check_features_fit(entries.where, len(ids), width := max(map(int, names)) + 1)
        columns = np.array([*map(int, names)])[columns]
    else:
        check_features_fit(entries.where, len(ids), width := len(names))
        raw.matrix_columns = list(names)
    distinct = pd.DataFrame(
        {"row": rows, "column": columns, "value": values}, cells.index
    ).drop_duplicates()
    if (again := distinct.duplicated(["row", "column"]).to_numpy()).any():
        problem = "an earlier row gives this node's feature another value. Keep one of them."
        raise entries.error(distinct.index[again][0], problem)
    raw.matrix = sp.csr_array((distinct.value, (distinct.row, distinct.column)), (len(ids), width))
