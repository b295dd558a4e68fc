"""Tables as people save them. Every cell is read as text, so that no id is ever altered."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from robust_graphs.data import limits
from robust_graphs.data.limits import InputError, check_file, check_size, read_text

SEPARATORS = "\t;,|"
PREAMBLE = 30  # rows in which to look for the header
COMMENT = re.compile(r"([#%]+|//)(\s|$)|sep=.?$")


def key(name: object) -> str:
    """Return a column's name without what people vary: case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


def folded(text: str) -> str:
    """Return text without the differences that a reader would not notice or mean: case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def lookalikes(names: list[str]) -> list[int]:
    """Return the places of the first two names that are equal once folded, or none."""
    seen: dict[str, int] = {}
    for place, name in enumerate(names):
        if (first := seen.setdefault(folded(name), place)) != place:
            return [first, place]
    return []


def as_text(value: Any) -> str:
    """Return a cell as it would be typed: 7.0 as ``7``, and nothing for a missing value."""
    if isinstance(value, str):
        return value.strip()
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating) and abs(float(value)) < 2**53 and value == int(value):
        return str(int(value))
    return str(value)


@dataclass(frozen=True)
class Table:
    """Text ``cells``, indexed by their row numbers in ``where``. Columns are named once ``headed``."""

    cells: pd.DataFrame
    where: str
    headed: bool = False

    def error(self, row: object, problem: str) -> InputError:
        return InputError(f"{self.where}, row {row}: {problem}")

    def row_naming(self, names: Collection[str], needed: int = 1) -> int | None:
        """Return the position of the first of the top rows that holds ``needed`` of these keys."""
        rows = enumerate(self.cells[:PREAMBLE].to_numpy())
        return next((n for n, row in rows if len({*map(key, row)} & {*names}) >= needed), None)

    def with_header(self, position: int | None) -> "Table":
        """Name the columns after a row, dropping those above it; or, with None, number them from 1."""
        if position is None:
            names, cells = [str(n + 1) for n in range(self.cells.shape[1])], self.cells
        else:
            names, cells = list(self.cells.iloc[position]), self.cells[position + 1 :]
            names = [name or f"Unnamed: {n}" for n, name in enumerate(names)]
            if repeated := [name for name, count in Counter(names).items() if count > 1]:
                problem = f"two columns are called {repeated[0]!r}. Rename one."
                raise self.error(self.cells.index[position], problem)
            again = cells[cells.iloc[:, 0] == self.cells.iloc[position, 0]]
            cells = cells.drop(again.index[(again == self.cells.iloc[position]).all(axis=1)])
        if cells.empty:
            raise InputError(f"{self.where} has a header but no rows. Export or copy it again.")
        return replace(self, cells=cells.set_axis(names, axis=1), headed=True)

    def find(self, names: Iterable[str]) -> str | None:
        """Return the column that has the first of these keys."""
        by_key = {key(column): column for column in reversed(self.cells.columns)}
        return next((by_key[name] for name in names if name in by_key), None)

    def column(self, name: str | int, option: str) -> str:
        """Return the column that a user means: by name in any case, or by its position from 1."""
        columns = list(self.cells.columns)
        if name in columns:
            return str(name)
        if isinstance(name, int) and 0 < abs(name) <= len(columns):
            return columns[name - (name > 0)]
        if len(alike := [column for column in columns if key(column) == key(name)]) == 1:
            return alike[0]
        listed = ", ".join(map(repr, columns[:12])) + ", …" * (len(columns) > 12)
        raise InputError(f"{self.where} has no column {name!r}. Set {option} to one of: {listed}.")


def _split(text: str, separator: str) -> Iterator[list[str]]:
    source = text.expandtabs(1) if separator == " " else text
    lines = (line.strip() + "\n" if separator == " " else line for line in io.StringIO(source))
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t")


def _layout(text: str) -> tuple[str, int, int]:
    """Return the separator, the number of columns, and how many rows stand above the table."""
    sample, options = text[: 2**20], []
    for separator in SEPARATORS + " ":
        try:
            rows = list(islice(_split(sample, separator), 500))
        except csv.Error:  # a quote that only another separator closes
            continue
        widths = {n: len(row) for n, row in enumerate(rows) if any(cell.strip() for cell in row)}
        widths = {
            n: w
            for n, w in widths.items()
            if n > PREAMBLE or not COMMENT.match(rows[n][0] + " " * (separator == " "))
        }
        if not widths:
            continue
        lower = list(widths.values())[(len(widths) - 1) // 2 :]
        width, count = max(Counter(lower).items(), key=lambda pair: pair[::-1])
        fitting = [n for n, own in widths.items() if own == width]
        # A header may be wider than its rows, or lack their last comma. But split at spaces, a wider
        # row of words is a title.
        start = min(
            n
            for n, own in widths.items()
            if own == width
            or (own > width and (separator != " " or not any(map(str.isalpha, rows[n]))))
            or (own == width - 1 > 1 and not rows[fitting[0]][-1])
        )
        usable = width > 1 and 2 * count >= len(lower)
        options.append(((usable, separator != " ", len(fitting)), (separator, width, start)))
    return max(options, key=lambda option: option[0])[1] if options else (",", 0, 0)


def _delimited(path: Path) -> pd.DataFrame:
    text = read_text(path)
    separator, width, start = _layout(text)
    if width == 0:
        raise InputError(f"{path} has no rows that can be read. Export or copy it again.")
    check_size(str(path), text.count("\n"), limits.MAX_EDGES, "rows")
    lengths = np.fromiter(map(len, islice(_split(text, separator), start, None)), int)
    cells = pd.read_csv(
        io.StringIO(text),
        sep=r"\s+" if separator == " " else separator,
        names=range(lengths.max()),
        skiprows=start,
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=separator != "\t",
    )
    cells.index += start + 1
    uneven, last_is_used = cells[lengths != width], any(cells[width - 1])
    for row, length, values in zip(
        uneven.index, lengths[lengths != width], uneven.to_numpy(), strict=True
    ):
        cut = length < width and last_is_used
        if row > start + 1 and (cut or any(values[width:])) and any(v.strip() for v in values):
            cause = "is cut off or lacks a cell" if cut else "has a separator that needs quotes"
            raise InputError(
                f"{path}, row {row}: {length} cells where the other rows have {width}, so it {cause}. "
                "Complete or delete the row."
            )
    return cells


def _sheet(path: Path, sheet: str | None) -> pd.DataFrame:
    with pd.ExcelFile(check_file(path), engine="openpyxl") as book:
        names = {key(name): name for name in book.sheet_names}
        if len(names) > 1 and key(sheet) not in names:
            raise InputError(
                f"{path} has the sheets {', '.join(book.sheet_names)}. Name the one to read {sheet!r}, "
                "or save it in a file of its own."
            )
        cells = pd.read_excel(
            book, names.get(key(sheet), 0), header=None, dtype=object, na_filter=False
        )
    return cells.set_axis(cells.index + 1)


def _parquet(path: Path) -> pd.DataFrame:
    from pyarrow import parquet

    check_size(
        str(path), parquet.read_metadata(check_file(path)).num_rows, limits.MAX_EDGES, "rows"
    )
    return pd.read_parquet(path, dtype_backend="numpy_nullable")  # no id becomes a float


def _with_vectors_spread(frame: pd.DataFrame, where: str) -> pd.DataFrame:
    """Give each element of a column of vectors a column of its own."""
    pieces = []
    for name, values in frame.items():
        first = values.dropna()[:1]
        if values.dtype == object and len(first) and np.ndim(first.iloc[0]) == 1:
            vectors: list[Any] = [np.asarray(v).tolist() if np.ndim(v) else [] for v in values]
            if len(set(map(len, vectors)) - {0}) > 1:
                raise InputError(
                    f"{where}: the lists in column {name!r} differ in length. Pass them as features, "
                    "in a dict from node to list."
                )
            values = pd.DataFrame(vectors, frame.index).add_prefix(f"{name} ")
        pieces.append(values)
    return pd.concat(pieces, axis=1)


def _texts(frame: pd.DataFrame) -> pd.DataFrame:
    columns = []
    for _, values in frame.items():
        codes, distinct = pd.factorize(values)  # few distinct values, as a rule
        columns.append(np.array([*map(as_text, distinct.tolist()), ""], dtype=object)[codes])
    return pd.DataFrame(np.stack(columns, axis=1), frame.index, frame.columns, dtype=object)


def from_frame(frame: pd.DataFrame, where: str) -> Table:
    """Return a data frame as a table. An index that is not just row numbers becomes a column."""
    if frame.empty:
        raise InputError(f"{where} is empty.")
    if frame.index.name or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(names=frame.index.name or "node", allow_duplicates=True)
    frame = _with_vectors_spread(frame.set_axis(range(1, len(frame) + 1)), where)
    names = pd.DataFrame([list(map(str, frame.columns))], dtype=object)
    cells = _texts(frame.set_axis(names.columns, axis=1))
    return Table(pd.concat([names, cells]), where).with_header(0)


def read_table(source: str | Path | pd.DataFrame, role: str) -> Table:
    """Read the ``role`` table from a frame, Parquet, xlsx or delimited text, without empty rows.

    Of a workbook with several sheets, that is the sheet called ``role``.
    """
    if isinstance(source, pd.DataFrame):
        return from_frame(source, f"The {role} table")
    path = Path(source).expanduser()
    suffix = path.suffix.lower()
    try:
        if suffix in (".parquet", ".pq"):
            return from_frame(_parquet(path), str(path))
        cells = _texts(_sheet(path, role) if suffix in (".xlsx", ".xlsm") else _delimited(path))
    except InputError:
        raise
    except Exception as error:  # each parser has errors of its own
        raise InputError(
            f"{path} is cut off or damaged ({error}). Export or copy it again."
        ) from error
    filled = (cells != "").to_numpy()
    rows = filled.any(1)
    # A title saved from a spreadsheet has the table's width, but fills only one cell.
    rows[: (filled[:PREAMBLE].sum(1) > 1).argmax()] = False
    if not rows.any():
        raise InputError(f"{path} has only empty cells. Export or copy it again.")
    return Table(cells.loc[rows, filled[rows].any(0)], str(path))
