"""Reusing freed memory in loops that allocate the same large tensors at every step."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4  # the parameters of mallopt(3)
_KEEP = {_MMAP_MAX: 0, _TRIM_THRESHOLD: -1}
# Where glibc's own adjustment ends up in a process with large tensors; mallopt switches it off.
_USUAL = {_MMAP_MAX: 65536, _MMAP_THRESHOLD: 32 << 20, _TRIM_THRESHOLD: 64 << 20}

_user_tuned = any(name.startswith(("MALLOC_MMAP", "MALLOC_TRIM")) for name in os.environ)
_libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" and not _user_tuned else None
_keeping = Lock()


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """Keep freed memory in the process inside the block, and hand it back at the end.

    glibc returns every block of over 32 MB to the system, so the next epoch pays a page fault for
    each 4 KB of it. On PubMed that is most of an epoch. With any other C library, this does nothing.
    """
    if _libc is None or not _keeping.acquire(blocking=False):
        yield
        return
    try:
        for setting in _KEEP.items():
            _libc.mallopt(*setting)
        yield
    finally:
        for setting in _USUAL.items():
            _libc.mallopt(*setting)
        _libc.malloc_trim(0)
        _keeping.release()
