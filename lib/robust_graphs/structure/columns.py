"""A node table's columns as features: numbers, categories and free text.

What is done to each column is a *step*, a small dict that JSON can hold. A model keeps the steps, so
that another table can be read in just the same way.
"""

import re
from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch.nn.functional as F

from robust_graphs.data.labels import is_missing
from robust_graphs.data.numbers import Ambiguous, parse_numbers
from robust_graphs.data.tables import Table, folded
from robust_graphs.structure.text import embed_texts

Step = dict[str, Any]

KINDS = ("number", "category", "text")
SENTENCE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|key)|index|unnamed: \d+)|.*[a-z]I[dD]")
FEW, MAX_CATEGORIES, MAX_DEVIATIONS = 20, 1000, 5


class Column:
    """One column's distinct ``values``, and ``codes`` [N] into them, -1 where a cell is missing."""

    def __init__(
        self, table: Table, name: str, missing: Collection[str], decimal: str | None
    ) -> None:
        self.table, self.name, self.decimal = table, name, decimal
        codes, values = pd.factorize(table.cells[name].to_numpy())
        present = ~is_missing(values, missing)
        self.codes, self.values = (
            np.where(present, present.cumsum() - 1, -1)[codes],
            list(values[present]),
        )

    def _fault(self, value: int, problem: str) -> Exception:
        row = self.table.cells.index[self.codes == value][0]
        return self.table.error(row, f"{self.values[value]!r} in column {self.name!r} {problem}")

    @cached_property
    def parsed(self) -> np.ndarray:
        try:
            return parse_numbers(self.values, self.decimal)
        except Ambiguous as error:
            raise self._fault(*error.args) from error

    def numbers(self) -> np.ndarray:
        """Return each row's number [N], NaN where it is missing."""
        if (wrong := ~np.isfinite(self.parsed)).any():
            raise self._fault(
                int(wrong.argmax()),
                "is not a number, as the others are. Correct or blank it, list it in missing, or "
                "make the column a category in columns.",
            )
        return np.append(self.parsed, np.nan)[self.codes]

    def kind(self) -> str:
        """Return one of ``KINDS``, or else why the column is no feature."""
        distinct, filled = len(self.values), self.codes[self.codes >= 0]
        if distinct == 0:
            return "empty"
        all_different = distinct == len(filled) > 1
        if ID_NAME.fullmatch(self.name):
            return "an identifier" if all_different or distinct > MAX_CATEGORIES else "category"
        if np.isfinite(self.parsed)[filled].mean() > 0.8:
            return "number"
        if distinct == 1 and len(filled) == len(self.codes):
            return "the same everywhere"
        worded = np.mean([" " in value or not value.isascii() for value in self.values]) > 0.3
        if distinct <= min(len(filled) / (5 if worded else 2), MAX_CATEGORIES) or (
            distinct <= FEW and not all_different
        ):
            return "category"
        return "an identifier" if all_different and not worded else "text"

    def mirrors(self, y: np.ndarray) -> bool:
        """Tell whether this is the label again under another name, as a class's code would be."""
        known = y >= 0
        if len(self.values) > MAX_CATEGORIES:
            return False
        if known.sum() < FEW and not np.array_equal(known, self.codes >= 0):
            return False
        own, classes = self.codes[known], len(np.unique(y[known]))
        return classes > 1 and len(np.unique(own)) == classes == len(
            np.unique(own * len(y) + y[known])
        )

    def step(self, kind: str, text_model: str, standardise: bool) -> Step:
        """Return what is to be done to this column."""
        step: Step = {"column": self.name, "kind": kind}
        if kind == "category":
            return step | {"categories": sorted({folded(value) for value in self.values})}
        if kind == "text":
            return step | {"model": text_model}
        numbers = self.numbers()
        if not standardise or set(self.parsed) <= {0, 1}:
            return step
        return step | {
            "centre": float(np.nanmean(numbers)),
            "scale": float(np.nanstd(numbers)) or 1.0,
        }

    def features(self, step: Step) -> np.ndarray:
        """Return the features [N, width] that a step makes. A missing cell gives zeros."""
        if step["kind"] == "number":
            numbers = self.numbers()
            if "centre" in step:
                numbers = ((numbers - step["centre"]) / step["scale"]).clip(
                    -MAX_DEVIATIONS, MAX_DEVIATIONS
                )
            return np.nan_to_num(numbers)[:, None]
        if step["kind"] == "category":
            places = pd.Index(step["categories"]).get_indexer(
                [folded(value) for value in self.values]
            )
            return np.append(places, -1)[self.codes, None] == np.arange(len(step["categories"]))
        vectors = F.normalize(embed_texts(self.values or [""], step["model"]))
        return F.pad(vectors, (0, 0, 0, 1)).numpy()[self.codes]


def width_of(step: Step) -> int:
    """Return how many features a step makes; for text, at most."""
    return (
        len(step["categories"])
        if step["kind"] == "category"
        else {"number": 1, "text": 1024}[step["kind"]]
    )


def are_counts(columns: list[Column]) -> bool:
    """Tell whether numeric columns are a sparse bag of counts, which standardising would ruin."""
    if len(columns) <= FEW or any((column.parsed < 0).any() for column in columns):
        return False
    return bool(np.mean([(column.numbers() == 0).mean() for column in columns]) > 0.8)
