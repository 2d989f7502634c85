"""A column of labels, held as small codes so that millions of rows cost little."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from reportgen.data.limits import MAX_CLASSES, MAX_LABEL_CHARACTERS
from reportgen.errors import InputError


@dataclass(frozen=True, eq=False)
class LabelColumn:
    codes: np.ndarray
    values: tuple[Any, ...]

    @classmethod
    def of(cls, labels: np.ndarray | pd.Series, source: str) -> "LabelColumn":
        codes, values = pd.factorize(labels)
        _check_count(len(values), source)
        if any(isinstance(value, str) and len(value) > MAX_LABEL_CHARACTERS for value in values):
            raise InputError(
                f"{source} has a label of over {MAX_LABEL_CHARACTERS:,} characters, the limit. "
                "Shorten it or, if it is the text to classify, name the right column with --target."
            )
        return cls(codes.astype(code_type(len(values))), tuple(map(plain, values)))

    @classmethod
    def join(cls, pieces: Sequence["LabelColumn"], source: str) -> "LabelColumn":
        index: dict[Any, int] = {}
        lookups = [[index.setdefault(v, len(index)) for v in piece.values] for piece in pieces]
        _check_count(len(index), source)
        recoded = [
            piece.recode(lookup, len(index)) for piece, lookup in zip(pieces, lookups, strict=True)
        ]
        return cls(np.concatenate(recoded), tuple(index))

    def recode(self, lookup: Sequence[int], classes: int) -> np.ndarray:
        """The rows' codes, where `lookup` gives the new code of each value."""
        return np.asarray(lookup, dtype=code_type(classes))[self.codes]

    def counts(self) -> list[int]:
        return np.bincount(self.codes, minlength=len(self.values)).tolist()


def code_type(classes: int) -> type[np.signedinteger[Any]]:
    return np.int8 if classes < 128 else np.int32


def plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label


def text(label: object) -> str:
    """A label as readers know it: 1.0 is 1."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def meaning(label: object) -> float | str:
    """What two spellings of one label share: TRUE, True and 1.0 all mean 1."""
    folded = text(label).strip().casefold()
    if folded in ("true", "false"):
        return int(folded == "true")
    for number in (int, float):
        try:
            value = number(folded)
        except ValueError:
            continue
        return value if math.isfinite(value) and "_" not in folded else folded
    return folded


def in_natural_order(labels: Iterable[Any]) -> list[Any]:
    """Numbers as numbers, then text as scikit-learn sorts it."""

    def position(label: object) -> tuple[bool, float, str]:
        value = meaning(label)
        return (True, 0, text(label)) if isinstance(value, str) else (False, value, text(label))

    return sorted(labels, key=position)


def _check_count(labels: int, source: str) -> None:
    if labels > MAX_CLASSES:
        raise InputError(
            f"{source} has over {MAX_CLASSES:,} different values, the limit on classes. If it is "
            "an identifier, name the right column; if it is a quantity, pass --task regression."
        )
