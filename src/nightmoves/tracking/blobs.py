"""Tracking the changes that no person explains, to measure whether they travel."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from nightmoves.core.geometry import Box, Size

QUIET_SECONDS = 0.7
"""A movement has ended after this long without a change."""
MIN_WINDOW_STEPS = 1.5
"""At a low frame rate, a time window is widened to this many frame intervals."""


@dataclass(frozen=True)
class BlobConfig:
    activity_window_seconds: float = 0.9
    """The window within which a track's changes are summed."""
    min_activity_seconds: float = 0.45
    """Changes that last this long within the window are sustained movement."""
    merge_gap_heights: float = 0.6
    """Changes that are closer than this, in heights of the taller, belong to one body."""
    min_merge_gap_fraction: float = 1 / 16
    """The lower limit of that distance, as a fraction of the frame's shorter side."""
    travel_window_seconds: float = 4.0
    """The window within which travel is measured."""
    travel_lengths: float = 0.6
    """The distance that counts as travel, in multiples of the blob's own side."""
    min_travel_fraction: float = 0.06
    """The lower limit of that distance, as a fraction of the frame's shorter side."""
    max_travel_multiple: float = 3
    """Its upper limit, as a multiple of the lower."""
    border_fraction: float = 0.02
    """An edge this close to the frame's border is on it, as a fraction of the shorter side."""


DEFAULT_BLOB_CONFIG = BlobConfig()


class ActivityWindow:
    """Distinguishes sustained movement from a glitch, a ticking clock or a keyframe pulse."""

    def __init__(self, config: BlobConfig) -> None:
        self._config = config
        self._changes: deque[tuple[float, float]] = deque()

    def record_change(self, time: float, step: float) -> None:
        """`step` is the frame interval. One change alone is never sustained."""
        self._changes.append((time, min(step, self._config.min_activity_seconds / 2)))
        window = max(self._config.activity_window_seconds, MIN_WINDOW_STEPS * step)
        while time - self._changes[0][0] >= window:
            self._changes.popleft()

    @property
    def is_sustained(self) -> bool:
        return sum(seconds for _, seconds in self._changes) >= self._config.min_activity_seconds


@dataclass(eq=False)
class Blob:
    first_box: Box
    activity: ActivityWindow
    boxes: deque[tuple[float, Box]] = field(default_factory=deque)
    travel: float = 0.0
    """Its largest displacement, in multiples of the distance that counts as travel."""
    track_id: int | None = None

    @property
    def last_time(self) -> float:
        return self.boxes[-1][0]

    @property
    def last_box(self) -> Box:
        return self.boxes[-1][1]

    def get_recent_box(self) -> Box:
        start = self.last_time - QUIET_SECONDS
        return Box.from_union([box for time, box in self.boxes if time >= start])


class BlobTracker:
    def __init__(self, size: Size, config: BlobConfig) -> None:
        self.blobs: list[Blob] = []
        self._size, self._config = size, config

    def update(self, time: float, step: float, changes: Iterable[Box]) -> None:
        boxes = {blob: blob.get_recent_box() for blob in self.blobs}
        assignments: dict[Blob, list[Box]] = {}
        for body in self._merge_changes(changes):
            max_gap = body.longer_side * step  # at a low frame rate, a walker's boxes lie apart
            candidates = [blob for blob, box in boxes.items() if self._is_near(box, body, max_gap)]
            if not candidates:
                candidates = [Blob(body, ActivityWindow(self._config))]
                boxes[candidates[0]] = body
            # Prefer the nearest blob that has travelled, so that fragments expire.
            blob = min(candidates, key=lambda b: (b.travel < 1, max(boxes[b].compute_gap(body), 0)))
            assignments.setdefault(blob, []).append(body)
        for blob, bodies in assignments.items():
            blob.boxes.append((time, Box.from_union(bodies)))
            while time - blob.boxes[0][0] > self._config.travel_window_seconds:
                blob.boxes.popleft()
            blob.activity.record_change(time, step)
            if blob.activity.is_sustained:
                blob.travel = max(blob.travel, self._measure_travel(blob))
        timeout = max(QUIET_SECONDS, MIN_WINDOW_STEPS * step)
        self.blobs = [blob for blob in boxes if time - blob.last_time <= timeout]

    def _measure_travel(self, blob: Blob) -> float:
        """How far both edges of its outline moved monotonically over the thirds of its path.

        Leaves and digits change within a fixed outline, so they score 0.
        """
        config = self._config
        corners = np.array([box.xyxy for _, box in blob.boxes], float).reshape(-1, 2, 2)
        if len(corners) < 3:
            return 0.0
        thirds = np.array_split(corners, 3)
        outlines = np.array([(part[:, 0].min(0), part[:, 1].max(0)) for part in thirds])
        shifts = np.diff(outlines, axis=0)  # (steps, edges, axes)
        # An edge on the frame's border cannot move, so it gets half the opposite edge's shift.
        border_distances = np.abs(outlines - [(0, 0), self._size])
        is_on_border = (border_distances < config.border_fraction * min(self._size)).all(0)
        shifts = np.where(is_on_border, shifts[:, ::-1] / 2, shifts)
        is_monotonic = (np.sign(shifts) * np.sign(shifts.sum(0)) >= 0).all((0, 1))
        total = shifts.sum(0)
        distance = np.maximum(np.maximum(total.min(0), -total.max(0)), 0) * is_monotonic
        sides = np.median(corners[:, 1] - corners[:, 0], axis=0)
        minimum = config.min_travel_fraction * min(self._size)
        unit = np.clip(config.travel_lengths * sides, minimum, config.max_travel_multiple * minimum)
        return float((distance / unit).max())

    def _is_near(self, first: Box, second: Box, max_gap: float = 0.0) -> bool:
        body_gap = self._config.merge_gap_heights * max(first.height, second.height)
        frame_gap = self._config.min_merge_gap_fraction * min(self._size)
        return first.compute_gap(second) <= max(frame_gap, body_gap, max_gap)

    def _merge_changes(self, changes: Iterable[Box]) -> list[Box]:
        """Only a moving body's edges change, so nearby changes are merged, the tallest first."""
        bodies: list[Box] = []
        for box in sorted(changes, key=lambda box: -box.height):
            while neighbours := [body for body in bodies if self._is_near(body, box)]:
                bodies = [body for body in bodies if body not in neighbours]
                box = Box.from_union([box, *neighbours])
            bodies.append(box)
        return bodies
