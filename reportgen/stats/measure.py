"""Every metric of one model on one set of rows, with intervals."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from reportgen.errors import InputError
from reportgen.metrics.declaration import Metric, Sample
from reportgen.metrics.frequency_weights import as_cases
from reportgen.metrics.kinds import TaskKind, kind_of
from reportgen.metrics.predictions import Predictions
from reportgen.metrics.shape import informative, part_names
from reportgen.metrics.small_sample import TOO_NARROW
from reportgen.record.base import Estimate
from reportgen.record.sections.performance import Part
from reportgen.stats.estimation import Reading, Spread, read
from reportgen.stats.resampling import Resampling
from reportgen.text.numbers import count

FEWEST_ROWS = 50
FEWEST_GROUPS = 30
_MOST_DETAILED_PARTS = 50


@dataclass(frozen=True, eq=False)
class Measurement:
    """The estimates, and what comparing them with another model's needs."""

    estimates: dict[str, Estimate]
    parts: list[Part]
    notes: list[str]
    predictions: Predictions = field(repr=False)
    resampling: Resampling = field(repr=False)
    metrics: dict[str, Metric] = field(repr=False)
    spreads: dict[str, Spread | None] = field(repr=False)

    @cached_property
    def caution(self) -> str | None:
        """A sentence, when the sample is too small for the intervals to hold."""
        if shortage := _few_units(self.resampling):
            return f"{shortage}, {TOO_NARROW}"
        return kind_of(self.predictions.task).small_sample(self.predictions)


def measure(
    predictions: Predictions,
    *,
    seed: int,
    keys: Iterable[str] | None = None,
    custom: Sequence[Metric] = (),
) -> Measurement:
    """Every metric of the task and its parts, or only `keys` and no parts."""
    predictions = informative(as_cases(predictions))
    kind = kind_of(predictions.task)
    metrics = _chosen(kind, keys, custom)
    resampling = Resampling.of(predictions, seed)
    sample = Sample(predictions, resampling if kind.is_classification else resampling.undrawn())
    parts = _parts(kind, sample, resampling) if keys is None and kind.part_metrics else []
    estimates, spreads = {}, {}
    for key, metric in metrics.items():
        reading = read(metric, sample, resampling)
        estimates[key] = reading.estimates()[0] if isinstance(reading, Reading) else reading
        if isinstance(reading, Reading) and estimates[key].low is not None:
            spreads[key] = reading.spread()
    return Measurement(estimates, parts, sample.notes, predictions, resampling, metrics, spreads)


def values(
    predictions: Predictions, keys: Iterable[str], custom: Sequence[Metric] = ()
) -> dict[str, float | None]:
    """Point values alone, and None where a metric is undefined."""
    sample = Sample(informative(predictions))
    metrics = _chosen(kind_of(predictions.task), keys, custom)
    return {key: metric.value(sample) for key, metric in metrics.items()}


def _chosen(
    kind: TaskKind, keys: Iterable[str] | None, custom: Sequence[Metric]
) -> dict[str, Metric]:
    everything = (*kind.metrics, *custom)
    known = {metric.key: metric for metric in everything}
    if len(known) < len(everything):
        ((key, _),) = Counter(metric.key for metric in everything).most_common(1)
        raise InputError(f"Two metrics have the key {key!r}. Give one of them another.")
    if keys is None:
        return known
    try:
        return {key: known[key] for key in keys}
    except KeyError as error:
        raise InputError(
            f"This task has no metric {error}. Choose from: {', '.join(known)}."
        ) from None


def _parts(kind: TaskKind, sample: Sample, resampling: Resampling) -> list[Part]:
    predictions = sample.predictions
    names = part_names(predictions)
    detailed = len(names) <= _MOST_DETAILED_PARTS
    metrics = [m for m in kind.part_metrics if detailed or m.key in kind.brief_part_keys]
    # The views come first, so that their arrays are freed before the sample holds its own.
    tables = [
        _part_table(metrics, Sample(view, resampling), resampling)
        for view in kind.part_views(predictions)
    ]
    tables.append(_part_table(metrics, sample, resampling))
    columns = {}
    for metric in metrics:
        found = [estimate for table in tables for estimate in table[metric.key]]
        # A lone reason holds for every part.
        alone = len(found) == 1 and found[0].value is None
        rest = found[0] if alone else Estimate.undefined("The model does not know this class.")
        columns[metric.key] = found + [rest] * (len(names) - len(found))
    return [
        Part(
            name=name,
            support=support,
            metrics={key: estimates[index] for key, estimates in columns.items()},
            confusion=kind.part_confusion(predictions, index) if detailed else None,
        )
        for index, (name, support) in enumerate(
            zip(names, kind.part_support(predictions).tolist(), strict=True)
        )
    ]


def _part_table(
    metrics: list[Metric], sample: Sample, resampling: Resampling
) -> dict[str, list[Estimate]]:
    readings = {metric.key: read(metric, sample, resampling) for metric in metrics}
    return {
        key: reading.estimates() if isinstance(reading, Reading) else [reading]
        for key, reading in readings.items()
    }


def _few_units(resampling: Resampling) -> str | None:
    noun, fewest = ("row", FEWEST_ROWS) if resampling.groups is None else ("group", FEWEST_GROUPS)
    if resampling.units < fewest:
        verb = "is" if resampling.units == 1 else "are"
        return f"There {verb} only {count(resampling.units, noun)}"
    if round(resampling.effective_units) < fewest:
        worth = count(resampling.effective_units, f"equal {noun}")
        return f"A few {noun}s outweigh the rest, leaving the worth of about {worth}"
    return None
