"""A video file as a `FrameSource`."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from nightmoves.core.errors import Failure, MediaError
from nightmoves.store.sources import StoredSource
from nightmoves.video.frames import Frame
from nightmoves.video.reader import VideoReader
from nightmoves.video.recordings import RecordingSegment
from nightmoves.video.ring_buffer import FrameRingBuffer
from nightmoves.video.seeking import can_seek, read_frames_between

_MAX_REREAD_BYTES = 8_000_000
"""A file of up to this size is quickly decoded again from its start."""


class FileSource:
    """`open_reader` is `VideoReader` with the camera's decoding options.

    Frames go into `ring_buffer`, if there is one, when that is cheaper than decoding them again
    for each excerpt. Setting `stop` ends the iteration early.
    """

    is_live = False

    def __init__(
        self,
        segment: RecordingSegment,
        stored: StoredSource,
        open_reader: Callable[..., VideoReader],
        ring_buffer: FrameRingBuffer | None = None,
        stop: threading.Event | None = None,
    ) -> None:
        self.segment, self.stored, self.offset = segment, stored, segment.offset
        self.end_time = self._get_end_time(segment.offset)
        self.has_known_rate, self.is_exhausted = True, False
        self.warning: str | None = None
        self.failure: Failure | None = None
        self._open_reader, self._ring_buffer, self._stop = open_reader, ring_buffer, stop
        self._is_buffered = False

    def __iter__(self) -> Iterator[Frame]:
        ring_buffer = None if self._ring_buffer is None or self._can_reread() else self._ring_buffer
        self._is_buffered = ring_buffer is not None
        self.end_time, last_time = math.inf, self.offset
        try:
            with self._open_reader(self.segment.source, offset_seconds=self.offset) as reader:
                self.has_known_rate = reader.has_known_rate
                for frame in reader:
                    if self._stop and self._stop.is_set():
                        return
                    if ring_buffer is not None:
                        ring_buffer.add_frame(frame)
                    last_time = frame.time + 1 / float(reader.fps)
                    yield frame
            self.warning = reader.warning
        except MediaError as error:
            self.failure = Failure(error.path, error.cause)
        self.end_time, self.is_exhausted = self._get_end_time(last_time), True

    def read_between(self, start: float, end: float) -> Iterator[Frame]:
        if self._is_buffered and self._ring_buffer is not None:
            return self._ring_buffer.read_between(start, end)
        return self._decode_between(start, end)

    def _decode_between(self, start: float, end: float) -> Iterator[Frame]:
        source, offset = self.segment.source, self.offset
        with suppress(MediaError):  # `failure` reports it, or the recorder has deleted the file
            for frame in read_frames_between(source, start - offset, end - offset):
                yield replace(frame, time=offset + frame.time)

    def _get_end_time(self, fallback: float) -> float:
        duration = self.segment.duration_seconds
        return fallback if math.isnan(duration) else self.offset + duration

    def _can_reread(self) -> bool:
        path = self.segment.path
        with suppress(OSError):
            return path.is_file() and (
                path.stat().st_size <= _MAX_REREAD_BYTES or can_seek(self.segment.source)
            )
        return False
