"""The worst-predicted rows, for users who ask for them."""

import numpy as np
import pandas as pd

from reportgen.analyses.common.targets import class_names
from reportgen.analyses.evidence import Evidence, Outcome
from reportgen.analyses.examples.gallery import gallery
from reportgen.metrics.predictions import Predictions
from reportgen.record.base import Skipped
from reportgen.record.sections.examples import Examples, Mistake
from reportgen.scoring.lookup import Lookup
from reportgen.tasks.registry import kind_for
from reportgen.text.messages import msg

MOST_MISTAKES = 10
LONGEST_CELL = 300
CELLS_AT_ONCE = 1_000_000
_RIGHT = -np.inf


def analyse(evidence: Evidence) -> Outcome[Examples] | Skipped | None:
    if not evidence.examples:
        return None
    test = evidence.test.candidate
    if test.predicted is None:
        return Skipped(
            topic=msg("examples.topic"), reason=msg("examples.bare_scores"), option="--threshold T"
        )
    step = max(CELLS_AT_ONCE // (test.truth if test.scores is None else test.scores)[0].size, 1)
    severity = np.concatenate(
        [
            _severity(test.take(slice(start, start + step))).max(axis=1)
            for start in range(0, len(test), step)
        ]
    )
    if test.weights is not None:
        severity[test.weights == 0] = _RIGHT
    cut = np.partition(severity, -min(MOST_MISTAKES, len(test)))[-min(MOST_MISTAKES, len(test))]
    worst = np.flatnonzero((severity >= cut) & (severity > _RIGHT))
    worst = worst[np.argsort(-severity[worst], kind="stable")[:MOST_MISTAKES]]
    mistakes = [
        _mistake(test.take(slice(row, row + 1)), int(evidence.test.row_numbers[row]))
        for row in worst
    ]
    lookup = evidence.test.lookup
    if lookup is not None and mistakes:
        mistakes = _with_cells(mistakes, lookup, worst)
    pictures = gallery(evidence, severity) if evidence.image else None
    return Outcome(
        Examples(
            answer=_answer(mistakes),
            mistakes=mistakes,
            gallery=pictures,
            id_column=lookup.identifier if lookup else None,
            text_column=lookup.text if lookup else None,
        )
    )


def _with_cells(mistakes: list[Mistake], lookup: Lookup, rows: np.ndarray) -> list[Mistake]:
    """The mistakes, with the identifiers and texts of their `rows`."""
    for field, column in (("id", lookup.identifier), ("text", lookup.text)):
        if column is not None:
            cells = zip(mistakes, lookup.read(column, rows), strict=True)
            mistakes = [each.model_copy(update={field: _start(cell)}) for each, cell in cells]
    return mistakes


def _start(cell: object) -> str:
    text = "" if pd.isna(cell) else " ".join(str(cell).split())
    return text if len(text) <= LONGEST_CELL else text[: LONGEST_CELL - 1] + "…"


def _severity(rows: Predictions) -> np.ndarray:
    """How bad the prediction for each row and output is: (rows, outputs), lowest where right."""
    wrong = np.reshape(rows.predicted != rows.truth, (len(rows), -1))
    return np.where(wrong, kind_for(rows).mistake_size(rows).reshape(len(rows), -1), _RIGHT)


def _mistake(row: Predictions, number: int) -> Mistake:
    assert row.predicted is not None
    severity = _severity(row)[0]
    place = int(severity.argmax())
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
    score = None if row.scores is None else float(severity[place])
    return Mistake(
        row=number, output=output, actual=names[actual], predicted=names[predicted], score=score
    )


def _answer(mistakes: list[Mistake]) -> str:
    if not mistakes:
        return msg("examples.none")
    first = mistakes[0]
    if first.residual is not None:
        return msg("examples.largest", row=first.row)
    actual = msg("examples.actual", actual=first.actual)
    if first.output:
        actual = msg("examples.actual_for", actual=first.actual, output=first.output)
    if first.score is None:
        return msg("examples.one", row=first.row, actual=actual, predicted=first.predicted)
    return msg("examples.most_confident", row=first.row, actual=actual, predicted=first.predicted)
