"""Tuning the C allocator for a short process that makes and drops many large arrays."""

import ctypes
import sys
from contextlib import suppress

import pyarrow as pa

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_MIB = 1 << 20
_MANY_ROWS = 2_000_000


def reuse_freed_memory() -> None:
    """By default glibc hands large blocks back, and each new one is faulted in page by page."""
    if sys.platform == "linux":
        with suppress(AttributeError, OSError):  # another C library
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_M_MMAP_MAX, 0)
            mallopt(_M_TRIM_THRESHOLD, 128 * _MIB)


def release_freed_memory(rows: int) -> None:
    """Hand back what was freed, if arrays of this many rows are too large to take its place."""
    if rows <= _MANY_ROWS:
        return
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux":
        with suppress(AttributeError, OSError):
            ctypes.CDLL(None).malloc_trim(0)
