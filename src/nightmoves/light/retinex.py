"""LIME (Guo et al. 2016) and BIMEF (Ying et al. 2017), both based on an illumination map."""

import math
from functools import reduce

import cv2
import numpy as np
from scipy.optimize import minimize_scalar

from nightmoves.core.arrays import Array, FloatArray, UInt8Array
from nightmoves.light.bicubic import resize_bicubic
from nightmoves.light.smoothing import solve_smoothing
from nightmoves.video.planes import MAX_RGB_PIXELS

# Parameters, named by the symbols of the two papers.
EPSILON = 1e-3
LIME_ALPHA = 0.15
LIME_SIGMA = 2.0
LIME_WINDOW = 15
LIME_GAMMA = 0.8
BIMEF_LAMBDA = 0.5
BIMEF_WINDOW = 5
BIMEF_MU = 0.5
RESPONSE_A = -0.3293
RESPONSE_B = 1.1258
"""With `RESPONSE_A`, the parameters of BIMEF's beta-gamma camera response model."""
_THUMBNAIL_SIZE = (50, 50)
"""The resolution at which BIMEF searches for the exposure ratio."""
_STRIP_PIXELS = 320 * 240
"""Pixels per strip of rows, chosen so that intermediate arrays fit in the CPU cache."""
_WHITE = np.float32(255)
_FORWARD_DIFFERENCE = np.array([[0, -1, 1]], np.float32)
_LEVELS = np.arange(256, dtype=np.float32) / _WHITE


def lime(rgb: UInt8Array) -> Array:
    """Apply LIME's sped-up solver with weight strategy III, without denoising."""
    initial_illumination = reduce(np.maximum, cv2.split(rgb)) / _WHITE
    weights: list[Array] = []
    for difference_kernel in (_FORWARD_DIFFERENCE, _FORWARD_DIFFERENCE.T):
        gradient = cv2.filter2D(
            initial_illumination, -1, difference_kernel, borderType=cv2.BORDER_REPLICATE
        )
        window = (LIME_WINDOW, LIME_WINDOW)
        weight = cv2.GaussianBlur(gradient, window, LIME_SIGMA, borderType=cv2.BORDER_REFLECT)
        for rows in _split_into_strips(rgb):
            denominator = (np.abs(weight[rows]) + EPSILON) * (np.abs(gradient[rows]) + EPSILON)
            np.divide(LIME_ALPHA, denominator, weight[rows])
        weights.append(weight)
    right_weights, down_weights = weights
    right_weights[:, -1] = down_weights[-1] = 0
    illumination = solve_smoothing(
        initial_illumination,
        right_weights,
        down_weights,
        *_get_stopping_criteria(rgb, small_tolerance=4e-4, large_tolerance=1.5e-3),
    )
    result = np.empty(rgb.shape, np.uint8)
    for rows in _split_into_strips(rgb):
        gain = cv2.pow(np.clip(illumination[rows], EPSILON, 1), -LIME_GAMMA)
        cv2.multiply(rgb[rows], cv2.merge([gain] * 3), result[rows], dtype=cv2.CV_8U)
    return result


def bimef(rgb: UInt8Array) -> Array:
    """Fuse `rgb` with a synthetic longer exposure, weighted by the estimated illumination."""
    (height, width), channels = rgb.shape[:2], cv2.split(rgb)
    initial_illumination = resize_bicubic(
        reduce(np.maximum, channels), ((width + 1) // 2, (height + 1) // 2), 1 / 255
    )
    half_illumination = solve_smoothing(
        initial_illumination,
        *_compute_bimef_weights(initial_illumination),
        *_get_stopping_criteria(rgb, small_tolerance=2e-5, large_tolerance=1e-2),
    )
    illumination = resize_bicubic(half_illumination, (width, height))
    dark_mask = resize_bicubic(illumination < 0.5, _THUMBNAIL_SIZE) >= 0.5
    if not dark_mask.any():
        return rgb.copy()
    red, green, blue = (
        np.maximum(resize_bicubic(channel, _THUMBNAIL_SIZE, 1 / 255)[dark_mask], 0)
        for channel in channels
    )
    exposure_table = (
        apply_camera_response(_LEVELS, _find_max_entropy_exposure(np.cbrt(red * green * blue)))
        - 0.01
    )
    result = np.empty(rgb.shape, np.uint8)
    for rows in _split_into_strips(rgb):
        input_weight = cv2.pow(np.clip(illumination[rows], 0, 1), BIMEF_MU)
        fused = cv2.blendLinear(
            rgb[rows] / _WHITE, cv2.LUT(rgb[rows], exposure_table), input_weight, 1 - input_weight
        )
        cv2.convertScaleAbs(cv2.threshold(fused, 0, 0, cv2.THRESH_TOZERO)[1], result[rows], 255)
    return result


def _compute_bimef_weights(initial_illumination: FloatArray) -> tuple[Array, Array]:
    def compute_axis_weights(axis: int, window: tuple[int, int]) -> Array:
        gradient = np.roll(initial_illumination, -1, axis) - initial_illumination
        window_sum = cv2.boxFilter(
            gradient, -1, window, normalize=False, borderType=cv2.BORDER_CONSTANT
        )
        return BIMEF_LAMBDA / (np.abs(window_sum * gradient) + EPSILON)

    return compute_axis_weights(1, (BIMEF_WINDOW, 1)), compute_axis_weights(0, (1, BIMEF_WINDOW))


def apply_camera_response(levels: FloatArray, exposure: float) -> FloatArray:
    """Predict `levels` (0 to 1) at `exposure` times the original exposure."""
    gamma = float(exposure) ** RESPONSE_A
    return float(np.exp(RESPONSE_B * (1 - gamma))) * levels**gamma


def _find_max_entropy_exposure(brightness: FloatArray) -> float:
    def compute_negative_entropy(exposure: float) -> float:
        levels = np.rint(np.minimum(apply_camera_response(brightness, exposure), 1) * 255)
        counts = np.bincount(levels.astype(np.intp))
        probabilities = counts[counts > 0] / brightness.size
        return float(probabilities @ np.log2(probabilities))

    return minimize_scalar(compute_negative_entropy, bounds=(1, 7), method="bounded").x


def _get_stopping_criteria(
    rgb: UInt8Array, small_tolerance: float, large_tolerance: float
) -> tuple[float, int]:
    """Return the solver's `tolerance` and `required_steps` for the size of `rgb`.

    Stored models depend on the values for small images.
    """
    return (large_tolerance, 1) if rgb.size > 3 * MAX_RGB_PIXELS else (small_tolerance, 2)


def _split_into_strips(rgb: UInt8Array) -> list[slice]:
    """Split the rows of `rgb` into slices of about `_STRIP_PIXELS` pixels."""
    row_count = math.ceil(_STRIP_PIXELS / rgb.shape[1])
    return [slice(top, top + row_count) for top in range(0, len(rgb), row_count)]
