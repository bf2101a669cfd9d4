"""A camera that is a directory, which a recorder keeps filling with segments."""

import math
import threading
import time
from collections import deque
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched
from pathlib import Path

from nightmoves.core.storage import compute_digest
from nightmoves.scanning.files import scan_batch
from nightmoves.scanning.plan import FileBatch, plan_recording, register_recordings
from nightmoves.store.cameras import Fault, select_limiting_zones
from nightmoves.store.database import StoreError
from nightmoves.store.identity import compute_stat_digest
from nightmoves.store.sources import SourceFile, StoredSource
from nightmoves.video.recordings import RecordingSegment, describe_segment, group_recordings
from nightmoves.video.source import VideoSource
from nightmoves.watching.camera import CameraWorker, SharedServices
from nightmoves.watching.config import CameraConfig
from nightmoves.watching.directory_index import DirectoryIndex
from nightmoves.watching.write_batch import FlushingRunner, WriteBatch


@dataclass(frozen=True)
class DirectoryConfig:
    max_alert_age_seconds: float = 3600.0
    """Older files are scanned in the background, without alerts."""
    backlog_batch_size: int = 360
    """Old files are scanned in batches of this many."""
    min_poll_interval_seconds: float = 0.5
    max_poll_interval_seconds: float = 5.0
    idle_ratio: float = 20.0
    """The pause after a poll is this many times as long as the poll, within those limits."""
    max_unreadable_seconds: float = 300.0
    """An MP4 file cannot be opened until it is closed. One that stays so for longer is damaged."""
    max_commit_delay_seconds: float = 60.0
    """A checkpoint waits for the end of a segment without movement, but no longer than this."""
    late_segment_ratio: float = 1.5
    """A feed is silent once its next segment is overdue: after this many lengths of the last."""
    late_segment_margin_seconds: float = 5.0
    assumed_segment_seconds: float = 30.0
    """The length of a segment, for a feed from before a restart that has had none since."""
    max_backlog_seconds: float = 120.0
    """The camera is overloaded once a segment has waited this long for its analysis."""
    min_failed_file_count: int = 2
    """The camera is offline once this many consecutive files have yielded no frame."""
    batching_delay_seconds: float = 60.0
    """After `watch` has run for this long, files without events are stored in batches."""
    max_batch_seconds: float = 600.0
    remembered_path_count: int = 1000
    """More than a batch holds."""
    store_timeout_seconds: float = 5.0
    """How long a file that has changed waits for its earlier version to be stored."""


DIRECTORY_CONFIG = DirectoryConfig()


@dataclass(frozen=True)
class _FeedPosition:
    segment: RecordingSegment
    """The latest one, at its offset on the timeline."""
    end_time: float
    source_id: str
    read_time: float
    """By the monotonic clock."""


