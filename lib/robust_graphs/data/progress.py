"""Progress bars."""

import multiprocessing
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None, label: str, total: int | None = None) -> tqdm:
    """Show a bar once the work has lasted two seconds. A sweep's workers show none."""
    # Left unset otherwise, so that TQDM_DISABLE=1 works.
    muted = {"disable": True} if multiprocessing.parent_process() else {}
    return tqdm(items, label, total, leave=False, delay=2, mininterval=1, **muted)
