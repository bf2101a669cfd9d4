"""Turning timestamps that may be missing, wrong, repeated or restarted into increasing times."""

import math
from collections.abc import Iterable, Iterator

import av
from av.container import InputContainer

_HALF_WRAP_SECONDS = 2**32 / 90_000  # MPEG-TS counts 90 kHz ticks in 33 bits
_OUTLIER_STEPS = 1.5  # a timestamp further from its expected value is checked against the next
_RESTART_STEPS = 4  # a longer step back is a restart, a shorter one is reordering
_MIN_INCREMENT_STEPS = 1 / 16
_MIN_JUMP_SECONDS = 10.0  # a smaller difference from the arrival time may be network delay
_MAX_SLEW_RATE = 0.002  # twenty times the worst drift of a camera's crystal


def has_timestamps(container: InputContainer) -> bool:
    """False for raw streams and image sequences, for which FFmpeg synthesises timestamps."""
    name = container.format.name
    is_raw = container.format.flags & av.format.Flags.no_timestamps.value
    return not is_raw and not name.startswith("image2") and not name.endswith("_pipe")


def can_restart(container: InputContainer) -> bool:
    """Whether timestamps may be discontinuous, as in concatenated or wrapping MPEG-TS."""
    return bool(container.format.flags & av.format.Flags.ts_discont.value)


def repair_outlier_timestamps[Item](
    items: Iterable[tuple[float | None, Item]], step_seconds: float
) -> Iterator[tuple[float | None, Item]]:
    """Moves each timestamp that is not between its neighbours to a time between them.

    An item is delayed until the next one only if its timestamp is unexpected.
    """
    previous: float | None = None
    pending: tuple[float, Item] | None = None
    for timestamp, item in items:
        if pending and previous is not None:
            repaired = pending[0]
            if (
                timestamp is not None
                and previous < timestamp
                and not previous < repaired <= timestamp
            ):
                repaired = min(previous + step_seconds, (previous + timestamp) / 2)
            yield repaired, pending[1]
            previous, pending = repaired, None
        if (
            timestamp is not None
            and previous is not None
            and abs(timestamp - previous - step_seconds) > _OUTLIER_STEPS * step_seconds
        ):
            pending = timestamp, item
        else:
            previous = timestamp
            yield timestamp, item
    if pending:
        yield pending


class TimestampNormalizer:
    """Produces times that start at zero and increase. Gaps are kept, and restarts are removed."""

    def __init__(self, step_seconds: float, *, wraps: bool) -> None:
        self._step, self._wraps = step_seconds, wraps
        self._origin: float | None = None
        self._time = -step_seconds

    def normalize_timestamp(self, timestamp: float | None) -> float:
        expected = self._time + self._step
        if timestamp is None:
            self._time = expected
            return expected
        gap = 0.0 if self._origin is None else timestamp - self._origin - self._time
        # FFmpeg takes a long step back for a wrap of the clock, and adds a whole period to it.
        has_restarted = gap < -_RESTART_STEPS * self._step or (
            self._wraps and gap > _HALF_WRAP_SECONDS
        )
        if self._origin is None or has_restarted:
            self._origin = timestamp - expected
        # A timestamp that is slightly out of order must not shift all later ones.
        self._time = max(timestamp - self._origin, self._time + self._step * _MIN_INCREMENT_STEPS)
        return self._time


class LiveClock:
    """Keeps a camera's frame spacing, while slewing its timestamps towards the arrival times."""

    def __init__(self, offset: float) -> None:
        self._offset = offset
        self._timestamp, self._arrival = 0.0, offset

    def normalize_timestamp(self, timestamp: float, arrival: float) -> float:
        step, interval = timestamp - self._timestamp, arrival - self._arrival
        self._timestamp, self._arrival = timestamp, arrival
        if step - interval > _MIN_JUMP_SECONDS:  # the camera's clock was stepped
            self._offset -= step - interval
        lag = arrival - timestamp - self._offset
        if lag > _MIN_JUMP_SECONDS:  # the camera's clock was paused
            self._offset += lag
        else:
            self._offset += math.copysign(min(abs(lag), _MAX_SLEW_RATE * min(step, interval)), lag)
        return timestamp + self._offset
