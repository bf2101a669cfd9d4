"""Stored events: what a scan detected, and how the user reviewed it."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime, timedelta
from itertools import batched
from typing import Any, Literal

from nightmoves.core.errors import UsageError
from nightmoves.core.geometry import Box
from nightmoves.core.storage import compute_digest
from nightmoves.events.event import Event, compute_event_similarity, format_clock
from nightmoves.store.database import Database, Row
from nightmoves.store.deletions import MEDIA_DIRECTORY as MEDIA_DIRECTORY
from nightmoves.store.deletions import DeletionQueue
from nightmoves.store.timestamps import infer_utc_offset

Verdict = Literal["confirmed", "corrected", "dismissed", "removed"]
"""`dismissed` means that nothing happened; `removed` only that its row left events.csv."""

_DELETION_BATCH_SIZE = 25  # its changes must fit the preallocated journal
_READ_BATCH_SIZE = 1000
_DETECTED_FIELDS = ("start", "end", "label", "score", "sure", "track", "box", "clock", "down")
_SELECT_EVENTS_SQL = """SELECT events.*, sources.name, sources.camera
    FROM events JOIN sources ON sources.id = events.source_id"""


@dataclass(frozen=True)
class Media:
    """An event's files, relative to the store's directory. Stored as JSON under these names."""

    thumbnail: str | None = None
    excerpt: str | None = None
    """The whole frame around the event, brightened."""
    original: str | None = None
    """The same frames as recorded."""
    start: float | None = None
    """The source time at which `excerpt` and `original` begin; None if they show only a crop."""
    clip: str | None = None
    """The crop that the model saw, as recorded, for training."""
    path: list[tuple[float, int, int, int, int]] = field(default_factory=list)
    """The actor's trajectory, as (source time, x, y, width, height)."""

    @property
    def files(self) -> set[str]:
        return {name for name in (self.thumbnail, self.excerpt, self.original, self.clip) if name}

    def subtract_offset(self, offset: float) -> Media:
        """Return a copy whose times are relative to `offset` seconds."""
        start = None if self.start is None else round(self.start - offset, 3)
        path = [(round(time - offset, 2), x, y, w, h) for time, x, y, w, h in self.path]
        return replace(self, start=start, path=path)


@dataclass(frozen=True)
class StoredEvent:
    event: Event
    """With the user's corrections."""
    detected: Event
    """Without corrections."""
    source_id: str
    visit_id: str
    timestamp: float | None
    """The corrected start in Unix seconds; None if the source has no clock."""
    media: Media
    verdict: Verdict | None
    kept: bool
    notes: dict[str, str]
    """The cells in columns that the user added to events.csv."""
    is_excerpt_pending: bool
    changed_revision: int
    reviewed_revision: int
    """The revision of the latest review; 0 if there was none."""
    listed_revision: int | None
    """The revision since which events.csv has had a row for the event."""

    @property
    def id(self) -> str:
        return self.event.id or ""

    @property
    def detected_timestamp(self) -> float | None:
        """`timestamp` without a correction. Queries by time use it."""
        shift_seconds = self.event.start - self.detected.start
        return None if self.timestamp is None else self.timestamp - shift_seconds

    @property
    def is_visible(self) -> bool:
        return self.verdict not in ("dismissed", "removed")

    @property
    def utc_offset_seconds(self) -> int | None:
        """Of `event.clock`, in the time zone of the scan."""
        if self.timestamp is None or self.event.clock is None:
            return None
        return infer_utc_offset(datetime.fromisoformat(self.event.clock), self.timestamp)


def compute_event_id(source_id: str, event: Event) -> str:
    """The ID begins with a letter, so that a spreadsheet does not parse it as a number."""
    return "v" + compute_digest((source_id, event.start, *map(int, event.box)))[:11]


