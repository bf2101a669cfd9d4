"""Stored models may name an enhancer, so its output at 320×240 must not change."""

from pathlib import Path

import numpy as np
import pytest

from nightmoves.light.enhancers import ENHANCER_METHODS, enhance_frames
from nightmoves.video.frames import iter_array_frames

EXPECTED_PATH = Path(__file__).parents[1] / "stored/format1/enhancers.npz"
"""Every fifth row and column of the last frame of `generate_night_images`, for each method."""


def generate_night_images(width, height, frame_count):
    """Yield a tinted, flickering, noisy scene with a moving block, identical on all platforms."""
    rng = np.random.RandomState(0)
    (y, x) = np.mgrid[:height, :width]
    for step in range(frame_count):
        grey = 8 + x // 40 * 2 + (x // 9 + y // 7) % 3 + 150 * ((x > width - 30) & (y < 20))
        grey[30:110, 20 + 5 * step :][:, :30] = 24 + y[30:110, :30] // 6 % 7
        tinted = grey[..., None] * (10 + step % 2, 9, 7) // 9
        yield (tinted + rng.randint(0, 3, tinted.shape, np.int32)).astype(np.uint8)


@pytest.mark.parametrize("method", ENHANCER_METHODS)
def test_enhancer_matches_stored_output(method):
    images = list(generate_night_images(320, 240, 14))[0 if method == "auto" else -1 :]
    *_, last = enhance_frames(iter_array_frames(images, 30), method)
    with np.load(EXPECTED_PATH) as expected:
        error = np.abs(last.rgb()[::5, ::5] - expected[method].astype(int))
    assert error.max() <= 2  # one level of chroma is nearly two of blue
    assert error.mean() < 0.02
