"""`EventRecorder`: from an analyzer's updates to stored events and their media."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from nightmoves.core.geometry import Box, Size
from nightmoves.core.labels import MOTION
from nightmoves.events.event import Event, EventUpdate, TrackView, format_clock
from nightmoves.events.zones import Zone, find_zone_names, is_event_watched
from nightmoves.store import Store
from nightmoves.store.cameras import select_limiting_zones
from nightmoves.store.events import Media, StoredEvent, compute_event_id
from nightmoves.store.media import (
    LEAD_SECONDS,
    TAIL_SECONDS,
    write_clip,
    write_excerpt,
    write_thumbnail,
)
from nightmoves.store.output import MediaOptions, Output
from nightmoves.store.sources import StoredSource
from nightmoves.store.timeline import Timeline
from nightmoves.video.frames import Frame

_MIN_FALL_DOWN_SECONDS = 1.5
"""From then on a fall's footage is complete. The person may stay down for hours."""
_MIN_THROTTLED_SECONDS = 30.0
_MIN_STORED_GROWTH = 1.1
"""A longer open event, such as a sleeper's, is stored again only after growing by this factor."""
_EARLY_EXCERPT_SECONDS = 4.0
"""An event with an alert gets a first excerpt at this length, because it may last for minutes."""
_MIN_REMAINDER_SECONDS = 0.5
"""What is left of an event beyond one that an earlier scan stored must be this long."""


@dataclass(frozen=True)
class RecordedEvent:
    """An update as users see it: with an ID and a clock, and timed from the start of its source."""

    event: Event
    is_complete: bool
    timestamp: float | None
    """`event.start` in Unix seconds, if the source has a clock."""
    visit_id: str
    zone_names: frozenset[str]
    crops: Sequence[Frame]
    view: TrackView
    frame_size: Size
    last_seen_timestamp: float | None = None
    """Set if the camera has been silent since then, so that `event.down` is extrapolated."""
    has_risen: bool = False


@dataclass
class OpenEvent:
    """What stays fixed while an event grows."""

    id: str
    key: tuple[int, float]
    """That of its updates."""
    source: StoredSource
    offset: float
    """The time on the timeline at which `source` starts."""
    start: float
    has_known_rate: bool
    visit_id: str
    is_fall: bool = False
    zone_names: frozenset[str] = frozenset()
    excerpt_end: float | None = None
    """The event's end when its excerpt was last written."""
    is_alerted: bool = False
    stored_seconds: float = 0.0
    """The event's duration, with its `down`, when it was last stored."""


@dataclass
class RecorderState:
    """It is stored in checkpoints."""

    visit_ids: dict[int, str] = field(default_factory=dict)
    """By track ID, for the people in view who have a recorded event."""
    open_events: list[OpenEvent] = field(default_factory=list)


