"""Models of counts or amounts that grow with each row's exposure, such as its years at risk."""

import pandas as pd

from reportgen.data.parsing.column_names import loosen
from reportgen.errors import InputError
from reportgen.models.adjusted import Adjusted
from reportgen.models.protocol import Model, Offset, Prediction
from reportgen.text.messages import msg


class PerExposure(Adjusted):
    """Predicts for one unit of exposure.

    Under a log link, an offset of log(exposure) is the same as multiplying that by the exposure.
    """

    def __init__(self, inner: Model, column: str) -> None:
        super().__init__(inner)
        self._intercept = (inner.outputs.offset or Offset()).intercept
        self.per_exposure = True
        self.refit_obstacle = msg("refit.exposure")
        facts = {"model": inner.description, "column": column}
        if self._intercept == 1:
            self.description = msg("model.times_exposure", **facts)
        else:
            self.description = msg("model.base_margin", **facts)

    def predict(self, features: pd.DataFrame, *, scores: bool = True) -> Prediction:
        plain = self.inner.predict(features, scores=False).predicted
        return Prediction(plain.astype(float) / self._intercept)


def with_exposure(model: Model, column: str | None) -> Model:
    """The model for the `column` that --exposure names, or for none.

    One that has the column among its own inputs, and shows no offset, already allows for it.
    """
    name, required = model.origin.name, (model.outputs.offset or Offset()).required
    if column is None:
        if required:
            raise InputError(
                f"{name} was fitted with an exposure or offset, and its predictions are wrong "
                "without it. Name the column of exposures, not of their logarithms, with "
                "--exposure COLUMN. For any other offset, save its predictions to a file and use "
                "`reportgen score`."
            )
        return model
    if model.outputs.classes:
        raise InputError(
            f"--exposure is for a model of counts or amounts, and {name} predicts classes. "
            "Leave it out, or weight the rows with --weight."
        )
    inputs = model.inputs
    read = [spec.name for spec in inputs.columns or () if spec.name not in inputs.unused]
    if not required and inputs.named and loosen(column) in map(loosen, read):
        return model
    return PerExposure(model, column)
