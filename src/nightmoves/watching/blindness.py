"""Detects a camera that sends frames but shows nothing: it is black, covered or frozen."""

import math
from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.store.cameras import Fault
from nightmoves.video.frames import Frame, get_tick_index

_GRID_SIZE = (64, 48)
_CENTRAL_ROWS = slice(7, 41)
"""A camera prints its name and its clock above or below these rows of the grid."""
_BLUR_SIGMAS = (0.7, 1.4, 3.0)
_BORDER_CELLS = 3


@dataclass(frozen=True)
class BlindnessConfig:
    """Brightness does not tell a dark room from a black image, but the spatial spectrum does.

    The *detail* of a frame is the standard deviation, in grey levels, of a band-pass-filtered
    copy. A scene's amplitude falls with frequency at nearly the same rate at any exposure. That
    of sensor noise does not fall, and that of a defocused cover falls faster.
    """

    samples_per_second: float = 5.0
    vote_count: int = 5
    """Blindness begins when most of this many samples are blank, and ends when none is."""
    min_blank_seconds: float = 5.0
    """A shorter blank, as when the infrared switches on, is no outage."""
    min_detail: float = 0.05
    max_noise_detail: float = 0.6
    """A frame with more detail is never taken for noise."""
    min_finest_ratio: float = 0.57
    """In noise, the detail is a smaller fraction of the finest band's amplitude."""
    max_coarse_ratio: float = 0.62
    """In noise, the detail is a larger fraction of the coarse band's amplitude."""
    max_defocused_detail: float = 2.5
    """A frame with more detail is never taken for a cover."""
    min_coarse_ratio: float = 0.31
    """On a cover, the detail is a smaller fraction of the coarse band's amplitude."""
    max_black_level: float = 10.0
    """A blank frame is called black below this mean grey level, and covered above it."""
    min_frozen_seconds: float = 18.0
    """Longer than a keyframe interval, between which a codec may repeat a still scene exactly."""
    max_frozen_noise: float = 0.4
    """A frozen image varies by less than sensor noise of this many grey levels would cause."""
    max_frozen_cell_change: float = 2.0


BLINDNESS_CONFIG = BlindnessConfig()


class BlindnessDetector:
    """Takes the frames of one view in order."""

    def __init__(self) -> None:
        self.fault: Fault | None = None
        self._config = BLINDNESS_CONFIG
        self._votes: deque[bool] = deque(maxlen=self._config.vote_count)
        self._tick_index: int | None = None
        self._timestamp = -math.inf
        self._blank_since: float | None = None
        self._reference: FloatArray | None = None
        self._reference_timestamp = 0.0

    @property
    def is_blind(self) -> bool:
        """Whether the latest frame says nothing about who is there. It precedes `fault`."""
        return self._blank_since is not None or self.fault is not None

    @property
    def unchanged_seconds(self) -> float:
        return self._timestamp - self._reference_timestamp

    def push(self, frame: Frame, timestamp: float) -> None:
        config = self._config
        tick_index = get_tick_index(timestamp, config.samples_per_second)
        if tick_index == self._tick_index:
            return
        if not 0 <= timestamp - self._timestamp <= config.min_blank_seconds:
            self._votes.clear()
        self._tick_index, self._timestamp = tick_index, timestamp
        grid = frame.luma(_GRID_SIZE)[_CENTRAL_ROWS]
        self._votes.append(is_grid_blank(grid, config))
        if not any(self._votes):
            self._blank_since = None
        elif self._blank_since is not None or 2 * sum(self._votes) > len(self._votes):
            since = timestamp if self._blank_since is None else self._blank_since
            self._blank_since = min(since, timestamp)
        if timestamp < self._reference_timestamp or self._has_changed(grid, frame):
            self._reference, self._reference_timestamp = grid, timestamp
        self.fault = self._find_fault(grid)

    def _has_changed(self, grid: FloatArray, frame: Frame) -> bool:
        if self._reference is None:
            return True
        difference = cv2.absdiff(grid, self._reference)
        pixels_per_cell = max(math.prod(frame.size) / math.prod(_GRID_SIZE), 1)
        return bool(
            difference.mean() * math.sqrt(pixels_per_cell) > self._config.max_frozen_noise
            or difference.max() > self._config.max_frozen_cell_change
        )

    def _find_fault(self, grid: FloatArray) -> Fault | None:
        config = self._config
        if self._blank_since is None:
            is_frozen = self.unchanged_seconds >= config.min_frozen_seconds
            return Fault(self._reference_timestamp, "the image is frozen") if is_frozen else None
        if self._timestamp - self._blank_since < config.min_blank_seconds:
            return None
        if self.fault and not self._votes[-1]:
            return self.fault
        is_black = grid.mean() < config.max_black_level
        cause = "the image is black" if is_black else "the lens is covered or out of focus"
        return Fault(self._blank_since, cause)


def is_grid_blank(grid: FloatArray, config: BlindnessConfig) -> bool:
    """Whether the shrunken luma `grid` is flat, pure noise, or without any edge."""
    light, medium, heavy = (cv2.GaussianBlur(grid, (0, 0), sigma) for sigma in _BLUR_SIGMAS)
    interior = np.s_[_BORDER_CELLS:-_BORDER_CELLS, _BORDER_CELLS:-_BORDER_CELLS]
    finest, detail, coarse = (
        float(band[interior].std()) for band in (grid - light, light - medium, light - heavy)
    )
    is_noise = detail < config.max_noise_detail and (
        detail < config.min_finest_ratio * finest or detail > config.max_coarse_ratio * coarse
    )
    is_defocused = detail < min(config.max_defocused_detail, config.min_coarse_ratio * coarse)
    return detail < config.min_detail or is_noise or is_defocused