class DirectoryWorker(CameraWorker):
    """Reads each new segment once, into an analyzer that continues from the segment before."""

    min_outage_seconds = 900.0

    def __init__(self, camera: CameraConfig, services: SharedServices) -> None:
        self._config = DIRECTORY_CONFIG
        self._settings = services.options.to_settings(camera.source.fps, camera.source.rotate)
        self._index = DirectoryIndex(Path(camera.source.address), services.output.store.directory)
        self._pending: deque[tuple[str, RecordingSegment, float]] = deque()
        """Each with its feed, and the monotonic time at which it was found."""
        self._positions: dict[str, _FeedPosition] = {}
        self._commit_times: dict[str, float] = {}
        self._is_analyzing, self._discovery_time = False, 0.0
        self._read_failures: list[Fault] = []
        output = services.output
        self._batch = WriteBatch(output.store.database, output.writes)
        self._prompt_writes = FlushingRunner(self._batch, output.writes)
        self._batched_paths: deque[Path] = deque(maxlen=self._config.remembered_path_count)
        self._flush_time, self._flushed_task_count = time.monotonic(), 0
        output = replace(output, writes=self._prompt_writes, progress_writes=self._batch)
        super().__init__(camera, replace(services, output=output))

    @property
    def silence_seconds(self) -> float | None:
        """Unknown during an analysis, which delays the next poll through no fault of the camera."""
        return None if self._is_analyzing else super().silence_seconds

    def find_fault(self) -> Fault | None:
        wait_seconds = time.monotonic() - self._discovery_time
        if self._pending and wait_seconds > self._config.max_backlog_seconds:
            cause = "the analysis lags behind the recorder, as this machine is overloaded"
            return Fault(time.time() - wait_seconds, cause)
        if len(failures := self._read_failures[:]) >= self._config.min_failed_file_count:
            return failures[0]
        return super().find_fault()

    def run(self) -> None:
        super().run()
        self._batch.flush()

    def _read_camera(self) -> None:
        stop, next_poll_time = self._services.stop, -math.inf
        while not stop.is_set():
            if (now := time.monotonic()) >= next_poll_time:
                self._poll_directory()
                pause = min(
                    self._config.idle_ratio * (time.monotonic() - now),
                    self._config.max_poll_interval_seconds,
                )
                next_poll_time = now + max(self._config.min_poll_interval_seconds, pause)
            if self._pending:
                self._is_analyzing = True
                feed, segment, self._discovery_time = self._pending.popleft()
                self._process_segment(feed, segment)
                continue
            for feed in filter(self._is_feed_silent, self._list_feeds()):
                self._handle_silence(feed)
            stop.wait(next_poll_time - time.monotonic())

    def _poll_directory(self) -> None:
        try:
            paths = self._index.poll_files()
            if self._index.activity_time > time.monotonic() - self.min_outage_seconds:
                self._activity_time = max(self._activity_time, self._index.activity_time)
                self.has_delivered = True
        finally:
            self._is_analyzing = False
        self._error = None
        ages = {path: _get_age_seconds(path) for path in paths}
        old_paths = [path for path in paths if ages[path] > self._config.max_alert_age_seconds]
        old_paths.sort(key=ages.__getitem__)
        for batch in batched(old_paths, self._config.backlog_batch_size, strict=False):
            self._services.backlog.submit(partial(self._scan_old_files, batch[::-1]))
        for path in paths:
            if ages[path] <= self._config.max_alert_age_seconds and not self._is_finished(path):
                self._enqueue_file(path, ages[path])
        self._pending = deque(sorted(self._pending, key=lambda item: item[1].start_timestamp))

    def _is_finished(self, path: Path) -> bool:
        return self._services.output.store.sources.is_file_finished(path, self.camera.name)

    def _enqueue_file(self, path: Path, age_seconds: float) -> None:
        segment, origin = describe_segment(
            self._describe_file(path),
            use_modification_time=True,
            timezone=self._services.timezone,
        )
        if segment.size is None and age_seconds < self._config.max_unreadable_seconds:
            self._index.defer_file(path)
        elif segment.start:
            view = (origin.directory, origin.camera) if origin else path.parent
            feed = compute_digest((view, segment.size, path.suffix.lower()))
            if not self._pending:
                self._discovery_time = time.monotonic()
            self._pending.append((feed, segment, time.monotonic()))

    def _describe_file(self, path: Path) -> VideoSource:
        source = self.camera.source
        return VideoSource.from_address(path, source.fps, rotate=source.rotate)

    def _process_segment(self, feed: str, segment: RecordingSegment) -> None:
        pipeline, stored = self._get_pipeline(feed), self._add_source(segment)
        previous = self._positions.get(feed)
        if previous and previous.source_id == stored.id:
            # The file has grown, and the analyzer skips the frames that it has seen.
            segment = replace(segment, offset=previous.segment.offset)
        elif previous and (joined := segment.join_after(previous.segment)):
            segment = joined
        else:
            self._dispatch_events(feed, pipeline.suspend_tracks())
            offset = pipeline.compute_offset(segment.start_timestamp)
            if previous and self._blindness_detectors[feed].is_blind:
                offset = max(offset, previous.end_time)  # The pipeline has not seen those frames.
            segment = replace(segment, offset=offset)
        source = pipeline.create_file_source(segment, stored, self._services.stop)
        frame_count = self.analyzed_frame_count
        deque(self._process_source(feed, source), maxlen=0)
        if self.analyzed_frame_count > frame_count:
            self._read_failures = []
        elif source.failure and len(self._read_failures) < self._config.min_failed_file_count:
            cause = f"its files cannot be read: {source.failure.error}"
            self._read_failures.append(Fault(time.time(), cause))
        self._positions[feed] = _FeedPosition(segment, source.end_time, stored.id, time.monotonic())
        # After a kill, reading resumes at the last commit, so no movement may straddle that.
        delay = source.end_time - self._commit_times.setdefault(feed, segment.offset)
        if pipeline.analyzer.is_settled or delay > self._config.max_commit_delay_seconds:
            self._commit_feed(feed)
            del self._commit_times[feed]
        if source.failure or self._is_flush_due():
            self._flush_batch()

    def _is_flush_due(self) -> bool:
        """A kill loses the batch, and its files are read again. So it must hold no event's file."""
        now = time.monotonic()
        return (
            self._prompt_writes.task_count > self._flushed_task_count
            or now - self._start_time < self._config.batching_delay_seconds
            or now - self._flush_time > self._config.max_batch_seconds
        )

    def _flush_batch(self) -> None:
        self._batch.flush()
        self._flush_time = time.monotonic()
        if not self._commit_times:  # Otherwise the next commit finishes an event's file.
            self._flushed_task_count = self._prompt_writes.task_count

    def _add_source(self, segment: RecordingSegment) -> StoredSource:
        output, path, camera = self._services.output, segment.path, self.camera.name
        file = SourceFile(path, camera, segment.start)
        try:
            if source := self._batch_new_source(file):
                return source
            return output.store.sources.add_files([file], self._settings, by_camera=True)[0]
        except StoreError:  # On a full disk the file is read all the same, for its alerts.
            source = StoredSource(
                compute_digest(file),
                str(path),
                camera,
                str(path.resolve()),
                segment.start,
                stat_digest=compute_stat_digest(path),
                settings=self._settings,
            )
            output.writes.submit(partial(output.store.sources.save_source, source))
            return source

    def _batch_new_source(self, file: SourceFile) -> StoredSource | None:
        """Return None if the file is not new, so that it must be matched with stored sources."""
        sources = self._services.output.store.sources
        if (
            file.path in self._batched_paths
        ):  # It has changed, and its source may not be stored yet.
            is_stored = threading.Event()
            self._prompt_writes.submit(is_stored.set)
            is_stored.wait(self._config.store_timeout_seconds)
        if source := sources.describe_new_file(file, self._settings):
            self._batched_paths.append(file.path)
            self._batch.submit(partial(sources.save_source, source))
        return source

    def _is_feed_silent(self, feed: str) -> bool:
        config, position = self._config, self._positions.get(feed)
        duration = position.segment.duration_seconds if position else math.nan
        duration = config.assumed_segment_seconds if math.isnan(duration) else duration
        timeout = config.late_segment_ratio * duration + config.late_segment_margin_seconds
        return time.monotonic() - (position.read_time if position else self._start_time) > timeout

    def _handle_silence(self, feed: str) -> None:
        super()._handle_silence(feed)
        self._commit_times.pop(feed, None)
        self._flush_batch()
        if feed not in self._pipelines:
            self._positions.pop(feed, None)

    def _restore_pipelines(self) -> None:
        super()._restore_pipelines()
        self._positions.clear()
        self._commit_times.clear()

    def _scan_old_files(self, paths: tuple[Path, ...]) -> None:
        services, output = self._services, self._services.output
        if services.stop.is_set():
            return
        recordings = group_recordings(
            [self._describe_file(p) for p in paths if p.exists() and not self._is_finished(p)],
            use_modification_time=True,
            timezone=services.timezone,
        )
        if not recordings:
            return
        for files in register_recordings(
            output.store, recordings, self._settings, self.camera.name
        ):
            for step in plan_recording(output.store, files):
                if isinstance(step, FileBatch) and not services.stop.is_set():
                    for result in scan_batch(
                        step,
                        output.store,
                        services.options,
                        output.media,
                        zones=select_limiting_zones(
                            self._zones, keeps_all_areas=self.keeps_all_areas
                        ),
                        stop=services.stop,
                    ):
                        output.report_result(result)


def _get_age_seconds(path: Path) -> float:
    """A file that the recorder has deleted is infinitely old."""
    try:
        return time.time() - path.stat().st_mtime
    except OSError:
        return math.inf
