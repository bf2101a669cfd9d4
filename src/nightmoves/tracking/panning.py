"""Measuring how far the whole scene has shifted, as it does when the camera pans."""

from dataclasses import dataclass

import cv2
import numpy as np

from nightmoves.core.arrays import Array, FloatArray
from nightmoves.core.geometry import Size


@dataclass(frozen=True)
class PanConfig:
    """A shift is a pan if undoing it helps in many tiles, and harms few, unlike a person's."""

    min_shift_cells: float = 0.6
    """A smaller shift is vibration, which the gate's edge tolerance absorbs."""
    tiles: Size = (8, 6)
    difference_ratio: float = 1.3
    """A tile counts if undoing the shift changes its mean difference by this factor."""
    min_improved_fraction: float = 0.4
    max_worsened_fraction: float = 0.1


def estimate_pan(reference: Array, image: Array, config: PanConfig) -> FloatArray | None:
    """Return the x and y in cells by which the scene has moved since `reference`, if it has."""
    if min(image.shape) < 4 * max(config.tiles):
        return None
    window = cv2.createHanningWindow(image[::2, ::2].shape[::-1], cv2.CV_32F)
    first, second = (a[::2, ::2] - a.mean() for a in (reference, image))
    shift = 2 * np.array(cv2.phaseCorrelate(first, second, window)[0])
    if not np.hypot(*shift) >= config.min_shift_cells:  # NaN for a blank image
        return None
    before, after = (
        cv2.resize(cv2.absdiff(image, candidate), config.tiles, interpolation=cv2.INTER_AREA)
        for candidate in (reference, shift_image(reference, shift, image))
    )
    is_pan = (
        np.mean(before > config.difference_ratio * after) >= config.min_improved_fraction
        and np.mean(after > config.difference_ratio * before) <= config.max_worsened_fraction
    )
    return shift if is_pan else None


def shift_image(image: Array, shift: FloatArray, fill: Array) -> Array:
    """Return `image` moved by `shift`. The border that this uncovers is copied from `fill`."""
    matrix = np.column_stack([np.eye(2), shift])
    return cv2.warpAffine(
        image, matrix, image.shape[::-1], fill.copy(), borderMode=cv2.BORDER_TRANSPARENT
    )
