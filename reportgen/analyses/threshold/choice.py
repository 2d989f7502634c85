"""Picking the threshold that serves an aim, and picking it again without each fold."""

from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

import numpy as np

from reportgen.analyses.threshold.counts import Cases
from reportgen.metrics.searching import tally
from reportgen.metrics.totals import chunks
from reportgen.record.sections.threshold import Aim, Costs

FOLDS = 10
MOST_CANDIDATES = 50_000


@dataclass(frozen=True)
class Wish:
    """An aim with its number: a precision, a recall, a threshold or the costs."""

    aim: Aim
    target: float | None = None
    costs: Costs | None = None


def deal_folds(rows: int, groups: np.ndarray | None, seed: int) -> np.ndarray:
    """A fold for each row, at random, with each group kept whole."""
    units = rows if groups is None else int(groups.max()) + 1
    folds = np.tile(np.arange(FOLDS, dtype=np.int8), units // FOLDS + 1)[:units]
    np.random.default_rng(seed).shuffle(folds)
    return folds if groups is None else folds[groups]


def entering(cases: Cases, entry: np.ndarray, steps: int, folds: np.ndarray | None) -> np.ndarray:
    """The weight that each step is the first to flag, as (folds, negative and positive, steps)."""
    count, width = 1 if folds is None else FOLDS, np.int32(steps + 1)

    def cells(rows: slice) -> np.ndarray:
        side = cases.actual[rows] if folds is None else 2 * folds[rows] + cases.actual[rows]
        return entry[rows] + side.astype(np.int32) * width

    totals = tally(cells, len(entry), count * 2 * (steps + 1), cases.weights)
    return totals.reshape(count, 2, steps + 1)[:, :, :steps]


def flagged_by_fold(entry: np.ndarray, steps: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Which rows are flagged, given a step for each fold."""
    flags = np.empty(len(entry), bool)
    for rows in chunks(len(entry)):
        np.less_equal(entry[rows], steps.take(folds[rows]), out=flags[rows])
    return flags


class Chooser:
    """Chooses thresholds on some rows, which must hold a positive one.

    Lowering a threshold past negative rows alone serves no aim, so the candidates are the
    scores of positive rows. Step s flags the rows at or above the sth highest; step 0, none.
    """

    def __init__(self, cases: Cases, folds: np.ndarray | None = None) -> None:
        self._cases = cases
        self._folds = folds
        rising = cases.positive_scores
        if len(rising) > MOST_CANDIDATES:
            rising = rising[np.linspace(0, len(rising) - 1, MOST_CANDIDATES).round().astype(int)]
        self._candidates = np.concatenate([[np.inf], rising[::-1]])
        steps = len(self._candidates)

        # The first step that flags each row; one past the last where none does.
        self._entry = cases.entry(rising)
        self._entering = entering(cases, self._entry, steps, folds)
        self._fp, self._tp = self._entering.sum(axis=0).cumsum(axis=1)

    @property
    def best_precision(self) -> float:
        return float(np.max(self._tp[1:] / (self._tp[1:] + self._fp[1:])))

    @property
    def folds_with_positives(self) -> int:
        return int(np.count_nonzero(self._entering[:, 1].sum(axis=1)))

    def threshold(self, wish: Wish) -> float | None:
        """The best threshold on all the rows, or None where the wish cannot be met."""
        step = int(_best_step(self._tp, self._fp, wish))
        if step == 0 and wish.aim == "min_precision":
            return None
        return plain_threshold(self._cases.scores, self._entry <= step)

    def held_out_flags(self, wishes: list[Wish]) -> list[np.ndarray]:
        """For each wish, which rows are flagged by a threshold chosen on the other folds."""
        assert self._folds is not None
        # Adding the other folds, where subtracting one would do, keeps tied weights tied.
        others = (1 - np.eye(FOLDS)) @ self._entering.reshape(FOLDS, -1)
        fp, tp = others.reshape(self._entering.shape).cumsum(axis=2).swapaxes(0, 1)
        steps = (_best_step(tp, fp, wish).astype(np.int32) for wish in wishes)
        return [flagged_by_fold(self._entry, step, self._folds) for step in steps]


def _best_step(tp: np.ndarray, fp: np.ndarray, wish: Wish) -> np.ndarray:
    """The index on the last axis that best serves the wish. A tie goes to the fewest flagged."""
    positives = tp[..., -1:]
    with np.errstate(invalid="ignore", divide="ignore"):
        if wish.costs is not None:
            merit = wish.costs.false_negative * tp - wish.costs.false_positive * fp
        elif wish.aim == "min_precision":
            merit = np.where(tp / (tp + fp) >= wish.target, tp, 0)
        elif wish.aim == "min_recall":
            merit = np.where(tp / positives >= wish.target, tp / (tp + fp), 0)
        else:
            merit = np.where(tp > 0, tp / (tp + fp + positives), 0)
    return merit.argmax(axis=-1)


def plain_threshold(scores: np.ndarray, flagged: np.ndarray) -> float:
    """A number with few digits that flags just these rows, which must be the highest scoring.

    It keeps clear of the scores on either side, so that noise in their last digit is harmless.
    """
    runs = [(scores[rows], flagged[rows]) for rows in chunks(len(scores))]
    above = [run.compress(flags).min() for run, flags in runs if flags.any()]
    below = [run.compress(~flags).max() for run, flags in runs if not flags.all()]
    if not below:
        return _round(float(min(above)), _exponent(float(min(above))) - 1, ROUND_FLOOR)
    low = float(max(below))
    high = float(min(above)) if above else low + (abs(low) / 10 or 1)
    middle = low / 2 + high / 2
    widest = _exponent(max(abs(low), abs(high))) + 1
    for exponent in range(widest, widest - 18, -1):
        near = (_round(middle, exponent, way) for way in (ROUND_FLOOR, ROUND_CEILING))
        for number in sorted(near, key=lambda number: abs(number - middle)):
            central = abs(number - middle) <= high / 4 - low / 4 and low < number <= high
            # It must also hold for whoever applies it to 32-bit scores.
            if central and low < float(np.result_type(scores, np.float32).type(number)):
                return number
    return high


def _exponent(number: float) -> int:
    return Decimal(number).adjusted()


def _round(number: float, exponent: int, way: str) -> float:
    return float(Decimal(repr(number)).quantize(Decimal(1).scaleb(exponent), way)) + 0.0
