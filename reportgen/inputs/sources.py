"""Opening the models and data sets that an evaluation names."""

from dataclasses import replace
from typing import Any

from reportgen.errors import InputError
from reportgen.inputs.arrays import column_names, with_target
from reportgen.inputs.candidates import open_models
from reportgen.inputs.dataset import Dataset, open_dataset
from reportgen.inputs.models.interface import Model
from reportgen.inputs.recorded import recorded_models
from reportgen.inputs.tables import ReadOptions
from reportgen.options import MODEL_OPTIONS, PREDICTION_OPTIONS, Options, flag, names, pairs
from reportgen.record.provenance import Role

Sources = tuple[list[Model], dict[Role, Dataset], Options]


def open_sources(model: Any, data: Any, options: Options) -> Sources:
    """The models, the candidate first; the data sets; and options whose target is names.

    With no `model`, the data holds the predictions.
    """
    for name in MODEL_OPTIONS if model is None else PREDICTION_OPTIONS:
        if name in options.model_fields_set and getattr(options, name) not in (None, (), False):
            needs = "a model" if model is None else "a file of predictions"
            raise InputError(f"{flag(name)} is for {needs}. Leave it out.")
    given: dict[Role, Any] = {
        "test": data,
        "train": options.train,
        "validation": options.validation,
    }
    models = [] if model is None else open_models(model, options)
    inputs = [spec.name for m in models[:1] if m.inputs.named for spec in m.inputs.columns or ()]
    if _holds_values(options.target, data):
        given["test"] = (data, options.target)
        options = options.model_copy(update={"target": ()})
    paired = {role: source for role, source in given.items() if isinstance(source, tuple)}
    named = [column_names(side) for pair in paired.values() for side in pair[:1]]
    apart: dict[Role, list[str]] = {}
    for role, pair in paired.items():
        lent = inputs or next(filter(None, named), [])
        given[role], apart[role] = with_target(pair, role, lent, names(options.target))
        if role == "test":
            options = options.model_copy(update={"target": apart[role]})

    reading = ReadOptions(**options.model_dump(include=set(ReadOptions.__dataclass_fields__)))
    expected = [*inputs, *_named_columns(options)]
    datasets = {
        role: replace(
            open_dataset(source, reading, role=role, expected=expected),
            targets=tuple(apart.get(role, ())),
        )
        for role, source in given.items()
        if source is not None or role == "test"
    }
    return models or [*recorded_models(datasets["test"].head, options)], datasets, options


def _holds_values(target: Any, data: Any) -> bool:
    """Whether `target` is the true values themselves, rather than the names of columns."""
    if not isinstance(target, list | tuple):
        return hasattr(target, "shape") and hasattr(target, "__len__")
    if not all(isinstance(name, str) for name in target):
        return True
    rows = len(data) if isinstance(data, list) else getattr(data, "shape", [None])[0]
    return len(target) == rows and not set(target) <= set(column_names(data))


def _named_columns(options: Options) -> list[str]:
    """Names that would mark a line of the file as its header. Positions would not."""
    asked = [*names(options.target), *names(options.prediction), *names(options.score)]
    asked += [name for _, name in pairs(options.probability, "--probability CLASS=COLUMN")]
    return [name for name in [*asked, *names(options.feature)] if not name.isdigit()]
