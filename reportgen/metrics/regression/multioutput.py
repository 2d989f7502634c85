"""Regression metrics over several outputs: as a rule, the mean of the outputs' figures."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from reportgen.metrics.declaration import Figures, Hazard, Metric, Sample, Undefined, metric
from reportgen.metrics.regression import errors
from reportgen.metrics.regression.residuals import pairs
from reportgen.metrics.shape import hardly_varying, part_names
from reportgen.text.numbers import count, listing


def _names(sample: Sample, figures: Figures) -> str:
    return listing([part_names(sample.predictions)[i] for i in sorted(figures.undefined)])


def _mean(sample: Sample, figures: Figures) -> Figures:
    if figures.undefined:
        reason = figures.undefined[min(figures.undefined)]
        raise Undefined(f"For {_names(sample, figures)}: {reason[0].lower()}{reason[1:]}")
    reach = None if figures.reach is None else figures.reach.mean(keepdims=True)
    return replace(figures.averaged(), reach=reach)


def _sum(sample: Sample, figures: Figures) -> Figures:
    mean, width = _mean(sample, figures), figures.series.shape[1]
    assert mean.reach is not None
    return Figures(mean.series * width, reach=mean.reach * width)


def _largest(sample: Sample, figures: Figures) -> Figures:
    _mean(sample, figures)  # undefined if any output's figure is
    assert figures.reach is not None
    largest = figures.series.max(axis=1, keepdims=True)
    return Figures(largest, reach=(figures.series[0] + figures.reach).max() - largest[0])


def _mean_with_stand_ins(sample: Sample, figures: Figures) -> Figures:
    if figures.undefined and figures.defined.any():
        sample.note(
            f"The target never varies in {_names(sample, figures)}. In the means of R² and "
            "explained variance, such an output counts as 1 if it is predicted exactly, else 0."
        )
        figures = replace(figures, undefined={})
    if figures.defined.any() and (flat := int(hardly_varying(sample.predictions).sum())):
        sample.note(
            f"The target hardly varies in {count(flat, 'output')}, so a few rows can swing the "
            "means of R² and explained variance beyond their intervals. Go by variance-weighted R²."
        )
    return figures.averaged()


def _mean_of_defined(sample: Sample, figures: Figures) -> Figures:
    if figures.undefined and figures.defined.any():
        sample.note(
            f"Mean correlations leave out {_names(sample, figures)}, where the target or the "
            "prediction never varies."
        )
    return figures.averaged()


def _mean_of_ranked(sample: Sample, figures: Figures) -> Figures:
    """Influences hold the ranks fixed, so a single output's variance stays as the least."""
    mean = _mean_of_defined(sample, figures)
    assert figures.variance is not None
    return replace(mean, variance=figures.variance[figures.defined].mean(keepdims=True))


def _mean_without_zeros(sample: Sample, figures: Figures) -> Figures:
    if zeros := int(np.count_nonzero(sample.truth == 0)):
        raise Undefined(errors.zero_targets(zeros))
    return _mean(sample, figures)


_COMBINE: dict[Metric, Callable[[Sample, Figures], Figures]] = {
    errors.rss: _sum,
    errors.max_error: _largest,
    errors.mape: _mean_without_zeros,
    errors.r2: _mean_with_stand_ins,
    errors.explained_variance: _mean_with_stand_ins,
    errors.pearson: _mean_of_defined,
    errors.spearman: _mean_of_ranked,
}


def _over_outputs(single: Metric) -> Metric:
    combine = _COMBINE.get(single, _mean)
    word = "sum" if combine is _sum else "max" if combine is _largest else "mean"
    return replace(
        single,
        formula=f"{word} over outputs of {single.formula}",
        compute=lambda sample: combine(sample, single.figures(sample)),
    )


@metric(
    "r2_weighted",
    "Variance-weighted R²",
    "The share of all the outputs' variation that the model explains, taken together.",
    "1 − Σ MSE / Σ variance of y, over the outputs that vary",
    lowest=None,
    hazard=Hazard.POOLED_VARIANCES,
)
def r2_weighted(sample: Sample) -> Figures:
    values = pairs(sample)
    if values.constant_actual.all():
        raise Undefined(errors.CONSTANT_TARGET)
    unexplained, variance = (
        each[:, ~values.constant_actual].sum(axis=1, keepdims=True)
        for each in (values.squared_error, values.actual_variance)
    )
    return Figures(1 - unexplained / variance)


METRICS = (*map(_over_outputs, errors.METRICS), r2_weighted)
