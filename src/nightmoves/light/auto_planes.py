"""The `auto` enhancer for YCbCr planes, as row-wise Numba kernels that stay in the CPU cache.

Each kernel corresponds to a step of `AutoEnhancer`, and the tests compare the two outputs.
"""

import cv2
import numpy as np

from nightmoves.core.arrays import Array
from nightmoves.core.jit import compile_kernel
from nightmoves.light import auto
from nightmoves.light.auto import (
    MAX_AVERAGED_FRAMES,
    MAX_GAIN,
    MOTION_THRESHOLD,
    STATIC_THRESHOLD,
    ExposureMeter,
)
from nightmoves.light.scalars import F, compute_fast_log, round_to_uint8
from nightmoves.video.planes import NEUTRAL_CHROMA, Planes

_BOX3 = np.array([0, 1, 1], F) / 3
"""The outer, inner and centre taps of a symmetric 5-tap filter, as is `_BOX5`."""
_BOX5 = np.array([1, 1, 1], F) / 5
_METERING_ROW_COUNT = 100
"""Exposure is measured on a grid with at least this many samples on the shorter side."""


class PlanarAutoEnhancer:
    """A stateful filter. Call it with each frame of one video in order."""

    _blend_weights: Array
    """The newest frame's weight in the running mean, for each half-size pixel."""
    _meter: ExposureMeter

    def __init__(self) -> None:
        self._ycc: Array = np.empty((3, 0, 0))

    def __call__(self, planes: Planes) -> Planes:
        black, luma_step = F(planes.black), F(planes.luma_step)
        ycc = _downsample_to_ycc(
            planes.luma, planes.chroma, black, luma_step, F(planes.chroma_step)
        )
        same_size = ycc.shape == self._ycc.shape  # The kernels do no bounds checking.
        if same_size and (
            gain := auto.estimate_deflicker_gain(
                _sample_for_metering(self._ycc[0]), _sample_for_metering(ycc[0])
            )
        ):
            change = _compute_change_map(ycc[0], F(gain), self._ycc[0])
            noise_floor = self._meter.update_noise(
                change, auto.estimate_spatial_noise(planes.luma, gain * float(luma_step))
            )
            _update_half_size_mean(
                ycc, F(gain), change, F(noise_floor), self._blend_weights, self._ycc
            )
            self._meter.update_levels(_sample_for_metering(self._ycc.transpose(1, 2, 0)))
        else:
            gain = 1
            self._ycc = ycc
            self._luma = np.zeros(planes.luma.shape, F)
            self._blend_weights = np.ones_like(ycc[0])
            noise_std = auto.estimate_spatial_noise(planes.luma, float(luma_step))
            self._meter = ExposureMeter(_sample_for_metering(ycc.transpose(1, 2, 0)), noise_std)
        return self._render_output(planes, gain)

    def _render_output(self, planes: Planes, gain: float) -> Planes:
        tone_curve = self._meter.compute_tone_curve()
        output = planes.create_empty()
        curve = F(tone_curve.black), F(tone_curve.slope), F(tone_curve.scale)
        noise_std = F(self._meter.noise_std)
        taps = _make_gaussian_taps(auto.WIENER_SIGMA)
        ranges = (
            F(planes.black),
            F(gain * planes.luma_step),
            F(output.black),
            F(1 / output.luma_step),
        )
        _render_luma(
            planes.luma,
            ranges,
            self._blend_weights,
            self._luma,
            noise_std,
            taps,
            curve,
            output.luma,
        )
        span = F(tone_curve.span)
        saturation = F(tone_curve.saturation / output.chroma_step)
        taps = _make_gaussian_taps(tone_curve.chroma_sigma)
        chroma_offsets = np.array(tone_curve.chroma_offsets, F)
        _render_chroma(self._ycc, taps, curve, span, saturation, chroma_offsets, output.chroma)
        return output


