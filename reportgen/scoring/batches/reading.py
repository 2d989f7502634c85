"""The record of how a data file was read."""

from reportgen.data.binding.bind import Binding
from reportgen.data.binding.recorded import Recorded
from reportgen.data.dataset import Dataset
from reportgen.record.provenance import ColumnReading, Reading, Role
from reportgen.scoring.batches.results import BatchResult


def describe_reading(role: Role, dataset: Dataset, binding: Binding, rows: BatchResult) -> Reading:
    candidate, tally = binding.model_bindings[0], rows.tally
    given = "prediction" if isinstance(candidate.model, Recorded) else "input"
    inputs = [
        ColumnReading(
            name=spec.name,
            role=given,
            kind="category" if spec.categories else kind,
            missing=int(missing),
            unseen=int(unseen),
        )
        for spec, kind, missing, unseen in zip(
            candidate.specs, tally.kinds, tally.missing, tally.unseen, strict=True
        )
    ]
    target_kind = "category" if isinstance(rows.truth, tuple) else "number"
    own = set(candidate.columns)
    rivals = {
        s.name: s.kind
        for model_binding in binding.model_bindings[1:]
        for s in model_binding.specs
        if s.name not in own
    }
    parts = [
        *((name, "target", target_kind) for name in binding.targets),
        *((name, "weight", "number") for name in [binding.weight] if name),
        *((name, "group", "category") for name in [binding.group] if name),
        *(
            (name, "slice", "number" if column.dtype.kind in "iuf" else "category")
            for name, column in zip(binding.slices, rows.slices, strict=True)
        ),
        *((name, f"{given} of another model", str(kind)) for name, kind in rivals.items()),
    ]
    columns = [
        ColumnReading(name=name, role=part, kind=kind) for name, part, kind in parts
    ] + inputs
    used = {column.name for column in columns}

    notes = [*rows.notes]
    if dataset.parts > 1:
        notes.append(f"Read from {dataset.parts:,} parts, in the order of their names.")
    notes += [
        f"{model_binding.name} does not record its columns' names, so it was given them by "
        "position, in the order listed."
        for model_binding in binding.model_bindings
        if not model_binding.model.inputs.named and len(model_binding.specs) > 1
    ]
    return Reading(
        role=role,
        file=dataset.name,
        rows=rows.rows_read,
        rows_without_target=rows.rows_without_target,
        rows_without_weight=rows.rows_without_weight,
        columns=columns,
        ignored=[name for name in dataset.head.columns if name not in used],
        notes=notes,
    )
