"""Deciding on which frames the person detector runs."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from nightmoves.core.geometry import Box, Size
from nightmoves.video.frames import get_tick_index

DETECTIONS_PER_SECOND = 5


@dataclass(frozen=True)
class SchedulerConfig:
    active_seconds: float = 0.7
    """The detector runs at the full rate for this long after a change."""
    idle_interval_seconds: float = 1.0
    """Its interval while there is a tracklet and nothing changes."""
    empty_interval_seconds: float = 10.0
    """Its interval without any tracklet. It finds a motionless person whom it has missed."""
    max_blink_seconds: float = 0.3
    """A longer change is not a blink."""
    max_blink_fraction: float = 0.15
    """Nor is a larger one, as a fraction of the frame's shorter side."""
    min_blink_overlap: float = 0.4
    """The fraction of a blink that an earlier one must cover to count as its repetition."""
    min_blink_count: int = 3
    """After this many repetitions, a blink is ignored."""
    blink_history_size: int = 32
    """The number of blinks that are remembered."""


DEFAULT_SCHEDULER_CONFIG = SchedulerConfig()


class DetectionScheduler:
    """Runs the detector at the full rate during changes, and slowly while nothing changes.

    A *blink* is a small, brief change without any tracklet, such as a clock's digit or an LED.
    Blinks that recur at one position do not trigger the detector.
    """

    def __init__(
        self, size: Size, config: SchedulerConfig = DEFAULT_SCHEDULER_CONFIG, *, always_detect: bool
    ) -> None:
        self._config, self._always_detect = config, always_detect
        self._max_blink_pixels = config.max_blink_fraction * min(size)
        self._blinks: deque[Box] = deque(maxlen=config.blink_history_size)
        self._change_start: float | None = None
        self._trigger_time = self._detection_time = -math.inf

    def trigger_detection(self, time: float) -> None:
        """Run the detector as if there were a change at `time`."""
        self._trigger_time = time

    def is_due(self, time: float, changes: Sequence[Box], *, has_tracklets: bool) -> bool:
        """Call it once for each frame. `has_tracklets` includes unconfirmed ones."""
        if not changes:
            self._change_start = None
        elif has_tracklets or not self._match_blinks(time, changes):
            self._trigger_time = time
        if self._always_detect or time - self._trigger_time < self._config.active_seconds:
            rate = DETECTIONS_PER_SECOND
            is_due = self._detection_time == -math.inf or (
                get_tick_index(time, rate) > get_tick_index(self._detection_time, rate)
            )
        else:
            config = self._config
            interval = (
                config.idle_interval_seconds if has_tracklets else config.empty_interval_seconds
            )
            is_due = time - self._detection_time >= interval
        if is_due:
            self._detection_time = time
        return is_due

    def _match_blinks(self, time: float, changes: Sequence[Box]) -> bool:
        """Records the small `changes`, and returns whether all are recurring blinks."""
        small = [box for box in changes if box.longer_side <= self._max_blink_pixels]
        all_recur = len(small) == len(changes) and all(map(self._is_recurring, small))
        if self._change_start is None:
            self._change_start = time
            self._blinks.extend(small)
        return all_recur and time - self._change_start < self._config.max_blink_seconds

    def _is_recurring(self, box: Box) -> bool:
        overlaps = (box.compute_overlap_fraction(blink) for blink in self._blinks)
        count = sum(overlap > self._config.min_blink_overlap for overlap in overlaps)
        return count >= self._config.min_blink_count
