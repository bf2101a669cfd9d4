"""Wall-clock and monotonic time."""

import sys
import time
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from nightmoves.core.errors import UsageError


def get_monotonic_seconds() -> float:
    """A clock that ignores steps of the system clock, and keeps counting during a suspend.

    `time.monotonic` stops during a suspend on Linux and macOS.
    """
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    if sys.platform == "darwin":
        return time.clock_gettime(time.CLOCK_MONOTONIC)
    return time.monotonic()


def parse_timezone(name: str | None) -> ZoneInfo | None:
    """The zone with an IANA `name`. None stands for this machine's zone."""
    try:
        return None if name is None else ZoneInfo(name.strip())
    except ZoneInfoNotFoundError, ValueError, OSError:
        message = f'"{name}" is unknown; write an IANA name of a time zone, such as "Europe/Paris"'
        raise UsageError(message) from None


def compute_wall_time(start: datetime, seconds: float, timezone: tzinfo | None = None) -> datetime:
    """The wall-clock time `seconds` after `start`, following daylight saving in `timezone`.

    A `start` whose UTC offset is not that of `timezone` keeps its own. Without `timezone`, this
    machine's zone applies, and a naive `start` gives a naive result unless that is ambiguous.
    """
    if start.tzinfo is None:
        start = start.replace(tzinfo=timezone)
    moment = start.astimezone(UTC) + timedelta(seconds=seconds)
    if start.tzinfo and start.utcoffset() != start.astimezone(timezone).utcoffset():
        return moment.astimezone(start.tzinfo)
    local = moment.astimezone(timezone)
    naive = local.replace(tzinfo=None)
    return local if start.tzinfo or is_ambiguous(naive) else naive


def is_ambiguous(local: datetime) -> bool:
    """Whether a daylight saving transition repeats or skips this time."""
    return local.replace(fold=0).timestamp() != local.replace(fold=1).timestamp()
