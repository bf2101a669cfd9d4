"""The normalisation of brightness that the detector and the pose network were trained with."""

from collections.abc import Callable

import cv2
import numpy as np

from nightmoves.core.arrays import Array, FloatArray

LUMA_OFFSET = 2
"""In grey levels. It is added before a logarithm or a ratio, which it keeps finite at black."""
_DEVIATION_SCALE = 1.25  # from a Gaussian's mean absolute deviation to its standard deviation
_MAX_DEVIATIONS = 5


def standardize_log_luma(
    luma: Array, compute_mean: Callable[[Array], Array], min_contrast: float
) -> FloatArray:
    """Log luma with zero mean and unit deviation. `compute_mean` may be global or local."""
    levels: Array = cv2.log(np.maximum(luma, 0, dtype=np.float32) + LUMA_OFFSET)
    levels -= compute_mean(levels)
    levels /= _DEVIATION_SCALE * compute_mean(np.abs(levels)) + min_contrast
    return levels.clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS, out=levels)
