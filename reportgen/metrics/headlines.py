"""Each task's metrics in the order that they deserve a reader's attention."""

from reportgen.metrics.predictions import Predictions
from reportgen.metrics.shape import (
    RARE,
    class_shares,
    hardly_varying,
    rare_positive,
    spans_magnitudes,
)

Order = tuple[tuple[str, ...], tuple[str, ...]]  # the first choices, and their stand-ins


def binary(predictions: Predictions) -> Order:
    if predictions.predicted is None:
        first = ("roc_auc", "average_precision")
        return (*(first[::-1] if rare_positive(predictions) else first), "ks"), ()
    spare = ("balanced_accuracy", "accuracy", "specificity", "npv", "fpr")
    if rare_positive(predictions):
        return ("average_precision", "f1", "precision", "recall", "roc_auc"), spare
    if 0 < class_shares(predictions)[0] < RARE:
        return ("roc_auc", "balanced_accuracy", "recall", "specificity", "precision"), spare
    if not class_shares(predictions)[1]:
        return ("accuracy", "specificity", "fpr"), spare
    return ("roc_auc", "accuracy", "precision", "recall", "f1"), spare


def multiclass(predictions: Predictions) -> Order:
    shares = class_shares(predictions)[: len(predictions.classes) - predictions.unknown_classes]
    present = shares[shares > 0]
    uneven = len(present) > 0 and present.min() < RARE * present.max()
    first = ("f1_macro", "balanced_accuracy", "accuracy")
    first = first if uneven else ("accuracy", "f1_macro", "balanced_accuracy")
    return (*first, "roc_auc_ovr"), ("average_precision_macro", "top_k_accuracy")


def multilabel(predictions: Predictions) -> Order:
    first = ("f1_micro", "f1_macro", "subset_accuracy", "hamming_loss", "roc_auc_macro")
    return first, ("average_precision_macro", "lrap", "ranking_loss")


def multioutput_classification(predictions: Predictions) -> Order:
    return ("hamming_loss", "subset_accuracy", "balanced_accuracy"), ()


def multioutput_regression(predictions: Predictions) -> Order:
    return regression(predictions, "r2_weighted" if hardly_varying(predictions).any() else "r2")


def regression(predictions: Predictions, explained: str = "r2") -> Order:
    first = ("rmse", "mae", explained)
    return (("rmsle", *first) if spans_magnitudes(predictions) else first), ("median_ae", "bias")
