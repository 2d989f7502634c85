"""Catching an XGBoost model that took a number as missing, which its file does not record."""

import numpy as np
import pandas as pd

from reportgen.errors import InputError
from reportgen.metrics.predictions import Predictions
from reportgen.models.formats.views import blanked, is_xgboost
from reportgen.scoring.predictor import BoundModel
from reportgen.scoring.scored import Sample

_MOST_ROWS, _MOST_MARKERS = 2000, 3
_RAREST, _FEWEST_DUMMIES = 0.02, 3
_STANDARD_ERRORS, _LEAST_GAIN = 3.5, 0.1


def check_missing_marker(model: BoundModel, found: Predictions, sample: Sample) -> None:
    """Refuse where the model shows that it took zeros, or a marker such as -999, as missing."""
    if not is_xgboost(model.model_binding.model) or not set(model.columns) <= set(sample.features):
        return
    step = slice(None, None, len(sample.rows) // _MOST_ROWS + 1)
    features, rows = sample.features.iloc[step][list(model.columns)], found.take(sample.rows[step])
    for marker in _markers(features):
        try:
            changed = model.predict(blanked(features, marker), rows)
            blind = marker == 0 and _sees_only_presence(model, features, rows)
        except InputError:  # A step before the booster takes no missing values.
            continue
        gain = _errors(rows) - _errors(changed)
        noise = _STANDARD_ERRORS * gain.std() / np.sqrt(len(gain))
        if blind and gain.mean() > -noise:
            sign = "ignores whether its 0/1 columns hold 0 or 1"
        elif gain.mean() > max(noise, _LEAST_GAIN * _errors(rows).mean()) and _skilled(changed):
            sign = f"predicts far better with {marker:g} as a missing value"
        else:
            continue
        cause = "fitted on a sparse matrix" if marker == 0 else f"given missing={marker:g}"
        raise InputError(
            f"{model.model_binding.name} {sign}, as it would if it was {cause}, which XGBoost "
            f"does not save. If so, pass --missing={marker:g}. If not, pass --missing=nan."
        )


def _sees_only_presence(model: BoundModel, features: pd.DataFrame, rows: Predictions) -> bool:
    """Trees fitted on sparse dummies split present from absent, so 0 and 1 go the same way."""
    numbers = features.select_dtypes(["number", "bool"]).astype(float)
    dummies = numbers.loc[:, numbers.isin([0, 1]).all() & (numbers.min() < numbers.max())]
    if dummies.shape[1] < _FEWEST_DUMMIES:
        return False

    def changes_with(columns: pd.DataFrame) -> bool:
        frame = pd.concat([features.drop(columns=dummies.columns), columns], axis=1)
        return not np.allclose(_as_numbers(model.predict(frame, rows))[1], _as_numbers(rows)[1])

    return not changes_with(1 - dummies) and changes_with(blanked(dummies, 0))


def _markers(features: pd.DataFrame) -> list[float]:
    """Zero, and the commonest of the values such as -1, -999 and 9999 that end a column's range."""
    numbers = features.select_dtypes(["number", "bool"]).to_numpy(dtype=float, na_value=np.nan)
    if not numbers.size:
        return []
    ends = np.unique([np.fmin.reduce(numbers), np.fmax.reduce(numbers)])
    whole = [float(end) for end in ends if end.is_integer()]
    usual = [end for end in whole if end == -1 or (set(f"{abs(end):.0f}") == {"9"} and end != 9)]
    shares = {value: np.mean((numbers == value).any(axis=1)) for value in (0.0, *usual)}
    common = [value for value, share in shares.items() if share >= _RAREST]
    return sorted(common, key=shares.__getitem__, reverse=True)[:_MOST_MARKERS]


def _errors(rows: Predictions) -> np.ndarray:
    truth, model_output = _as_numbers(rows)
    return ((model_output - truth) ** 2).sum(axis=1)


def _skilled(rows: Predictions) -> bool:
    """Whether the predictions beat a constant. Blanking a bad model's inputs never does that."""
    return bool(_errors(rows).mean() < (1 - _LEAST_GAIN) * _as_numbers(rows)[0].var(axis=0).sum())


def _as_numbers(rows: Predictions) -> tuple[np.ndarray, np.ndarray]:
    """The truth and the output as (rows, columns), so that their squared difference is a loss."""
    model_output = rows.scores if rows.probabilities else rows.predicted
    assert model_output is not None
    truth = rows.truth
    if rows.classes and model_output.ndim == 2:
        truth = truth[:, None] == np.arange(model_output.shape[1])
    elif rows.classes and rows.probabilities:
        truth = truth == 1
    elif rows.classes:
        truth, model_output = (
            codes[:, None] == np.arange(len(rows.classes)) for codes in (truth, model_output)
        )
    return truth.reshape(len(rows), -1).astype(float), model_output.reshape(len(rows), -1).astype(
        float
    )
