"""The optional fields of `Predictions` that some metrics need, such as the quantile."""

from collections.abc import Callable
from dataclasses import dataclass

from reportgen.metrics.predictions import Predictions
from reportgen.record.message import Text
from reportgen.text.messages import msg


@dataclass(frozen=True)
class Parameter:
    """`value` gives None where it is not set. `name` is for the docs, and `unset` for reports.

    Figures at two values of a `defining` parameter are not comparable.
    """

    name: str
    value: Callable[[Predictions], float | None]
    unset: Text
    defining: bool = True

    def is_set(self, predictions: Predictions) -> bool:
        return self.value(predictions) is not None


ORDINAL = Parameter(
    "ordered classes", lambda p: p.ordinal or None, msg("undefined.not_ordinal"), defining=False
)
QUANTILE = Parameter("a quantile", lambda p: p.quantile, msg("undefined.no_quantile"))
POWER = Parameter("a Tweedie power", lambda p: p.tweedie_power, msg("undefined.no_power"))
OWN_LOSS = Parameter(
    "a quantile or a Tweedie power",
    lambda p: p.tweedie_power if p.quantile is None else p.quantile,
    msg("undefined.no_own_loss"),
)
LEVEL = Parameter(
    "prediction intervals",
    lambda p: None if p.lower is None or p.upper is None else p.level,
    msg("undefined.no_intervals"),
)
NAIVE_ERROR = Parameter(
    "rows in time", lambda p: p.naive_error, msg("undefined.no_naive_error"), defining=False
)
