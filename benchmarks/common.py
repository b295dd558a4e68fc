"""What the benchmarks share. All time one thread's CPU seconds, so other load hardly matters."""

import resource
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import nullcontext

import torch

from robust_graphs.data import cache
from robust_graphs.experiments.sweep import one_thread


def seconds(work: Callable[[], object], repeats: int = 1, use_cache: bool = False) -> float:
    """Return the least CPU time of ``repeats`` calls."""
    times = []
    with one_thread(), nullcontext() if use_cache else cache.disabled():
        for _ in range(repeats):
            started = time.process_time()
            work()
            times.append(time.process_time() - started)
    return min(times)


def seconds_per_step(work: Callable[[int], object], steps: int, repeats: int = 1) -> float:
    """Return the cost of one more step of ``work(steps)``, leaving out set-up and warm-up."""
    seconds(lambda: work(1))
    return (seconds(lambda: work(1 + steps), repeats) - seconds(lambda: work(1), repeats)) / steps


def peak_gigabytes(who: int = resource.RUSAGE_SELF) -> float:
    """Return the most memory that this process, or its largest child, has held."""
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def report(header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    header = list(header)
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def duration(time_taken: float) -> str:
    return f"{time_taken:.3g} s" if time_taken >= 1 else f"{1000 * time_taken:.3g} ms"


def compared(peer: float, ours: float) -> list[str]:
    ratio = peer / ours
    return [duration(peer), duration(ours), f"{ratio:,.0f}x" if ratio >= 10 else f"{ratio:.2g}x"]


def describe_machine() -> None:
    cpu = torch.cpu.get_capabilities()
    print(
        f"{cpu.get('cpu_name')}, native bf16: {cpu.get('avx512_bf16')}, torch {torch.__version__}"
    )