class EventRepository:
    """An event is *protected* from deletion if the user reviewed, kept or annotated it."""

    def __init__(self, database: Database, deletions: DeletionQueue) -> None:
        self._database = database
        self._deletions = deletions

    def resolve_event_id(self, source_id: str, event: Event) -> str:
        """The ID of the most similar event of an earlier reading, or else an unused ID.

        An event that is already stored for the current reading resolves to its own ID.
        """
        similarities = {
            stored.id: compute_event_similarity(stored.detected, event)
            for stored in self._query_events("source_id = ? AND stale", source_id)
        }
        if any(similarities.values()):
            return max(similarities, key=similarities.__getitem__)
        event_id = compute_event_id(source_id, event)
        while (occupant := self.find_event(event_id)) and (
            (occupant.detected.track, occupant.detected.start) != (event.track, event.start)
        ):
            event_id = compute_event_id(event_id, event)
        return event_id

    def upsert_event(
        self,
        source_id: str,
        event: Event,
        media: Media | None = None,
        *,
        visit_id: str | None = None,
        is_excerpt_pending: bool | None = None,
    ) -> StoredEvent:
        """Idempotent upsert by `event.id`, or else by `resolve_event_id`. It keeps the review.

        The event's times are relative to the source. `visit_id` is required if a track can span
        several sources. `media=None` and `is_excerpt_pending=None` keep the stored values.
        """
        with self._database.begin_revision() as revision:
            event_id = event.id or self.resolve_event_id(source_id, event)
            sql = "SELECT timestamp + ? AS timestamp FROM sources WHERE id = ?"
            columns = {
                "visit_id": visit_id or f"{source_id}-{event.track}",
                "timestamp": self._database.execute_sql(sql, event.start, source_id)[0][
                    "timestamp"
                ],
                "detection": encode_detection(event),
                "stale": False,
                "changed_revision": revision,
            }
            if is_excerpt_pending is not None:
                columns["excerpt_pending"] = is_excerpt_pending
            new_row = {"id": event_id, "source_id": source_id, "media": "{}", **columns}
            if not self._database.insert_row("events", new_row):
                self._database.update_row("events", event_id, **columns)
            if media is not None:
                self._replace_media(self[event_id], media)
            return self[event_id]

    def attach_media(
        self, event_id: str, media: Media, *, is_excerpt_pending: bool = False
    ) -> None:
        """Replace the event's media, and delete the files that no event refers to any more."""
        with self._database.begin_revision() as revision:
            if (stored := self.find_event(event_id)) is None:
                self._deletions.queue_files(media.files)
                return
            self._replace_media(stored, media)
            self._database.update_row(
                "events", event_id, excerpt_pending=is_excerpt_pending, changed_revision=revision
            )

    def clear_pending_excerpts(self) -> None:
        """For a writer that starts or stops: no pending excerpt can arrive any more."""
        if self._database.execute_sql("SELECT 1 FROM events WHERE excerpt_pending LIMIT 1"):
            sql = (
                "UPDATE events SET excerpt_pending = 0, changed_revision = ? WHERE excerpt_pending"
            )
            with self._database.begin_revision() as revision:
                self._database.execute_sql(sql, revision)

    def review_event(
        self, event_id: str, verdict: Verdict | None, **correction: Any
    ) -> StoredEvent:
        """Merge `correction` (`label`, `start`, `end`, `box`) into the earlier corrections.

        `verdict=None` erases the verdict and all corrections.
        """
        with self._database.begin_revision() as revision:
            # Pin the label, so that a scan with another model cannot change what was reviewed.
            pinned_label = {"label": self[event_id].event.label}
            sql = "SELECT correction FROM events WHERE id = ?"
            previous = json.loads(self._database.execute_sql(sql, event_id)[0]["correction"])
            self._database.update_row(
                "events",
                event_id,
                verdict=verdict,
                correction=json.dumps(previous | pinned_label | correction if verdict else {}),
                changed_revision=revision,
                reviewed_revision=revision,
            )
            return self[event_id]

    def set_kept(self, event_id: str, *, kept: bool = True) -> StoredEvent:
        """Protect the event from deletion, independently of its review."""
        with self._database.begin_revision() as revision:
            self._database.update_row("events", event_id, kept=kept, changed_revision=revision)
            return self[event_id]

    def set_notes(self, event_id: str, notes: Mapping[str, str]) -> None:
        with self._database.begin_revision() as revision:
            self._database.update_row(
                "events", event_id, notes=json.dumps(notes), changed_revision=revision
            )

    def find_event(self, event_id: str) -> StoredEvent | None:
        return next(iter(self._query_events("events.id = ?", event_id)), None)

    def __getitem__(self, event_id: str) -> StoredEvent:
        if stored := self.find_event(event_id):
            return stored
        raise UsageError(f"there is no event with the id {event_id}")

    def __len__(self) -> int:
        return self._database.execute_sql("SELECT count(*) AS count FROM events")[0]["count"]

    @property
    def latest_revision(self) -> int:
        """The revision at which an event was last added or changed."""
        sql = "SELECT max(changed_revision) AS revision FROM events"
        return self._database.execute_sql(sql)[0]["revision"] or 0

    @property
    def deletion_count(self) -> int:
        """Rises whenever events are deleted."""
        return self._database.get_setting("deleted_events", 0)

    def list_events(self, *, changed_after: int = -1) -> list[StoredEvent]:
        """The events that changed after that revision, in order of insertion."""
        return self._query_events("changed_revision > ?", changed_after)

    def list_events_between(self, start: float, end: float) -> list[StoredEvent]:
        """The events that began from the Unix time `start` until before `end`."""
        return self._query_events("events.timestamp >= ? AND events.timestamp < ?", start, end)

    def list_clockless_events(self) -> list[StoredEvent]:
        return self._query_events("events.timestamp IS NULL")

    def count_events_between(self, start: float, end: float) -> int:
        """Events without a clock count too."""
        sql = """SELECT count(*) + (SELECT count(*) FROM events WHERE timestamp IS NULL) AS count
            FROM events WHERE timestamp >= ? AND timestamp < ?"""
        return self._database.execute_sql(sql, start, end)[0]["count"]

    def find_window_start(self, count: int, end: float) -> float:
        """The Unix time at which the last `count` events before `end` begin; -inf for all."""
        sql = "SELECT timestamp FROM events WHERE timestamp < ? ORDER BY 1 DESC LIMIT 2 OFFSET ?"
        rows = self._database.execute_sql(sql, end, count - 1)
        return rows[0]["timestamp"] if rows[1:] else -math.inf

    def iter_source_batches(self, source_id: str) -> Iterator[list[StoredEvent]]:
        """The source's events in order of insertion. No batch locks the database for long."""
        sql = "SELECT json_group_array(rowid) AS row_ids FROM events WHERE source_id = ?"
        row_ids = sorted(json.loads(self._database.execute_sql(sql, source_id)[0]["row_ids"]))
        condition = "events.rowid IN (SELECT value FROM json_each(?))"
        for batch in batched(row_ids, _READ_BATCH_SIZE, strict=False):
            yield self._query_events(condition, json.dumps(batch))

    def list_protected_events(self) -> list[StoredEvent]:
        return self._query_events("protected")

    def list_source_events(self, source_id: str) -> list[StoredEvent]:
        return self._query_events("source_id = ?", source_id)

    def list_reviewed_labels(self) -> list[str]:
        sql = """SELECT DISTINCT json_extract(correction, '$.label') AS label
            FROM events WHERE protected AND verdict IS NOT NULL"""
        return [row["label"] for row in self._database.execute_sql(sql)]

    def list_deletable_events(
        self, *, before: float, limit: int = _DELETION_BATCH_SIZE
    ) -> list[StoredEvent]:
        """The oldest unprotected events that started before the Unix time `before`."""
        sql = f"""{_SELECT_EVENTS_SQL} WHERE events.timestamp < ? AND NOT protected
            ORDER BY events.timestamp LIMIT ?"""
        return [*map(_decode_event, self._database.execute_sql(sql, before, limit))]

    def delete_events(self, event_ids: Iterable[str]) -> int:
        """Delete those that are not protected, with their files, and return their number."""
        sql = "DELETE FROM events WHERE id = ? AND NOT protected RETURNING media"
        with self._database.begin_revision():
            rows = [
                row for event_id in event_ids for row in self._database.execute_sql(sql, event_id)
            ]
            self._deletions.queue_files(
                name for row in rows for name in Media(**json.loads(row["media"])).files
            )
            if rows:
                self._database.set_setting("deleted_events", self.deletion_count + len(rows))
        return len(rows)

    def retain_source_media(self, source_id: str) -> None:
        """Cancel the deletion of files that an event of the source still refers to.

        File names derive from the start and the box, so two readings can write the same name.
        """
        if self._deletions.list_queued_files():
            for stored in self.list_source_events(source_id):
                self._deletions.dequeue_files(stored.media.files)

    def _replace_media(self, stored: StoredEvent, media: Media) -> None:
        self._database.update_row("events", stored.id, media=json.dumps(asdict(media)))
        self._deletions.dequeue_files(media.files)
        if replaced_files := stored.media.files - media.files:
            self._deletions.queue_files(replaced_files)
            self.retain_source_media(stored.source_id)

    def _query_events(self, condition: str, *values: object) -> list[StoredEvent]:
        # The plus sign keeps SQLite from scanning the whole table to save the sorting.
        sql = f"{_SELECT_EVENTS_SQL} WHERE {condition} ORDER BY +events.rowid"
        return [*map(_decode_event, self._database.execute_sql(sql, *values))]


