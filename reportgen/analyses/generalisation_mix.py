"""Training and test rows with different targets move some metrics, however sound the model.

A model trained on rebalanced classes has a higher precision on those rows than on any test set.
"""

import numpy as np

from reportgen.analyses.cross_validation_folds import part_sizes
from reportgen.metrics.predictions import Predictions

# The metrics that do not move with the class shares, or with the spread of a numeric target.
UNMOVED_BY_MIX = (
    *("roc_auc", "roc_auc_ovr", "roc_auc_macro", "balanced_accuracy", "recall_macro"),
    *("rmsle", "rmse", "mae"),
)
_RATIO = 1.25
_STANDARD_ERRORS = 4


def mix_difference(train: Predictions, test: Predictions, classification: bool) -> str | None:
    """How the two sets of targets differ, if that is by enough to move a metric."""
    if not classification:
        spreads = np.array([rows.truth.std(axis=0) for rows in (train, test)])
        return "the spread of the target" if _far_apart(spreads).any() else None
    shares = np.array([_shares(rows) for rows in (train, test)])
    pooled = np.average(shares, axis=0, weights=[len(train), len(test)])
    variance = np.abs(pooled * (1 - pooled)) * (1 / len(train) + 1 / len(test))
    beyond_chance = np.ptp(shares, axis=0) > _STANDARD_ERRORS * np.sqrt(variance)
    return "the share of each class" if (beyond_chance & _far_apart(shares)).any() else None


def _shares(rows: Predictions) -> np.ndarray:
    return part_sizes(rows, rows.weights) / (
        len(rows) if rows.weights is None else rows.weights.sum()
    )


def _far_apart(pair: np.ndarray) -> np.ndarray:
    return pair.max(axis=0) > _RATIO * pair.min(axis=0)
