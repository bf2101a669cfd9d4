"""Applies the state rules to one camera's people, and keeps their states across restarts."""

import math
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import msgspec

from nightmoves.alerts.dispatcher import AlertDispatcher, ImageFactory
from nightmoves.alerts.rules import assign_rule_names
from nightmoves.alerts.snapshots import encode_current_snapshot
from nightmoves.alerts.state_alerts import create_state_alert
from nightmoves.alerts.states import Observation, RuleState, StateChange, StateTracker
from nightmoves.core.geometry import Box, Size
from nightmoves.core.labels import PERSON
from nightmoves.core.log import log_warning
from nightmoves.datasets.cutting import CLIP_SIZE
from nightmoves.events.event import Crop, Event, EventUpdate, TrackView
from nightmoves.events.zones import Zone
from nightmoves.scanning.pipeline import CameraPipeline
from nightmoves.store.output import Output
from nightmoves.store.status import CameraView
from nightmoves.tracking.posture import Posture
from nightmoves.tracking.tubelets import TubeletConfig
from nightmoves.video.frames import ArrayFrame, letterbox_image

_OBSERVATION_INTERVAL_SECONDS = 0.2
_EVENT_SECONDS = 5.0
"""The length of the event that shows a state."""
_SAVE_INTERVAL_SECONDS = 30.0
"""While a state is counting towards its alert."""
_MIN_CLOCK_STEP_SECONDS = 2.0


