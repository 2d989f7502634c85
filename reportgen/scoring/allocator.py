"""Tuning the C allocator for a short process that makes and drops many large arrays."""

import ctypes
import sys
from contextlib import suppress

import pyarrow as pa

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4
_USUAL_MMAP_MAX = 65_536
_MIB = 1 << 20
_MANY_ROWS = 2_000_000

_reusing = False


def reuse_freed_memory() -> None:
    """By default glibc hands large blocks back, and each new one is faulted in page by page."""
    global _reusing
    _reusing = True
    _glibc("mallopt", _M_MMAP_MAX, 0)
    _glibc("mallopt", _M_TRIM_THRESHOLD, 128 * _MIB)


def release_freed_memory(rows: int) -> None:
    """Hand back what was freed, if arrays of this many rows are too large to take its place."""
    if rows <= _MANY_ROWS:
        return
    pa.default_memory_pool().release_unused()
    _glibc("malloc_trim", 0)
    if _reusing:  # The gaps between such arrays would raise the peak.
        _glibc("mallopt", _M_MMAP_MAX, _USUAL_MMAP_MAX)
        _glibc("mallopt", _M_MMAP_THRESHOLD, 32 * _MIB)


def _glibc(function: str, *arguments: int) -> None:
    if sys.platform == "linux":
        with suppress(AttributeError, OSError):  # another C library
            getattr(ctypes.CDLL(None), function)(*arguments)
