"""Telling rows that a fitted transformer has yet to see from rows that it has made."""

from typing import Any

import numpy as np
import pandas as pd

from reportgen.models.inspection.structure import attribute, chain, chains, is_a

SCALERS = (
    *("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"),
    *("PowerTransformer", "QuantileTransformer", "Normalizer"),
)
# Nearer than this, raw and scaled rows cannot be told apart by their centre and spread.
_NEAR = 0.15
# Rows that it leaves further than this from its usual output are not of the kind it was fitted to.
_FOREIGN = 2


def holds_scaler(estimator: Any) -> bool:
    return any(is_a(step, *SCALERS) for steps in chains(estimator) for step in steps)


def follows_a_scaler(scaler: Any) -> bool:
    """Whether it was fitted to what looks like another scaler's output."""
    mean, low, high = (attribute(scaler, name) for name in ("mean_", "data_min_", "data_max_"))
    if is_a(scaler, "StandardScaler") and mean is not None and scaler.var_ is not None:
        return bool(((mean >= 0) & (mean <= 1) & (scaler.var_ <= 0.25)).all())
    return is_a(scaler, "MinMaxScaler") and bool(((low <= 0) & (high >= 0) & (high < 30)).all())


def looks_raw(transformer: Any, rows: Any) -> bool | None:
    """Whether `rows`, which it can take, still need it. None where nothing shows either way."""
    verdicts = []
    for step in chain(transformer):
        output = step.transform(rows.copy())
        if is_a(step, "ColumnTransformer"):
            indices = attribute(step, "_transformer_to_input_indices") or {}
            verdicts += [
                looks_raw(part, pd.DataFrame(rows).iloc[:, indices[name]])
                for name, part, _ in step.transformers_
                if indices.get(name) and not isinstance(part, str) and holds_scaler(part)
            ]
        elif is_a(step, *SCALERS) and not hasattr(rows, "tocsr"):
            verdicts.append(_needs_scaling(step, _numbers(rows), _numbers(output)))
        elif is_a(step, "_BaseImputer") and pd.isna(np.asarray(rows)).any():
            verdicts.append(True)
        rows = output
    return False if False in verdicts else (True in verdicts or None)


def _numbers(rows: Any) -> np.ndarray:
    return np.asarray(rows, dtype=float)


def _needs_scaling(scaler: Any, given: np.ndarray, scaled: np.ndarray) -> bool:
    if np.allclose(given, scaled, atol=1e-4, equal_nan=True):
        return False
    if is_a(scaler, "Normalizer"):
        return True
    with np.errstate(all="ignore"):
        left = _distance(scaler, scaled)
        gains = _distance(scaler, given) - left
    left, gains = left[np.isfinite(gains)], gains[np.isfinite(gains)]
    if len(left) and np.median(left) > _FOREIGN:
        return False
    if len(gains) and abs(gains.mean()) > _NEAR:
        return bool(gains.mean() > 0)
    # Measurements are written with a few decimals, and scaled values with many.
    return bool(np.allclose(given, given.round(5), rtol=0, atol=1e-12, equal_nan=True))


def _distance(scaler: Any, values: np.ndarray) -> np.ndarray:
    """How far each column is, in centre and spread, from what this scaler gives."""
    low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
    uniform = attribute(scaler, "output_distribution") == "uniform"
    if is_a(scaler, "MinMaxScaler") or uniform:
        bottom, top = (0, 1) if uniform else scaler.feature_range
        centre = np.maximum(np.maximum(bottom - low, high - top), 0) / (top - bottom)
        spread = (high - low) / (top - bottom)
    elif is_a(scaler, "MaxAbsScaler"):
        centre, spread = 0 * low, np.maximum(-low, high)
    elif is_a(scaler, "RobustScaler"):
        first, centre, third = np.nanquantile(values, [0.25, 0.5, 0.75], axis=0)
        centre, spread = centre * scaler.with_centering, (third - first) ** scaler.with_scaling
    else:
        centre = np.nanmean(values, axis=0) * (attribute(scaler, "with_mean") is not False)
        spread = np.nanstd(values, axis=0) ** (attribute(scaler, "with_std") is not False)
    return np.log1p(np.abs(centre)) + np.abs(np.log(spread))
