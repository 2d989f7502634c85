"""The worst-predicted rows, for users who ask for them."""

from collections.abc import Callable

import numpy as np

from reportgen.analyses.common.targets import class_names
from reportgen.analyses.evidence import Evidence, Outcome
from reportgen.analyses.examples.gallery import gallery
from reportgen.metrics.predictions import Predictions
from reportgen.record.base import Skipped, Task
from reportgen.record.sections.examples import Examples, Mistake

MOST_MISTAKES = 10
CELLS_AT_ONCE = 1_000_000
_RIGHT = -np.inf


def analyse(evidence: Evidence) -> Outcome[Examples] | Skipped | None:
    if not evidence.examples:
        return None
    test = evidence.test.candidate
    if test.predicted is None:
        reason = "Bare scores make no prediction right or wrong."
        return Skipped(topic="Examples", reason=reason, option="--threshold T")
    step = max(CELLS_AT_ONCE // (test.truth if test.scores is None else test.scores)[0].size, 1)
    gravity = np.concatenate(
        [
            _gravity(test.take(slice(start, start + step))).max(axis=1)
            for start in range(0, len(test), step)
        ]
    )
    if test.weights is not None:
        gravity[test.weights == 0] = _RIGHT
    cut = np.partition(gravity, -min(MOST_MISTAKES, len(test)))[-min(MOST_MISTAKES, len(test))]
    worst = np.flatnonzero((gravity >= cut) & (gravity > _RIGHT))
    worst = worst[np.argsort(-gravity[worst], kind="stable")[:MOST_MISTAKES]]
    mistakes = [
        _mistake(test.take(slice(row, row + 1)), int(evidence.test.row_numbers[row]))
        for row in worst
    ]
    pictures = gallery(evidence, gravity) if evidence.image else None
    return Outcome(Examples(answer=_answer(mistakes), mistakes=mistakes, gallery=pictures))


def _gravity(rows: Predictions) -> np.ndarray:
    """How bad the answer for each row and output is: (rows, outputs), lowest where right."""
    wrong = np.reshape(rows.predicted != rows.truth, (len(rows), -1))
    return np.where(wrong, _SIZE[rows.task](rows).reshape(len(rows), -1), _RIGHT)


def _confidence_in_call(rows: Predictions) -> np.ndarray:
    if rows.scores is None:
        return _share_wrong(rows)
    against = 1 - rows.scores if rows.probabilities else -rows.scores
    return np.where(rows.predicted == 1, rows.scores, against)


def _score_of_predicted_class(rows: Predictions) -> np.ndarray:
    if rows.scores is None:
        return _share_wrong(rows)
    return rows.scores[np.arange(len(rows)), rows.predicted]


def _share_wrong(rows: Predictions) -> np.ndarray:
    return np.reshape(rows.predicted != rows.truth, (len(rows), -1)).mean(axis=1)


def _residual_size(rows: Predictions) -> np.ndarray:
    return np.abs(rows.predicted - rows.truth)


_SIZE: dict[Task, Callable[[Predictions], np.ndarray]] = {
    Task.BINARY: _confidence_in_call,
    Task.MULTICLASS: _score_of_predicted_class,
    Task.MULTILABEL: _confidence_in_call,
    Task.MULTIOUTPUT_CLASSIFICATION: _share_wrong,
    Task.REGRESSION: _residual_size,
    Task.MULTIOUTPUT_REGRESSION: _residual_size,
}


def _mistake(row: Predictions, number: int) -> Mistake:
    assert row.predicted is not None
    gravity = _gravity(row)[0]
    place = int(gravity.argmax())
    actual, predicted = row.truth.ravel()[place], row.predicted.ravel()[place]
    output = row.outputs[place] if row.truth.ndim > 1 else None
    names = class_names(row, place)
    if not names:
        return Mistake(
            row=number,
            output=output,
            actual=float(actual),
            predicted=float(predicted),
            residual=float(predicted - actual),
        )
    score = None if row.scores is None else float(gravity[place])
    return Mistake(
        row=number, output=output, actual=names[actual], predicted=names[predicted], score=score
    )


def _answer(mistakes: list[Mistake]) -> str:
    if not mistakes:
        return "It makes no mistake on the test rows."
    first = mistakes[0]
    if first.residual is not None:
        return f"Its largest miss is in row {first.row:,}."
    which = "One mistake" if first.score is None else "Its most confident mistake"
    output = f" for {first.output}" if first.output else ""
    return f"{which} is row {first.row:,}: “{first.actual}”{output}, called “{first.predicted}”."
