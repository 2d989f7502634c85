"""Scoring a table in batches with every model, and keeping only what the analyses need."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from reportgen.data.binding.bind import Binding
from reportgen.data.columns import ColumnKind, ColumnSpec
from reportgen.data.tables.table import Batch, Table
from reportgen.errors import InputError
from reportgen.models.protocol import Prediction
from reportgen.scoring.batches.frames import side_by_side, values_of
from reportgen.scoring.batches.hashing import row_hashes, text_hashes, value_hashes
from reportgen.scoring.batches.results import BatchResult, InputCounts, ModelOutput, Outputs, join
from reportgen.scoring.batches.sampling import Draw, draw
from reportgen.scoring.batches.traces import Traces, fingerprints, identifier_specs, leading_columns
from reportgen.scoring.labels.labels import LabelColumn
from reportgen.scoring.predict import Place, predict_checked
from reportgen.text.messages import N_


@dataclass(frozen=True)
class Job:
    """What to do with a table.

    The sample holds the candidate's inputs or, where given, the `extra_columns`: the other columns
    of a file of predictions. Whichever table it is drawn from, they go by `sample_names`.
    `trace` asks for what shows whether rows depend on one another.
    """

    binding: Binding
    classification: bool
    extra_columns: tuple[ColumnSpec, ...] | None
    sample_names: tuple[str, ...]
    sample_size: int
    hash_features: bool
    seed: int
    dated_slices: tuple[bool, ...] = ()
    trace: bool = False

    def on(self, binding: Binding) -> "Job":
        return replace(self, binding=binding)

    @property
    def sampled(self) -> tuple[ColumnSpec, ...]:
        return (
            self.binding.model_bindings[0].specs
            if self.extra_columns is None
            else self.extra_columns
        )

    @property
    def slice_specs(self) -> tuple[ColumnSpec, ...]:
        return tuple(
            ColumnSpec(name, ColumnKind.DATETIME) if dated else _label_spec(name)
            for name, dated in zip(self.binding.slices, self.dated_slices, strict=True)
        )

    @property
    def target_specs(self) -> tuple[ColumnSpec, ...]:
        targets = self.binding.targets
        if not self.classification:
            return tuple(ColumnSpec(name, ColumnKind.NUMBER) for name in targets)
        classes = self.binding.model_bindings[0].model.outputs.classes or [()] * len(targets)
        return tuple(
            ColumnSpec(name, ColumnKind.CATEGORY, known, label=True)
            for name, known in zip(targets, classes, strict=True)
        )


def score_batches(
    table: Table, job: Job, offset: int = 0, on_batch: Callable[[float], None] | None = None
) -> tuple[BatchResult, Draw | None]:
    """Score a table, and sample its rows. `offset` counts the data set's rows before it."""
    pieces: list[BatchResult] = []
    sample = None
    binding = job.binding
    taken = {*binding.targets, binding.weight, binding.group}
    identifiers = identifier_specs(table, taken) if job.trace else ()
    for rows in read_rows(table, job, identifiers):
        positions = offset + rows.batch.start + rows.kept
        if len(positions):
            features = rows.frame(job.sampled).set_axis(job.sample_names, axis=1)
            sample = draw(features, positions, job.seed, job.sample_size, sample)
        piece = _score(rows, job, positions, table.name)
        pieces.append(
            replace(
                piece,
                rows_without_weight=rows.without_weight,
                left_out=rows.left_out,
                traces=_traces(rows, job, identifiers),
            )
        )
        if on_batch:
            on_batch(rows.batch.done)
    whole = join(pieces, table.name, job.binding.targets)
    whole = replace(whole, notes=tuple(table.notes))
    if job.trace and sample is not None and not offset:
        known = zip(job.sampled, sample.features.dtypes, strict=True)
        taken |= {spec.name for spec, dtype in known if dtype.kind in "fb" or spec.categories}
        taken |= {
            s.name for f in binding.model_bindings for s in f.specs if s.kind is ColumnKind.NUMBER
        }
        taken |= {spec.name for spec in identifiers}
        found = leading_columns(
            table, [n for n in table.columns if n not in taken], whole.positions
        )
        own = whole.traces
        found = replace(found, fingerprints=own.fingerprints, identifiers=own.identifiers)
        whole = replace(whole, traces=found)
    return whole, sample


