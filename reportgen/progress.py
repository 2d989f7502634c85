"""How long work tells whoever is watching where it has got to."""

from collections.abc import Callable

# Called with what is being done and, where it is known, the share of it that is finished.
Progress = Callable[[str, float | None], None]


def unwatched(doing: str, done: float | None) -> None:
    """The default: nobody is watching."""
