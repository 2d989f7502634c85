"""How image models stand up to small changes of the image."""

from typing import Literal

from reportgen.record.base import Estimate, MetricInfo, Record, Section

Change = Literal["shift", "rotation", "noise"]
PSNR = MetricInfo(label="PSNR", meaning="", direction="higher", unit="target")


class Response(Record):
    """The score at each amount of one change, starting from none.

    Amounts are pixels, degrees, or the noise's standard deviation as a share of the pixel range.
    """

    change: Change
    amounts: list[float]
    scores: list[Estimate]


class ModelRobustness(Record):
    """`shift_change` is the score after a two-pixel shift less the score before it."""

    name: str
    responses: list[Response]
    shifted: Estimate
    shift_change: Estimate
    shift_sensitive: bool
    psnr: Estimate | None = None


class ErrorMap(Record):
    """Where in the image the candidate errs: a mean over `rows` images, from the top left.

    A cell is a pixel or a block. It holds a denoiser's `rmse`, or how `unusual` a classifier's
    mistakes are: their mean distance from their class's mean image, less that of its right
    answers, as a share of the pixels' range.
    """

    kind: Literal["rmse", "unusual"]
    rows: int
    cells: list[list[float]]


class Robustness(Section):
    """`input_psnr` is that of a denoiser's noisy input, in decibels against `peak`."""

    metric: str
    shape: tuple[int, int, int]
    rows: int
    models: list[ModelRobustness]
    input_psnr: Estimate | None = None
    peak: float | None = None
    error_map: ErrorMap | None = None
