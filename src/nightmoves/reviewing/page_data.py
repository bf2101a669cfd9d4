"""Serializes a store to the JSON that the page's scripts read."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import msgspec

from nightmoves.core.geometry import Box
from nightmoves.events.zones import Zone, is_event_watched
from nightmoves.reviewing.window import TimeWindow
from nightmoves.store import Store
from nightmoves.store.cameras import UNLIMITED_CAMERAS_SETTING, Outage, select_limiting_zones
from nightmoves.store.events import StoredEvent
from nightmoves.store.media import get_still_name
from nightmoves.store.outbox import Alert
from nightmoves.store.sources import StoredSource

_MAX_SPAN_GAP_SECONDS = 3.0
"""Consecutive sources with a shorter gap are drawn as one span of the timeline."""
_MAX_PROBLEM_COUNT = 500
"""Limits the page's size when a whole archive is unreadable."""

_SOURCE_MARGIN_SECONDS = 900.0
"""Longer than the interval at which a stream's progress is stored."""
_ALERT_MARGIN_SECONDS = 86_400.0
"""An alert may follow its event by this long."""

type Json = dict[str, Any]


@dataclass(frozen=True)
class PageSnapshot:
    """The rows that the page needs, so that JSON is built outside a transaction."""

    directory: Path
    revision: int
    window: TimeWindow
    events: list[StoredEvent]
    event_count: int
    """Of the whole window, whereas `events` may be only those that have changed."""
    is_writer_running: bool
    labels: list[str]
    sources: dict[str, StoredSource]
    outages: list[Outage]
    alerts: list[Alert]
    drawn_zones: dict[str, list[Zone]]
    configured_zones: dict[str, list[Zone]]
    unlimited_cameras: list[str]
    alert_kinds: dict[str, str]
    """By event ID."""
    utc_offset: float | None
    """That of the latest `watch`. None if only `scan` or release 0.2 has used the store."""

    @classmethod
    def from_store(
        cls, store: Store, window: TimeWindow, *, changed_after: int | None = None
    ) -> Self:
        start, end = window
        with store.database.begin_transaction(writing=False):
            if changed_after is None:
                events = store.events.list_clockless_events()
                events += store.events.list_events_between(start, end)
            else:
                events = store.events.list_events(changed_after=changed_after)
                events = [stored for stored in events if _is_in_window(stored, window)]
            sources = store.sources.list_sources_between(start - _SOURCE_MARGIN_SECONDS, end)
            outages = store.outages.list_outages(start, end)
            count = store.events.count_events_between(start, end)
            return cls._from_rows(store, window, events, count, sources, outages)

    @classmethod
    def from_event(cls, store: Store, event_id: str) -> Self:
        """Enough to serialize that event, which `events` holds unless it does not exist."""
        with store.database.begin_transaction(writing=False):
            events = [stored] if (stored := store.events.find_event(event_id)) else []
            timestamp = (stored.timestamp if stored else None) or 0.0
            window = TimeWindow(timestamp - _SOURCE_MARGIN_SECONDS, timestamp)
            return cls._from_rows(store, window, events, len(events), [], [])

    @classmethod
    def _from_rows(
        cls,
        store: Store,
        window: TimeWindow,
        events: list[StoredEvent],
        event_count: int,
        sources: list[StoredSource],
        outages: list[Outage],
    ) -> Self:
        database = store.database
        sources_by_id = {source.id: source for source in sources}
        for source_id in {stored.source_id for stored in events} - sources_by_id.keys():
            sources_by_id[source_id] = store.sources[source_id]
        alerts = store.outbox.list_alerts(
            since=window.start, until=window.end + _ALERT_MARGIN_SECONDS
        )
        return cls(
            directory=store.directory,
            revision=database.revision,
            window=window,
            events=events,
            event_count=event_count,
            is_writer_running=store.is_writer_running(),
            labels=database.get_setting("labels", []),
            sources=sources_by_id,
            outages=outages,
            alerts=alerts,
            drawn_zones=store.zones.get_zones_by_camera(),
            configured_zones=msgspec.convert(
                database.get_setting("config_zones", {}), dict[str, list[Zone]]
            ),
            unlimited_cameras=database.get_setting(UNLIMITED_CAMERAS_SETTING, []),
            alert_kinds={
                alert.event_id: alert.kind
                for alert in alerts
                if alert.event_id and alert.kind and not alert.kind.endswith("_ended")
            },
            utc_offset=database.get_setting("utc_offset"),
        )


