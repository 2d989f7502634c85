"""ROC and precision-recall curves, thinned to a size that does not grow with the rows."""

import numpy as np

from reportgen.metrics.scores.ranked_scores import Placing, RankedScores
from reportgen.record.base import Curve
from reportgen.record.sections.performance import Curves

_DECIMALS = 4
_MOST_THRESHOLDS = 20_000


def curves(
    truth01: np.ndarray,
    scores: np.ndarray,
    weights: np.ndarray | None = None,
    points: int = 200,
    placing: Placing | None = None,
) -> Curves | None:
    """Both curves with at most `points` points each, or None without both classes.

    Points run from the highest threshold to the lowest, and straight lines join them. `placing`, if
    given, is that of these very rows.
    """
    positive = truth01 == 1
    if weights is not None and not weights.all():
        kept = weights > 0
        positive, scores, weights = positive[kept], scores[kept], weights[kept]
        placing = None
    if positive.all() or not positive.any():
        return None
    ranked = RankedScores(positive, np.ascontiguousarray(scores), weights, placing)
    thresholds = _drawn_thresholds(ranked.size)
    true_positives = ranked.true_positives()[thresholds]
    false_positives = ranked.false_positives()[thresholds]
    # The corners: just above each threshold, then at it.
    tp = np.column_stack([true_positives - ranked.hits[thresholds], true_positives]).ravel()
    fp = np.column_stack([false_positives - ranked.level[thresholds], false_positives]).ravel()
    tp, fp = np.r_[0, tp, ranked.positives], np.r_[0, fp, ranked.negatives]
    recall = tp / ranked.positives
    called = tp + fp > 0
    precision = tp[called] / (tp + fp)[called]
    # Average precision holds each precision over the recall gained with it, so draw steps.
    steps = np.repeat(np.r_[0, recall[called]], 2)[1:-1], np.repeat(precision, 2)
    return Curves(
        roc=_thinned(fp / ranked.negatives, recall, points),
        precision_recall=_thinned(*steps, points),
        prevalence=ranked.positives / (ranked.positives + ranked.negatives),
    )


def _drawn_thresholds(size: int) -> np.ndarray:
    """Which thresholds to draw, highest first: all, or a selection denser where curves turn."""
    if size <= _MOST_THRESHOLDS:
        return np.arange(size)[::-1]
    places = (1 - np.cos(np.linspace(0, np.pi, _MOST_THRESHOLDS))) / 2 * (size - 1)
    return np.unique(places.round().astype(np.intp))[::-1]


def _thinned(x: np.ndarray, y: np.ndarray, points: int) -> Curve:
    line = np.column_stack([x, y]).clip(0, 1).round(_DECIMALS) + 0.0
    line = line[np.r_[True, np.diff(line, axis=0).any(axis=1)]]
    if len(line) > points:
        # Both ends of the segment under each evenly spaced mark, so long jumps keep their corners.
        travelled = np.r_[0, np.abs(np.diff(line, axis=0)).sum(axis=1).cumsum()]
        marks = np.linspace(0, travelled[-1], max(points // 2, 2))
        after = travelled.searchsorted(marks).clip(1, len(line) - 1)
        line = line[np.unique(np.r_[after - 1, after])]
    return Curve(x=line[:, 0].tolist(), y=line[:, 1].tolist())
