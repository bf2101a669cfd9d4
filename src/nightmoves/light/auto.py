"""The `auto` enhancer: deflickering, motion-adaptive temporal denoising and tone mapping.

`ExposureMeter` estimates noise and levels, and derives a `ToneCurve`. `AutoEnhancer` applies it to
RGB with OpenCV, which needs no compilation; stored models were trained on its output. `auto_planes`
applies it to the YCbCr planes of large videos.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from nightmoves.core.arrays import Array, FloatArray, UInt8Array

MAX_AVERAGED_FRAMES = 10
"""Effective length of the running mean at a static pixel."""
ADAPTATION_RATE = 0.04
"""Weight of each frame in the exposure's moving average. Faster changes count as flicker."""
SCENE_CUT_RATIO = 1.7
"""A brightness change by this factor is a scene cut or a light switch, and resets all state."""
STATIC_THRESHOLD = 1.6
"""Local frame difference, in multiples of the noise floor, up to which history is fully kept."""
MOTION_THRESHOLD = 3.2
"""Local frame difference, in multiples of the noise floor, from which history is discarded."""
MAX_GAIN = 24.0
"""Maximum slope of the tone curve, which limits noise amplification."""
TARGET_MEDIAN = 0.42
"""Output level of the median luma, as a fraction of white."""
WIENER_SIGMA = 1.1
"""Sigma of the Wiener filter's local mean, in pixels."""
_NOISE_ADAPTATION_RATE = 0.1
"""Weight of each frame in the moving average of the spatial noise."""
_STATIC_CHANGE_QUANTILE = 0.35
"""The quantile of the frame difference that is attributed to noise."""
_LEVEL_QUANTILES = (0.002, 0.5, 0.998)
"""The luma quantiles that define the black, median and white levels."""
_MAD_PER_STD = 0.6745
"""Median absolute deviation of the standard normal distribution."""
_DEFLICKER_GRID = (16, 12)
"""Columns and rows of the blocks whose brightness is compared between frames."""
_CURVATURES = np.geomspace(1e-3, 200, 100)
_INPUT_MEDIANS = np.expm1(TARGET_MEDIAN * np.log1p(_CURVATURES)) / _CURVATURES
"""For each of `_CURVATURES`, the normalised input level that maps to `TARGET_MEDIAN`."""
_SHADOW_GAINS = _CURVATURES / np.log1p(_CURVATURES)
"""For each of `_CURVATURES`, the normalised curve's slope at black."""
_QUANTISATION_NOISE = 0.25
"""Lower bound on the noise of an 8-bit image, in levels."""
_SAMPLE_COUNT = 4000
"""Approximate number of pixels from which a quantile is estimated."""
_RGB_TO_YCC = np.array(
    [[0.299, 0.587, 0.114], [0.5, -0.418688, -0.081312], [-0.168736, -0.331264, 0.5]], np.float32
)
_HIGH_PASS_KERNEL = np.array([1, -2, 1], np.float32) / 6**0.5


@dataclass(frozen=True)
class ToneCurve:
    """Maps level v to `scale` × log(1 + `slope` × (v − `black`)). `span` is white − black."""

    black: float
    span: float
    slope: float
    scale: float
    saturation: float
    chroma_sigma: float
    chroma_offsets: list[float]
    """Subtracted from the two chroma planes, to reduce a colour cast."""


