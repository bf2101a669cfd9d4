import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nightmoves.video.frames import resize_to_float

SIDES = st.integers(1, 200)


@given(SIDES, SIDES, st.integers(1, 40), st.integers(1, 40), st.sampled_from([(), (3,)]))
def test_averaging_gives_what_opencv_does_in_floating_point(
    extra_rows, extra_columns, width, height, channels
):
    shape = height + extra_rows, width + extra_columns, *channels
    levels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    expected = cv2.resize(levels.astype("f"), (width, height), interpolation=cv2.INTER_AREA)
    actual = resize_to_float(levels, (width, height))
    assert actual.dtype == np.float32
    np.testing.assert_allclose(actual, expected, atol=0.01)
