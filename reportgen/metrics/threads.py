"""Passing over millions of rows on two cores."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

import numpy as np

T = TypeVar("T")

# On fewer rows, whole analyses already run side by side.
FEWEST_ROWS = 2_000_000


def for_each(work: Callable[[slice], object], runs: Iterable[slice]) -> None:
    """Do `work` on each run of rows. It may write only to its own rows."""

    def in_turn(some: Sequence[slice]) -> None:
        for rows in some:
            work(rows)

    _in_halves(in_turn, list(runs))


def summed(
    term: Callable[[slice], np.ndarray], runs: Iterable[slice], shape: int | tuple[int, ...]
) -> np.ndarray:
    """The sum over the runs of rows of an array of this shape."""

    def add_up(some: Sequence[slice]) -> np.ndarray:
        total = np.zeros(shape)
        for rows in some:
            total += term(rows)
        return total

    first, *rest = _in_halves(add_up, list(runs))
    return sum(rest, first)


def _in_halves(work: Callable[[Sequence[slice]], T], runs: Sequence[slice]) -> list[T]:
    """The halves depend on the rows alone, so that every machine adds up in the same order."""
    if len(runs) < 2 or runs[-1].stop < FEWEST_ROWS:
        return [work(runs)]
    middle = len(runs) // 2
    with ThreadPoolExecutor(max_workers=1) as pool:
        # The context carries NumPy's error settings.
        second = pool.submit(copy_context().run, work, runs[middle:])
        return [work(runs[:middle]), second.result()]