class EventRecorder:
    """The only writer of detected events. An event belongs to the source in which it starts.

    `stored_extents` has the end and box of each stored event that reaches into the timeline from
    footage that is not read again. `state` is that of an earlier recorder on the same timeline.
    """

    def __init__(
        self,
        output: Output,
        timeline: Timeline,
        stored_extents: Sequence[tuple[float, Box]] = (),
        state: RecorderState | None = None,
    ) -> None:
        self.state = state or RecorderState()
        self.zones: Sequence[Zone] = ()
        self.keeps_all_areas = False
        """Whether events outside the watched zones are kept too."""
        self._output, self._events = output, output.store.events
        self._timeline, self._stored_extents = timeline, stored_extents
        self._first_source_id, self._start_time = "", 0.0

    @property
    def has_open_fall(self) -> bool:
        return any(open_event.is_fall for open_event in self.state.open_events)

    def start_recording(self, source_id: str, time: float) -> None:
        """Name the first source that is analyzed, and its offset. Later calls change nothing."""
        if not self._first_source_id:
            self._first_source_id, self._start_time = source_id, time

    def apply_update(self, update: EventUpdate, frame_size: Size) -> RecordedEvent | None:
        """Store the event and write its media. Return None for an update that is not recorded."""
        boxes = [box for _, box in update.trajectory] or [update.event.box]
        open_event = next((e for e in self.state.open_events if e.key == update.key), None)
        is_new = open_event is None
        if is_new and self._should_record(update, boxes, frame_size):
            open_event = self._open_event(update, frame_size)
        if open_event is None:
            return None
        open_event.zone_names |= find_zone_names(self.zones, boxes, frame_size)
        open_event.is_fall = update.event.down is not None
        recorded = _describe_event(update, open_event, frame_size)
        if update.last_seen_time is None:
            self._store_event(recorded, update, open_event, is_new=is_new)
        if update.event.label != MOTION:
            self.state.visit_ids[update.event.track] = open_event.visit_id
        if update.is_complete:
            self.state.open_events.remove(open_event)
        return recorded

    def record_moment(self, update: EventUpdate, frame_size: Size) -> RecordedEvent | None:
        """Store a complete event that shows an alert's state, wherever in the frame it is."""
        if not self._first_source_id or not (open_event := self._open_event(update, frame_size)):
            return None
        self.state.open_events.remove(open_event)
        recorded = _describe_event(update, open_event, frame_size)
        self._store_event(recorded, update, open_event, is_new=True)
        return recorded

    def mark_alerted(self, event_id: str | None) -> None:
        for open_event in self.state.open_events:
            open_event.is_alerted |= open_event.id == event_id

    def retain_visits(self, track_ids: Collection[int]) -> None:
        """Forget the visits of all other tracks, which have ended."""
        state = self.state
        state.visit_ids = {t: id for t, id in state.visit_ids.items() if t in track_ids}
        state.open_events = [e for e in state.open_events if e.key[0] in track_ids]

    def _should_record(self, update: EventUpdate, boxes: list[Box], frame_size: Size) -> bool:
        is_due = self._output.stores_open_events or _is_footage_complete(update)
        zones = select_limiting_zones(self.zones, keeps_all_areas=self.keeps_all_areas)
        return (
            is_due
            and update.last_seen_time is None
            and is_event_watched(zones, update.event.label, boxes, frame_size)
        )

    def _open_event(self, update: EventUpdate, frame_size: Size) -> OpenEvent | None:
        event = update.event
        stored_ends = [end for end, box in self._stored_extents if box.compute_gap(event.box) < 0]
        start = max(event.start, self._start_time, *stored_ends)
        if stored_ends and start > event.start and event.end - start < _MIN_REMAINDER_SECONDS:
            return None
        source = self._timeline.find_source(start)
        if event.end < source.offset:  # a fall from before a restart, which a zone then hid
            return None
        open_event = OpenEvent(
            id="",
            key=update.key,
            source=source.stored,
            offset=source.offset,
            start=start,
            has_known_rate=source.has_known_rate,
            visit_id=self.state.visit_ids.get(
                event.track, f"{self._first_source_id}-{event.track}"
            ),
        )
        # A live source has no earlier reading, and its alerts must not wait for the database.
        assign_id = compute_event_id if source.is_live else self._events.resolve_event_id
        recorded = _describe_event(update, open_event, frame_size)
        open_event.id = assign_id(source.stored.id, recorded.event)
        self.state.open_events.append(open_event)
        return open_event

    def _store_event(
        self, recorded: RecordedEvent, update: EventUpdate, open_event: OpenEvent, *, is_new: bool
    ) -> None:
        output, event = self._output, recorded.event
        needs_excerpt = _is_footage_complete(update) and open_event.excerpt_end != event.end
        if open_event.is_alerted and open_event.excerpt_end is None:
            needs_excerpt |= event.end - event.start >= _EARLY_EXCERPT_SECONDS
        seconds, stored_seconds = (
            event.end - event.start + (event.down or 0),
            open_event.stored_seconds,
        )
        is_throttled = _MIN_THROTTLED_SECONDS < seconds < _MIN_STORED_GROWTH * stored_seconds
        if is_throttled and not (needs_excerpt or update.is_complete):
            return
        open_event.stored_seconds = seconds
        upsert = partial(
            self._events.upsert_event,
            open_event.source.id,
            event,
            visit_id=open_event.visit_id,
            is_excerpt_pending=output.has_excerpts if open_event.excerpt_end is None else None,
        )
        output.writes.submit(upsert, event.id)
        if needs_excerpt:
            open_event.excerpt_end = event.end
        if output.media and (needs_excerpt or is_new):
            footage = None
            if needs_excerpt and output.media.has_excerpts:
                span = open_event.start - LEAD_SECONDS, update.event.end + TAIL_SECONDS
                footage = self._timeline.read_between(*span)
            write = partial(self._write_crops, output.media, event, update, open_event, footage)
            output.thumbnails.submit(write)
        if update.is_complete:
            output.writes.submit(lambda: output.report_result(self._events[open_event.id]))

    def _write_crops(
        self,
        options: MediaOptions,
        event: Event,
        update: EventUpdate,
        open_event: OpenEvent,
        footage: Iterator[Frame] | None,
    ) -> None:
        """Write what is quick and frees the crops, and queue the excerpt of `footage` behind it."""
        media = write_clip(options.directory, event, update.crops)
        if options.has_excerpts:
            media = write_thumbnail(options.directory, event, update, media)
        attach = partial(
            self._attach_crops, open_event.id, media.subtract_offset(open_event.offset)
        )
        self._output.writes.submit(attach)
        if footage is not None:
            write = partial(self._write_excerpt, options, event, open_event, media, footage)
            self._output.excerpts.submit(write)

    def _write_excerpt(
        self,
        options: MediaOptions,
        event: Event,
        open_event: OpenEvent,
        media: Media,
        footage: Iterator[Frame],
    ) -> None:
        try:
            media = write_excerpt(options.directory, event, footage, media)
        finally:
            media = media.subtract_offset(open_event.offset)
            self._output.writes.submit(partial(self._events.attach_media, open_event.id, media))

    def _attach_crops(self, event_id: str, media: Media) -> None:
        """Keep an earlier excerpt: deleting it might delete its successor, which has its name."""
        if stored := self._events.find_event(event_id):
            old = stored.media
            media = replace(media, excerpt=old.excerpt, original=old.original, start=old.start)
        self._events.attach_media(event_id, media, is_excerpt_pending=self._output.has_excerpts)


