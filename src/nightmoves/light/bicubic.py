"""Antialiased bicubic resizing, as in MATLAB. OpenCV's is not antialiased, and Pillow's is slow."""

import math
from functools import lru_cache

import numpy as np

from nightmoves.core.arrays import Array, FloatArray
from nightmoves.core.geometry import Size
from nightmoves.core.jit import compile_kernel


def resize_bicubic(plane: Array, size: Size, scale: float = 1) -> FloatArray:
    """Resize `plane` to `size`, multiply it by `scale`, and return it as float32."""
    (height, width), (new_width, new_height) = plane.shape, size
    intermediate = _resample_horizontally(plane, float(scale), *_compute_taps(width, new_width))
    return _resample_vertically(intermediate, *_compute_taps(height, new_height))


@lru_cache(maxsize=32)
def _compute_taps(input_size: int, output_size: int) -> tuple[Array, Array]:
    """Return each output pixel's first input index and its normalised filter weights."""
    support_scale = max(input_size / output_size, 1)
    tap_count = min(math.ceil(4 * support_scale), input_size)
    centres = (np.arange(output_size) + 0.5) * input_size / output_size - 0.5
    first_indices = (np.floor(centres - 2 * support_scale) + 1).clip(0, input_size - tap_count)
    x = np.abs((first_indices - centres)[:, None] + np.arange(tap_count)) / support_scale
    outer_weights = (((2.5 - 0.5 * x) * x - 4) * x + 2) * (x < 2)
    weights = np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, outer_weights)
    return first_indices.astype(np.uint32), weights / weights.sum(1, keepdims=True)


@compile_kernel
def _resample_horizontally(
    plane: Array, scale: float, first_indices: Array, weights: Array
) -> Array:
    result = np.empty((len(plane), len(first_indices)), np.float32)
    row = np.empty(plane.shape[1])
    for y in range(len(plane)):
        for x in range(len(row)):
            row[x] = np.float32(plane[y, x] * scale)
        for x in range(len(first_indices)):
            total = 0.0
            for tap in range(weights.shape[1]):
                total += weights[x, tap] * row[first_indices[x] + tap]
            result[y, x] = total
    return result


@compile_kernel
def _resample_vertically(plane: Array, first_indices: Array, weights: Array) -> Array:
    width = plane.shape[1]
    result = np.empty((len(first_indices), width), np.float32)
    totals = np.empty(width)
    for y in range(len(first_indices)):
        totals[:] = 0
        for tap in range(weights.shape[1]):
            row, weight = plane[first_indices[y] + tap], weights[y, tap]
            for x in range(width):
                totals[x] += weight * row[x]
        for x in range(width):
            result[y, x] = totals[x]
    return result
