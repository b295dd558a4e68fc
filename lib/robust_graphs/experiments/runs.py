"""A run: one method under one threat with one seed."""

import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robust_graphs.data import cache

Rows = list[dict[str, Any]]
Outcome = Rows | str  # what a run gave, or why it failed


def describe(columns: Any) -> str:
    """Name a run, given its columns or one of its records."""
    names = ("dataset", "task", "method", "variant", "threat", "budget", "seed")
    return ", ".join(f"{name} {columns[name]}" for name in names if columns[name] != "")


@dataclass(frozen=True)
class Run:
    """``columns`` describe it, and ``entry`` is its place in the cache, if it has one.

    ``compute`` returns its ``scored``, ``metric`` and ``value``, a row for each number.
    """

    columns: dict[str, Any]
    compute: Callable[[], Rows]
    entry: Path | None

    def __str__(self) -> str:
        return describe(self.columns)

    def attempt(self, commit: str) -> Outcome:
        """Return the rows, timed and stamped with the commit, or the traceback of a failure."""

        def timed() -> Rows:
            started = time.process_time()
            rows = self.compute()
            stamp = {"seconds": round(time.process_time() - started, 2), "commit": commit}
            return [row | stamp | {"value": round(row["value"], 4)} for row in rows]

        try:
            return cache.read_or_compute(self.entry, timed)
        except Exception:
            return traceback.format_exc()
