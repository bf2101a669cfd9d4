"""Conversions between stored clocks and Unix times that never use the reader's time zone."""

from datetime import UTC, datetime, timedelta, tzinfo

from nightmoves.video.clocks import compute_wall_time

_UTC_OFFSET_STEP_SECONDS = 900  # every time zone is a multiple of 15 minutes from UTC


def infer_utc_offset(clock: datetime, timestamp: float) -> int:
    """The UTC offset, in seconds, of a `clock` that was read at about the Unix time `timestamp`."""
    if (utc_offset := clock.utcoffset()) is not None:
        return round(utc_offset.total_seconds())
    difference = clock.replace(tzinfo=UTC).timestamp() - timestamp
    return round(difference / _UTC_OFFSET_STEP_SECONDS) * _UTC_OFFSET_STEP_SECONDS


def get_utc_offset(timezone: tzinfo | None) -> int:
    """The current UTC offset of `timezone`, in seconds. None is the system's."""
    now = datetime.now(UTC).astimezone(timezone)
    return infer_utc_offset(now, now.timestamp())


def is_local_clock(clock: datetime, timestamp: float) -> bool:
    """Whether this process's time zone agrees with the one in which `clock` was stored."""
    return abs(clock.timestamp() - timestamp) < _UTC_OFFSET_STEP_SECONDS / 2


def advance_clock(clock: datetime, timestamp: float, seconds: float) -> datetime:
    """The wall time `seconds` after `clock`, whose Unix time is `timestamp`.

    Daylight saving is followed only in the scan's own time zone, because its rules are not stored.
    """
    if is_local_clock(clock, timestamp):
        return compute_wall_time(clock, seconds)
    return clock + timedelta(seconds=seconds)
