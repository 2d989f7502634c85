"""Thresholds that meet a recall or precision goal on new rows 95% of the time.

Each candidate threshold gets a binomial test that it misses the goal. For recall the tests are
nested, which makes this the Neyman-Pearson umbrella algorithm. Precision need not rise with the
threshold, so its tests run in a fixed order, as in Learn then Test. docs/questions.md has both.
"""

import math

import numpy as np
from scipy.special import betainc

from reportgen.analyses.threshold.choice import (
    FOLDS,
    Wish,
    entering,
    flagged_by_fold,
    plain_threshold,
)
from reportgen.analyses.threshold.counts import Cases
from reportgen.metrics.totals import Z
from reportgen.stats.confidence_intervals import student

CONFIDENCE = 0.95
GOALS = ("min_precision", "min_recall")
_RISK = 1 - CONFIDENCE
_STARTS = 5
_RANK_STEP = 1.005  # every rank up to 200, and then steps of half a percent


def fewest_positives(recall: float) -> int | None:
    """How many positive rows it takes to promise this recall. None where no number can."""
    return math.ceil(math.log(_RISK) / math.log(recall)) if 0 < recall < 1 else None


class Promiser:
    """Chooses a goal's threshold on rows that hold a positive one.

    Step s flags the rows at or above the sth highest candidate; step 0, none.
    """

    def __init__(self, cases: Cases, wish: Wish, folds: np.ndarray | None = None) -> None:
        assert wish.target is not None
        self._cases, self._folds = cases, folds
        self._target, self._is_recall = wish.target, wish.aim == "min_recall"
        # The candidates for precision must not depend on the true classes.
        ordered = cases.positive_scores if self._is_recall else np.sort(cases.scores)[::-1]
        rising = np.unique(ordered[_ranks(len(ordered))]).astype(float)
        del ordered
        self._steps = len(rising) + 1
        self._entry = cases.entry(rising)
        self._sums = self._sums_by_fold()

    def threshold(self) -> float | None:
        """The threshold that meets the goal, or None if these rows cannot show that any does."""
        step, promised = self._best_step(self._sums.sum(axis=1))
        return plain_threshold(self._cases.scores, self._entry <= step) if promised else None

    def held_out_flags(self) -> np.ndarray:
        """Which rows are flagged by a threshold chosen on the other folds."""
        assert self._folds is not None
        others = (np.delete(self._sums, fold, axis=1).sum(axis=1) for fold in range(FOLDS))
        steps = np.array([self._best_step(sums)[0] for sums in others], np.int32)
        return flagged_by_fold(self._entry, steps, self._folds)

    def _best_step(self, sums: np.ndarray) -> tuple[int, bool]:
        """The step and whether it is promised. If none is, the step that comes nearest."""
        with np.errstate(all="ignore"):
            share, size, units = _share_and_size(sums, self._cases)
            p_values = betainc(share * size, (1 - share) * size + 1, self._target)
        p_values = np.where(share > 0, p_values, 1)
        if self._is_recall:
            safe = np.logical_and.accumulate(p_values[::-1] <= _RISK)[::-1]
            return (int(safe.argmax()), True) if safe.any() else (self._steps - 1, False)
        safe = _passed_in_order(p_values, _starts(np.nan_to_num(units), self._target))
        if not safe.any():
            return int(p_values.argmin()), False
        return int(np.where(safe, sums[0], 0).argmax()), True

    def _sums_by_fold(self) -> np.ndarray:
        """The sums that `_share_and_size` takes, as (sums, folds, steps)."""
        cases, width = self._cases, self._steps + 1
        if cases.weights is None and cases.groups is None:
            # With a step more, the last one flags every row.
            counts = entering(cases, self._entry, width, self._folds).cumsum(axis=2, dtype=float)
            fp, tp = counts.swapaxes(0, 1)
            among = np.broadcast_to(tp[:, -1:], tp.shape) if self._is_recall else tp + fp
            return np.array([tp, among])[:, :, :-1]
        rows = cases.actual if self._is_recall else slice(None)
        count, first = 1, np.zeros(1, np.int32)
        if self._folds is not None:
            count, first = FOLDS, self._folds[rows].astype(np.int32) * width
        flagged = first + self._entry[rows]
        # Every positive row is in recall's denominator, flagged or not.
        counted = np.broadcast_to(first, flagged.shape) if self._is_recall else flagged

        def running(cells: np.ndarray, amounts: np.ndarray) -> np.ndarray:
            totals = np.bincount(cells, amounts, count * width).reshape(count, width)
            return totals[:, :-1].cumsum(axis=1, dtype=float)

        weight = np.ones(len(flagged)) if cases.weights is None else cases.weights[rows]
        weight = weight / weight.max()
        hit = weight * cases.actual[rows]
        hits, total = hit, weight
        if cases.groups is not None:
            groups = cases.groups[rows]
            hits, total = (_so_far_in_group(each, groups, flagged) for each in (hit, weight))
        if self._is_recall and cases.groups is not None:
            crossed = hit * np.bincount(groups, weight)[groups]
        else:
            crossed = hits * total - (hits - hit) * (total - weight)
        return np.array(
            [
                running(flagged, hit),
                running(counted, weight),
                running(counted, weight**2),
                running(flagged, hit * (2 * hits - hit)),
                running(flagged, crossed),
                running(counted, weight * (2 * total - weight)),
            ]
        )


