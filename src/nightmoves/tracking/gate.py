"""The change gate: where a frame changed by more than noise, lighting or compression explain."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from nightmoves.core.arrays import Array, FloatArray
from nightmoves.core.geometry import Box, Size
from nightmoves.tracking.normalization import LUMA_OFFSET
from nightmoves.tracking.panning import PanConfig, estimate_pan, shift_image
from nightmoves.video.frames import Frame
from nightmoves.video.grid import compute_grid_size, create_cell_mask

_MEDIAN_FRAMES = 3
_GAIN_SAMPLE_STRIDE = 8  # in cells; the global gain is the median of such a subsample
_OPENING_KERNEL = np.ones((5, 2), np.uint8)
_GRADIENT_KERNEL = np.ones((3, 3), np.uint8)
_DILATION_KERNEL = np.ones((5, 5), np.uint8)
_BLUR_CELLS = (3, 5)
_DILATION_INSET = (1, 1, -2, -2)  # added to xywh, it undoes most of the dilation
_BLUR_INSET = (0, 1, 0, -2)  # and this undoes the blur


@dataclass(frozen=True)
class GateConfig:
    """Differences and noise are in grey levels."""

    grid_rows: int = 180
    """The approximate number of cells along the frame's shorter side."""
    reference_lag_seconds: float = 0.12
    """A frame is compared with one that is at least this much older."""
    max_median_interval_seconds: float = 0.3
    """At a longer frame interval there is no temporal median, which would erase a walker."""
    illumination_cells: Size = (13, 13)
    """The window within which illumination is estimated."""
    noise_tiles: Size = (8, 6)
    """Noise is the median over these tiles of the largest difference in each."""
    min_noise: float = 0.4
    """The lower limit of the noise estimate."""
    max_noise: float = 5.5
    """Its upper limit, which keeps a moving camera from passing for noise."""
    max_peak_noise: float = 2.5
    """The most that is remembered of a peak in the noise, as at a keyframe."""
    peak_noise_decay_seconds: float = 20.0
    """The time constant with which that peak decays."""
    min_sensor_noise: float = 0.2
    """Less noise means that the codec has frozen the image."""
    frozen_noise: float = 1.2
    """The noise that is then assumed: one coarse quantisation step."""
    noise_multiple: float = 2.0
    """A change needs one cell above this multiple of the noise."""
    hysteresis_fraction: float = 0.6
    """It then includes the adjacent cells above this fraction of that threshold."""
    edge_tolerance: float = 0.1
    """The fraction of the local gradient that is subtracted from a difference."""
    relighting_tolerance: float = 0.35
    """The fraction of the change in illumination that is subtracted."""
    brightness_tolerance: float = 0.012
    """The fraction of the illumination that is subtracted."""
    highlight_level: int = 25
    """Above this illumination, `highlight_tolerance` applies if it subtracts more."""
    highlight_tolerance: float = 0.045
    """In a mostly black frame most tiles show no noise, although the lit blocks flicker."""
    dynamic_background_seconds: float = 12.0
    """The time constant of each cell's mean difference, which is high on leaves or a clock."""
    max_dynamic_background_weight: float = 0.02
    """The largest weight of one frame in that mean."""
    dynamic_background_multiple: int = 4
    """A difference must exceed this multiple of that mean."""
    min_change_cells: int = 8
    """The smallest area of a change."""
    min_change_rows: int = 4
    """The smallest height of a change."""
    pan: PanConfig = field(default_factory=PanConfig)


DEFAULT_GATE_CONFIG = GateConfig()


@dataclass(frozen=True)
class Changes:
    boxes: list[Box]
    """Around each changed region, in displayed pixels."""
    image: FloatArray
    """The frame's luma, shrunk and denoised."""
    noise: float
    """The typical peak difference in a static part of `image`, in grey levels."""
    pan: FloatArray | None = None
    """The x and y in pixels by which the scene has moved since the previous frame, if it has."""


