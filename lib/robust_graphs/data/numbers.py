"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Sequence
from itertools import takewhile

import numpy as np
import pandas as pd

ORNAMENTS = re.compile(r"[\s'’$€£¥%]")
DATE = re.compile(
    r"(\d{1,4}|[A-Za-z]{3,9})[ ./-]+(\d{1,2}|[A-Za-z]{3,9})[ ./,-]+(\d{1,4})([ T]\d\d?:.*)?"
)
DATE_ORDERS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y")
GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\{other}\d*)?")
    for mark, other in (",.", ".,")
}


class Ambiguous(ValueError):
    """Its arguments are the place of a value that can be read in two ways, and what to do."""


def _float(text: str) -> float:
    try:
        return float(text) if "_" not in text else np.nan
    except ValueError:
        return np.nan


def _decimal_mark(values: Sequence[str]) -> str:
    commas = [
        value
        for value in values
        if "," in value and re.fullmatch(r"[+-]?[\d.,]+([eE][+-]?\d+)?", value)
    ]
    if any(not GROUPED[","].fullmatch(value) for value in commas):
        return ","
    if commas and not any("." in value or value.count(",") > 1 for value in values):
        remedy = "has a comma that could mark thousands or decimals. Set decimal to ',' or '.'."
        raise Ambiguous(values.index(commas[0]), remedy)
    return "."


def _days(dates: list[str]) -> np.ndarray | None:
    """Return the days since 1970 of dates written as three words, if one order fits them all."""
    orders = [*DATE_ORDERS, *(order.replace("Y", "y") for order in DATE_ORDERS)]
    readings = (pd.to_datetime(dates, format=order, errors="coerce") for order in orders)
    fitting = [reading for reading in readings if not reading.hasnans]
    for other in fitting[1:]:
        if (differ := other != fitting[0]).any():
            remedy = (
                "could have its day or its month first. Write the dates as 2024-12-31, or "
                "ignore the column."
            )
            raise Ambiguous(int(differ.argmax()), remedy)
    return (
        ((fitting[0] - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy(float) if fitting else None
    )


def parse_numbers(values: Sequence[str], decimal: str | None = None) -> np.ndarray:
    """Return the values as numbers, NaN where one is none. Dates become days.

    >>> parse_numbers(["1.234,5", "€ 2,5", "−3", "many"])
    array([1234.5,    2.5,   -3. ,    nan])
    """
    if decimal != ",":
        plain = np.array([*map(_float, values)])
        if not np.isnan(plain).any():
            return plain
    dates = [
        " ".join(date.groups()[:3]) for date in takewhile(bool, map(DATE.fullmatch, values)) if date
    ]
    if len(dates) == len(values) and (days := _days(dates)) is not None:
        return days
    bare = [re.sub(r"^\((.*)\)$|^−(.*)", r"-\1\2", ORNAMENTS.sub("", value)) for value in values]
    decimal = decimal or _decimal_mark(bare)
    thousands = "." if decimal == "," else ","
    ungrouped = (v.replace(thousands, "") if GROUPED[thousands].fullmatch(v) else v for v in bare)
    return np.array([np.nan if thousands in v else _float(v.replace(",", ".")) for v in ungrouped])
