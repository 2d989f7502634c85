"""Training and test rows with different targets move some metrics, however sound the model.

A model trained on rebalanced classes has a higher precision on those rows than on any test set.
"""

import numpy as np

from reportgen.analyses.evidence import Evidence
from reportgen.metrics.predictions import Predictions
from reportgen.metrics.shape import part_names
from reportgen.text.messages import msg

# The metrics that do not move with the class shares, or with the spread of a numeric target.
_UNMOVED_BY_MIX = (
    *("roc_auc", "roc_auc_ovr", "roc_auc_macro", "balanced_accuracy"),
    *("rmsle", "rmse", "mae"),
)
_MOVED_BY_ABSENT_CLASSES = ("f1_macro", "balanced_accuracy")
_ONE_SIDED_CLASSES = 0.02
_RATIO = 1.25
_STANDARD_ERRORS = 4


def comparable(evidence: Evidence, available: list[str]) -> tuple[list[str], str | None]:
    """The metrics on which to judge overfitting, and how the targets differ, or None."""
    assert evidence.train is not None
    train, test = evidence.train.candidate, evidence.test.candidate
    classification = evidence.kind.is_classification
    if classification and _lacks_classes(train, test):
        available = [key for key in available if key not in _MOVED_BY_ABSENT_CLASSES]
    leading = [key for key in evidence.headline if key in available]
    differing = _difference(train, test, classification)
    if differing is None:
        return leading, None
    pool = available if classification else leading
    return [key for key in _UNMOVED_BY_MIX if key in pool], differing


def _difference(train: Predictions, test: Predictions, classification: bool) -> str | None:
    """How the two sets of targets differ, if that is by enough to move a metric."""
    if not classification:
        spreads = np.array([rows.truth.std(axis=0).mean() for rows in (train, test)])
        return msg("gap.target_spread") if _far_apart(spreads).any() else None
    totals = [len(rows) if rows.weights is None else rows.weights.sum() for rows in (train, test)]
    shares = class_table([train, test], weighted=True)[1] / np.array(totals)[:, None]
    pooled = np.average(shares, axis=0, weights=[len(train), len(test)])
    variance = np.abs(pooled * (1 - pooled)) * (1 / len(train) + 1 / len(test))
    beyond_chance = np.ptp(shares, axis=0) > _STANDARD_ERRORS * np.sqrt(variance)
    return msg("gap.class_shares") if (beyond_chance & _far_apart(shares)).any() else None


def _lacks_classes(train: Predictions, test: Predictions) -> bool:
    """Whether enough classes occur on one side only to move an average over the classes."""
    in_train, in_test = class_table([train, test])[1] > 0
    return bool((in_train != in_test).mean() > _ONE_SIDED_CLASSES)


def class_table(sets: list[Predictions], weighted: bool = False) -> tuple[list[str], np.ndarray]:
    """The classes or labels of several sets of rows, and how many rows each set has of each."""
    sizes = [_class_sizes(rows, rows.weights if weighted else None) for rows in sets]
    names = list(dict.fromkeys(name for each in sizes for name in each))
    return names, np.array([[each.get(name, 0) for name in names] for each in sizes])


def _class_sizes(rows: Predictions, weights: np.ndarray | None) -> dict[str, float]:
    if rows.truth.ndim == 1:
        counted = np.bincount(rows.truth, weights, len(rows.classes))
        return dict(zip(rows.classes, counted, strict=False))
    columns = zip(part_names(rows), rows.truth.T, strict=True)
    if not rows.output_classes:
        return {label: np.bincount(flags, weights, 2)[1] for label, flags in columns}
    return {
        f"{output} = {name}": size
        for (output, codes), names in zip(columns, rows.output_classes, strict=True)
        for name, size in zip(names, np.bincount(codes, weights), strict=False)
    }


def _far_apart(pair: np.ndarray) -> np.ndarray:
    return pair.max(axis=0) > _RATIO * pair.min(axis=0)
