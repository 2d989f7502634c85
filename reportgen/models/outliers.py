"""Which of a target's labels an outlier detector's outliers stand for."""

from collections.abc import Iterable

from reportgen.data.parsing.spellings import is_missing
from reportgen.data.selection import quoted
from reportgen.errors import InputError
from reportgen.models.adjusted import Relabelled, unwrapped
from reportgen.models.parts.labels import place_among
from reportgen.models.protocol import Model

_OUTLIERS = {
    *("abnormal", "anomalous", "anomaly", "attack", "bad", "defect", "defective", "failure"),
    *("fault", "faulty", "fraud", "fraudulent", "malicious", "novel", "outlier", "positive"),
    *("true", "yes", "anomalie", "fraude", "oui"),
}
_INLIERS = {
    *("benign", "genuine", "good", "inlier", "legit", "legitimate", "negative", "normal", "ok"),
    *("false", "no", "non"),
}


def with_outlier_labels(model: Model, values: Iterable[str], positive: object = None) -> Model:
    """A detector that predicts the target's `values`. Any other model is returned as it is.

    The outlier is `positive`, if given. Otherwise it is -1 beside 1, 1 beside 0, or the label
    whose word says so.
    """
    if not model.outputs.outliers or any(isinstance(m, Relabelled) for m in unwrapped(model)):
        return model
    labels = list({_sense(value): value for value in values if not is_missing(value)}.values())
    senses = [_sense(label) for label in labels]
    if positive is not None:
        others = [label for label in labels if place_among([label], positive) is None]
        if len(others) != 1:  # One label against several others is settled later.
            return model
        outlier = next((label for label in labels if label not in others), str(positive))
        return Relabelled(model, [_plain(others[0]), _plain(outlier)], (0, 1))
    if -1 in senses and not {0, 1} <= set(senses):
        return Relabelled(model, [0 if 0 in senses else 1, -1], (0, 1))
    if 0 in senses:
        return model
    outliers = [label for label in labels if _sense(label) in _OUTLIERS]
    inliers = [label for label in labels if _sense(label) in _INLIERS]
    if len(labels) == 2 and 1 in (len(outliers), len(inliers)):
        labels.sort(key=lambda label: (label in outliers) - (label in inliers))
        return Relabelled(model, labels, (0, 1))
    held = f"holds {quoted(labels)}" if labels else "has too many values"
    raise InputError(
        f"{model.origin.name} detects outliers, and the target {held}. Name the label of the "
        "outliers with --positive."
    )


def _sense(label: str) -> float | str:
    try:
        return float(label)
    except ValueError:
        return label.casefold()


def _plain(label: str) -> int | str:
    sense = _sense(label)
    return int(sense) if isinstance(sense, float) and sense.is_integer() else label
