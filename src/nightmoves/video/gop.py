"""Groups of pictures (GOPs): a keyframe, and the packets that depend on it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import av

type Packet = av.Packet[Any]

_MAX_GOP_PACKETS = 600  # a longer GOP is split, to bound memory
_MAX_FRAME_INTERVAL_SECONDS = 0.5  # a longer interval is a discontinuity


@dataclass(frozen=True)
class GroupOfPictures:
    packets: list[Packet]
    """In decoding order."""
    duration_seconds: float | None
    """Set only if it can be skipped: it lies between two keyframes, is not the first of its file,
    and its timestamps are continuous with both neighbours."""

    def get_anchor_packets(self) -> list[Packet]:
        """All but the B-frames, which are presented before a packet that is decoded earlier."""
        timestamps = [packet.pts or 0 for packet in self.packets]
        rows = zip(self.packets, timestamps, accumulate(timestamps, max), strict=True)
        return [packet for packet, timestamp, latest in rows if timestamp == latest]


def split_into_gops(packets: Iterable[Packet]) -> Iterator[GroupOfPictures]:
    previous: Packet | None = None
    buffer: list[Packet] = []
    for packet in packets:
        if buffer and (packet.is_keyframe or len(buffer) == _MAX_GOP_PACKETS):
            duration = None
            if previous and buffer[0].is_keyframe and packet.is_keyframe:
                duration = _measure_duration([previous, *buffer, packet])
            yield GroupOfPictures(buffer, duration)
            previous, buffer = buffer[-1], []
        buffer.append(packet)
    if buffer:
        yield GroupOfPictures(buffer, None)


def _measure_duration(packets: list[Packet]) -> float | None:
    """The seconds from the second packet to the last, if all timestamps are continuous."""
    time_base = float(packets[0].time_base or 0)
    times = [p.pts * time_base for p in packets if p.pts is not None and not p.is_corrupt]
    if len(times) < len(packets) or not times[0] < times[1] or times[-1] < max(times):
        return None
    is_continuous = all(0 < b - a < _MAX_FRAME_INTERVAL_SECONDS for a, b in pairwise(sorted(times)))
    return times[-1] - times[1] if is_continuous else None