def _sample_for_metering(image: Array) -> Array:
    stride = max(1, min(image.shape[:2]) // _METERING_ROW_COUNT)
    return image[::stride, ::stride]


def _make_gaussian_taps(sigma: float) -> Array:
    return cv2.getGaussianKernel(5, sigma, cv2.CV_32F).ravel()


@compile_kernel
def _mirror_index(index: int, size: int) -> int:
    """Reflect an `index` at most 2 outside [0, `size`), as OpenCV's BORDER_REFLECT_101 does."""
    return min(abs(size - 1 - abs(size - 1 - abs(index))), size - 1)


@compile_kernel
def _blur_row(rows: Array, y: int, height: int, taps: Array, scratch: Array, out: Array) -> None:
    """Filter row `y` with a separable 5×5 kernel. `rows` is a plane or a ring buffer of rows."""
    row_count, width = rows.shape
    outer_tap, inner_tap, centre_tap = taps[0], taps[1], taps[2]
    a = rows[_mirror_index(y - 2, height) % row_count]
    b = rows[_mirror_index(y - 1, height) % row_count]
    d = rows[_mirror_index(y + 1, height) % row_count]
    e = rows[_mirror_index(y + 2, height) % row_count]
    c = rows[y % row_count]
    for i in range(width):
        scratch[i + 2] = outer_tap * (a[i] + e[i]) + inner_tap * (b[i] + d[i]) + centre_tap * c[i]
    for i in (-2, -1, width, width + 1):
        scratch[i + 2] = scratch[_mirror_index(i, width) + 2]
    for i in range(width):
        outer_sum = scratch[i] + scratch[i + 4]
        inner_sum = scratch[i + 1] + scratch[i + 3]
        out[i] = outer_tap * outer_sum + inner_tap * inner_sum + centre_tap * scratch[i + 2]


@compile_kernel
def _upsample_row(plane: Array, y: int, scratch: Array, out: Array) -> None:
    """Compute row `y` of `plane` upsampled bilinearly by a factor of 2."""
    rows, columns = plane.shape
    near_row = plane[y // 2]
    far_row = plane[min(max(y // 2 + y % 2 * 2 - 1, 0), rows - 1)]
    for i in range(columns):
        scratch[i + 1] = F(0.75) * near_row[i] + F(0.25) * far_row[i]
    scratch[0], scratch[columns + 1] = scratch[1], scratch[columns]
    for i in range(columns):
        out[2 * i] = F(0.75) * scratch[i + 1] + F(0.25) * scratch[i]
        out[2 * i + 1] = F(0.75) * scratch[i + 1] + F(0.25) * scratch[i + 2]


@compile_kernel
def _downsample_to_ycc(luma: Array, chroma: Array, black: F, luma_step: F, chroma_step: F) -> Array:
    """Return half-size Y, Cb and Cr planes on a scale of 255, with zero-centred chroma."""
    _, height, width = chroma.shape
    ycc = np.empty((3, height, width), F)
    for y in range(height):
        upper, lower, out = luma[2 * y], luma[2 * y + 1], ycc[0, y]
        for i in range(width):
            total = np.int32(upper[2 * i] + upper[2 * i + 1] + lower[2 * i] + lower[2 * i + 1])
            out[i] = max(F(total) * F(0.25) - black, F(0)) * luma_step
        for plane in range(2):
            chroma_row, out = chroma[plane, y], ycc[plane + 1, y]
            for i in range(width):
                out[i] = (F(chroma_row[i]) - F(NEUTRAL_CHROMA)) * chroma_step
    return ycc


@compile_kernel
def _compute_change_map(luma: Array, gain: F, previous_luma: Array) -> Array:
    """Return the 3×3 box mean of |gain × luma − previous_luma|."""
    height, width = luma.shape
    change = np.empty_like(luma)
    ring_buffer = np.empty((5, width), F)
    scratch = np.empty(width + 4, F)
    for y in range(height + 2):
        if y < height:
            row = luma[y]
            previous_row = previous_luma[y]
            out = ring_buffer[y % 5]
            for i in range(width):
                out[i] = abs(gain * row[i] - previous_row[i])
        if y >= 2:
            _blur_row(ring_buffer, y - 2, height, _BOX3, scratch, change[y - 2])
    return change


@compile_kernel
def _update_half_size_mean(
    ycc: Array, gain: F, change: Array, noise_floor: F, blend_weights: Array, mean: Array
) -> None:
    """Update `blend_weights` from `change`, and then blend `ycc` into `mean`, both in place."""
    for y in range(len(change)):
        change_row, weights = change[y], blend_weights[y]
        for i in range(len(weights)):
            history_weight = min(
                max(
                    (F(MOTION_THRESHOLD) - change_row[i] / noise_floor)
                    / F(MOTION_THRESHOLD - STATIC_THRESHOLD),
                    F(0),
                ),
                F(1),
            )
            weights[i] = max(weights[i] / (history_weight + weights[i]), F(1 / MAX_AVERAGED_FRAMES))
        for plane in range(3):
            row, out = ycc[plane, y], mean[plane, y]
            for i in range(len(weights)):
                out[i] = _blend_mean(out[i], gain * row[i], weights[i])


@compile_kernel
def _blend_mean(previous: F, value: F, weight: F) -> F:
    """Interpolate linearly, flushing tiny results to zero because denormals are slow."""
    mean = previous + (value - previous) * weight
    return mean if abs(mean) > F(1e-6) else F(0)


@compile_kernel
def _apply_tone_curve(levels: Array, curve: tuple[F, F, F], out: Array) -> None:
    black, slope, scale = curve
    for i in range(len(out)):
        out[i] = scale * compute_fast_log(F(1) + slope * max(levels[i] - black, F(0)))


@compile_kernel
def _render_luma(
    input_luma: Array,
    ranges: tuple[F, F, F, F],
    blend_weights: Array,
    mean_luma: Array,
    noise_std: F,
    taps: Array,
    curve: tuple[F, F, F],
    result: Array,
) -> None:
    """Blend `input_luma` into `mean_luma`, and write it denoised and tone-mapped to `result`.

    `ranges` holds the black level and gain of `input_luma`, followed by those of `result`. The
    three stages are pipelined, each two rows behind the previous one.
    """
    height, width = mean_luma.shape
    black, gain, result_black, result_gain = ranges
    upsampled_weights = np.empty((5, width), F)
    local_means = np.empty((5, width), F)
    squared_details = np.empty((5, width), F)
    energy = np.empty(width, F)
    toned = np.empty(width, F)
    scratch = np.empty(width + 4, F)
    for y in range(-4, height):
        if y + 4 < height:
            input_row = input_luma[y + 4]
            row = mean_luma[y + 4]
            weights = upsampled_weights[(y + 4) % 5]
            _upsample_row(blend_weights, y + 4, scratch, weights)
            for i in range(width):
                row[i] = _blend_mean(row[i], max(F(input_row[i]) - black, F(0)) * gain, weights[i])
        if 0 <= y + 2 < height:
            row = mean_luma[y + 2]
            local_mean = local_means[(y + 2) % 5]
            squared_detail = squared_details[(y + 2) % 5]
            _blur_row(mean_luma, y + 2, height, taps, scratch, local_mean)
            for i in range(width):
                squared_detail[i] = (row[i] - local_mean[i]) * (row[i] - local_mean[i])
        if y >= 0:
            _blur_row(squared_details, y, height, _BOX5, scratch, energy)
            row = mean_luma[y]
            local_mean = local_means[y % 5]
            weights = upsampled_weights[y % 5]
            out = result[y]
            # Three short loops run twice as fast as one fused loop.
            for i in range(width):
                wiener_gain = energy[i] / (energy[i] + noise_std * noise_std * weights[i])
                scratch[i] = local_mean[i] + (row[i] - local_mean[i]) * wiener_gain
            _apply_tone_curve(scratch, curve, toned)
            for i in range(width):
                out[i] = round_to_uint8(result_black + result_gain * min(toned[i], F(255)))


@compile_kernel
def _render_chroma(
    ycc: Array,
    taps: Array,
    curve: tuple[F, F, F],
    span: F,
    saturation: F,
    chroma_offsets: Array,
    result: Array,
) -> None:
    """Blur the chroma planes, and amplify them by the tone curve's gain at the local luma."""
    _, height, width = ycc.shape
    scratch = np.empty(width + 4, F)
    blurred = np.empty(width, F)
    gain = np.empty(width, F)
    for y in range(height):
        _blur_row(ycc[0], y, height, taps, scratch, blurred)
        _apply_tone_curve(blurred, curve, gain)
        for i in range(width):
            input_level = max(blurred[i] - curve[0], F(0)) + span * F(4 / 255)
            gain[i] = min((gain[i] + F(4)) / input_level, F(MAX_GAIN)) * saturation
        for plane in range(2):
            _blur_row(ycc[plane + 1], y, height, taps, scratch, blurred)
            offset, out = chroma_offsets[plane], result[plane, y]
            for i in range(width):
                out[i] = round_to_uint8((blurred[i] - offset) * gain[i] + F(NEUTRAL_CHROMA))
