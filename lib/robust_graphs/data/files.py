"""Where files live, and how to replace one safely."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path


def _folder(variable: str, name: str) -> Path:
    chosen = os.environ.get(variable) or user_cache_path("robust-graphs") / name
    return Path(chosen).expanduser().resolve()


def data_folder() -> Path:
    """Return the folder of downloaded datasets, ``$ROBUST_GRAPHS_DATA`` if set."""
    return _folder("ROBUST_GRAPHS_DATA", "data")


def cache_folder() -> Path:
    """Return the folder of disposable results, ``$ROBUST_GRAPHS_CACHE`` if set."""
    return _folder("ROBUST_GRAPHS_CACHE", "results")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes ``path`` only if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
