"""Recording how far each source has been read, which the page shows and a restart resumes from."""

import math
from collections import deque
from functools import partial

from nightmoves.core.errors import Failure
from nightmoves.store.media import write_still
from nightmoves.store.output import Output
from nightmoves.store.timeline import FrameGap, FrameSource
from nightmoves.video.frames import Frame

_LIVE_SAVE_INTERVAL_SECONDS = 10.0
_MAX_WATCH_SAVE_INTERVAL_SECONDS = 600.0
"""Each commit writes some 40 kB. The status of `watch` tells how far it has read since."""
_FILE_SAVE_INTERVAL_SECONDS = 60.0
_STILL_INTERVAL_SECONDS = 3600.0


class ProgressRecorder:
    """Takes the sources of one camera in order."""

    def __init__(self, output: Output) -> None:
        self._output, self._sources = output, output.store.sources
        self._writes = output.progress_writes or output.writes
        self._unfinished: deque[FrameSource] = deque()
        self._begun_source_id: str | None = None
        self._unsaved_frame: Frame | None = None
        self._save_time = self._still_time = -math.inf

    @property
    def has_partial_source(self) -> bool:
        """Whether reading stopped within the latest source."""
        return bool(self._unfinished) and not self._unfinished[-1].is_exhausted

    def add_source(self, source: FrameSource) -> None:
        self._unfinished.append(source)
        self._save_time = -math.inf

    def record_frame(self, frame: Frame) -> None:
        source, output = self._unfinished[-1], self._output
        # Not before the first frame: an unreadable file must keep the events of an earlier scan.
        if source.stored.id != self._begun_source_id:
            self._begun_source_id = source.stored.id
            self._writes.submit(partial(self._sources.begin_reading, source.stored.id))
        self._unsaved_frame = frame
        interval = _LIVE_SAVE_INTERVAL_SECONDS if source.is_live else _FILE_SAVE_INTERVAL_SECONDS
        if source.is_live and output.stores_open_events:
            seconds_read = self._save_time - source.offset
            interval = min(max(interval, seconds_read), _MAX_WATCH_SAVE_INTERVAL_SECONDS)
        if frame.time - self._save_time > interval:
            self.save_progress()
        needs_stills = output.has_excerpts and source.stored.path is None
        if needs_stills and frame.time - self._still_time > _STILL_INTERVAL_SECONDS:
            self._still_time = frame.time
            output.thumbnails.submit(
                partial(write_still, output.store, source.stored.camera, frame)
            )

    def record_gap(self, gap: FrameGap) -> None:
        source = self._unfinished[-1]
        origin = (source.stored.timestamp or 0.0) - source.offset
        outage = source.stored.camera, gap.kind, origin + gap.start, origin + gap.end, gap.cause
        self._writes.submit(partial(self._output.store.outages.add_outage, *outage))

    def save_progress(self) -> None:
        if frame := self._unsaved_frame:
            source = self._unfinished[-1]
            self._unsaved_frame, self._save_time = None, frame.time
            seconds, source_id = max(frame.time - source.offset, 0.0), source.stored.id
            update = partial(self._sources.update_progress, source_id, seconds, frame.size)
            self._writes.submit(update, source_id)

    def finish_sources(self, *, before: float = math.inf) -> None:
        """Mark the sources that were read to their end, earlier than `before`, as done."""
        while self._unfinished and self._unfinished[0].is_exhausted:
            if self._unfinished[0].end_time > before:
                return
            source = self._unfinished.popleft()
            self._writes.submit(partial(self._store_outcome, source, source.failure))

    def fail_sources(self, failure: Failure) -> None:
        """Mark all unfinished sources as failed, because their results cannot be written."""
        while self._unfinished:
            self._store_outcome(self._unfinished.popleft(), failure)

    def _store_outcome(self, source: FrameSource, failure: Failure | None) -> None:
        if failure:
            self._sources.record_failure(source.stored.id, failure.error)
            self._output.report_result(failure)
            return
        for protected_event in self._sources.finish_reading(source.stored.id, source.warning):
            self._output.report_result(protected_event)