def build_page_data(snapshot: PageSnapshot, events: Iterable[StoredEvent]) -> Json:
    """Serialize `events`, which may be a subset, and all metadata of the cameras and sources."""
    sources = snapshot.sources.values()
    problems = [
        {
            "name": source.name,
            "state": source.state,
            "secondsRead": source.seconds,
            "message": source.problem,
        }
        for source in sources
        if source.problem or (source.path and source.state == "reading")
    ]
    return {
        "title": snapshot.directory.resolve().name,
        "revision": snapshot.revision,
        "hasLiveStatus": snapshot.utc_offset is not None,
        "eventCount": snapshot.event_count,
        "window": {
            name: value if math.isfinite(value) else None
            for name, value in snapshot.window._asdict().items()
        },
        "labels": snapshot.labels,
        "fileCounts": Counter(source.state for source in sources if source.path),
        "problems": problems[:_MAX_PROBLEM_COUNT],
        "alertKeys": sorted({f"{a.visit} {a.label}" for a in snapshot.alerts if not a.kind}),
        "alertKinds": snapshot.alert_kinds,
        "undeliveredAlertCount": sum(alert.error is not None for alert in snapshot.alerts),
        "rows": _build_timeline_rows(snapshot),
        "zones": _serialize_zones(snapshot.drawn_zones),
        "configuredZones": _serialize_zones(snapshot.configured_zones),
        "events": [serialize_event(snapshot, stored) for stored in events],
    }


def build_shared_data(snapshot: PageSnapshot) -> Json:
    """Serialize `snapshot.events`, and nothing about other events, cameras or paths."""
    return {
        "eventCount": snapshot.event_count,
        "alertKinds": {
            stored.id: snapshot.alert_kinds.get(stored.id) for stored in snapshot.events
        },
        "rows": [],
        "events": [serialize_event(snapshot, e) | {"video": None} for e in snapshot.events],
    }


def serialize_event(snapshot: PageSnapshot, stored: StoredEvent) -> Json:
    """Fields whose value is None are omitted."""
    event, media = stored.event, stored.media
    source = snapshot.sources[stored.source_id]
    frame_size = (source.width, source.height)
    zones = [
        *snapshot.drawn_zones.get(source.camera, ()),
        *snapshot.configured_zones.get(source.camera, ()),
    ]
    is_outside_zones = False
    zones = select_limiting_zones(
        zones, keeps_all_areas=source.camera in snapshot.unlimited_cameras
    )
    if zones and source.width and stored.id not in snapshot.alert_kinds:
        boxes = [Box(*point[1:]) for point in media.path] or [event.box]
        is_outside_zones = not is_event_watched(zones, event.label, boxes, frame_size)
    fields = {
        **{name: getattr(event, name) for name in ("id", "camera", "video", "label", "sure")},
        **{name: getattr(event, name) for name in ("start", "end", "box", "down")},
        **{name: getattr(media, name) for name in ("thumbnail", "excerpt", "original", "path")},
        "score": round(event.score, 3),
        "visit": stored.visit_id,
        "row": _get_row_key(source),
        "timestamp": event.start if stored.timestamp is None else stored.timestamp,
        "utcOffset": stored.utc_offset_seconds,
        "predictedLabel": stored.detected.label,
        "verdict": stored.verdict,
        "kept": stored.kept,
        "outsideZones": is_outside_zones or None,
        "frameSize": frame_size,
        "excerptStart": media.start,
        "isExcerptPending": (stored.is_excerpt_pending and snapshot.is_writer_running) or None,
    }
    return {name: value for name, value in fields.items() if value is not None}


