"""One step of preprocessing: which columns it takes and gives, and how it is applied."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

import numpy as np
import pandas as pd

from reportgen.errors import InputError
from reportgen.models.files import ModelError
from reportgen.models.inspection.cloning import find_obstacle, fresh_copy
from reportgen.models.inspection.inputs import Container, as_frame, as_series, find_intake
from reportgen.models.inspection.specs import UNKNOWN, category, name_columns
from reportgen.models.inspection.structure import attribute, chain, is_a, is_custom, is_fitted
from reportgen.models.protocol import Inputs
from reportgen.text.messages import msg

ANY_COLUMNS = Inputs(None, named=False)
_STATELESS = ("FunctionTransformer", "HashingVectorizer", "Normalizer", "Binarizer")
_COLUMN_WISE = ("OneToOneFeatureMixin", "_BaseImputer")


class StepKind(Enum):
    TRANSFORMER = auto()
    FUNCTION = auto()
    CODES = auto()  # A label encoder, or a dict from values to codes, for one column.
    NAMES = auto()  # The list of the columns that the model was fitted on.


@dataclass(frozen=True, eq=False)
class PreprocessingStep:
    """A fitted transformer, function, encoder or list of names, applied before a model.

    `file` is what messages call it. `gives` names its output, if it says.

    An `optional` step comes from a dict with an entry for each column, which may also cover
    columns that the model does not take.
    """

    kind: StepKind
    file: str
    part: Any
    inputs: Inputs
    gives: tuple[str, ...] | None = None
    containers: tuple[Container, ...] = (as_frame,)
    optional: bool = False

    @property
    def takes(self) -> list[str]:
        return [spec.name for spec in self.inputs.columns or ()]

    @property
    def in_place(self) -> bool:
        """Whether each column comes out under the name that it went in with."""
        return self.gives is not None and list(self.gives) == self.takes

    @property
    def refit_obstacle(self) -> str | None:
        if self.kind is StepKind.TRANSFORMER and find_obstacle(self.part):
            return msg("refit.part", file=self.file)
        return None

    def on_column(self, name: str) -> "PreprocessingStep":
        """This step of one unnamed column, tied to the column `name`."""
        (spec,) = self.inputs.columns or ()
        single = self.gives is not None and len(self.gives) == 1
        gives = tuple(given.replace(spec.name, name, 1) for given in self.gives or ())
        return replace(
            self, inputs=name_columns([spec], [name]), gives=(name,) if single else gives or None
        )

    def transform(self, rows: Any) -> Any:
        """Its output for a frame of its columns, or for a sparse matrix."""
        if self.kind is StepKind.NAMES:
            return rows
        if self.kind is StepKind.CODES:
            return self._codes(rows.iloc[:, 0])
        if self.kind is StepKind.FUNCTION:
            return self.part(rows.copy())
        return self._call(self.part.transform, rows)

    def refit(self, rows: Any, target: np.ndarray, seed: int) -> tuple["PreprocessingStep", Any]:
        """A fresh copy fitted to these rows, and its output for them."""
        if self.kind is not StepKind.TRANSFORMER:
            return self, self.transform(rows)
        part = fresh_copy(self.part, seed)
        if hasattr(part, "fit_transform"):  # A target encoder cross-fits only here.
            output = self._call(lambda given: part.fit_transform(given, target), rows)
        else:
            self._call(lambda given: part.fit(given, target), rows)
            output = self._call(part.transform, rows)
        return replace(self, part=part, gives=_names_out(part, self.inputs)), output

    def _call(self, method: Any, rows: Any) -> Any:
        if not isinstance(rows, pd.DataFrame):
            return method(rows)
        for container in self.containers[:-1]:
            try:
                return method(container(rows))
            except Exception:  # A custom step does not say which container it takes.
                continue
        return method(self.containers[-1](rows))

    def _codes(self, column: pd.Series) -> np.ndarray:
        keys = pd.Index(list(self.part), dtype=object)
        places = keys.get_indexer(pd.Index(column.to_numpy(dtype=object), dtype=object))
        blank = column.isna().to_numpy()
        # An encoder fitted after astype(str) knows a blank as "nan".
        blanks = np.flatnonzero(keys.isna() | (keys == "nan"))
        places[blank] = blanks[0] if len(blanks) else -1
        if ((places < 0) & ~blank).any():
            raise ValueError(f"{self.file} has no code for a value of {column.name!r}")
        codes = np.array(list(self.part.values()))[places]
        return np.where(places < 0, np.nan, codes) if (places < 0).any() else codes


def steps_of(part: Any, file: str) -> list[PreprocessingStep]:
    """The steps that a loaded object stands for: one, or one for each column of a dict."""
    try:
        return _steps_of(part, file)
    except ModelError as error:
        raise InputError(f"{file} {error}") from error


def _steps_of(part: Any, file: str) -> list[PreprocessingStep]:
    if isinstance(part, Mapping) and part:
        return _per_column(part, file)
    if is_a(part, "LabelEncoder"):
        return [_coder({label: code for code, label in enumerate(classes_of(part))}, file)]
    if names := _listed_names(part):
        inputs = name_columns([UNKNOWN] * len(names), names)
        return [PreprocessingStep(StepKind.NAMES, file, None, inputs, tuple(names))]
    if not isinstance(part, pd.DataFrame | pd.Series | type):
        if callable(attribute(part, "predict")):
            raise ModelError("holds a model, not a step before one. Name a fitted transformer.")
        if callable(attribute(part, "transform")):
            return [_transformer(part, file)]
        if callable(part):
            return [PreprocessingStep(StepKind.FUNCTION, file, part, ANY_COLUMNS)]
    raise ModelError(
        f"holds a {type(part).__name__}, which cannot prepare rows. --preprocess takes a fitted "
        "transformer, a dict of encoders by column, a list of column names or FILE.py:FUNCTION."
    )


def classes_of(encoder: Any) -> list[Any]:
    classes = attribute(encoder, "classes_")
    if classes is None:
        raise ModelError("holds no fitted LabelEncoder. Save the encoder after calling fit.")
    return np.asarray(classes).tolist()


def _transformer(part: Any, file: str) -> PreprocessingStep:
    for step in chain(part):
        if not (is_custom(step) or is_a(step, *_STATELESS) or is_fitted(step)):
            raise ModelError(
                f"holds a {type(step).__name__} that has not been fitted. "
                "Save it after calling fit."
            )
    if is_a(part, "LabelBinarizer", "MultiLabelBinarizer"):
        raise ModelError("encodes a target, not a model's inputs. Leave it out.")
    intake = find_intake(part, None)
    gives = _names_out(part, intake.inputs)
    return PreprocessingStep(
        StepKind.TRANSFORMER, file, part, intake.inputs, gives, intake.containers
    )


def _names_out(part: Any, inputs: Inputs) -> tuple[str, ...] | None:
    try:
        return tuple(map(str, part.get_feature_names_out()))
    except Exception:  # Custom steps, and some in older releases, do not name their output.
        if inputs.columns and all(is_a(step, *_COLUMN_WISE) for step in chain(part)):
            return tuple(spec.name for spec in inputs.columns)
        return None


def _coder(codes: Mapping[Any, Any], file: str) -> PreprocessingStep:
    inputs = name_columns([category(np.array(list(codes), dtype=object))], None)
    return PreprocessingStep(StepKind.CODES, file, dict(codes), inputs, ("x0",), (as_series,))


def _per_column(parts: Mapping[Any, Any], file: str) -> list[PreprocessingStep]:
    if _holds_codes(parts):
        return [_coder(parts, file)]
    steps = []
    for name, part in parts.items():
        own = [_coder(part, file)] if _holds_codes(part) else _steps_of(part, file)
        single = len(own) == 1 and own[0].kind is not StepKind.NAMES and len(own[0].takes) == 1
        if single and not own[0].optional:
            step = own[0] if own[0].inputs.named else own[0].on_column(str(name))
            steps.append(replace(step, optional=True))
        elif len(parts) == 1:
            return own
        else:
            raise ModelError(
                f"holds several parts ({', '.join(map(str, parts))}), and does not say in which "
                "order they apply. Save each in a file, and give --preprocess for each, in order."
            )
    return steps


def _holds_codes(part: Any) -> bool:
    if not isinstance(part, Mapping) or not part:
        return False
    return all(isinstance(code, int | float | np.number) for code in part.values())


def _listed_names(part: Any) -> Sequence[str] | None:
    if not isinstance(part, list | tuple | pd.Index | np.ndarray) or getattr(part, "ndim", 1) != 1:
        return None
    distinct = all(isinstance(name, str) for name in part) and len(set(part)) == len(part)
    return [str(name) for name in part] if distinct else None
