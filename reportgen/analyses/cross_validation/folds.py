"""Cutting the training rows into folds, and each fold's training rows into nested subsets."""

import warnings
from typing import Literal

import numpy as np

from reportgen.metrics.predictions import Predictions
from reportgen.metrics.shape import true_rows

Scheme = Literal["stratified", "grouped", "shuffled", "forward"]


def scheme_for(truth: Predictions, folds: int) -> Scheme:
    if truth.groups is not None:
        return "grouped"
    one_class_a_row = truth.classes and truth.truth.ndim == 1
    return "stratified" if one_class_a_row and true_rows(truth).max() >= folds else "shuffled"


def split(
    truth: Predictions, scheme: Scheme, folds: int, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each fold's training rows and held-out rows, as scikit-learn's splitters give them."""
    from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

    if scheme == "grouped":
        return list(GroupKFold(folds).split(truth.truth, groups=truth.groups))
    splitter = StratifiedKFold if scheme == "stratified" else KFold
    with warnings.catch_warnings(action="ignore"):  # The report has its own word on rare classes.
        return list(
            splitter(folds, shuffle=True, random_state=seed).split(truth.truth, truth.truth)
        )


def forward(
    times: np.ndarray, folds: int, horizon: int, groups: np.ndarray | None
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Folds that each come `horizon` times or more after their training rows, or none if too few.

    Rows of one time stay together. Given `groups`, only those that are new are held out.
    """
    from sklearn.model_selection import TimeSeriesSplit

    distinct, ranks = np.unique(times, return_inverse=True)
    size = len(distinct) // (folds + 1)
    if not size or len(distinct) - folds * size < horizon:
        return []
    splits = []
    for past, next_up in TimeSeriesSplit(folds, gap=horizon - 1).split(distinct):
        train, held_out = (np.flatnonzero(np.isin(ranks, each)) for each in (past, next_up))
        if groups is not None:
            held_out = held_out[~np.isin(groups[held_out], groups[train])]
        splits.append((train, held_out))
    return splits if all(len(held_out) for train, held_out in splits) else []


def arrival(truth: Predictions, scheme: Scheme, seed: int) -> np.ndarray:
    """A random sort key for each row. The rows below any cut-off are a representative subset.

    A group's rows share a key. Under stratification, each class's keys are evenly spaced.
    """
    rng = np.random.default_rng(seed)
    if truth.groups is not None:
        return rng.random(int(truth.groups.max()) + 1)[truth.groups]
    times = rng.random(len(truth))
    if scheme == "stratified":
        order = np.lexsort((times, truth.truth))
        sizes, classes = true_rows(truth), truth.truth[order]
        times[order] = (np.arange(len(truth)) - (sizes.cumsum() - sizes)[classes]) / sizes[classes]
    return times


def earliest(rows: np.ndarray, times: np.ndarray, share: float) -> np.ndarray:
    """The `share` of `rows` with the lowest keys in `times`, in their original order."""
    return rows[times[rows] <= np.quantile(times[rows], share)]