def encode_detection(event: Event) -> str:
    return json.dumps({name: getattr(event, name) for name in _DETECTED_FIELDS})


def decode_detection(detection: str) -> Event:
    return Event(video=None, **_decode_fields(detection))


def _decode_fields(fields_json: str) -> dict[str, Any]:
    fields = json.loads(fields_json)
    return fields | {"box": Box(*fields["box"])} if "box" in fields else fields


def _decode_event(row: Row) -> StoredEvent:
    media = Media(**json.loads(row["media"]))
    event = detected = Event(
        video=row["name"],
        excerpt=media.excerpt,
        thumbnail=media.thumbnail,
        id=row["id"],
        camera=row["camera"],
        **_decode_fields(row["detection"]),
    )
    if correction := _decode_fields(row["correction"]):
        event = replace(event, **correction, sure=detected.sure or row["verdict"] != "removed")
    if event.label != detected.label:
        event = replace(event, score=1.0, down=None)
    timestamp = row["timestamp"]
    if timestamp is not None and (shift_seconds := event.start - detected.start):
        if detected.clock:
            # The stored clock is truncated to whole seconds; the timestamp has the fraction.
            shift = timedelta(seconds=timestamp % 1 + shift_seconds)
            clock = datetime.fromisoformat(detected.clock) + shift
            event = replace(event, clock=format_clock(clock))
        timestamp += shift_seconds
    return StoredEvent(
        event=event,
        detected=detected,
        source_id=row["source_id"],
        visit_id=row["visit_id"],
        timestamp=timestamp,
        media=media,
        verdict=row["verdict"],
        kept=bool(row["kept"]),
        notes=json.loads(row["notes"]),
        is_excerpt_pending=bool(row["excerpt_pending"]),
        changed_revision=row["changed_revision"],
        reviewed_revision=row["reviewed_revision"],
        listed_revision=row["listed_revision"],
    )
