"""What a stream and a directory have in common as cameras."""

import math
import threading
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import partial

from nightmoves.alerts.dispatcher import AlertDispatcher, ImageFactory
from nightmoves.alerts.rules import AlertCandidate
from nightmoves.alerts.snapshots import encode_current_snapshot, encode_snapshot
from nightmoves.core.errors import MediaError, NightmovesError
from nightmoves.core.labels import MOTION
from nightmoves.core.log import log_warning
from nightmoves.core.retry import reconnect_until_stopped
from nightmoves.core.task_queue import TaskQueue
from nightmoves.events.zones import Zone
from nightmoves.scanning.pipeline import AnalysisOptions, CameraPipeline, PipelineCheckpoint
from nightmoves.store.cameras import Fault
from nightmoves.store.output import Output
from nightmoves.store.recorder import RecordedEvent
from nightmoves.store.status import CameraView
from nightmoves.store.timeline import FrameGap, FrameSource, Silence
from nightmoves.tracking.pipeline import MAX_GAP_SECONDS
from nightmoves.tracking.posture import Posture
from nightmoves.video.frames import Frame
from nightmoves.watching.blindness import BlindnessDetector
from nightmoves.watching.checkpoints import CameraCheckpoints
from nightmoves.watching.config import CameraConfig
from nightmoves.watching.states import CameraStates, locate_person

_STATE_HOLD_SECONDS = 6.0
"""A state lasts this long after its last update, so that a brief event shows too."""


@dataclass(frozen=True)
class SharedServices:
    options: AnalysisOptions
    output: Output
    dispatcher: AlertDispatcher
    backlog: TaskQueue
    """For scanning old recordings at a low priority."""
    timezone: tzinfo | None
    stop: threading.Event = field(default_factory=threading.Event)


