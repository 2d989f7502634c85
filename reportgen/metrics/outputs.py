"""Regression metrics over several outputs: the plain mean of each output's figure."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from reportgen.metrics import regression
from reportgen.metrics.declaration import Figures, Metric, Sample, Undefined
from reportgen.metrics.shape import part_names
from reportgen.record.numbers import listing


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


def _mean_with_stand_ins(sample: Sample, figures: Figures) -> Figures:
    if figures.undefined and figures.defined.any():
        sample.note(
            f"The target never varies in {_names(sample, figures)}. In the means of R² and "
            "explained variance, such an output counts as 1 if it is predicted exactly, else 0."
        )
        figures = replace(figures, undefined={})
    return figures.averaged()


def _mean_of_defined(sample: Sample, figures: Figures) -> Figures:
    if figures.undefined and figures.defined.any():
        sample.note(
            f"Mean correlations leave out {_names(sample, figures)}, where the target or the "
            "prediction never varies."
        )
    return figures.averaged()


def _mean_without_zeros(sample: Sample, figures: Figures) -> Figures:
    if zeros := int(np.count_nonzero(sample.truth == 0)):
        raise Undefined(regression.zero_targets(zeros))
    return _mean(sample, figures)


_COMBINE: dict[Metric, Callable[[Sample, Figures], Figures]] = {
    regression.rss: _sum,
    regression.mape: _mean_without_zeros,
    regression.r2: _mean_with_stand_ins,
    regression.explained_variance: _mean_with_stand_ins,
    regression.pearson: _mean_of_defined,
    regression.spearman: _mean_of_defined,
}


def _over_outputs(single: Metric) -> Metric:
    combine = _COMBINE.get(single, _mean)
    return replace(
        single,
        formula=f"{'sum' if combine is _sum else 'mean'} over outputs of {single.formula}",
        compute=lambda sample: combine(sample, single.figures(sample)),
    )


METRICS = tuple(_over_outputs(single) for single in regression.METRICS)
