"""The one sweep: runs in, records out; cached run by run, and spread over the cores."""

import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from robust_graphs.data import cache
from robust_graphs.data.progress import progress
from robust_graphs.experiments.records import as_records, current_commit

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Run:
    """One method under one threat with one seed.

    ``columns`` describe it. ``compute`` returns its ``scored``, ``metric`` and ``value``, a row
    for each number. ``entry`` is its place in the cache, if it has one.
    """

    columns: dict[str, Any]
    compute: Callable[[], Rows]
    entry: Path | None

    def __str__(self) -> str:
        names = ("dataset", "method", "variant", "threat", "budget", "seed")
        return ", ".join(
            f"{name} {self.columns[name]}" for name in names if self.columns[name] != ""
        )


class SweepError(RuntimeError):
    """Some runs failed. ``records`` holds the others, which are also in the cache."""

    def __init__(self, failures: list[tuple[Run, str]], records: pd.DataFrame) -> None:
        listed = "".join(f"\n  {run}: {trace.splitlines()[-1]}" for run, trace in failures[:10])
        super().__init__(f"{len(failures)} runs failed:{listed}\n\nThe first:\n{failures[0][1]}")
        self.records = records


@contextmanager
def one_thread() -> Iterator[None]:
    """Compute on one thread, so that sums add up in the same order however many cores there are."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(threads)


def _attempt(run: Run, commit: str) -> Rows | str:
    def timed() -> Rows:
        started = time.perf_counter()
        rows = run.compute()
        stamp = {"seconds": round(time.perf_counter() - started, 2), "commit": commit}
        return [row | stamp | {"value": round(row["value"], 4)} for row in rows]

    try:
        return cache.read_or_compute(run.entry, timed)
    except Exception:
        return traceback.format_exc()


def _work(batch: dict[int, Run], commit: str) -> dict[int, Rows | str]:
    with one_thread():
        return {number: _attempt(run, commit) for number, run in batch.items()}


def sweep(batches: Sequence[Sequence[Run]], jobs: int | None = None) -> pd.DataFrame:
    """Return the records of all runs, computing those that the cache lacks on ``jobs`` cores.

    The runs of a batch go to one process in order, so they can share a fitted model.
    """
    if jobs is not None and jobs < 1:
        raise ValueError(f"jobs must be 1 or more, got {jobs}.")
    runs: list[Run] = []
    outcomes: dict[int, Rows | str] = {}
    pending = []
    for batch in batches:
        numbered = dict(enumerate(batch, len(runs)))
        runs += batch
        outcomes |= {n: rows for n, run in numbered.items() if (rows := cache.read(run.entry))}
        if missing := {n: run for n, run in numbered.items() if n not in outcomes}:
            pending.append(missing)

    workers = (jobs or joblib.cpu_count()) if len(pending) > 1 else 1
    parallel = joblib.Parallel(workers, return_as="generator_unordered", batch_size=1)
    with progress(None, "runs", total=len(runs) - len(outcomes)) as bar:
        for finished in parallel(
            joblib.delayed(_work)(batch, current_commit()) for batch in pending
        ):
            outcomes |= finished
            bar.update(len(finished))

    ordered = [(run, outcomes[number]) for number, run in enumerate(runs)]
    records = as_records(
        [run.columns | row for run, rows in ordered if isinstance(rows, list) for row in rows]
    )
    if failures := [(run, trace) for run, trace in ordered if isinstance(trace, str)]:
        raise SweepError(failures, records)
    return records