def locate_person(
    zones: Sequence[Zone], box: Box, posture: Posture, frame_size: Size
) -> list[Zone]:
    """Return the zones that hold the feet of someone upright, or the centre of someone lying.

    Either counts for someone sitting, whose feet may hang outside a bed's zone.
    """
    upper_half = box._replace(height=box.height // 2)  # `contains_box` tests the lower edge
    boxes = {"upright": [box], "lying": [upper_half], "sitting": [box, upper_half]}[posture]
    return [zone for zone in zones if any(zone.contains_box(part, frame_size) for part in boxes)]


@dataclass
class _Feed:
    trackers: dict[str, StateTracker]
    """By rule name."""
    views: deque[tuple[float, dict[int, Box]]] = field(default_factory=deque)
    """Recent times on the timeline, each with the boxes by track ID."""
    view: CameraView | None = None
    pipeline: CameraPipeline | None = None
    """The one that analyzed `view`."""
    scores: dict[int, float] = field(default_factory=dict)
    verified_ids: set[int | None] = field(default_factory=set)
    """The tracks that the tracker follows, as opposed to looking for them after an outage."""

    @property
    def timestamp(self) -> float:
        return max(tracker.state.timestamp for tracker in self.trackers.values())


class CameraStates:
    """Call it on the camera's thread."""

    def __init__(self, camera: str, dispatcher: AlertDispatcher, output: Output) -> None:
        self._camera, self._dispatcher, self._output = camera, dispatcher, output
        self._rules = {
            name: rule
            for rule, name in assign_rule_names(dispatcher.rules)
            if rule.is_state_rule and rule.includes_camera(camera)
        }
        self._checkpoint_key = f"states\n{camera}"  # No camera's name has a line break.
        self._feeds = {
            feed: self._create_feed(states)
            for feed, states in self._load_states().items()
            if self._rules
        }
        self._saved_summary: object = self._summarize_states()
        self._save_timestamp = -math.inf

    def observe_view(
        self,
        feed_name: str,
        view: CameraView,
        pipeline: CameraPipeline,
        zones: Sequence[Zone],
        *,
        is_live: bool,
    ) -> None:
        if not self._rules:
            return
        if feed_name not in self._feeds:
            self._feeds[feed_name] = self._create_feed({})
        feed = self._feeds[feed_name]
        if is_live:
            self._follow_clock_step(feed, view, pipeline)
        if tracked_frame := pipeline.analyzer.tracked_frame:
            feed.verified_ids = {track.track_id for track in tracked_frame.tracks}
        # This also skips the files that are read again after a kill.
        if view.timestamp - feed.timestamp < _OBSERVATION_INTERVAL_SECONDS:
            return
        self._remember_view(feed, view, pipeline)
        people = [*_iter_observations(view, zones, feed.verified_ids)]
        for name, tracker in feed.trackers.items():
            for change in tracker.observe_people(view.timestamp, people):
                self._dispatch_change(feed, name, change, view.timestamp)
        self._save_if_due(view.timestamp)

    def advance_outage(self, feed_name: str, timestamp: float) -> None:
        """Call this repeatedly while the feed shows nothing."""
        if feed := self._feeds.get(feed_name):
            for name, tracker in feed.trackers.items():
                for change in tracker.advance_outage(timestamp):
                    self._dispatch_change(feed, name, change, timestamp, feed.timestamp)
                    self.save_states()

    def list_feeds(self) -> list[str]:
        return [*self._feeds]

    def save_states(self) -> None:
        """The write follows the alerts so far, so no state is stored as alerted before it is."""
        if not self._feeds:
            return
        text = msgspec.json.encode(
            {
                feed_name: {name: tracker.state for name, tracker in feed.trackers.items()}
                for feed_name, feed in self._feeds.items()
            }
        ).decode()
        key, output = self._checkpoint_key, self._output
        save = partial(output.store.checkpoints.save_checkpoint, key, text)
        self._dispatcher.run_after_alerts(partial(output.writes.submit, save, key))

    def _load_states(self) -> dict[str, dict[str, RuleState]]:
        text = self._output.store.checkpoints.load_checkpoint(self._checkpoint_key) or "{}"
        try:
            return msgspec.json.decode(text, type=dict[str, dict[str, RuleState]])
        except msgspec.DecodeError as error:
            log_warning(self._camera, f"cannot restore the states from before the restart: {error}")
            return {}

    def _create_feed(self, states: dict[str, RuleState]) -> _Feed:
        return _Feed(
            {
                name: StateTracker(rule, self._camera, states.get(name) or RuleState())
                for name, rule in self._rules.items()
            }
        )

    def _follow_clock_step(self, feed: _Feed, view: CameraView, pipeline: CameraPipeline) -> None:
        """A pipeline's timeline is not stepped. Without it, only a step back can be recognised."""
        step = min(view.timestamp - feed.timestamp, 0.0)
        if feed.view and feed.pipeline is pipeline:
            step = view.timestamp - feed.view.timestamp - (view.frame.time - feed.view.frame.time)
        if abs(step) > _MIN_CLOCK_STEP_SECONDS:
            feed.pipeline = None
            for tracker in feed.trackers.values():
                tracker.state.shift_times(step)

    def _remember_view(self, feed: _Feed, view: CameraView, pipeline: CameraPipeline) -> None:
        if feed.pipeline is not pipeline:
            feed.views.clear()
        feed.view, feed.pipeline = view, pipeline
        feed.views.append((view.frame.time, {v.track_id: v.box for v in view.visitors}))
        while view.frame.time - feed.views[0][0] > _EVENT_SECONDS:
            feed.views.popleft()
        tracked_frame = pipeline.analyzer.tracked_frame
        tracks = tracked_frame.tracks if tracked_frame else []
        scores = feed.scores | {t.track_id: t.score for t in tracks if t.track_id}
        recent_ids = {track_id for _, boxes in feed.views for track_id in boxes}
        feed.scores = {track_id: scores[track_id] for track_id in recent_ids & scores.keys()}

    def _dispatch_change(
        self,
        feed: _Feed,
        rule_name: str,
        change: StateChange,
        timestamp: float,
        last_seen_timestamp: float | None = None,
    ) -> None:
        rule, episode = self._rules[rule_name], change.episode
        # What shows an absence is the departure, of which no frames are left when it is due.
        if change.transition == ("departed" if rule.absent_for else "due"):
            episode.event_id = self._record_event(feed, episode.track_id, episode.box)
        if change.transition == "departed":
            return
        alert = create_state_alert(
            rule, rule_name, self._camera, change, timestamp, last_seen_timestamp
        )
        image_factory: ImageFactory | None = None
        if feed.view:
            image_factory = partial(encode_current_snapshot, feed.view, episode.track_id)
        self._dispatcher.submit_alert(rule, alert, image_factory)

    def _record_event(self, feed: _Feed, track_id: int, box: Box) -> str | None:
        """Store the latest seconds as an event. There are none until a restarted camera sends."""
        if not (feed.view and feed.pipeline):
            return None
        frame = feed.view.frame
        trajectory = [(time, boxes[track_id]) for time, boxes in feed.views if track_id in boxes]
        union_box = Box.from_union([box, *(point[1] for point in trajectory)])
        score = feed.scores.get(track_id, 1.0)
        event = Event(None, feed.views[0][0], frame.time, PERSON, score, False, track_id, union_box)
        region = TubeletConfig().compute_crop(box, frame.size)
        image = ArrayFrame(frame.time, letterbox_image(region.crop_image(frame.rgb()), CLIP_SIZE))
        update = EventUpdate(event, True, trajectory, view=TrackView(box, Crop(image, region)))
        recorded = feed.pipeline.recorder.record_moment(update, frame.size)
        return recorded.event.id if recorded else None

    def _summarize_states(self) -> list[object]:
        """Return what must be stored as soon as it changes."""
        return [
            (
                [(episode.id, episode.is_alerted) for episode in tracker.state.episodes],
                tracker.state.occupancy.is_occupied,
                tracker.state.occupancy.hidden_box,
            )
            for feed in self._feeds.values()
            for tracker in feed.trackers.values()
        ]

    def _save_if_due(self, timestamp: float) -> None:
        summary = self._summarize_states()
        is_counting = any(
            not episode.is_alerted and not tracker.rule.absent_for
            for feed in self._feeds.values()
            for tracker in feed.trackers.values()
            for episode in tracker.state.episodes
        )
        is_stale = abs(timestamp - self._save_timestamp) > _SAVE_INTERVAL_SECONDS
        if summary != self._saved_summary or (is_counting and is_stale):
            self._saved_summary, self._save_timestamp = summary, timestamp
            self.save_states()


def _iter_observations(
    view: CameraView, zones: Sequence[Zone], verified_ids: Collection[int | None]
) -> Iterator[Observation]:
    """Omit whoever is in an ignored zone, or has not been seen again since an outage."""
    for visitor in view.visitors:
        person_zones = locate_person(zones, visitor.box, visitor.posture, view.frame.size)
        is_seen = visitor.keypoints is not None or visitor.track_id in verified_ids
        if is_seen and all(zone.kind != "ignore" for zone in person_zones):
            names = frozenset(zone.name for zone in person_zones)
            yield Observation(visitor.track_id, visitor.box, visitor.posture, names)
