"""Does the model generalise beyond its training rows?"""

from reportgen.record.base import Estimate, Record, Section


class Generalisation(Section):
    """`gaps` holds training minus test for every metric of the candidate."""

    gaps: dict[str, Estimate]


class CrossValidation(Record):
    folds: int
    metrics: dict[str, Estimate]
