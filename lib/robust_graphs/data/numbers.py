"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

ORNAMENTS = re.compile(r"[\s'’$€£¥%]")
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?")
GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\{other}\d*)?")
    for mark, other in (",.", ".,")
}


class AmbiguousNumber(ValueError):
    """Its argument is a value whose comma could mark thousands or decimals."""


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
        raise AmbiguousNumber(commas[0])
    return "."


def parse_numbers(values: Sequence[str], decimal: str | None = None) -> np.ndarray:
    """Return the values as numbers, NaN where one is none. ISO dates become days.

    >>> parse_numbers(["1.234,5", "€ 2,5", "−3", "many"])
    array([1234.5,    2.5,   -3. ,    nan])
    """
    if decimal != ",":
        plain = np.array([*map(_float, values)])
        if not np.isnan(plain).any():
            return plain
    if all(map(ISO_DATE.fullmatch, values)):
        dates = pd.to_datetime(pd.Series(values), format="ISO8601", errors="coerce", utc=True)
        return ((dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy(float)
    bare = [re.sub(r"^\((.*)\)$|^−(.*)", r"-\1\2", ORNAMENTS.sub("", value)) for value in values]
    decimal = decimal or _decimal_mark(bare)
    thousands = "." if decimal == "," else ","
    ungrouped = (v.replace(thousands, "") if GROUPED[thousands].fullmatch(v) else v for v in bare)
    return np.array([np.nan if thousands in v else _float(v.replace(",", ".")) for v in ungrouped])