class ChangeGate:
    """Takes the frames of one video in order."""

    def __init__(
        self, size: Size, ignore: Sequence[Box] = (), config: GateConfig = DEFAULT_GATE_CONFIG
    ) -> None:
        self._config = config
        width, height = compute_grid_size(size, config.grid_rows)
        self._grid_size = max(config.noise_tiles[0], width), max(config.noise_tiles[1], height)
        self._scale = np.array(size * 2) / (self._grid_size * 2)
        self._cell_mask = create_cell_mask(self._grid_size, size, ignore)
        self._raw_images: deque[Array] = deque(maxlen=_MEDIAN_FRAMES)
        self._history: deque[tuple[float, Array, Array]] = deque()
        self._dynamic_background = np.zeros(self._grid_size[::-1], np.float32)
        self._time, self._peak_noise = 0.0, 0.0

    def reset_history(self) -> None:
        """Call it after a gap. The estimates of noise and dynamic background are kept."""
        self._raw_images.clear()
        self._history.clear()

    def detect_changes(self, frame: Frame) -> Changes:
        config, history = self._config, self._history
        step, self._time = frame.time - self._time if self._raw_images else 0.0, frame.time
        image = self._denoise_frame(frame, step)
        if len(self._raw_images) < _MEDIAN_FRAMES and step < config.max_median_interval_seconds:
            return Changes([], image, config.max_noise)
        light = np.maximum(cv2.blur(image, config.illumination_cells), 0) + LUMA_OFFSET
        history.append((frame.time, image, light))
        while len(history) > 2 and frame.time - history[1][0] >= config.reference_lag_seconds:
            history.popleft()
        reference_time, reference, reference_light = history[0]
        difference = _compute_relit_difference(image, reference, light / reference_light)
        pan = None
        if (shift := self._find_pan(reference, image, difference)) is not None:
            reference = shift_image(reference, shift, image)
            reference_light = shift_image(reference_light, shift, light)
            difference = _compute_relit_difference(image, reference, light / reference_light)
            pan = shift * self._scale[:2] * step / (frame.time - reference_time)
        noise = self._estimate_noise(difference, step) if len(history) > 1 else config.max_noise
        dynamic_threshold = self._dynamic_background * config.dynamic_background_multiple
        weight = min(step / config.dynamic_background_seconds, config.max_dynamic_background_weight)
        cv2.accumulateWeighted(difference, self._dynamic_background, weight)
        threshold = config.noise_multiple * noise
        if cv2.minMaxLoc(difference, self._cell_mask)[1] <= threshold:
            return Changes([], image, noise, pan)
        tolerance = self._compute_tolerance(image, light, reference_light)
        excess = (difference - tolerance) * (self._cell_mask & (difference > dynamic_threshold))
        return Changes(self._find_boxes(excess, threshold), image, noise, pan)

    def _find_pan(self, reference: Array, image: Array, difference: Array) -> FloatArray | None:
        """Skips the search in a still scene, where no `difference` exceeds the usual noise."""
        usual_noise = max(self._peak_noise, self._config.min_noise)
        if difference.max() <= self._config.noise_multiple * usual_noise:
            return None
        return estimate_pan(reference, image, self._config.pan)

    def _denoise_frame(self, frame: Frame, step: float) -> Array:
        self._raw_images.append(luma := frame.luma(self._grid_size))
        # The temporal median removes rain, insects and flashes, which last for one frame.
        is_full = len(self._raw_images) == _MEDIAN_FRAMES
        if is_full and step < self._config.max_median_interval_seconds:
            a, b, c = self._raw_images
            luma = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
        # The opening removes the bright streaks and specks that two frames share by chance.
        return cv2.blur(cv2.morphologyEx(luma, cv2.MORPH_OPEN, _OPENING_KERNEL), _BLUR_CELLS)

    def _estimate_noise(self, difference: Array, step: float) -> float:
        """The largest difference in the median tile, now or at a recent keyframe.

        A mean would miss the noise of a codec, which freezes most blocks and lets a few jump.
        """
        config = self._config
        columns, rows = config.noise_tiles
        height, width = difference.shape[0] // rows, difference.shape[1] // columns
        bands = difference[: height * rows, : width * columns].reshape(rows, height, -1)
        noise = float(np.median(bands.max(1).reshape(rows, columns, width).max(2)))
        if noise < config.min_sensor_noise:
            noise = config.frozen_noise
        decayed = self._peak_noise * math.exp(-step / config.peak_noise_decay_seconds)
        self._peak_noise = max(decayed, min(noise, config.max_peak_noise))
        return min(max(noise, self._peak_noise, config.min_noise), config.max_noise)

    def _compute_tolerance(self, image: Array, light: Array, reference_light: Array) -> Array:
        config = self._config
        edges = cv2.morphologyEx(image, cv2.MORPH_GRADIENT, _GRADIENT_KERNEL)
        relighting = cv2.absdiff(light, reference_light)
        tolerance = edges * config.edge_tolerance + relighting * config.relighting_tolerance
        tolerance += np.maximum(
            light * config.brightness_tolerance,
            (light - config.highlight_level) * config.highlight_tolerance,
        )
        return tolerance

    def _find_boxes(self, excess: Array, threshold: float) -> list[Box]:
        """Connected components of `excess`, by hysteresis thresholding."""
        config = self._config
        is_changed = excess > config.hysteresis_fraction * threshold
        dilated = cv2.dilate(is_changed.view(np.uint8), _DILATION_KERNEL)
        count, labels, stats, _ = cv2.connectedComponentsWithStats(dilated)
        areas = np.bincount(labels[is_changed].astype(int), minlength=count)
        has_seed = np.bincount(labels[excess > threshold].astype(int), minlength=count) > 0
        xywh = stats[:, :4] + _DILATION_INSET + _BLUR_INSET
        is_large = (areas >= config.min_change_cells) & (xywh[:, 3] >= config.min_change_rows)
        return [Box(*row) for row in (xywh[has_seed & is_large] * self._scale).astype(int).tolist()]


def _compute_relit_difference(image: Array, reference: Array, gain: Array) -> Array:
    """The smaller difference after relighting `reference` globally and locally.

    The global gain cancels flicker and exposure, and the local `gain` cancels headlights.
    """
    image, reference = image + LUMA_OFFSET, reference + LUMA_OFFSET
    global_gain = float(np.median(gain[::_GAIN_SAMPLE_STRIDE, ::_GAIN_SAMPLE_STRIDE]))
    return cv2.min(
        cv2.absdiff(image, reference * gain), cv2.absdiff(image, reference * global_gain)
    )
