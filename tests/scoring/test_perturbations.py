import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from reportgen.scoring import perturbations
from tests.analyses.diagnosing import Asked, regression


def framed(height, width, channels):
    """Four random images on a background of 0.25."""
    images = np.full((4, height, width, channels), 0.25)
    inner = images[:, 1:-1, 1:-1]
    inner[:] = np.random.default_rng(0).random(inner.shape)
    return images


sides = st.integers(3, 9)


@given(sides, sides, st.sampled_from([1, 3]), st.integers(1, 4))
def test_shifts_equal_scipys(height, width, channels, by):
    images = framed(height, width, channels)
    moves = [(0, by, 0), (by, 0, 0), (0, -by, 0), (-by, 0, 0)]
    expected = [
        ndimage.shift(*each, order=0, cval=0.25) for each in zip(images, moves, strict=True)
    ]
    assert perturbations.shift(images, by) == pytest.approx(np.array(expected))


@given(sides, sides, st.sampled_from([1, 3]), st.integers(5, 30))
def test_rotations_equal_scipys(height, width, channels, degrees):
    images = framed(height, width, channels)
    expected = [
        ndimage.rotate(
            image, sign * degrees, reshape=False, order=1, mode="grid-constant", cval=0.25
        )
        for image, sign in zip(images, [1, -1, 1, -1], strict=True)
    ]
    assert perturbations.rotate(images, degrees) == pytest.approx(np.array(expected))


def test_noise_scales_with_the_pixel_range_and_stays_in_it():
    images, draws = np.array([0.0, 100, 100, 200]), np.array([-1, 1, -2, 1])
    assert perturbations.add_noise(images, 0.1, draws).tolist() == [0, 120, 60, 200]


def test_shuffled_copies_change_one_block_each_and_keep_their_types():
    features = pd.DataFrame(
        {
            "size": [1, 2],
            "plan": pd.Categorical(["a", "b"], categories=["b", "a", "c"]),
            "code": pd.Series(["007", "x"], dtype=object),
        }
    )
    seen = []
    asked = Asked(lambda frame: (seen.append(frame) or frame["size"].to_numpy(), None))
    rows, like = np.array([0, 1]), regression([0, 0], [0, 0])
    answers = perturbations.predict_shuffled(
        asked, features, like, rows, rows[::-1], [[0], [1, 2]], scores=False
    )
    assert [each.predicted.tolist() for each in answers] == [[2, 1], [1, 2]]
    (frame,) = seen
    assert frame["code"].tolist() == ["007", "x", "x", "007"]
    assert frame.dtypes.equals(features.dtypes)