class ExposureMeter:
    """Tracks the noise and the luma levels of one scene.

    `ycc` is the half-size running mean of shape (height, width, 3): luma, then zero-centred chroma.
    """

    def __init__(self, ycc: Array, noise_std: float) -> None:
        self.noise_std = noise_std
        self._levels = _measure_levels(ycc)

    def update_noise(self, change: Array, noise_std: float) -> float:
        """Update the noise estimate, and return the level of `change` that noise explains."""
        self.noise_std += _NOISE_ADAPTATION_RATE * (noise_std - self.noise_std)
        # Camera motion inflates the frame difference, so cap it by the spatial noise.
        static_change = _compute_quantile(_sample_grid(change), _STATIC_CHANGE_QUANTILE)
        return min(max(static_change, _QUANTISATION_NOISE / 2), 1.5 * self.noise_std)

    def update_levels(self, ycc: Array) -> None:
        self._levels += ADAPTATION_RATE * (_measure_levels(ycc) - self._levels)

    def compute_tone_curve(self) -> ToneCurve:
        black, median, white, *chroma_means = self._levels.tolist()
        # `darkness` is 0 for a bright image, which disables the black and colour corrections.
        darkness = min(max((100 - median) / 60, 0), 1)
        # At MAX_GAIN, lower the black level to raise the median, at the cost of contrast.
        black = max(min(black, median - TARGET_MEDIAN * 255 / MAX_GAIN), 0) * darkness
        span = max(min(white * 1.08, 255) - black, 255 / MAX_GAIN)
        # Use the curvature that maps the median to TARGET_MEDIAN, limited by MAX_GAIN at black.
        median_curvature = np.interp(-(median - black) / span, -_INPUT_MEDIANS, _CURVATURES)
        curvature = min(
            median_curvature, np.interp(MAX_GAIN * span / 255, _SHADOW_GAINS, _CURVATURES)
        )
        return ToneCurve(
            black,
            span,
            slope=float(curvature / span),
            scale=255 / math.log1p(curvature),
            saturation=1 - 0.2 * darkness,
            chroma_sigma=0.3 + 1.2 * darkness,
            chroma_offsets=[0.6 * darkness * mean for mean in chroma_means],
        )


