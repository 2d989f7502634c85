"""Which of an input column's values a report may print."""

import pandas as pd

from reportgen.analyses.common.levels import is_date, is_identifier, is_number, spell
from reportgen.analyses.evidence import Evidence
from reportgen.data.columns import ColumnKind, ColumnSpec

# A cut with more significant digits could be some row's own value.
DIGITS_OF_A_CUT = 3


def trained_categories(evidence: Evidence, name: str, values: pd.Series) -> set[str] | None:
    """The categories of a column that the model was trained on, which may be quoted.

    None if not even a rounded number may be: for dates, identifiers and a file of predictions.
    """
    if evidence.probe is None or is_date(values) or is_identifier(values):
        return None
    specs = evidence.binding.model_bindings[0].specs if evidence.binding else ()
    spec = next((each for each in specs if each.name == name), ColumnSpec(name))
    trained = list(spec.categories)
    if (
        not trained
        and evidence.train
        and not is_number(values)
        and spec.kind is not ColumnKind.TEXT
    ):
        trained = list(evidence.train.sample.features[name].dropna().unique())
    return set(map(spell, trained))
