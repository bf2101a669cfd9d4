"""Global tone curves: gamma intensity correction (GIC) and histogram equalisation (HE)."""

from functools import lru_cache

import cv2
import numpy as np

from nightmoves.core.arrays import Array, UInt8Array
from nightmoves.video.planes import NEUTRAL_CHROMA, Planes

PAPER_GAMMA = 5.0


def correct_gamma(rgb: Array, gamma: float = PAPER_GAMMA) -> Array:
    """Map each level v to ⌊255 (v / 255)^(1 / γ)⌋. A `gamma` below 1 darkens (ARID, Equation 1)."""
    if rgb.dtype == np.uint16:
        return _build_gamma_table(gamma, 2**16)[rgb]
    return cv2.LUT(rgb, _build_gamma_table(gamma, 2**8))


@lru_cache(maxsize=64)
def _build_gamma_table(gamma: float, level_count: int) -> UInt8Array:
    return np.floor(
        255 * (np.arange(level_count) / (level_count - 1)) ** (1 / gamma) + 1e-9
    ).astype(np.uint8)


def equalize_histogram(rgb: UInt8Array) -> Array:
    """Equalise the luma histogram, leaving chroma unchanged."""
    luma, *chroma = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb))
    return cv2.cvtColor(cv2.merge([cv2.equalizeHist(luma), *chroma]), cv2.COLOR_YCrCb2RGB)


def equalize_planes(planes: Planes) -> Planes:
    """Equalise the luma plane, using the histogram of every fifth row."""
    cumulative_counts = cv2.calcHist([planes.luma[::5]], [0], None, [256], [0, 256]).cumsum(
        dtype=float
    )
    # Merge the bins below the black level into it.
    cumulative_counts = np.maximum(cumulative_counts, cumulative_counts[planes.black])
    shifted_counts = np.maximum(cumulative_counts - cumulative_counts[cumulative_counts > 0][0], 0)
    identity_levels = (np.arange(256) - planes.black) * planes.luma_step
    levels = (
        255 * shifted_counts / shifted_counts[-1]
        if shifted_counts[-1]
        else identity_levels.clip(0, 255)
    )
    output = planes.create_empty()
    cv2.LUT(
        planes.luma, np.rint(output.black + levels / output.luma_step).astype(np.uint8), output.luma
    )
    scale = planes.chroma_step / output.chroma_step
    for input_plane, output_plane in zip(planes.chroma, output.chroma, strict=True):
        cv2.convertScaleAbs(input_plane, output_plane, scale, NEUTRAL_CHROMA * (1 - scale))
    return output
