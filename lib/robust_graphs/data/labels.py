"""From a column of labels, which may be text and may have gaps, to class numbers."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from robust_graphs.data.limits import InputError
from robust_graphs.data.tables import Table, lookalikes

MISSING = ("", "?", "-", "na", "n/a", "#n/a", "nan", "null")
WHOLE = re.compile(r"(-?\d+)(\.0*)?")
MAX_CLASSES = 1000


def is_missing(values: Collection[str], markers: Collection[str]) -> np.ndarray:
    """Mark the cells that stand for no value, in any letter case."""
    folded = {"", *(str(marker).casefold() for marker in markers)}
    return np.array([value.casefold() in folded for value in values], dtype=bool)


def read_labels(
    table: Table, column: str, missing: Collection[str] | None, min_labels: int
) -> tuple[np.ndarray, list[str], list[str]]:
    """Return each row's class [N], -1 for none; the classes' names; and the markers taken as none.

    Unless ``missing`` says otherwise, -1 is such a marker among the classes 0, 1, 2 and so on.
    """
    cells = table.cells[column].str.normalize("NFC")
    written = pd.Series(cells.unique())
    blank = is_missing(written, MISSING if missing is None else missing)
    whole = [WHOLE.fullmatch(name) for name in written[~blank]]
    spelling = dict(zip(written[~blank], written[~blank], strict=True))
    names = sorted(spelling)
    if all(whole):
        spelling = {match[0]: match[1] for match in whole if match}
        names = sorted(set(spelling.values()), key=lambda name: (int(name), name))
        if missing is None and len(names) > 2 and names[0] == "-1":
            names = names[1:]
    y = pd.Index(names, dtype=object).get_indexer(cells.map(spelling).astype(object))

    def fault(number: int, problem: str) -> InputError:
        return table.error(cells.index[y == number][0], f"the class {names[number]!r} {problem}")

    sizes = np.bincount(y[y >= 0], minlength=len(names))
    if not 2 <= len(names) <= MAX_CLASSES:
        raise InputError(
            f"{table.where}: {column!r} has {len(names):,} different values, and a label needs 2 to "
            f"{MAX_CLASSES:,}. Label more nodes, or set label to another column."
        )
    if twins := lookalikes(names):
        twins.sort(key=sizes.__getitem__)
        raise fault(
            twins[0],
            f"differs from {names[twins[-1]]!r} only in case or spaces. Spell them alike, or rename one.",
        )
    if sizes.min() < min_labels:
        raise fault(
            int(sizes.argmin()),
            f"has only {sizes.min()} of the {min_labels} labels that a class needs. Correct its "
            "spelling, label more of its nodes, blank it, or lower min_labels.",
        )
    return y, names, sorted(set(cells[y < 0]) - {""})
