"""Polygons in a camera's image, to watch or to ignore."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from nightmoves.core.errors import UsageError
from nightmoves.core.geometry import Box, Size
from nightmoves.core.labels import FALL, normalize_label

MIN_VERTEX_COUNT = 3
MAX_VERTEX_COUNT = 200
_BOTTOM_MARGIN = 0.002
"""As a fraction of the frame height. Feet that the frame cuts off still lie inside a zone."""


@dataclass(frozen=True)
class Zone:
    name: str
    points: tuple[tuple[float, float], ...]
    """Vertices as (x, y) in normalised coordinates, from the top left."""
    kind: Literal["watch", "ignore"] = "watch"

    def __post_init__(self) -> None:
        if not self.name.strip():
            raise UsageError("a zone needs a name")
        if not MIN_VERTEX_COUNT <= len(self.points) <= MAX_VERTEX_COUNT:
            raise UsageError(
                f"the zone {self.name} needs from {MIN_VERTEX_COUNT} to {MAX_VERTEX_COUNT} "
                f"corners, but has {len(self.points)}"
            )
        if not all(0 <= coordinate <= 1 for point in self.points for coordinate in point):
            raise UsageError(f"the corners of the zone {self.name} must lie between 0 and 1")

    def contains_box(self, box: Box, frame_size: Size) -> bool:
        """Test the bottom centre of `box`, where a person's feet are."""
        x = (box.x + box.width / 2) / frame_size[0]
        y = min((box.y + box.height) / frame_size[1], 1 - _BOTTOM_MARGIN)
        return cv2.pointPolygonTest(np.array(self.points, np.float32), (x, y), False) >= 0


def is_event_watched(
    zones: Sequence[Zone], label: str, boxes: Iterable[Box], frame_size: Size
) -> bool:
    """Whether `zones` keep an event that passes through `boxes`.

    Some box must lie outside all ignored zones. If there are watched zones, it must also lie inside
    one of them, unless the event is a fall.
    """
    watched_zones = [zone for zone in zones if zone.kind == "watch"]
    if normalize_label(label) == normalize_label(FALL):
        watched_zones = []
    return any(
        not watched_zones or any(zone.contains_box(box, frame_size) for zone in watched_zones)
        for box in _drop_ignored_boxes(zones, boxes, frame_size)
    )


def find_zone_names(
    zones: Sequence[Zone], boxes: Iterable[Box], frame_size: Size
) -> frozenset[str]:
    """Return the names of the watched zones that contain any of `boxes`."""
    return frozenset(
        zone.name
        for box in _drop_ignored_boxes(zones, boxes, frame_size)
        for zone in zones
        if zone.contains_box(box, frame_size)
    )


def _drop_ignored_boxes(zones: Sequence[Zone], boxes: Iterable[Box], frame_size: Size) -> list[Box]:
    ignored_zones = [zone for zone in zones if zone.kind == "ignore"]
    return [
        box
        for box in boxes
        if not any(zone.contains_box(box, frame_size) for zone in ignored_zones)
    ]
