"""A disposable disk cache, keyed on data, settings and code, and safe to share between runs."""

import functools
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import joblib
from filelock import FileLock

from robust_graphs.data.files import cache_folder, replacing
from robust_graphs.data.fingerprint import ForeignObject, fingerprint

P = ParamSpec("P")
T = TypeVar("T")

_enabled = ContextVar("cache_enabled", default=True)


@contextmanager
def disabled() -> Iterator[None]:
    """Compute everything afresh inside the block, as a timing needs."""
    token = _enabled.set(False)
    try:
        yield
    finally:
        _enabled.reset(token)


def entry(kind: str, *depends_on: Any) -> Path | None:
    """Return where a result is kept, or None if it rests on a user's own code."""
    try:
        return cache_folder() / kind / fingerprint(depends_on) if _enabled.get() else None
    except ForeignObject:
        return None


def read(path: Path | None) -> Any:
    """Return an entry's value, or None if it is missing or damaged."""
    try:
        return joblib.load(path) if path else None
    except Exception:  # a cut-off file can fail in any way, and the remedy is always to recompute
        return None


def write(path: Path | None, value: Any) -> None:
    """Keep a value. If the disk is full or read-only, say so: the value itself is still good."""
    if path is None:
        return
    try:
        with replacing(path) as scratch:
            joblib.dump(value, scratch)
    except OSError as error:
        warnings.warn(
            f"Results are not being cached ({error.strerror}), so a later run will recompute them. "
            f"Free some space in {cache_folder()}, or set ROBUST_GRAPHS_CACHE.",
            stacklevel=1,
        )


def read_or_compute(path: Path | None, compute: Callable[[], T]) -> T:
    """Return an entry's value. Of several processes that miss it, one computes and the rest wait."""
    if path is None:
        return compute()
    with ExitStack() as stack:
        with suppress(OSError):  # no room for a lock means none for the entry, which write reports
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.with_suffix(".lock")))
        value = read(path)
        if value is None:
            value = compute()
            write(path, value)
        return value


def cached(function: Callable[P, T]) -> Callable[P, T]:
    """Keep a pure function's results on disk."""

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        path = entry(function.__name__.lstrip("_"), function, args, kwargs)
        return read_or_compute(path, lambda: function(*args, **kwargs))

    return wrapper
