"""Every option of an evaluation, as the command line, Python and settings files give them."""

import difflib
import re
import reprlib
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from reportgen.errors import InputError
from reportgen.record.base import Task

FilePath = str | PathLike[str]
Names = str | int | Sequence[str | int]
Label = bool | int | float | str
Share = Annotated[float, Field(gt=0, le=1)]
Cost = Annotated[float, Field(gt=0)]

GOALS = ("threshold", "min_precision", "min_recall", "cost_fp", "cost_fn")
NAMED_TRANSFORMS = ("log", "log1p", "log10", "sqrt", "none")
MODEL_OPTIONS = (
    *("feature", "against", "cv", "image", "code", "trust", "python", "missing"),
    *("preprocess", "no_preprocess", "target_transform", "label", "label_encoder"),
)
PREDICTION_OPTIONS = ("prediction", "score", "probability", "lower_is_positive")
# Those that decide the candidate's test figures, and that neither name a file nor run code.
FIGURE_OPTIONS = (
    *("target", "positive", "task", "weight", "group", "feature", "ignore", "threshold"),
    *("separator", "decimal", "date_order", "sheet", "encoding", "header"),
    *("class_name", "class_order", *PREDICTION_OPTIONS),
    *("id", "split", "label", "no_preprocess", "missing", "frequency_weights"),
)
_MAY_BE_BLANK = ("title", "notes")
_LISTS = ("slice", "feature", "ignore", "prediction", "score", "class_order")
# A class such as <=50K, or a name such as "age >= 65", holds an equals sign of its own.
_PAIR = re.compile(r"(.*[^<>!=])=([^=].*)", re.DOTALL)
_IMAGE = re.compile(r"([1-9]\d*)[x×]([1-9]\d*)(?:[x×]([134]))?", re.IGNORECASE)


class Options(BaseModel):
    """Each is the flag of the same name. One that repeats takes a value or a list."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True
    )

    # Columns. From Python, `target` may be the true values themselves.
    target: Any = ()
    positive: Label | None = None
    task: Task | str | None = None
    weight: str | None = None
    frequency_weights: bool = False
    group: str | None = None
    id: str | None = None
    split: str | None = None
    slice: Names = ()
    feature: Names = ()
    ignore: Names = ()
    prediction: Names = ()
    score: Names = ()
    probability: str | Sequence[str] | Mapping[Label, str] = ()
    lower_is_positive: bool = False

    # The parts beside the model: paths or, from Python, fitted objects and functions.
    preprocess: Any = ()
    no_preprocess: bool = False
    target_transform: Any = None
    label: str | Sequence[str] | Mapping[Label, Label] = ()
    label_encoder: Any = None
    missing: str | float | None = None

    # Further evidence: paths or, from Python, tables and fitted models.
    labels: Any = None
    train: Any = None
    train_labels: Any = None
    validation: Any = None
    against: Any = ()
    cv: Annotated[int, Field(ge=2, le=100)] | None = None
    image: str | None = None
    examples: bool = False
    metric: Any = ()

    threshold: float | None = None
    min_precision: Share | None = None
    min_recall: Share | None = None
    cost_fp: Cost | None = None
    cost_fn: Cost | None = None
    policy: FilePath | None = None

    code: FilePath | Sequence[FilePath] = ()
    trust: bool = False
    python: FilePath | None = None

    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    sheet: str | None = None
    encoding: str | None = None
    header: bool | None = None

    name: str | None = None
    title: str | None = None
    notes: str | None = None
    logo: FilePath | None = None
    accent: str | None = None
    paper: str = "A4"
    language: str = "en"
    class_name: str | Sequence[str] | Mapping[Label, str] = ()
    class_order: str | Sequence[Label] = ()
    templates: FilePath | None = None

    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    scheduler: str | None = None
    config: FilePath | None = None

    @field_validator("*", mode="before")
    @classmethod
    def _plain(cls, value: Any, info: ValidationInfo) -> Any:
        name = str(info.field_name)
        # An unset shell variable must not switch a policy off, or stand for the current folder.
        if name not in _MAY_BE_BLANK and any(isinstance(v, str) and not v for v in many(value)):
            raise InputError(f"{flag(name)} is empty. Give it a value, or leave it out.")
        # Names come as X.columns, and classes as model.classes_.
        listed = name in _LISTS or (name == "target" and type(value).__name__ == "Index")
        return value.tolist() if listed and hasattr(value, "tolist") else value

    @model_validator(mode="after")
    def _agree(self) -> Self:
        goals = [flag(name) for name in GOALS[:-1] if getattr(self, name) is not None]
        if (self.cost_fp is None) != (self.cost_fn is None):
            raise InputError("--cost-fp and --cost-fn go together: give both.")
        if len(goals) > 1:
            raise InputError(f"{' and '.join(goals)} each choose the threshold: give only one.")
        if self.cv is not None and self.train is None and self.split is None:
            raise InputError("--cv refits the model on its training rows: add --train FILE.")
        if self.train_labels is not None and self.train is None:
            raise InputError("--train-labels goes with the training rows: add --train FILE.")
        if self.frequency_weights and self.weight is None:
            raise InputError("--frequency-weights describes a column: add --weight COL.")
        if self.task is not None and self.task not in list(Task):
            raise InputError(f"--task {self.task} is unknown. Use one of: {', '.join(Task)}.")
        if self.image is not None and not _IMAGE.fullmatch(self.image):
            raise InputError(f"--image {self.image} is not a size. Write it as 28x28 or 32x32x3.")
        return self

    @property
    def image_shape(self) -> tuple[int, int, int] | None:
        match = _IMAGE.fullmatch(self.image or "")
        return (int(match[1]), int(match[2]), int(match[3] or 1)) if match else None

    @property
    def code_files(self) -> list[Path]:
        return [Path(name) for name in names(self.code)]

    @property
    def order(self) -> list[str]:
        """The classes in the order asked for. A lone string lists them with commas."""
        given = names(self.class_order)
        return [name.strip() for name in given[0].split(",")] if len(given) == 1 else given


def parse_options(given: Mapping[str, Any], source: str | None = None) -> Options:
    """Checked options. `source` names the settings file that they came from."""
    try:
        return Options(**given)
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0])
        if first["type"] == "extra_forbidden":
            near = difflib.get_close_matches(key, Options.model_fields, n=1)
            remedy = f"Did you mean '{near[0]}'?" if near else "See reportgen build --help."
            problem = f"There is no option '{key}'. {remedy}"
        else:
            shown = reprlib.repr(given[key])
            problem = f"{key if source else flag(key)} cannot be {shown}. {first['msg']}."
        raise InputError(f"{source}: {problem}" if source else problem) from None


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def many(value: Any) -> list[Any]:
    """The values of an option that may be given once or as a list."""
    return list(value) if isinstance(value, list | tuple) else [value]


def names(value: Any) -> list[str]:
    return [str(name) for name in many(value)]


def pairs(value: str | Sequence[str] | Mapping[Label, str], form: str) -> list[tuple[str, str]]:
    """The two sides of options written as KEY=VALUE. `form` is an example, for messages."""
    if isinstance(value, Mapping):
        return [(str(key), text) for key, text in value.items()]
    split = []
    for text in names(value):
        if (match := _PAIR.fullmatch(text)) is None:
            raise InputError(f"'{text}' needs both sides: write it as {form}.")
        split.append((match[1], match[2]))
    return split
