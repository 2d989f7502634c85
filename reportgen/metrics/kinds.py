"""Everything that differs between the six kinds of task, in one place for each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from reportgen.metrics import baselines, headlines, mistakes, small_sample
from reportgen.metrics.declaration import Metric, Sample
from reportgen.metrics.labels import averages, classification, multilabel
from reportgen.metrics.predictions import Predictions
from reportgen.metrics.regression import errors, multioutput
from reportgen.metrics.scores import probability, ranking
from reportgen.metrics.shape import informative, true_rows
from reportgen.record.base import Task
from reportgen.record.sections.performance import Confusion

_FEWEST_HEADLINES = 3


class _BaselineMaker(Protocol):
    def __call__(
        self, test: Predictions, train: Predictions | None = None
    ) -> baselines.Baseline: ...


def _all_rows(predictions: Predictions) -> np.ndarray:
    return np.full(predictions.truth.shape[1], len(predictions))


def _negative_as_positive(predictions: Predictions) -> tuple[Predictions]:
    size = len(predictions.classes)
    swap = np.array([1, 0, *range(2, size)], np.min_scalar_type(-size))
    predicted, scores = predictions.predicted, predictions.scores
    mirrored = replace(
        predictions,
        truth=swap.take(predictions.truth),
        predicted=None if predicted is None else swap.take(predicted),
        scores=None if scores is None else np.negative(scores, dtype=float),
        probabilities=False,
    )
    return (mirrored,)


@dataclass(frozen=True, kw_only=True)
class TaskKind:
    """`brief_part_keys` are the part metrics kept when there are too many parts for them all.

    `part_views` restates the predictions for leading parts that the part metrics do not reach.
    """

    metrics: tuple[Metric, ...]
    order: Callable[[Predictions], headlines.Order]
    baseline: _BaselineMaker
    small_sample: Callable[[Predictions], str | None]
    is_classification: bool = True
    row_errors: Callable[[Predictions], np.ndarray] = mistakes.wrong_share
    confusion: Callable[[Predictions], Confusion | None] = lambda predictions: None
    part_noun: str | None = None
    part_metrics: tuple[Metric, ...] = ()
    brief_part_keys: tuple[str, ...] = ()
    part_views: Callable[[Predictions], tuple[Predictions, ...]] = lambda predictions: ()
    part_support: Callable[[Predictions], np.ndarray] = true_rows
    part_confusion: Callable[[Predictions, int], Confusion | None] = lambda predictions, part: None

    def headline(self, predictions: Predictions) -> tuple[str, ...]:
        """Three to five keys, the most telling first. They have values unless too few do."""
        sample = Sample(informative(predictions))
        declared = {metric.key: metric for metric in self.metrics}
        first, spare = self.order(sample.predictions)
        chosen = [key for key in first if _has_value(declared[key], sample)]
        for key in spare:
            wanted = len(chosen) < _FEWEST_HEADLINES and key not in chosen
            if wanted and _has_value(declared[key], sample):
                chosen.append(key)
        undefined = [key for key in first if key not in chosen]
        return (*chosen, *undefined[: max(_FEWEST_HEADLINES - len(chosen), 0)])


def _has_value(metric: Metric, sample: Sample) -> bool:
    if metric.needs == "scores" and not metric.lacking(sample.predictions):
        return bool(ranking.rankable(sample).any())  # spares sorting the scores
    return metric.value(sample) is not None


_PER_CLASS = (
    *(classification.precision, classification.recall, classification.f1, classification.jaccard),
    *(ranking.roc_auc, ranking.average_precision),
)
_BRIEF_PER_CLASS = ("precision", "recall", "f1", "roc_auc", "average_precision")

_KINDS = {
    Task.BINARY: TaskKind(
        metrics=(
            *(classification.accuracy, classification.balanced_accuracy, classification.precision),
            *(
                classification.recall,
                classification.specificity,
                classification.npv,
                classification.fpr,
                classification.fnr,
            ),
            *(classification.f1, classification.f2, classification.f0_5, classification.jaccard),
            *(
                classification.mcc,
                classification.kappa,
                classification.lr_plus,
                classification.lr_minus,
            ),
            *(ranking.roc_auc, ranking.average_precision, ranking.ks),
            *(probability.log_loss, probability.binary_brier, probability.binary_ece),
        ),
        order=headlines.binary,
        baseline=baselines.majority_class,
        small_sample=small_sample.few_of_either_class,
        confusion=mistakes.class_confusion,
        part_metrics=_PER_CLASS,
        part_views=_negative_as_positive,
    ),
    Task.MULTICLASS: TaskKind(
        metrics=(
            *(classification.accuracy, classification.balanced_accuracy, *averages.OVER_CLASSES),
            *(classification.mcc, classification.kappa, probability.top_k_accuracy),
            *(ranking.roc_auc_ovr, ranking.roc_auc_ovo, ranking.average_precision_macro),
            *(probability.log_loss, probability.multiclass_brier, probability.multiclass_ece),
        ),
        order=headlines.multiclass,
        baseline=baselines.majority_class,
        small_sample=small_sample.few_of_a_class,
        confusion=mistakes.class_confusion,
        part_noun="class",
        part_metrics=_PER_CLASS,
        brief_part_keys=_BRIEF_PER_CLASS,
    ),
    Task.MULTILABEL: TaskKind(
        metrics=(
            *(multilabel.subset_accuracy, multilabel.hamming_loss, *averages.OVER_LABELS),
            *(ranking.roc_auc_macro, ranking.average_precision_macro),
            *(multilabel.ranking_loss, multilabel.coverage_error, multilabel.lrap),
            *(probability.multilabel_brier, probability.multilabel_ece),
        ),
        order=headlines.multilabel,
        baseline=baselines.majority_labels,
        small_sample=small_sample.few_of_a_class,
        part_noun="label",
        part_metrics=_PER_CLASS,
        brief_part_keys=_BRIEF_PER_CLASS,
        part_confusion=mistakes.label_confusion,
    ),
    Task.MULTIOUTPUT_CLASSIFICATION: TaskKind(
        metrics=(
            multilabel.subset_accuracy,
            multilabel.hamming_loss,
            multilabel.mean_balanced_accuracy,
        ),
        order=headlines.multioutput_classification,
        baseline=baselines.majority_outputs,
        small_sample=small_sample.few_of_an_output,
        part_noun="output",
        part_metrics=(multilabel.output_accuracy, multilabel.output_balanced_accuracy),
        brief_part_keys=("accuracy", "balanced_accuracy"),
        part_support=_all_rows,
        part_confusion=mistakes.output_confusion,
    ),
    Task.REGRESSION: TaskKind(
        metrics=errors.METRICS,
        order=headlines.regression,
        baseline=baselines.mean_target,
        small_sample=small_sample.few_large_errors,
        is_classification=False,
        row_errors=mistakes.absolute_error,
    ),
    Task.MULTIOUTPUT_REGRESSION: TaskKind(
        metrics=multioutput.METRICS,
        order=headlines.multioutput_regression,
        baseline=baselines.mean_target,
        small_sample=small_sample.few_large_errors,
        is_classification=False,
        row_errors=mistakes.absolute_error,
        part_noun="output",
        part_metrics=errors.METRICS,
        brief_part_keys=("rmse", "mae", "r2"),
        part_support=_all_rows,
    ),
}


def kind_of(task: Task) -> TaskKind:
    return _KINDS[task]


def built_in_metrics() -> tuple[Metric, ...]:
    return tuple(metric for kind in _KINDS.values() for metric in kind.metrics + kind.part_metrics)


def built_in_keys() -> frozenset[str]:
    return frozenset(metric.key for metric in built_in_metrics())
