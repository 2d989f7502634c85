"""The true values of any task as plain columns, one for each output."""

import pandas as pd

from reportgen.metrics.predictions import Predictions
from reportgen.tasks.kind import Scores
from reportgen.tasks.registry import kind_of
from reportgen.text.messages import msg


def class_names(rows: Predictions, output: int) -> tuple[str, ...]:
    """What the codes of one output stand for. Empty for a regression."""
    if kind_of(rows.task).scores is Scores.EACH_LABEL:
        return msg("class.absent"), msg("class.present")
    return rows.output_classes[output] if rows.output_classes else rows.classes


def target_columns(rows: Predictions) -> list[pd.Series]:
    """Numbers or categoricals, each named after its output where there are several."""
    truth = rows.truth.reshape(len(rows), -1)
    columns = []
    for output in range(truth.shape[1]):
        names = class_names(rows, output)
        values = pd.Categorical.from_codes(truth[:, output], names) if names else truth[:, output]
        columns.append(
            pd.Series(values, name=rows.outputs[output] if rows.truth.ndim > 1 else None)
        )
    return columns
