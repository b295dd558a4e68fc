"""Which runs a table already has, so that a sweep can resume from its records on any machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import pandas as pd

from robust_graphs.experiments.records import IDENTITY
from robust_graphs.experiments.runs import Run

# What tells one run from another. A run gives a record for each `scored` and `metric`.
RUN = [column for column in IDENTITY if column not in ("scored", "metric")] + ["settings"]

current: ContextVar["Ledger | None"] = ContextVar("ledger", default=None)


class Ledger:
    """While it is open, sweeps skip the runs among ``records``, or all runs if it is ``dry``.

    They list their runs in ``asked``, and report failures here so that later sweeps still run.
    """

    def __init__(self, records: pd.DataFrame, dry: bool = False) -> None:
        self.done, self.dry = set(records[RUN].itertuples(index=False, name=None)), dry
        self.asked: list[dict[str, Any]] = []
        self.failures: list[tuple[Run, str]] = []

    def skips(self, columns: dict[str, Any]) -> bool:
        done = tuple(columns[column] for column in RUN) in self.done
        self.asked.append(columns | {"done": done})
        return done or self.dry

    @contextmanager
    def open(self) -> Iterator["Ledger"]:
        token = current.set(self)
        try:
            yield self
        finally:
            current.reset(token)
