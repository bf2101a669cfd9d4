"""The stretch of time that a page shows, so that its cost does not grow with the store."""

import math
from typing import NamedTuple, Self

from nightmoves.store import Store

DEFAULT_WINDOW_EVENT_COUNT = 1000
MAX_WINDOW_EVENT_COUNT = 20_000
"""A browser filters this many in a fifth of a second."""
_SOURCES_PER_EVENT = 5
_MIN_SOURCE_LIMITED_SECONDS = 86_400


class TimeWindow(NamedTuple):
    """Unix seconds, from `start` until before `end`. What has no clock is in every window."""

    start: float = -math.inf
    end: float = math.inf

    @classmethod
    def from_latest_events(cls, store: Store, count: int, end: float = math.inf) -> Self:
        """The last `count` events before `end`, or fewer among a recorder's many empty files."""
        source_start = min(
            store.sources.find_end_timestamp(_SOURCES_PER_EVENT * count, before=end),
            store.sources.find_end_timestamp(0, before=end) - _MIN_SOURCE_LIMITED_SECONDS,
        )
        return cls(max(store.events.find_window_start(count, end), source_start), end)
