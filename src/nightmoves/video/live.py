"""Reading network streams and cameras in real time."""

import threading
import time
from collections import deque
from collections.abc import Generator
from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo

from nightmoves.core.errors import MediaError
from nightmoves.core.log import log_warning
from nightmoves.core.retry import reconnect_until_stopped
from nightmoves.core.storage import StrPath
from nightmoves.video.clocks import get_monotonic_seconds
from nightmoves.video.connection import is_finite, open_stream
from nightmoves.video.display import DecodedFrame, DisplayTransform
from nightmoves.video.frames import get_tick_index
from nightmoves.video.gop import Packet
from nightmoves.video.reader import VideoReader
from nightmoves.video.ring_buffer import FrameRingBuffer
from nightmoves.video.source import VideoSource
from nightmoves.video.timing import LiveClock, has_timestamps

MAX_QUEUE_SECONDS = 2
"""A consumer that falls further behind loses the oldest frames."""
MAX_KEYFRAME_WAIT_SECONDS = 60.0
"""Packets that yield no frame count as a working stream for this long."""
_MAX_PACKET_INTERVAL_SECONDS = 1.0  # a longer interval is an outage, not a wait for a keyframe
_MIN_CLOCK_STEP_SECONDS = 0.5  # smaller differences between the two clocks are sampling jitter
_POLL_SECONDS = 0.1
_JOIN_TIMEOUT_SECONDS = 2.0