class BatchRows:
    """The rows of a batch that have a target and some weight, with columns looked up by spec."""

    def __init__(self, batch: Batch, specs: Sequence[ColumnSpec], job: Job) -> None:
        self.batch = batch
        self._index = {_identity(spec): index for index, spec in enumerate(specs)}
        self._frames: dict[tuple[object, ...], pd.DataFrame] = {}
        self.kept = np.arange(len(batch))
        self._keep(np.flatnonzero(self.frame(job.target_specs).notna().to_numpy().all(axis=1)))
        with_target = len(self.kept)
        if job.binding.weight:
            self._keep(self.kept[_weights(self, job.binding.weight) > 0])
        self.without_weight = with_target - len(self.kept)
        self.left_out: dict[str, pd.Series] = {}
        if len(self.kept) < len(batch):
            others = np.delete(np.arange(len(batch)), self.kept)
            for spec in job.slice_specs:
                column = batch.columns[self._index[_identity(spec)]]
                self.left_out[spec.name] = _compact(column.iloc[others].reset_index(drop=True))

    def _keep(self, rows: np.ndarray) -> None:
        if len(rows) < len(self.kept):
            self._frames.clear()
        self.kept = rows

    def frame(self, specs: Sequence[ColumnSpec]) -> pd.DataFrame:
        key = tuple(self._index[_identity(spec)] for spec in specs)
        if key not in self._frames:
            columns = [values_of(self.batch.columns[index]) for index in key]
            frame = side_by_side(columns, [spec.name for spec in specs], len(self.batch))
            if len(self.kept) < len(frame):
                frame = frame.iloc[self.kept].reset_index(drop=True)
            self._frames[key] = frame
        return self._frames[key]

    def column(self, spec: ColumnSpec) -> pd.Series:
        return self.frame([spec]).iloc[:, 0]

    def unseen(self, spec: ColumnSpec) -> int:
        return self.batch.unseen[self._index[_identity(spec)]]

    def place(self, row: int) -> str:
        return self.batch.place(int(self.kept[row]))


def read_rows(table: Table, job: Job, extra: Sequence[ColumnSpec] = ()) -> Iterator[BatchRows]:
    binding = job.binding
    wanted = [
        *(spec for model_binding in binding.model_bindings for spec in model_binding.specs),
        *job.target_specs,
        *job.sampled,
        *(_weight_spec(name) for name in [binding.weight] if name),
        *(_label_spec(name) for name in [binding.group] if name),
        *job.slice_specs,
        *extra,
    ]
    specs = list({_identity(spec): spec for spec in wanted}.values())
    for batch in table.read(specs):
        yield BatchRows(batch, specs, job)


def as_outputs(values: np.ndarray, classification: bool, source: str, place: Place) -> Outputs:
    """A (rows, outputs) array, as labels or as finite numbers."""
    if classification:
        return tuple(LabelColumn.of(column, source) for column in values.T)
    if values.dtype.kind not in "iubf":
        numbers = pd.DataFrame(values).apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float)
    else:
        numbers = values.astype(np.float64, copy=False)
    for row, output in np.argwhere(~np.isfinite(numbers))[:1]:
        raise InputError(
            f"{place(int(row))}: {source} is {str(values[row, output])[:40]!r}, where a regression "
            "needs a finite number. Correct it or, if these are classes, pass --task."
        )
    return numbers


def as_model_output(
    prediction: Prediction, classification: bool, name: str, place: Place
) -> ModelOutput:
    predicted = None
    if prediction.predicted.shape[1]:
        predicted = as_outputs(prediction.predicted, classification, f"the output of {name}", place)
    return ModelOutput(predicted, prediction.scores, prediction.probabilities)


