"""Reduction of high-bit-depth images to 8 bits, with a gain that preserves shadow detail."""

import math

import numpy as np

from nightmoves.core.arrays import Array, UInt8Array
from nightmoves.light.auto import ADAPTATION_RATE, SCENE_CUT_RATIO

_MIN_MEDIAN_LEVEL = 64
"""The 8-bit level to which the gain raises a darker median."""


class BitDepthReducer:
    """A stateful filter for the frames of one video, in order. uint8 input is returned as is.

    The gain is limited to one output level per input quantisation step, so an image that was
    widened from 8 bits is restored exactly. Highlights are compressed rather than clipped.
    """

    def __init__(self) -> None:
        self._level_step = 0
        self._gain = math.inf
        self._peak = 1.0

    def __call__(self, image: Array) -> UInt8Array:
        if image.dtype == np.uint8:
            return image
        counts = np.bincount(image.ravel())
        self._level_step = math.gcd(self._level_step, *np.flatnonzero(counts).tolist())
        median = max(1, int(counts.cumsum().searchsorted(image.size / 2)))
        peak = len(counts) - 1
        self._peak = max(1, peak, self._peak + ADAPTATION_RATE * (peak - self._peak))
        target_gain = max(255 / self._peak, _MIN_MEDIAN_LEVEL / median)
        gain = max(1 / 257, min(target_gain, 1 / max(1, self._level_step)))
        is_steady = 1 / SCENE_CUT_RATIO < gain / self._gain < SCENE_CUT_RATIO
        self._gain = self._gain + ADAPTATION_RATE * (gain - self._gain) if is_steady else gain
        knee = max(0, self._gain / 255 - 1 / self._peak)
        levels = np.arange(len(counts))
        return np.rint(levels * self._gain / (1 + levels * knee)).astype(np.uint8)[image]