class StreamReader:
    """Reads at most `rate` frames a second from a live source, until `stop` is set.

    A thread decodes the source, and reconnects after a failure. Frame times are monotonic
    seconds since the first connection. With `buffer_frames`, the frames are also added to
    `ring_buffer`. Warnings name the camera `name`, or else the redacted address.

    A file behind a URL is read once, at its own rate, and no frame is dropped.
    """

    def __init__(
        self,
        source: StrPath,
        rate: int,
        stop: threading.Event,
        *,
        threads: int = 2,
        buffer_frames: bool = False,
        name: str | None = None,
        timezone: tzinfo | None = None,
    ) -> None:
        self._source, self._rate, self._stop = VideoSource.from_address(source), rate, stop
        self._threads, self._timezone = threads, timezone
        self.name = self._source.name
        self._log_name = name or self.name
        self._first_reader = self._open_reader()
        self._is_first_connection = True
        self.is_live = not is_finite(self._first_reader.container)
        self.has_known_rate = self.is_live or self._first_reader.has_known_rate
        self.ring_buffer = FrameRingBuffer() if buffer_frames else None
        self.dropped_frame_count = 0
        self.last_error: str | None = None
        """Why no frames arrive. It is cleared by the next frame."""
        self._monotonic_start, self._start_timestamp = get_monotonic_seconds(), time.time()
        self._last_arrival = 0.0
        self._undecoded_seconds, self._last_packet_time = 0.0, 0.0
        self._last_tick = -1
        self._display: DisplayTransform | None = None
        self._queue: deque[DecodedFrame] = deque(maxlen=MAX_QUEUE_SECONDS * rate)
        self._frame_ready, self._closed = threading.Event(), threading.Event()

    @property
    def warning(self) -> str | None:
        return None if self.is_live else self._first_reader.warning

    @property
    def silence_seconds(self) -> float:
        """The time since the last packet; 0 while packets arrive, even before a keyframe."""
        seconds = self._get_elapsed_seconds() - self._last_arrival
        return seconds if seconds > _MAX_PACKET_INTERVAL_SECONDS else 0.0

    def get_wall_time(self, frame_time: float) -> datetime:
        """By the system clock as it is now, so the result moves when that clock is stepped."""
        start = datetime.fromtimestamp(self._get_start_timestamp(), UTC)
        return (start + timedelta(seconds=frame_time)).astimezone(self._timezone)

    def iter_frames(self, poll_seconds: float) -> Generator[DecodedFrame | None]:
        """Yields each frame, and None after `poll_seconds` without one. Call it once."""
        return self._read_queue(poll_seconds) if self.is_live else self._read_file()

    def close(self) -> None:
        """Releases a stream that will not be read."""
        self._first_reader.container.close()

    def _get_elapsed_seconds(self) -> float:
        return get_monotonic_seconds() - self._monotonic_start

    def _get_start_timestamp(self) -> float:
        timestamp = time.time() - self._get_elapsed_seconds()
        if abs(timestamp - self._start_timestamp) > _MIN_CLOCK_STEP_SECONDS:
            self._start_timestamp = timestamp
        return self._start_timestamp

    def _open_reader(self) -> VideoReader:
        return VideoReader(self._source, threads=self._threads, container=open_stream(self._source))

    def _read_file(self) -> Generator[DecodedFrame]:
        with self._first_reader as reader:
            for frame in reader:
                if self._stop.is_set():
                    return
                if self.ring_buffer:
                    self.ring_buffer.add_frame(frame)
                yield frame

    def _read_queue(self, poll_seconds: float) -> Generator[DecodedFrame | None]:
        receiver = threading.Thread(
            target=reconnect_until_stopped, args=(self._run_connection, self._closed), daemon=True
        )
        receiver.start()
        try:
            deadline = time.monotonic() + poll_seconds
            while not self._stop.is_set():
                if self._queue or time.monotonic() >= deadline:
                    yield self._queue.popleft() if self._queue else None
                    deadline = time.monotonic() + poll_seconds
                if not receiver.is_alive() and not self._queue:
                    raise MediaError(self.name, "the stream cannot be read any more")
                if not self._queue and self._frame_ready.wait(min(poll_seconds, _POLL_SECONDS)):
                    self._frame_ready.clear()
        finally:
            self._closed.set()
            receiver.join(_JOIN_TIMEOUT_SECONDS)
            if self._is_first_connection and not receiver.is_alive():
                self.close()

    def _run_connection(self) -> bool:
        """Reads one connection until it ends, and returns whether it delivered a frame."""
        is_first, self._is_first_connection = self._is_first_connection, False
        previous_tick, cause = self._last_tick, "the stream broke off"
        try:
            with self._first_reader if is_first else self._open_reader() as reader:
                self._receive_frames(reader)
        except MediaError as error:
            cause = error.cause
        if self.last_error is None and not self._closed.is_set():
            log_warning(self._log_name, f"{cause}; connecting again")
        self.last_error = cause
        return self._last_tick > previous_tick

    def _receive_frames(self, reader: VideoReader) -> None:
        """Queues the frames of one connection, until it ends or the consumer has left."""
        has_source_times = has_timestamps(reader.container) or self._source.fps
        clock = None
        reader.on_packet = self._on_packet
        for frame in reader.decode_frames():
            arrival = self._get_elapsed_seconds()
            self._last_arrival, self._undecoded_seconds, self.last_error = arrival, 0.0, None
            clock = clock or LiveClock(max(arrival, (self._last_tick + 1) / self._rate))
            seconds = (
                clock.normalize_timestamp(frame.time, arrival) if has_source_times else arrival
            )
            self._display = self._display or frame.display
            self._publish_frame(replace(frame, time=seconds, display=self._display))

    def _publish_frame(self, frame: DecodedFrame) -> None:
        """Buffers every frame, so that no keyframe is missed, and queues the first of each tick."""
        if self.ring_buffer:
            self.ring_buffer.add_frame(frame)
        if (tick := get_tick_index(frame.time, self._rate)) <= self._last_tick:
            return
        self._last_tick = tick
        self.dropped_frame_count += len(self._queue) == self._queue.maxlen
        self._queue.append(frame)
        self._frame_ready.set()

    def _on_packet(self, packet: Packet) -> None:
        """Counts a packet as an arrival, since a reader that joins must wait for a keyframe."""
        if self._closed.is_set():
            raise MediaError(self.name, "the stream was closed")
        if self.ring_buffer:
            self.ring_buffer.add_packet(packet)
        now = self._get_elapsed_seconds()
        interval, self._last_packet_time = now - self._last_packet_time, now
        if self._undecoded_seconds <= MAX_KEYFRAME_WAIT_SECONDS:
            self._last_arrival = now
            self._undecoded_seconds += min(interval, _MAX_PACKET_INTERVAL_SECONDS)
            if self._undecoded_seconds > MAX_KEYFRAME_WAIT_SECONDS:
                self.last_error = f"no packet was decodable for {MAX_KEYFRAME_WAIT_SECONDS:g} s"
                log_warning(self._log_name, self.last_error)
