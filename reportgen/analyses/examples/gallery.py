"""Pictures of an image model's mistakes."""

import base64
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from reportgen.analyses.evidence import Evidence
from reportgen.analyses.images import is_denoiser
from reportgen.metrics.predictions import Predictions
from reportgen.record.sections.examples import Gallery, Picture, Strip
from reportgen.scoring.perturbations import as_images
from reportgen.text.messages import msg

MOST_PAIRS = 6
PICTURES_PER_STRIP = 10
LONGEST_SIDE = 64


def gallery(evidence: Evidence, severity: np.ndarray) -> Gallery | None:
    """Drawn from the sample, as only its pixels are kept. `severity` ranks every test row."""
    assert evidence.image is not None
    sample = evidence.test.sample
    rows = evidence.test.candidate.take(sample.rows)
    severity = severity[sample.rows]
    worst = np.argsort(-severity, kind="stable")[: np.isfinite(severity).sum()]
    if not len(worst) and not evidence.pair:
        return None
    images = as_images(sample.features, evidence.image)
    denoised = is_denoiser(rows, sample.features)
    ranged = rows.truth if denoised else images
    low, span = np.nanmin(ranged), np.nanmax(ranged) - np.nanmin(ranged)
    stride = math.ceil(max(evidence.image[:2]) / LONGEST_SIDE)

    def strip(label: str, source: np.ndarray, places: Sequence[int] | np.ndarray) -> Strip:
        pictures = []
        for place in places[:PICTURES_PER_STRIP]:
            small = source[place].reshape(images.shape[1:])[::stride, ::stride]
            levels = np.rint(255 * np.nan_to_num((small - low) / (span or 1)).clip(0, 1))
            pixels = base64.b64encode(levels.astype(np.uint8).tobytes()).decode()
            row = int(evidence.test.row_numbers[sample.rows[place]])
            pictures.append(Picture(row=row, pixels=pixels))
        return Strip(label=label, pictures=pictures)

    if denoised:
        assert rows.predicted is not None
        worst = np.argsort(-((rows.predicted - rows.truth) ** 2).sum(axis=1), kind="stable")
        sources = {
            msg("gallery.noisy"): images,
            msg("gallery.predicted"): rows.predicted,
            msg("gallery.clean"): rows.truth,
        }
        strips = [strip(label, source, worst) for label, source in sources.items()]
    elif evidence.pair:
        between = _between(rows, severity, evidence.pair)
        strips = [strip(label, images, places) for label, places in between]
    else:
        strips = [strip(label, images, places) for label, places in _by_confused_pair(rows, worst)]
    height, width, channels = images[0, ::stride, ::stride].shape
    return Gallery(
        shape=(height, width, channels),
        strips=strips,
        denoised=denoised,
        sampled_rows=len(rows) if len(rows) < len(evidence.test) else None,
        pair=[rows.classes[code] for code in evidence.pair] or None,
    )


def _between(
    rows: Predictions, severity: np.ndarray, pair: tuple[int, ...]
) -> Iterator[tuple[str, np.ndarray]]:
    """The four cells of the confusion matrix that two classes share, the worst rows first."""
    order = np.argsort(-severity, kind="stable")
    for actual, predicted in product(pair, pair):
        inside = (rows.truth == actual) & (rows.predicted == predicted)
        label = msg("gallery.pair", actual=rows.classes[actual], predicted=rows.classes[predicted])
        yield label, order[inside[order]]


def _by_confused_pair(rows: Predictions, worst: np.ndarray) -> list[tuple[str, list[int]]]:
    """The commonest confusions, each with its rows from the worst down."""
    assert rows.predicted is not None
    if rows.truth.ndim > 1 or not rows.classes:
        return [(msg("gallery.worst"), worst.tolist())]
    pairs: dict[str, list[int]] = defaultdict(list)
    for place in worst.tolist():
        actual, predicted = rows.classes[rows.truth[place]], rows.classes[rows.predicted[place]]
        pairs[msg("gallery.pair", actual=actual, predicted=predicted)].append(place)
    return sorted(pairs.items(), key=lambda pair: -len(pair[1]))[:MOST_PAIRS]