def copy_results(
    store: Store, source: StoredSource, events: Sequence[StoredEvent]
) -> list[StoredEvent]:
    """Enter a source that another machine has scanned into `store`, and return its events there."""
    store.sources.begin_reading(source.id)
    store.sources.update_progress(source.id, source.seconds, (source.width, source.height))
    copies = [
        store.events.upsert_event(
            source.id, replace(event.detected, id=None), event.media, visit_id=event.visit_id
        )
        for event in events
    ]
    return copies + store.sources.finish_reading(source.id, source.problem)


def _is_footage_complete(update: EventUpdate) -> bool:
    return update.is_complete or (update.event.down or 0) >= _MIN_FALL_DOWN_SECONDS


def _describe_event(update: EventUpdate, open_event: OpenEvent, frame_size: Size) -> RecordedEvent:
    source, offset = open_event.source, open_event.offset
    start = max(open_event.start - offset, 0)
    event = replace(
        update.event,
        id=open_event.id,
        video=source.name,
        camera=source.camera,
        start=round(start, 3),
        end=round(update.event.end - offset, 3),
        sure=update.event.sure and open_event.has_known_rate,
        clock=format_clock(source.compute_clock(start)),
    )
    timestamp = last_seen_timestamp = None
    if source.timestamp is not None:
        timestamp = source.timestamp + start
        if update.last_seen_time is not None:
            last_seen_timestamp = source.timestamp + update.last_seen_time - offset
    return RecordedEvent(
        event,
        update.is_complete,
        timestamp,
        open_event.visit_id,
        open_event.zone_names,
        update.crops,
        update.view or TrackView(event.box),
        frame_size,
        last_seen_timestamp,
        update.has_risen,
    )