class CameraWorker(ABC):
    """Analyzes one camera on one thread, and outlives any failure.

    A *feed* is one view with a pipeline of its own. A stream has one feed. A recorder's directory
    has one for each camera name and resolution that its files have.
    """

    min_outage_seconds: float
    """A longer silence is an outage."""

    def __init__(self, camera: CameraConfig, services: SharedServices) -> None:
        self.camera, self._services = camera, services
        self.has_delivered = False
        self.analyzed_frame_count = 0
        self.latest_view: CameraView | None = None
        """The latest frame, even if it is blank."""
        self.keeps_all_areas = False
        self._error: str | None = None
        self._zones: Sequence[Zone] = camera.zones
        self._activity_time = time.monotonic()
        self._person_time = self._fall_time = -math.inf
        self._checkpoints = CameraCheckpoints(camera.name, services.output)
        self._pipelines: dict[str, CameraPipeline] = {}
        self._states = CameraStates(camera.name, services.dispatcher, services.output)
        self._blindness_detectors = defaultdict[str, BlindnessDetector](BlindnessDetector)
        self._latest_detector = BlindnessDetector()
        self._analyzed_views: dict[str, CameraView] = {}
        self._postures: dict[str, list[Posture]] = {}
        self._start_time = time.monotonic()
        self._analysis_start_time: float | None = None
        self._restore_pipelines()

    @abstractmethod
    def _read_camera(self) -> None:
        """Analyze frames until `stop` is set. After an exception, it is called again."""

    @property
    def silence_seconds(self) -> float | None:
        """The time since the camera last delivered, or None if that is unknown for now."""
        return time.monotonic() - self._activity_time

    @property
    def last_error(self) -> str | None:
        return self._error

    @property
    def is_blind(self) -> bool:
        return self._latest_detector.is_blind

    @property
    def busy_seconds(self) -> float:
        """For how long the analysis of the current frame has been running."""
        start_time = self._analysis_start_time
        return 0.0 if start_time is None else time.monotonic() - start_time

    @property
    def postures(self) -> list[Posture]:
        """Of the people in view or, during an outage, of those who were."""
        return [posture for postures in list(self._postures.values()) for posture in postures]

    @property
    def has_person(self) -> bool:
        is_recent = time.monotonic() - self._person_time < _STATE_HOLD_SECONDS
        has_visit = any(p.recorder.state.visit_ids for p in list(self._pipelines.values()))
        return is_recent or has_visit or "lying" in self.postures

    @property
    def has_fall(self) -> bool:
        is_recent = time.monotonic() - self._fall_time < _STATE_HOLD_SECONDS
        return is_recent or any(p.recorder.has_open_fall for p in list(self._pipelines.values()))

    def find_fault(self) -> Fault | None:
        """Return why a camera that sends frames is of no use. Only the monitor calls it."""
        return self._latest_detector.fault

    def set_drawn_zones(self, zones: Sequence[Zone]) -> None:
        """A zone that describes a state or an exception must not hide the rest of the room."""
        self._zones = [*self.camera.zones, *zones]
        self.keeps_all_areas = any(
            zone.name in (*rule.exclude_zones, *(rule.zones if rule.is_state_rule else ()))
            for rule in self._services.dispatcher.rules
            if rule.includes_camera(self.camera.name)
            for zone in self._zones
        )
        for pipeline in list(self._pipelines.values()):
            self._apply_zones(pipeline)

    def run(self) -> None:
        reconnect_until_stopped(self._run_attempt, self._services.stop)
        for feed in list(self._pipelines):
            self._dispatch_events(feed, self._pipelines[feed].suspend_tracks())
            self._commit_feed(feed)
            self._dispatch_events(feed, self._pipelines[feed].finish_events(), is_stopping=True)
        self._states.save_states()

    def _run_attempt(self) -> bool:
        """Return whether the camera delivered anything."""
        activity_time = self._activity_time
        try:
            self._read_camera()
        except (NightmovesError, OSError) as error:
            self._record_error(error.cause if isinstance(error, MediaError) else str(error))
        except Exception as error:  # One camera's failure, even a bug, stops no other.
            self._record_error(repr(error))
            self._restore_pipelines()
        if not self._services.stop.is_set():
            for feed in self._list_feeds():
                self._handle_silence(feed)
        return self._activity_time > activity_time

    def _record_error(self, cause: str) -> None:
        if cause != self._error:
            log_warning(self.camera.name, f"{cause}; trying again")
        self._error = cause

    def _restore_pipelines(self) -> None:
        checkpoints = self._checkpoints.load_checkpoints()
        self._pipelines = {feed: self._create_pipeline(c) for feed, c in checkpoints.items()}
        self._postures = {
            feed: [visitor.posture for visitor in pipeline.analyzer.get_visitors()]
            for feed, pipeline in self._pipelines.items()
        }

    def _list_feeds(self) -> list[str]:
        return [*{*self._pipelines, *self._states.list_feeds()}]

    def _get_pipeline(self, feed: str) -> CameraPipeline:
        if feed not in self._pipelines:
            self._pipelines[feed] = self._create_pipeline(None)
        return self._pipelines[feed]

    def _create_pipeline(self, checkpoint: PipelineCheckpoint | None) -> CameraPipeline:
        options, output = self._services.options, self._services.output
        pipeline = CameraPipeline(options, output, self.camera.name, checkpoint=checkpoint)
        self._apply_zones(pipeline)
        return pipeline

    def _apply_zones(self, pipeline: CameraPipeline) -> None:
        pipeline.recorder.zones = self._zones
        pipeline.recorder.keeps_all_areas = self.keeps_all_areas

    def _process_source(self, feed: str, source: FrameSource) -> Iterator[RecordedEvent]:
        """Analyze `source`, and yield each change to an event once it has been dispatched."""
        pipeline = self._get_pipeline(feed)
        pipeline.begin_source(source)
        for item in source:
            self._analysis_start_time = time.monotonic()
            try:
                if isinstance(item, Silence):
                    recorded_events = self._process_silence(feed)
                elif isinstance(item, FrameGap):
                    recorded_events = pipeline.process_item(item, source)
                else:
                    recorded_events = self._process_frame(feed, item, source)
                self._dispatch_events(feed, recorded_events)
            finally:
                self._analysis_start_time = None
            yield from recorded_events
        pipeline.source_progress.save_progress()

    def _process_frame(self, feed: str, frame: Frame, source: FrameSource) -> list[RecordedEvent]:
        """Withhold a blind camera's frames, from which the tracker infers that all have left."""
        assert source.stored.timestamp is not None  # every watched source has a clock
        timestamp = source.stored.timestamp + frame.time - source.offset
        self._latest_detector = detector = self._blindness_detectors[feed]
        detector.push(frame, timestamp)
        self.analyzed_frame_count += 1
        if detector.is_blind:
            self.latest_view = CameraView(frame, timestamp)
            return self._process_silence(feed, timestamp) if detector.fault else []
        pipeline = self._pipelines[feed]
        recorded_events = pipeline.process_item(frame, source)
        view = CameraView(frame, timestamp, pipeline.analyzer.get_visitors())
        self.latest_view = self._analyzed_views[feed] = view
        self._postures[feed] = [visitor.posture for visitor in view.visitors]
        self._states.observe_view(feed, view, pipeline, self._zones, is_live=source.is_live)
        return recorded_events

    def _process_silence(self, feed: str, timestamp: float | None = None) -> list[RecordedEvent]:
        # After a restart, the camera gets a moment to show that a state has ended meanwhile.
        if time.monotonic() - self._start_time > MAX_GAP_SECONDS:
            self._states.advance_outage(feed, timestamp or time.time())
        return self._pipelines[feed].process_silence() if feed in self._pipelines else []

    def _handle_silence(self, feed: str) -> None:
        """Keep a silent feed's states counting. Release its pipeline once nobody is left in it."""
        self._dispatch_events(feed, self._process_silence(feed))
        if pipeline := self._pipelines.get(feed):
            self._commit_feed(feed)
            if not pipeline.analyzer.visit_track_ids:
                del self._pipelines[feed]
                self._postures.pop(feed, None)

    def _commit_feed(self, feed: str) -> None:
        """Make the end of the latest source the point from which a restart continues."""
        pipeline = self._pipelines[feed]
        if not pipeline.source_progress.has_partial_source:
            self._checkpoints.save_checkpoint(feed, pipeline.get_checkpoint())
            pipeline.source_progress.finish_sources()

    def _dispatch_events(
        self, feed: str, recorded_events: Iterable[RecordedEvent], *, is_stopping: bool = False
    ) -> None:
        """Pass each update on to the alert rules and to MQTT."""
        dispatcher, name = self._services.dispatcher, self.camera.name
        for recorded in recorded_events:
            event, view = recorded.event, self._analyzed_views.get(feed)
            candidate = self._create_candidate(recorded, view, is_stopping=is_stopping)
            event_image = partial(encode_snapshot, recorded, self._services.output.store)
            current_image: ImageFactory | None = None
            if view:
                current_image = partial(encode_current_snapshot, view, event.track)
            if dispatcher.dispatch_candidate(candidate, event_image, current_image):
                self._pipelines[feed].recorder.mark_alerted(event.id)
            if event.label != MOTION:
                self._person_time = time.monotonic()
            if event.down is not None:
                self._fall_time = time.monotonic()
            if dispatcher.mqtt and recorded.last_seen_timestamp is None:
                dispatcher.mqtt.publish_event(name, event, ended=recorded.is_complete)

    def _create_candidate(
        self, recorded: RecordedEvent, view: CameraView | None, *, is_stopping: bool
    ) -> AlertCandidate:
        assert recorded.timestamp is not None
        event, is_fall = recorded.event, recorded.event.down is not None
        postures = {visitor.track_id: visitor.posture for visitor in view.visitors} if view else {}
        posture = "lying" if is_fall else postures.get(event.track, "upright")
        zones = locate_person(self._zones, recorded.view.box, posture, recorded.frame_size)
        # A fall also ends when the same person falls again, which is neither of the endings.
        is_lost = postures.get(event.track) != "lying"
        has_fall_ended = is_fall and recorded.is_complete and not is_stopping
        has_fall_ended &= recorded.has_risen or is_lost
        return AlertCandidate(
            event,
            self.camera.name,
            recorded.timestamp,
            recorded.visit_id,
            recorded.zone_names,
            recorded.last_seen_timestamp,
            frozenset(zone.name for zone in zones),
            ("risen" if recorded.has_risen else "lost") if has_fall_ended else None,
        )