class AutoEnhancer:
    """A stateful filter. Call it with each frame of one video in order, or with one image."""

    def __init__(self) -> None:
        self._ycc: Array = np.empty((0, 0, 3))

    def __call__(self, rgb: UInt8Array) -> Array:
        height, width = rgb.shape[:2]
        self._size = (width, height)
        half_size = ((width + 1) // 2, (height + 1) // 2)
        image = rgb.astype(np.float32)
        luma = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        ycc = cv2.transform(cv2.resize(image, half_size, interpolation=cv2.INTER_AREA), _RGB_TO_YCC)
        if gain := estimate_deflicker_gain(self._ycc[..., 0], ycc[..., 0]):
            self._update_running_mean(luma * gain, ycc * gain)
        else:
            self._luma = luma
            self._ycc = ycc
            self._meter = ExposureMeter(ycc, estimate_spatial_noise(luma))
            self._frame_counts: Array = np.ones(ycc.shape[:2], np.float32)
        return self._render_output(self._meter.compute_tone_curve())

    def _update_running_mean(self, luma: Array, ycc: Array) -> None:
        """Update the per-pixel running mean, discarding history where the image has changed."""
        change = cv2.blur(cv2.absdiff(cv2.extractChannel(ycc, 0), self._ycc[..., 0]), (3, 3))
        noise_floor = self._meter.update_noise(change, estimate_spatial_noise(luma))
        history_weight = np.clip(
            (MOTION_THRESHOLD - change / noise_floor) / (MOTION_THRESHOLD - STATIC_THRESHOLD), 0, 1
        )
        self._frame_counts = np.minimum(
            self._frame_counts * history_weight + 1, MAX_AVERAGED_FRAMES
        )
        blend_weight = 1 / self._frame_counts
        self._ycc += (ycc - self._ycc) * cv2.merge([blend_weight] * 3)
        self._luma += (luma - self._luma) * cv2.resize(blend_weight, self._size)
        self._meter.update_levels(self._ycc)

    def _render_output(self, curve: ToneCurve) -> Array:
        def apply_log_curve(levels: Array) -> Array:
            return cv2.log(np.maximum(levels * curve.slope + (1 - curve.black * curve.slope), 1))

        residual_variance = cv2.resize(self._meter.noise_std**2 / self._frame_counts, self._size)
        luma = cv2.convertScaleAbs(
            apply_log_curve(_apply_wiener_filter(self._luma, residual_variance)), alpha=curve.scale
        )
        grey, *chroma_planes = cv2.split(cv2.GaussianBlur(self._ycc, (5, 5), curve.chroma_sigma))
        # Amplify chroma by the tone curve's gain at the local luma.
        input_level = np.maximum(grey - curve.black, 0) + 4 * curve.span / 255
        gain = (
            np.minimum((apply_log_curve(grey) * curve.scale + 4) / input_level, MAX_GAIN)
            * curve.saturation
        )
        cr, cb = (
            cv2.resize(cv2.add((plane - offset) * gain, 128, dtype=cv2.CV_8U), self._size)
            for plane, offset in zip(chroma_planes, curve.chroma_offsets, strict=True)
        )
        return cv2.cvtColor(cv2.merge([luma, cr, cb]), cv2.COLOR_YCrCb2RGB)


def estimate_deflicker_gain(previous_luma: Array, luma: Array) -> float | None:
    """Return the gain that removes flicker from `luma`, or None at a scene cut or size change.

    The gain derives from the median ratio of block means, which is robust to moving objects.
    """
    if previous_luma.shape != luma.shape:
        return None
    previous_blocks, blocks = (
        cv2.resize(plane, _DEFLICKER_GRID, interpolation=cv2.INTER_AREA) + 1
        for plane in (previous_luma, luma)
    )
    ratio = _compute_quantile(previous_blocks / blocks, 0.5)
    return ratio ** (1 - ADAPTATION_RATE) if 1 / SCENE_CUT_RATIO < ratio < SCENE_CUT_RATIO else None


def estimate_spatial_noise(luma: Array, level_scale: float = 1) -> float:
    """Estimate the noise's standard deviation in `luma` times `level_scale`.

    The plane is subsampled by 2 first, because cameras and codecs attenuate finer noise. Only the
    sampled rows are filtered.
    """
    subsampled = luma[::2, ::2]
    stride = _compute_sample_stride(subsampled)
    last_row = len(subsampled) - 1
    rows = np.add.outer(np.arange(0, len(subsampled), stride), (-1, 0, 1)).ravel()
    row_triples = subsampled[last_row - abs(last_row - abs(rows))]  # reflected at the borders
    high_pass = cv2.sepFilter2D(row_triples, cv2.CV_32F, _HIGH_PASS_KERNEL, _HIGH_PASS_KERNEL)
    high_pass = high_pass[1::3, ::stride]
    return max(
        level_scale * _compute_quantile(np.abs(high_pass), 0.5) / _MAD_PER_STD, _QUANTISATION_NOISE
    )


def _measure_levels(ycc: Array) -> FloatArray:
    """Return the black, median and white luma levels, followed by both chroma means."""
    samples = np.sort(_sample_grid(ycc[..., 0]), axis=None)
    levels = samples[(np.array(_LEVEL_QUANTILES) * samples.size).astype(int)]
    return np.array([*levels, *cv2.mean(ycc)[1:3]])


def _apply_wiener_filter(luma: Array, variance: Array) -> Array:
    """Apply a locally adaptive Wiener filter for the per-pixel noise `variance`."""
    mean = cv2.GaussianBlur(luma, (5, 5), WIENER_SIGMA)
    detail = luma - mean
    energy = cv2.blur(detail * detail, (5, 5))
    return mean + detail * energy / (energy + variance)


def _compute_sample_stride(plane: Array) -> int:
    return max(1, round(math.sqrt(plane.size / _SAMPLE_COUNT)))


def _sample_grid(plane: Array) -> Array:
    return plane[:: _compute_sample_stride(plane), :: _compute_sample_stride(plane)]


def _compute_quantile(values: Array, quantile: float) -> float:
    return float(np.sort(values, axis=None)[int(quantile * values.size)])
