"""A camera that is a live stream."""

import math
import threading
import time
from collections import deque
from contextlib import closing
from datetime import datetime, tzinfo
from functools import partial

from nightmoves.core.errors import MediaError
from nightmoves.core.storage import compute_digest
from nightmoves.scanning.pipeline import CameraPipeline
from nightmoves.scanning.stream_source import MIN_OUTAGE_SECONDS, POLL_SECONDS, StreamSource
from nightmoves.store.cameras import Fault
from nightmoves.store.recorder import RecordedEvent
from nightmoves.store.sources import StoredSource
from nightmoves.video.live import StreamReader
from nightmoves.watching.camera import CameraWorker, SharedServices
from nightmoves.watching.config import CameraConfig

_FEED = "stream"
_CHECKPOINT_INTERVAL_SECONDS = 60.0
"""While the same people stay in view, and nobody has fallen within this time."""
_OVERLOAD_WINDOW_SECONDS = 10.0
MAX_DROPPED_FRACTION = 1 / 3
"""With more frames missing, a fall of one second is easily missed."""


def open_live_stream(
    camera: CameraConfig, fps: int, stop: threading.Event, timezone: tzinfo | None = None
) -> StreamReader:
    reader = StreamReader(
        camera.resolve_source(),
        fps,
        stop,
        threads=1,
        buffer_frames=True,
        name=camera.name,
        timezone=timezone,
    )
    if not reader.is_live:
        reader.close()
        raise MediaError(reader.name, "it is a file, not a live stream; use scan")
    return reader


class StreamWorker(CameraWorker):
    min_outage_seconds = MIN_OUTAGE_SECONDS

    def __init__(self, camera: CameraConfig, services: SharedServices) -> None:
        super().__init__(camera, services)
        self._reader: StreamReader | None = None
        self._load_samples: deque[tuple[float, int, int]] = deque()
        """Recent monotonic times, each with the counts of analyzed and of dropped frames."""
        self._checkpoint_time = -math.inf
        self._checkpoint_track_ids: set[int] = set()

    @property
    def silence_seconds(self) -> float | None:
        if (reader := self._reader) and not reader.silence_seconds:
            self._activity_time, self.has_delivered = time.monotonic(), True
        return super().silence_seconds

    @property
    def last_error(self) -> str | None:
        return reader.last_error if (reader := self._reader) else self._error

    def find_fault(self) -> Fault | None:
        samples, now = self._load_samples, time.monotonic()
        dropped_count = reader.dropped_frame_count if (reader := self._reader) else 0
        samples.append((now, self.analyzed_frame_count, dropped_count))
        while len(samples) > 1 and now - samples[1][0] >= _OVERLOAD_WINDOW_SECONDS:
            samples.popleft()
        seconds, analyzed, dropped = (
            new - old for old, new in zip(samples[0], samples[-1], strict=True)
        )
        is_overloaded = dropped > MAX_DROPPED_FRACTION * (analyzed + dropped)
        if is_overloaded and seconds >= _OVERLOAD_WINDOW_SECONDS:
            return Fault(time.time() - seconds, "frames are dropped, as this machine is overloaded")
        return super().find_fault()

    def _read_camera(self) -> None:
        services = self._services
        reader = open_live_stream(
            self.camera, services.options.stream_fps, services.stop, services.timezone
        )
        self._reader, self._error = reader, None
        pipeline, clock = self._get_pipeline(_FEED), reader.get_wall_time(0)
        offset = pipeline.compute_offset(clock.timestamp())
        try:
            with closing(reader.iter_frames(POLL_SECONDS)) as frames:
                stored = self._add_source(clock)
                source = StreamSource(reader, frames, stored, services.stop, offset=offset)
                self._read_source(pipeline, source)
                while next_clock := source.get_next_clock():
                    source = source.create_successor(self._add_source(next_clock))
                    self._read_source(pipeline, source)
        finally:
            self._reader = None

    def _add_source(self, clock: datetime) -> StoredSource:
        output, camera = self._services.output, self.camera
        source = StoredSource(
            compute_digest((camera.name, clock)),
            camera.source.name,
            camera.name,
            clock=clock,
            state="reading",
            settings=self._services.options.to_settings(camera.source.fps, camera.source.rotate),
        )
        output.writes.submit(partial(output.store.sources.save_source, source))
        return source

    def _read_source(self, pipeline: CameraPipeline, source: StreamSource) -> None:
        for recorded in self._process_source(_FEED, source):
            self._save_checkpoint_if_due(pipeline, recorded)
        self._commit_feed(_FEED)

    def _save_checkpoint_if_due(self, pipeline: CameraPipeline, recorded: RecordedEvent) -> None:
        track_ids, now = set(pipeline.analyzer.visit_track_ids), time.monotonic()
        down, is_observed = recorded.event.down, recorded.last_seen_timestamp is None
        is_changing_fall = down is not None and (
            down < _CHECKPOINT_INTERVAL_SECONDS or recorded.is_complete
        )
        if (
            (is_changing_fall and is_observed)
            or track_ids != self._checkpoint_track_ids
            or now - self._checkpoint_time > _CHECKPOINT_INTERVAL_SECONDS
        ):
            self._checkpoint_time, self._checkpoint_track_ids = now, track_ids
            self._checkpoints.save_checkpoint(_FEED, pipeline.get_checkpoint())
