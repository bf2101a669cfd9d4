"""The one path from frames to stored events, for files, streams and directories alike."""

import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

from nightmoves.core.geometry import Box, Size
from nightmoves.core.parallel import ProgressCallback, ignore_progress
from nightmoves.datasets.cutting import CLIP_SIZE
from nightmoves.events.analyzer import Analyzer, VisitCheckpoint
from nightmoves.events.event import EventUpdate
from nightmoves.inference.model import Model
from nightmoves.scanning.file_source import FileSource
from nightmoves.store.output import Output
from nightmoves.store.progress import ProgressRecorder
from nightmoves.store.recorder import EventRecorder, RecordedEvent, RecorderState
from nightmoves.store.settings import ScanSettings
from nightmoves.store.sources import StoredSource
from nightmoves.store.timeline import FrameGap, FrameSource, Silence, Timeline
from nightmoves.video.clocks import get_monotonic_seconds
from nightmoves.video.frames import Frame
from nightmoves.video.reader import VideoReader
from nightmoves.video.recordings import RecordingSegment
from nightmoves.video.ring_buffer import FrameRingBuffer
from nightmoves.video.skipping.skipper import DecodeMode, GopSkipper

_MAX_STREAM_FPS = 30
"""For a model that would read every frame."""


@dataclass(frozen=True)
class AnalysisOptions:
    model: Model
    classes: tuple[str, ...]
    ignore: tuple[Box, ...] = ()
    decode: DecodeMode = "auto"

    @property
    def stream_fps(self) -> int:
        return self.model.required_fps or _MAX_STREAM_FPS

    def to_settings(self, fps: float | None, rotate: float = 0.0) -> ScanSettings:
        return ScanSettings.from_model(
            self.model, self.classes, ignore=self.ignore, fps=fps, decode=self.decode, rotate=rotate
        )


@dataclass(frozen=True)
class PipelineCheckpoint:
    """Who is present and who is down, for the pipeline that takes over after a restart."""

    time: float
    """Of the latest frame, on the timeline."""
    timestamp: float
    """The same instant in Unix seconds."""
    frame_size: Size
    visits: list[VisitCheckpoint]
    recorder: RecorderState


class CameraPipeline:
    """Connects the sources of one camera to its `Analyzer` and its `EventRecorder`.

    `name` is the subject of warnings. `stored_extents` is passed to the recorder.
    """

    def __init__(
        self,
        options: AnalysisOptions,
        output: Output,
        name: object,
        *,
        thread_count: int = 1,
        progress: ProgressCallback = ignore_progress,
        stored_extents: Sequence[tuple[float, Box]] = (),
        checkpoint: PipelineCheckpoint | None = None,
    ) -> None:
        model = options.model
        self.analyzer = Analyzer(
            model,
            options.classes,
            ignore=options.ignore,
            crop_size=CLIP_SIZE if output.media else None,
            name=name,
            thread_count=thread_count,
            checkpoints=checkpoint.visits if checkpoint else (),
        )
        self.timeline = Timeline()
        recorder_state = checkpoint.recorder if checkpoint else None
        self.recorder = EventRecorder(output, self.timeline, stored_extents, recorder_state)
        self.source_progress = ProgressRecorder(output)
        self._skipper = GopSkipper(options.ignore, keyframes_only=options.decode == "keyframes")
        # Probes are judged by the gate's noise, which a model's enhancer would amplify.
        can_skip = options.decode != "all" and not model.card.enhancer
        self._open_reader = partial(
            VideoReader,
            threads=thread_count,
            needed_fps=model.required_fps,
            select_packets=self._skipper.select_packets if can_skip else None,
        )
        self._ring_buffer = FrameRingBuffer() if output.has_excerpts else None
        self._report_progress, self._frame_count = progress, 0
        self._frame_time = checkpoint.time if checkpoint else 0.0
        self._frame_timestamp = checkpoint.timestamp if checkpoint else None
        self._frame_size = checkpoint.frame_size if checkpoint else (1, 1)
        downtime = max(time.time() - checkpoint.timestamp, 0.0) if checkpoint else 0.0
        self._frame_arrival = get_monotonic_seconds() - downtime

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.analyzer.__exit__(*exception_info)

    def compute_offset(self, timestamp: float) -> float:
        """Convert Unix seconds to a time on the timeline, no earlier than the latest frame."""
        if self._frame_timestamp is None:
            return 0.0
        return self._frame_time + max(timestamp - self._frame_timestamp, 0.0)

    def create_file_source(
        self, segment: RecordingSegment, stored: StoredSource, stop: threading.Event | None = None
    ) -> FileSource:
        return FileSource(segment, stored, self._open_reader, self._ring_buffer, stop)

    def process_source(self, source: FrameSource) -> Iterator[RecordedEvent]:
        """Analyze the next source, and yield each change to an event as it is recorded."""
        self.begin_source(source)
        for item in source:
            yield from self.process_item(item, source)
        self.source_progress.save_progress()

    def begin_source(self, source: FrameSource) -> None:
        """For a caller that passes the items of `source` to `process_item` itself."""
        self.timeline.add_source(source)
        self.source_progress.add_source(source)
        self.recorder.start_recording(source.stored.id, source.offset)

    def process_item(
        self, item: Frame | Silence | FrameGap, source: FrameSource
    ) -> list[RecordedEvent]:
        match item:
            case Silence():
                return self.process_silence()
            case FrameGap():
                self.source_progress.record_gap(item)
                return []
            case _:
                return self._process_frame(item, source)

    def process_silence(self) -> list[RecordedEvent]:
        """Call this repeatedly while a live camera sends nothing."""
        self.source_progress.save_progress()
        silence_seconds = get_monotonic_seconds() - self._frame_arrival
        return self._apply_updates(self.analyzer.advance_outage(self._frame_time + silence_seconds))

    def suspend_tracks(self) -> list[RecordedEvent]:
        """Call this if the next source will not continue the last one."""
        return self._apply_updates(self.analyzer.suspend_tracks())

    def finish_events(self) -> list[RecordedEvent]:
        return self._apply_updates(self.analyzer.finish())

    def get_checkpoint(self) -> PipelineCheckpoint | None:
        """Return None if nobody is in view. Encode it at once, because later frames change it."""
        visits, state = self.analyzer.get_checkpoints(), self.recorder.state
        if not visits or self._frame_timestamp is None:
            return None
        open_falls = [event for event in state.open_events if event.is_fall]
        return PipelineCheckpoint(
            self._frame_time,
            self._frame_timestamp,
            self._frame_size,
            visits,
            RecorderState(state.visit_ids, open_falls),
        )

    def _process_frame(self, frame: Frame, source: FrameSource) -> list[RecordedEvent]:
        self._frame_count += 1
        self._report_progress("Scanning", self._frame_count, 0)
        self.source_progress.record_frame(frame)
        updates = self.analyzer.push(frame)
        if tracked_frame := self.analyzer.tracked_frame:
            is_tracking = self.analyzer.is_tracking
            self._skipper.record_activity(is_tracking=is_tracking, noise=tracked_frame.noise)
        self._frame_time, self._frame_size = frame.time, frame.size
        self._frame_arrival = get_monotonic_seconds()
        if source.stored.timestamp is not None:
            self._frame_timestamp = source.stored.timestamp + frame.time - source.offset
        return self._apply_updates(updates)

    def _apply_updates(self, updates: list[EventUpdate]) -> list[RecordedEvent]:
        results = [self.recorder.apply_update(update, self._frame_size) for update in updates]
        self.recorder.retain_visits(self.analyzer.visit_track_ids)
        return [recorded for recorded in results if recorded]
