"""A stream, a camera or a file behind a URL as a sequence of `FrameSource`s."""

import math
import threading
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from nightmoves.core.errors import Failure, MediaError
from nightmoves.core.log import log_warning
from nightmoves.store.sources import StoredSource
from nightmoves.store.timeline import FrameGap, Silence
from nightmoves.tracking.pipeline import MAX_GAP_SECONDS
from nightmoves.video.display import DecodedFrame
from nightmoves.video.frames import Frame
from nightmoves.video.live import StreamReader

POLL_SECONDS = 0.5
MIN_OUTAGE_SECONDS = 3.0
"""A stream that sends nothing for longer is offline."""
_MAX_CLOCK_ERROR_SECONDS = 2.0
_DROP_REPORT_INTERVAL_SECONDS = 10.0


class StreamSource:
    """One run of `reader`, during which the system clock is not set.

    The store times all of a source's events from one clock reading. So when the system clock is
    stepped, the iteration ends with `next_reader_time` set, and a new source must follow.

    `frames` is `reader.iter_frames(POLL_SECONDS)`, which consecutive sources share. `reader_time`
    is the reader's time at `offset`. With `reports_outages`, gaps between frames are reported.
    """

    def __init__(
        self,
        reader: StreamReader,
        frames: Iterator[DecodedFrame | None],
        stored: StoredSource,
        stop: threading.Event,
        *,
        offset: float = 0.0,
        reader_time: float = 0.0,
        reports_outages: bool = False,
    ) -> None:
        self.stored, self.offset, self.end_time = stored, offset, math.inf
        self.is_live, self.has_known_rate = reader.is_live, reader.has_known_rate
        self.is_exhausted = False
        self.warning: str | None = None
        self.failure: Failure | None = None
        self.next_reader_time: float | None = None
        self._reader, self._frames, self._stop = reader, frames, stop
        self._time_shift = offset - reader_time
        self._clock_origin = self._read_clock_origin()
        self._reports_outages = reports_outages
        self._reported_drop_count = reader.dropped_frame_count
        self._drop_start_time: float | None = None

    def __iter__(self) -> Iterator[Frame | Silence | FrameGap]:
        last_time = None
        try:
            for frame in self._frames:
                if frame is None:
                    if self._reader.silence_seconds > MAX_GAP_SECONDS:
                        yield Silence()
                    continue
                time = frame.time + self._time_shift
                yield from self._detect_gaps(time if last_time is None else last_time, time)
                yield replace(frame, time=time)
                last_time = time
                if self._has_clock_stepped():
                    self.next_reader_time = frame.time
                    break
        except MediaError as error:
            self.failure = Failure(error.path, error.cause)
        self.end_time = self.offset if last_time is None else last_time
        yield from self._report_dropped_frames(self.end_time)
        self.warning = self._reader.warning
        self.is_exhausted = self.is_live or not self._stop.is_set()

    def read_between(self, start: float, end: float) -> Iterator[Frame]:
        assert self._reader.ring_buffer is not None
        shift = self._time_shift
        frames = self._reader.ring_buffer.read_between(start - shift, end - shift)
        return (replace(frame, time=frame.time + shift) for frame in frames)

    def create_successor(self, stored: StoredSource) -> StreamSource:
        """Return the source that continues this one from `next_reader_time`."""
        assert self.next_reader_time is not None
        return StreamSource(
            self._reader,
            self._frames,
            stored,
            self._stop,
            offset=self.end_time,
            reader_time=self.next_reader_time,
            reports_outages=self._reports_outages,
        )

    def get_next_clock(self) -> datetime | None:
        """Return the start of the successor by the system clock, or None if none is needed."""
        time = self.next_reader_time
        return None if time is None else self._reader.get_wall_time(time)

    def _read_clock_origin(self) -> float:
        return self._reader.get_wall_time(0).timestamp() if self.is_live else 0.0

    def _has_clock_stepped(self) -> bool:
        return abs(self._read_clock_origin() - self._clock_origin) > _MAX_CLOCK_ERROR_SECONDS

    def _detect_gaps(self, last_time: float, time: float) -> Iterator[FrameGap]:
        has_new_drops = self._reader.dropped_frame_count > self._reported_drop_count
        if has_new_drops and self._drop_start_time is None:
            self._drop_start_time = last_time
        if self._drop_start_time is not None:
            if time - self._drop_start_time > _DROP_REPORT_INTERVAL_SECONDS:
                yield from self._report_dropped_frames(time)
        elif self._reports_outages and self.is_live and time - last_time > MIN_OUTAGE_SECONDS:
            yield FrameGap("offline", last_time, time, "no frames came")

    def _report_dropped_frames(self, time: float) -> Iterator[FrameGap]:
        if self._drop_start_time is not None:
            count = self._reader.dropped_frame_count - self._reported_drop_count
            cause = f"{count} frames were dropped"
            log_warning(self.stored.camera, f"{cause}, because this machine cannot keep up")
            yield FrameGap("dropped", self._drop_start_time, time, cause)
            self._reported_drop_count += count
            self._drop_start_time = None
