"""A camera's footage as one timeline, made of the files and stream runs that the store knows."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Protocol

from nightmoves.core.errors import Failure
from nightmoves.store.cameras import OutageKind
from nightmoves.store.sources import StoredSource
from nightmoves.video.frames import Frame

MAX_EVENT_DELAY_SECONDS = 620.0
"""An event is first reported at most this long after its start."""
_TIME_TOLERANCE_SECONDS = 1e-3


@dataclass(frozen=True)
class Silence:
    """A live source is sending nothing. It is repeated while that lasts."""


@dataclass(frozen=True)
class FrameGap:
    """Seconds of the timeline for which a live source has no frames."""

    kind: OutageKind
    start: float
    end: float
    cause: str


class FrameSource(Protocol):
    """One file, or one run of a stream. All times are on the camera's timeline."""

    stored: StoredSource
    offset: float
    """The time of its start."""
    end_time: float
    """Infinite while it is being read."""
    is_live: bool
    has_known_rate: bool
    is_exhausted: bool
    """Whether it was read to its end, as opposed to stopped."""
    warning: str | None
    failure: Failure | None

    def __iter__(self) -> Iterator[Frame | Silence | FrameGap]:
        """Read it once. A `MediaError` ends the iteration, and becomes `failure`."""

    def read_between(self, start: float, end: float) -> Iterator[Frame]:
        """Select frames that were already read. The result may be consumed on another thread."""


class Timeline:
    """The sources in which an event that is reported from now on can start."""

    def __init__(self) -> None:
        self._sources: deque[FrameSource] = deque()

    def add_source(self, source: FrameSource) -> None:
        min_end_time = source.offset - MAX_EVENT_DELAY_SECONDS
        # The previous source always stays: its last events are completed after an outage.
        while len(self._sources) > 1 and self._sources[0].end_time < min_end_time:
            self._sources.popleft()
        self._sources.append(source)

    def find_source(self, time: float) -> FrameSource:
        """Return the source that holds `time`, or the next one if `time` lies in a gap."""
        later_sources = (s for s in self._sources if s.end_time > time + _TIME_TOLERANCE_SECONDS)
        return next(later_sources, self._sources[-1])

    def read_between(self, start: float, end: float) -> Iterator[Frame]:
        return chain(
            *[
                source.read_between(max(start, source.offset), min(end, source.end_time))
                for source in self._sources
                if source.offset <= end and source.end_time >= start
            ]
        )
