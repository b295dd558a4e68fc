"""Spreading batches of runs over cores or a Dask cluster, and outliving a worker's death."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import joblib
from joblib.externals.loky.process_executor import TerminatedWorkerError

from robust_graphs.data import cache
from robust_graphs.experiments.runs import Outcome, Run

Batch = dict[int, Run]
Outcomes = dict[int, Outcome]
Work = Callable[[Batch], Outcomes]
DIED = "Its worker was killed, most likely for lack of memory. Try fewer jobs."


@dataclass(frozen=True)
class Workers:
    """Processes of joblib's current back end, the errors that say one died, and whose disk they use."""

    count: int
    deaths: tuple[type[BaseException], ...] = (TerminatedWorkerError,)
    share_our_disk: bool = True

    def _attempt(self, work: Work, batches: list[Batch]) -> Iterator[Outcomes]:
        entries = {number: run.entry for batch in batches for number, run in batch.items()}
        if not self.share_our_disk:
            batches = [{n: replace(run, entry=None) for n, run in b.items()} for b in batches]
        parallel = joblib.Parallel(self.count, return_as="generator_unordered", batch_size=1)
        for finished in parallel(map(joblib.delayed(work), batches)):
            for number, outcome in finished.items():
                if not self.share_our_disk and isinstance(outcome, list):
                    cache.write(entries[number], outcome)
            yield finished

    def _alone(self, work: Work, number: int, run: Run) -> Iterator[Outcomes]:
        try:
            yield from self._attempt(work, [{number: run}])
        except self.deaths:
            yield {number: DIED}

    def outcomes(self, work: Work, batches: list[Batch]) -> Iterator[Outcomes]:
        """Yield outcomes as they come. After a death, the runs in flight are tried one by one."""
        waiting = {min(batch): batch for batch in batches}
        while waiting:
            try:
                for finished in self._attempt(work, list(waiting.values())):
                    del waiting[min(finished)]
                    yield finished
            except self.deaths:
                for first in list(waiting)[: self.count]:
                    for number, run in waiting.pop(first).items():
                        yield from self._alone(work, number, run)


@contextmanager
def cluster(scheduler: str) -> Iterator[Workers]:
    """Send joblib's work to the Dask scheduler at an address, inside the block."""
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise ImportError('A scheduler needs Dask: pip install "dask[distributed]".') from error

    try:
        client = Client(scheduler, timeout=20)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"No Dask scheduler answers at {scheduler!r}. ({error})") from error
    with client:
        client.wait_for_workers(1)  # a batch system may take a while to start them
        with joblib.parallel_config(backend="dask"):
            yield Workers(max(sum(client.nthreads().values()), 2), (KilledWorker,), False)
