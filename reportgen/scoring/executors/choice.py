"""Choosing between this process and a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from reportgen.scoring.executors.local import Local
from reportgen.scoring.executors.protocol import Executor


@contextmanager
def open_executor(scheduler: str | None) -> Iterator[Executor]:
    """The cluster at the address `scheduler` or, with none, this process."""
    if scheduler is None:
        yield Local()
        return
    from reportgen.scoring.executors.cluster import connect  # its packages are an extra

    with connect(scheduler) as cluster:
        yield cluster