def _score(rows: BatchRows, job: Job, positions: np.ndarray, file: str) -> BatchResult:
    binding, candidate = job.binding, job.binding.model_bindings[0]
    if not len(positions):
        return BatchResult(rows_read=len(rows.batch))
    features, targets = rows.frame(candidate.specs), rows.frame(job.target_specs)
    truth: Outputs
    if job.classification:
        truth = tuple(
            LabelColumn.of(column, f"The target {name!r} in {file}")
            for name, column in targets.items()
        )
    else:
        truth = as_outputs(targets.to_numpy(), False, "the target", rows.place)

    outputs = []
    for model_binding in binding.model_bindings:
        frame, started = rows.frame(model_binding.specs), time.perf_counter()
        prediction = predict_checked(model_binding, frame, len(binding.targets), rows.place)
        seconds = time.perf_counter() - started
        checked = as_model_output(prediction, job.classification, model_binding.name, rows.place)
        outputs.append(replace(checked, seconds=seconds))

    return BatchResult(
        rows_read=len(rows.batch),
        positions=positions,
        truth=truth,
        model_output=tuple(outputs),
        weights=_weights(rows, binding.weight) if binding.weight else None,
        group_hashes=_groups(rows, binding.group) if binding.group else None,
        feature_hashes=row_hashes(features) if job.hash_features else None,
        slices=tuple(_compact(rows.column(spec)) for spec in job.slice_specs),
        input_counts=InputCounts(
            kinds=tuple(_kind(dtype) for dtype in features.dtypes),
            missing=features.isna().to_numpy().sum(axis=0),
            unseen=np.array([rows.unseen(spec) for spec in candidate.specs]),
        ),
    )


def _traces(rows: BatchRows, job: Job, identifiers: Sequence[ColumnSpec]) -> Traces:
    if not job.trace or not len(rows.kept):
        return Traces()
    named = {spec.name: text_hashes(rows.column(spec)) for spec in identifiers}
    measured = [spec for spec in job.sampled if spec.name not in named]
    return Traces(fingerprints(rows.frame(measured)), named)


def _weights(rows: BatchRows, name: str) -> np.ndarray:
    weights = rows.column(_weight_spec(name)).to_numpy(dtype=np.float64)
    for row in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))[:1]:
        value = "missing" if np.isnan(weights[row]) else f"{weights[row]:g}"
        raise InputError(
            f"{rows.place(int(row))}: the weight {name!r} is {value}. "
            "Give every row a finite weight of zero or more."
        )
    return weights


def _groups(rows: BatchRows, name: str) -> np.ndarray:
    groups = rows.column(_label_spec(name))
    for row in np.flatnonzero(groups.isna().to_numpy())[:1]:
        raise InputError(
            f"{rows.place(int(row))}: the group {name!r} is missing. Give every row a group."
        )
    return value_hashes(groups)


def _compact(column: pd.Series) -> pd.Series:
    return column if column.dtype.kind in "iuf" else column.astype("category")


def _kind(dtype: np.dtype) -> str:
    if dtype.kind in "iuf":
        return N_("number")
    return {"b": N_("true or false"), "M": N_("date")}.get(dtype.kind, N_("text"))


def _weight_spec(name: str) -> ColumnSpec:
    return ColumnSpec(name, ColumnKind.NUMBER)


def _label_spec(name: str) -> ColumnSpec:
    return ColumnSpec(name, ColumnKind.CATEGORY, label=True)


def _identity(spec: ColumnSpec) -> tuple[object, ...]:
    """Equal for specs that read alike. Categories go by identity, as (0, 1) == (False, True)."""
    categories = id(spec.categories) if spec.categories else None
    return (spec.name, spec.kind, categories, spec.categorical, spec.label, repr(spec.blank))