def _ranks(count: int) -> np.ndarray:
    steps = math.ceil(math.log(count) / math.log(_RANK_STEP)) + 1
    return np.unique(np.geomspace(1, count, steps).round().astype(np.intp)) - 1


def _so_far_in_group(amounts: np.ndarray, groups: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """For each row, the sum over its group's rows up to and including it, in order of step."""
    order = np.lexsort((steps, groups))
    totals = np.bincount(groups, amounts)
    found = np.empty(len(amounts))
    found[order] = amounts[order].cumsum() - (totals.cumsum() - totals)[groups[order]]
    return found


def _share_and_size(sums: np.ndarray, cases: Cases) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """At each step: the share, the plain rows that it is worth, and its independent cases.

    `sums` holds the hits H and the total T. Under weights or groups it goes on with the rows'
    squared weights, and the units' sums of H², HT and T².
    """
    hits, total = sums[:2]
    share = np.minimum(hits / total, 1)
    if len(sums) == 2:
        return share, total, total
    rows, units = total**2 / sums[2], total**2 / sums[5]
    squares = np.maximum(sums[3] - 2 * share * sums[4] + share**2 * sums[5], 0)
    size = np.fmin(share * (1 - share) * total**2 / squares * (units - 1) / units, rows)
    if cases.groups is not None:
        size *= (Z / student(units - 1)) ** 2
    independent = np.fmax(units, rows / cases.per_case)
    return share, np.where((share < 1 - 1e-12) & (units > 1.5), size, independent), independent


def _starts(units: np.ndarray, target: float) -> np.ndarray:
    """Steps in even ratios of flagged rows, from the fewest that could pass a test."""
    fewest = math.log(_RISK / _STARTS) / math.log(target) if 0 < target < 1 else 1.0
    reached = np.maximum.accumulate(units)
    wanted = np.geomspace(fewest, max(reached[-1], fewest), _STARTS, endpoint=False)
    return reached.searchsorted(wanted)


def _passed_in_order(p_values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Which tests pass. Each start adds its share of the risk, and a failure forfeits it all."""
    passed, level = np.zeros(len(p_values), bool), 0.0
    for start, stop in zip(starts, [*starts[1:], len(p_values)], strict=True):
        level += _RISK / len(starts)
        passed[start:stop] = np.logical_and.accumulate(p_values[start:stop] <= level)
        if not passed[start:stop].all():
            level = 0.0
    return passed
