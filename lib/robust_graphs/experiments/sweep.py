"""The one sweep: runs in, records out; cached run by run, and spread over the workers."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial

import joblib
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from robust_graphs.data import cache
from robust_graphs.data.fingerprint import library_digest
from robust_graphs.data.progress import progress
from robust_graphs.experiments import ledger
from robust_graphs.experiments.records import as_records, current_commit
from robust_graphs.experiments.runs import Outcome, Run
from robust_graphs.experiments.workers import Batch, Workers, cluster
from robust_graphs.nn.memory import keeping_freed_memory

# Seeds and thread counts belong to the process, and a Dask worker may have several threads.
_one_at_a_time = threading.RLock()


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


def _work(commit: str, library: str, batch: Batch) -> dict[int, Outcome]:
    if library != library_digest():
        return dict.fromkeys(
            batch,
            "A worker has other robust-graphs code than this process. Install the same version on "
            "every machine, and restart the kernel after editing the library.",
        )
    with _one_at_a_time, one_thread(), keeping_freed_memory():
        return {number: run.attempt(commit) for number, run in batch.items()}


def sweep(
    batches: Sequence[Sequence[Run]], jobs: int | None = None, scheduler: str | None = None
) -> pd.DataFrame:
    """Return the records of all runs, computing those that the cache lacks.

    They go to ``jobs`` cores, or to the workers of the Dask ``scheduler`` at that address. The runs
    of a batch go to one process in order, so they can share a fitted model.
    """
    if jobs is not None and jobs < 1:
        raise ValueError(f"jobs must be 1 or more, got {jobs}.")
    runs: list[Run] = []
    outcomes: dict[int, Outcome] = {}
    pending = []
    for batch in batches:
        numbered = dict(enumerate(batch, len(runs)))
        runs += numbered.values()
        outcomes |= {n: rows for n, run in numbered.items() if (rows := cache.read(run.entry))}
        if missing := {n: run for n, run in numbered.items() if n not in outcomes}:
            pending.append(missing)

    local = Workers((jobs or joblib.cpu_count()) if len(pending) > 1 else 1)
    with (
        cluster(scheduler) if scheduler and pending else nullcontext(local) as workers,
        progress(None, "runs", total=len(runs) - len(outcomes)) as bar,
    ):
        for finished in workers.outcomes(
            partial(_work, current_commit(), library_digest()), pending
        ):
            outcomes |= finished
            bar.update(len(finished))

    ordered = [(run, outcomes[number]) for number, run in enumerate(runs)]
    records = as_records(
        [run.columns | row for run, rows in ordered if isinstance(rows, list) for row in rows]
    )
    failures = [(run, trace) for run, trace in ordered if isinstance(trace, str)]
    if book := ledger.current.get():
        book.failures += failures
    elif failures:
        raise SweepError(failures, records)
    return records
