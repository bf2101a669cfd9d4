"""The record of one thing that happened, and of each change to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Protocol

from nightmoves.core.geometry import Box
from nightmoves.video.frames import Frame

type Trajectory = list[tuple[float, Box]]
"""Times in seconds, each with a track's box at that time."""

_MIN_TEMPORAL_IOU = 0.5
_SAME_START_TOLERANCE_SECONDS = 0.3


@dataclass(frozen=True)
class Event:
    video: str | None
    start: float
    end: float
    label: str
    """An action, `Person` for someone whose action has no name, or `Motion` for anything else."""
    score: float
    sure: bool
    track: int
    box: Box
    """The union of the track's boxes from `start` to `end`."""
    clock: str | None = None
    """The ISO date and time of `start`, if the start of the recording is known."""
    excerpt: str | None = None
    """A path relative to the output directory, like `thumbnail`."""
    thumbnail: str | None = None
    id: str | None = None
    """Stays the same when the footage is renamed or scanned again."""
    camera: str | None = None
    down: float | None = None
    """For a Fall, the seconds that the person then stayed down."""


class Crop(NamedTuple):
    image: Frame
    """The pixels of `region`, letterboxed."""
    region: Box


@dataclass(frozen=True)
class TrackView:
    """A track in one frame, from which its pose can be estimated later."""

    box: Box
    crop: Crop | None = None


@dataclass(frozen=True)
class EventUpdate:
    """An event as far as it is known, with times on its camera's timeline."""

    event: Event
    is_complete: bool
    """If false, a later update with the same `key` replaces this one."""
    trajectory: Trajectory
    crops: Sequence[Frame] = ()
    """The frames of the event's most confident tubelet, cropped to the actor."""
    last_seen_time: float | None = None
    """Set if the camera has been silent since this time, so that `event.down` is extrapolated."""
    view: TrackView | None = None
    """The moment that shows the event. For a fall, the person as last seen down."""
    has_risen: bool = False
    """Whether a fall is complete because the person was seen upright again."""

    @property
    def key(self) -> tuple[int, float]:
        return self.event.track, self.event.start


class Localized(Protocol):
    """Anything with an extent in time and in the frame."""

    @property
    def start(self) -> float: ...
    @property
    def end(self) -> float: ...
    @property
    def box(self) -> Box: ...


def format_clock(wall_time: datetime | None) -> str | None:
    return wall_time.isoformat(timespec="seconds") if wall_time else None


def compute_event_similarity(first: Localized, second: Localized) -> float:
    """Compare events from two scans of one source: 0 if they differ, up to 1 if they are equal."""
    intersection_seconds = min(first.end, second.end) - max(first.start, second.start)
    union_seconds = max(first.end, second.end) - min(first.start, second.start)
    temporal_iou = intersection_seconds / union_seconds if union_seconds else 1.0
    is_prefix = (
        intersection_seconds > 0 and abs(first.start - second.start) < _SAME_START_TOLERANCE_SECONDS
    )
    is_disjoint = first.box.compute_gap(second.box) >= 0
    if is_disjoint or (temporal_iou < _MIN_TEMPORAL_IOU and not is_prefix):
        return 0.0
    union_box = Box.from_union([first.box, second.box])
    smaller_area = min(box.width * box.height for box in (first.box, second.box))
    return temporal_iou * smaller_area / (union_box.width * union_box.height)
