"""Noticing that a regressor predicts on another scale than its target."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from reportgen.models.inspection.structure import is_a
from reportgen.models.parts.targets import TRANSFORMS, scales_targets, undo

_FEWEST_ROWS, _MOST_ROWS = 10, 20_000
_SCALERS = ("OneToOneFeatureMixin", "Pipeline")
_WORDS = {"log": "logarithm", "log1p": "log1p", "log10": "base-10 logarithm", "sqrt": "square root"}


def scale_options(
    model: str, truth: np.ndarray, predicted: np.ndarray, neighbours: Callable[[], dict[Path, Any]]
) -> tuple[str, list[str], str] | None:
    """What is wrong, the options that mend it, and a caution. None if the scales agree.

    The arrays are (rows, outputs). `neighbours` gives the objects that lie beside the model.
    """
    step = -(-len(truth) // _MOST_ROWS)
    truth, predicted = truth[::step], predicted[::step]
    if len(truth) < _FEWEST_ROWS or truth.shape != predicted.shape:
        return None
    with np.errstate(all="ignore"):
        if not _apart(truth, predicted):
            return None
        scalers = {
            path: part
            for path, part in neighbours().items()
            if is_a(part, *_SCALERS) and scales_targets(part, truth.shape[1])
        }
        errors = {
            key: error
            for key, transform in ({name: name for name in TRANSFORMS} | scalers).items()
            if (error := _error_once_undone(transform, truth, predicted)) is not None
        }
        shrunk = _shrunk(truth, predicted)
    cause = (
        f"is typically {np.median(truth):.4g}, but {model} typically predicts "
        f"{np.median(predicted):.4g}"
    )
    otherwise = "To judge the predictions as they are, use --target-transform none."
    if not errors:
        if not shrunk:
            return None
        cause += ", as if it was fitted to a rescaled target. Name the scaler that was used."
        return cause, ["--target-transform", "SCALER.pkl"], otherwise
    best = min(errors, key=errors.__getitem__)
    if isinstance(best, Path):
        cause += f", and {best.name} beside it brings the two together."
        return cause, ["--target-transform", str(best)], otherwise
    twins = [name for name in ("log", "log1p") if name in errors]
    if best in twins and len(twins) == 2:
        best = min(twins, key=lambda name: abs((TRANSFORMS[name][0](truth) - predicted).mean()))
        otherwise = f"log and log1p look much alike: give the one that was used. {otherwise}"
    return f"{cause}, which fits its {_WORDS[best]}.", ["--target-transform", best], otherwise


def _apart(truth: np.ndarray, predicted: np.ndarray) -> bool:
    """Whether the predictions as they stand are about as far off as a constant, or further."""
    middle = np.sort(truth, axis=0)[len(truth) // 2]  # several times quicker than np.median
    constant = np.abs(truth - middle).mean()
    return bool(constant > 0 and np.abs(truth - predicted).mean() > 0.7 * constant)


def _error_once_undone(transform: Any, truth: np.ndarray, predicted: np.ndarray) -> float | None:
    """The typical error with the transform undone, if that plainly mends the predictions."""
    try:
        restored = undo(transform, predicted)
        named = isinstance(transform, str)
        scaled = TRANSFORMS[transform][0](truth) if named else transform.transform(truth.copy())
    except Exception:  # A neighbour need not work at all.
        return None
    scaled = np.asarray(scaled, dtype=float)
    if not np.isfinite(scaled).all():
        return None
    before, after = (np.quantile(np.abs(truth - p), 0.75) for p in (predicted, restored))
    offset = np.abs((scaled - predicted).mean(axis=0))
    centred = (offset < 0.5 * scaled.std(axis=0)).all()
    explained = 1 - ((scaled - predicted) ** 2).sum() / ((scaled - scaled.mean(axis=0)) ** 2).sum()
    # A weak model shows its scale only by a gulf between the two.
    plain = explained > 0.2 or np.abs(truth).mean() > 20 * np.abs(predicted).mean()
    return float(after) if centred and plain and after < 0.7 * before else None


def _shrunk(truth: np.ndarray, predicted: np.ndarray) -> bool:
    """Whether the predictions follow the target closely, at a small part of its size."""
    true, model_output = truth[:, 0], predicted[:, 0]
    follows = np.corrcoef(true, model_output)[0, 1] > max(0.5, 4 / np.sqrt(len(true)))
    displaced = abs(true.mean() - model_output.mean()) > 0.5 * true.std()
    return bool(follows and displaced and np.abs(model_output).mean() < np.abs(true).mean() / 10)