def _is_in_window(stored: StoredEvent, window: TimeWindow) -> bool:
    timestamp = stored.detected_timestamp
    return timestamp is None or window.start <= timestamp < window.end


def _serialize_zones(zones_by_camera: Mapping[str, Sequence[Zone]]) -> Json:
    return {camera: [*map(asdict, zones)] for camera, zones in zones_by_camera.items()}


def _get_row_key(source: StoredSource) -> str:
    """Sources with a clock share their camera's row; each other source has its own row."""
    return f"camera:{source.camera}" if source.clock else source.id


def _build_timeline_rows(snapshot: PageSnapshot) -> list[Json]:
    sources_by_row: defaultdict[str, list[StoredSource]] = defaultdict(list)
    for source in snapshot.sources.values():
        if source.width or source.seconds or source.state != "waiting" or source.clock:
            sources_by_row[_get_row_key(source)].append(source)
    outages_by_camera: defaultdict[str, list[Json]] = defaultdict(list)
    for outage in snapshot.outages:
        outages_by_camera[outage.camera].append(
            {"kind": outage.kind, "start": outage.since, "end": outage.until, "cause": outage.cause}
        )
    row_counts = Counter(sources[0].camera for sources in sources_by_row.values())
    rows = []
    for key, sources in sources_by_row.items():
        sources.sort(key=_get_start_timestamp)
        first_source = sources[0]
        camera = first_source.camera
        has_clock = first_source.clock is not None
        window = snapshot.window if has_clock else TimeWindow()
        still_name = get_still_name(camera)
        rows.append(
            {
                "key": key,
                "camera": camera,
                # Files such as a/clip.mp4 and b/clip.mp4 have the same camera name.
                "name": camera if has_clock or row_counts[camera] == 1 else first_source.name,
                "hasClock": has_clock,
                "isComplete": not has_clock and first_source.state == "finished",
                "utcOffsets": _list_utc_offsets(sources),
                "spans": [
                    [_clamp_time(t, window) for t in span]
                    for span in _merge_analyzed_spans(sources)
                ],
                "isStreaming": sources[-1].path is None and sources[-1].state == "reading",
                "outages": outages_by_camera[camera] if has_clock else [],
                "stillImage": still_name if (snapshot.directory / still_name).exists() else None,
            }
        )
    cameras_with_rows = {row["camera"] for row in rows if row["hasClock"]}
    return rows + [
        {
            "key": f"camera:{camera}",
            "camera": camera,
            "name": camera,
            "hasClock": True,
            "isComplete": False,
            "utcOffsets": [(outages[0]["start"], snapshot.utc_offset or 0)],
            "spans": [],
            "outages": outages,
            "stillImage": None,
        }
        for camera, outages in outages_by_camera.items()
        if outages and camera not in cameras_with_rows  # It has never connected.
    ]


def _clamp_time(timestamp: float, window: TimeWindow) -> float:
    return min(max(timestamp, window.start), window.end)


def _merge_analyzed_spans(sorted_sources: Iterable[StoredSource]) -> list[list[float]]:
    """Return the `[start, end]` intervals, in seconds, of which the footage has been read."""
    spans: list[list[float]] = []
    for source in sorted_sources:
        start = _get_start_timestamp(source)
        if spans and start - spans[-1][1] < _MAX_SPAN_GAP_SECONDS:
            spans[-1][1] = max(spans[-1][1], start + source.seconds)
        else:
            spans.append([start, start + source.seconds])
    return spans


def _list_utc_offsets(sorted_sources: Iterable[StoredSource]) -> list[tuple[float, float]]:
    """Return `(timestamp, utc_offset_seconds)` for the first source and each change of offset."""
    changes: list[tuple[float, float]] = []
    for source in sorted_sources:
        utc_offset = source.utc_offset_seconds
        if utc_offset is not None and (not changes or changes[-1][1] != utc_offset):
            changes.append((_get_start_timestamp(source), utc_offset))
    return changes


def _get_start_timestamp(source: StoredSource) -> float:
    """Unix seconds, or 0 for a source without a clock."""
    return source.timestamp or 0.0
