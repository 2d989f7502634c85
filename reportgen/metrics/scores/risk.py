"""The measures of ranking that are usual for a risk score."""

from dataclasses import replace

import numpy as np

from reportgen.metrics.declaration import Figures, Hazard, Interval, MeasuredSample, metric
from reportgen.metrics.scores.ranking import Collector, ranked_columns, roc_auc
from reportgen.metrics.totals import Z

_DECILES = 10


@metric(
    "gini",
    "Gini coefficient",
    "ROC AUC on a scale where 0 is guessing and 1 is a perfect ranking.",
    "2 × ROC AUC − 1",
    interval=Interval.DELONG,
    needs="scores",
    lowest=-1,
    hazard=Hazard.ONE_CLASS,
)
def gini(sample: MeasuredSample) -> Figures:
    area = roc_auc.figures(sample)
    assert area.reach is not None
    variance = None if area.variance is None else 4 * area.variance
    return replace(area, series=2 * area.series - 1, reach=2 * area.reach, variance=variance)


@metric(
    "top_decile_lift",
    "Top-decile lift",
    "How many times more often the highest tenth of scores is positive than cases overall.",
    "share positive in the top tenth / share positive; rows tied at its edge count in proportion",
    interval=Interval.LOGIT,
    needs="scores",
    highest=_DECILES,
    hazard=Hazard.TOP_DECILE,
)
def top_decile_lift(sample: MeasuredSample) -> Figures:
    lifts, totals, share = Collector(sample), sample.totals, 1 / _DECILES
    # Twice as far as the cut-off's place among the rows varies by chance.
    window = min(2 * Z * np.sqrt(share * (1 - share) / totals.effective_units), share)
    for column, ranked in ranked_columns(sample):
        gain, influences = ranked.gain(share, window)
        influences *= _DECILES
        lifts.add(column, ranked, gain * _DECILES, influences)
    support = np.minimum(lifts.rows, totals.rows * share)
    stake = np.where(lifts.values > 0, lifts.values, _DECILES)
    return replace(lifts.figures(support, stake), variance=None)
