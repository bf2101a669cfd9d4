"""Adaptive tone mapping of dark luma, as preprocessing for optical flow and networks."""

import math
from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from nightmoves.core.arrays import Array, FloatArray, PositiveInt


@dataclass(frozen=True)
class ToneConfig:
    """Stored in model cards, so the field names are part of the card format."""

    frames: PositiveInt = 15
    """Length of the sliding window over which the quantiles are averaged."""
    quantiles: tuple[float, float, float] = (0.005, 0.5, 0.995)
    """The luma quantiles that define the black, median and white levels."""
    median: float = 0.42
    """Target output level of the median, from 0 to 1."""
    gamma_range: tuple[float, float] = (0.35, 1.0)
    narrowest_levels: float = 2.0
    """Minimum of white − black, which avoids amplifying pure quantisation noise."""


class SlidingToneMapper:
    """Applies a contrast stretch and a gamma curve, fitted to a sliding window of frames."""

    def __init__(self, config: ToneConfig) -> None:
        self._config = config
        self._recent_quantiles: deque[FloatArray] = deque(maxlen=config.frames)
        self._black = 0.0
        self._span = 255.0
        self._gamma = 1.0

    def update_statistics(self, luma: FloatArray) -> None:
        """Add `luma` to the window, and refit the curve."""
        config = self._config
        sample = np.sort(luma[::2, ::2], axis=None)
        self._recent_quantiles.append(
            sample[[int(quantile * sample.size) for quantile in config.quantiles]]
        )
        black, median, white = np.mean(self._recent_quantiles, axis=0).tolist()
        self._black = black
        self._span = max(white - black, config.narrowest_levels)
        normalised_median = min(max((median - black) / self._span, 1e-3), 0.999)
        gamma = math.log(config.median) / math.log(normalised_median)
        self._gamma = min(max(gamma, config.gamma_range[0]), config.gamma_range[1])

    def apply_curve(self, luma: FloatArray) -> Array:
        """Map `luma` through the current curve to uint8."""
        stretched = np.clip((luma - self._black) / self._span, 1e-6, 1)
        return cv2.convertScaleAbs(cv2.pow(stretched, self._gamma), alpha=255)
