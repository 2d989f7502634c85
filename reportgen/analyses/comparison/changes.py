"""The rows that a change of model would fix, and those that it would break."""

import numpy as np

from reportgen.metrics.predictions import Predictions
from reportgen.record.sections.comparison import Changes, PartChange
from reportgen.tasks.kind import TaskKind


def changes(candidate: Predictions, baseline: Predictions, kind: TaskKind) -> Changes | None:
    if candidate.predicted is None or baseline.predicted is None:
        return None
    truth, weights = candidate.truth, candidate.weights
    ours, theirs = (_errors(model, kind) for model in (candidate, baseline))
    fixed, broken = ours < theirs, ours > theirs

    if truth.ndim == 2:
        names = candidate.outputs
        by_part = [_total(cells, weights) for cells in (fixed, broken)]
        whole = np.any if kind.is_classification else np.sum
        ours, theirs = whole(ours, axis=1), whole(theirs, axis=1)
        fixed, broken = ours < theirs, ours > theirs
    elif kind.is_classification:
        names = candidate.classes
        by_part = [
            np.bincount(truth[rows], None if weights is None else weights[rows], len(names))
            for rows in (fixed, broken)
        ]
    else:
        names, by_part = (), [np.empty(0), np.empty(0)]

    parts = [
        PartChange(name=name, fixed=gained, broken=lost)
        for name, gained, lost in zip(names, by_part[0].tolist(), by_part[1].tolist(), strict=True)
    ]
    return Changes(
        fixed=_total(fixed, weights).item(),
        broken=_total(broken, weights).item(),
        parts=sorted(parts, key=lambda part: -part.broken),
    )


def _errors(predictions: Predictions, kind: TaskKind) -> np.ndarray:
    """For each true value: whether the prediction is wrong, or how far off it is."""
    assert predictions.predicted is not None
    if kind.is_classification:
        return predictions.predicted != predictions.truth
    return np.abs(predictions.predicted - predictions.truth)


def _total(marked: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    return marked.sum(axis=0) if weights is None else np.einsum("r,r...->...", weights, marked)
