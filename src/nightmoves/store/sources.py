"""Stored sources: which files and streams were read, with which settings, and how far."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from nightmoves.core.geometry import Size
from nightmoves.core.storage import compute_digest
from nightmoves.datasets.temporal_annotations import REPLACED_SUFFIX
from nightmoves.events.event import format_clock
from nightmoves.store.database import Database, Row
from nightmoves.store.events import EventRepository, StoredEvent, encode_detection
from nightmoves.store.identity import (
    Fingerprint,
    compute_fingerprint,
    compute_stat_digest,
    compute_url_digest,
    get_head_digest,
    has_file_grown,
)
from nightmoves.store.rematching import rematch_reviews, remember_reviewed_detections
from nightmoves.store.settings import ScanSettings
from nightmoves.store.timestamps import advance_clock, infer_utc_offset

UNKNOWN_CONTENT_DIGEST = "unknown"
"""Of a source that was stored without a digest. Only its file name identifies it."""
_SOURCE_ID_LENGTH = 10


class SourceFile(NamedTuple):
    path: Path
    camera: str
    clock: datetime | None = None


@dataclass(frozen=True)
class StoredSource:
    """One file, or one run on a live stream. The field names are the columns of `sources`."""

    id: str
    name: str
    """As the user gave it, without secrets."""
    camera: str
    path: str | None = None
    """Absolute; None for a stream, and for a file that was replaced by other footage."""
    clock: datetime | None = None
    """The wall time of the first frame. If naive, it is in the time zone of the scan."""
    content_digest: str = ""
    stat_digest: str = ""
    """While this is unchanged, the file need not be fingerprinted again."""
    state: Literal["waiting", "reading", "finished", "failed"] = "waiting"
    seconds: float = 0.0
    """The duration that has been read."""
    width: int = 0
    height: int = 0
    problem: str | None = None
    """The error of a failed source, or a warning about a finished one."""
    timestamp: float | None = None
    """`clock` in Unix seconds. By default it is computed in this process's time zone."""
    size_bytes: int | None = None
    tail_digest: str | None = None
    settings: ScanSettings | None = None
    """None if they were not recorded."""

    def __post_init__(self) -> None:
        if self.clock and self.timestamp is None:
            object.__setattr__(self, "timestamp", self.clock.timestamp())

    @property
    def fingerprint(self) -> Fingerprint:
        return Fingerprint(self.content_digest, self.size_bytes, self.tail_digest)

    @property
    def utc_offset_seconds(self) -> int | None:
        if self.clock is None or self.timestamp is None:
            return None
        return infer_utc_offset(self.clock, self.timestamp)

    def compute_clock(self, offset_seconds: float) -> datetime | None:
        """The wall time `offset_seconds` after the first frame, in the time zone of the scan."""
        if self.clock is None or self.timestamp is None:
            return None
        return advance_clock(self.clock, self.timestamp, offset_seconds)


class SourceRepository:
    def __init__(self, database: Database, events: EventRepository) -> None:
        self._database = database
        self._events = events

    def __getitem__(self, source_id: str) -> StoredSource:
        return self._query_sources("id = ?", source_id)[0]

    def list_sources(self) -> list[StoredSource]:
        return self._query_sources("TRUE")

    def list_sources_between(self, start: float, end: float) -> list[StoredSource]:
        """Those that overlap the Unix times `start` to `end`, and those without a clock."""
        condition = "(timestamp + seconds >= ? AND timestamp < ?) OR timestamp + seconds IS NULL"
        return self._query_sources(condition, start, end)

    def list_sources_with_events(self) -> list[StoredSource]:
        return self._query_sources("EXISTS (SELECT 1 FROM events WHERE source_id = sources.id)")

    def list_expired_sources(self, *, before: float) -> list[StoredSource]:
        """Those without events that ended before the Unix time `before`."""
        condition = """timestamp + seconds < ?
            AND NOT EXISTS (SELECT 1 FROM events WHERE source_id = sources.id)"""
        return self._query_sources(condition, before)

    def list_open_streams(self) -> list[StoredSource]:
        return self._query_sources("path IS NULL AND state = 'reading'")

    def find_end_timestamp(self, offset: int, *, before: float) -> float:
        """The end of the latest source before `before`, after `offset` later ones; else -inf."""
        sql = """SELECT timestamp + seconds AS until FROM sources WHERE timestamp + seconds < ?
            ORDER BY timestamp + seconds DESC LIMIT 1 OFFSET ?"""
        rows = self._database.execute_sql(sql, before, offset)
        return rows[0]["until"] if rows else -math.inf

    def has_camera(self, camera: str) -> bool:
        sql = "SELECT 1 FROM sources WHERE camera = ? LIMIT 1"
        return bool(self._database.execute_sql(sql, camera))

    def find_first_timestamp(self, camera: str) -> float | None:
        """The Unix time at which the camera's earliest source starts."""
        sql = "SELECT min(timestamp) AS timestamp FROM sources WHERE camera = ?"
        return self._database.execute_sql(sql, camera)[0]["timestamp"]

    def find_latest_settings(self) -> ScanSettings | None:
        """The settings of the most recently added source that has any."""
        sources = self._query_sources(
            "rowid = (SELECT max(rowid) FROM sources WHERE settings IS NOT NULL)"
        )
        return sources[0].settings if sources else None

    def is_file_finished(self, path: Path, camera: str) -> bool:
        """Whether `path` was read to its end for `camera`, and has not been written since."""
        return any(source.camera == camera for source in self._find_finished(path))

    def add_stream(
        self,
        name: str,
        camera: str,
        clock: datetime | None,
        settings: ScanSettings | None = None,
        *,
        key: str | None = None,
        first_frame_digest: str | None = None,
    ) -> StoredSource:
        """Add a source for a stream whose first frame is at `clock`. `name` holds no secret.

        For a finite file behind a URL, `key` is the URL. The same `key` and `first_frame_digest`
        give the same source again, so that its events are not duplicated.
        """
        with self._database.begin_revision():
            sql = """DELETE FROM sources WHERE name = ? AND state = 'failed' AND NOT width
                AND NOT EXISTS (SELECT 1 FROM events WHERE source_id = sources.id)"""
            self._database.execute_sql(sql, name)
            if key is None:
                source_id = self._generate_unused_id((name, camera, clock))
            else:
                identity = compute_url_digest(key), first_frame_digest
                source_id = compute_digest(identity)[:_SOURCE_ID_LENGTH]
            return self.save_source(
                StoredSource(
                    source_id, name, camera, clock=clock, state="reading", settings=settings
                )
            )

    def add_files(
        self,
        files: Sequence[SourceFile],
        settings: ScanSettings | None = None,
        *,
        by_camera: bool = False,
    ) -> list[StoredSource]:
        """Return each file's source. One whose state is `finished` need not be read again.

        A moved, renamed or copied file keeps its source, but copies in one call get one each.
        A source with other `settings` becomes `waiting`. `by_camera` is for a recorder's
        directory: no camera takes over another's source, and finished files stay finished.
        """
        new_sources = [self._inspect_file(file, settings) for file in files]
        with self._database.begin_revision():
            matches = self._match_sources(new_sources, by_camera=by_camera)
            sources = [
                self._merge_source(matches.get(index), new, compare_settings=not by_camera)
                for index, new in enumerate(new_sources)
            ]
            source_ids = {source.id for source in sources}
            for new in sources:
                for old in self._query_sources("path = ?", new.path):
                    if old.id not in source_ids and (old.camera == new.camera or not by_camera):
                        self._detach_source(old)
        return sources

    def describe_new_file(
        self, file: SourceFile, settings: ScanSettings | None
    ) -> StoredSource | None:
        """Return an unsaved source, or None if `add_files` might match the file to a stored one."""
        new = self._inspect_file(file, settings)
        condition = "path = ? OR content_digest IN (?, ?)"
        if self._query_sources(condition, new.path, new.content_digest, UNKNOWN_CONTENT_DIGEST):
            return None
        return replace(new, id=self._generate_unused_id((new.content_digest, new.path, new.camera)))

    def begin_reading(self, source_id: str) -> None:
        """Mark the events of earlier readings as stale. They stay until `finish_reading`."""
        with self._database.begin_revision():
            self._database.update_row(
                "sources", source_id, state="reading", seconds=0, problem=None
            )
            self._database.execute_sql("UPDATE events SET stale = 1 WHERE source_id = ?", source_id)
            remember_reviewed_detections(self._database, source_id)

    def update_progress(self, source_id: str, seconds: float, size: Size) -> None:
        """Record the duration that has been read. The page shows later times as not watched."""
        with self._database.begin_revision():
            self._database.update_row(
                "sources", source_id, seconds=seconds, width=size[0], height=size[1]
            )

    def finish_reading(self, source_id: str, warning: str | None = None) -> list[StoredEvent]:
        """Delete the events that were not detected again, and return the protected ones of them."""
        with self._database.begin_revision() as revision:
            self._database.update_row("sources", source_id, state="finished", problem=warning)
            rematch_reviews(self._database, source_id, revision)
            sql = "SELECT id FROM events WHERE source_id = ? AND stale ORDER BY rowid"
            stale_ids = [row["id"] for row in self._database.execute_sql(sql, source_id)]
            if self._events.delete_events(stale_ids):
                self._events.retain_source_media(source_id)
            protected_events = filter(None, map(self._events.find_event, stale_ids))
            return [self._update_event_clock(stored, revision) for stored in protected_events]

    def record_failure(self, source_id: str, error: str) -> None:
        with self._database.begin_revision():
            self._database.update_row("sources", source_id, state="failed", problem=error)

    def delete_source(self, source_id: str) -> bool:
        """Delete its unprotected events. If none is left, delete the source and return True."""
        with self._database.begin_revision():
            event_ids = [stored.id for stored in self._events.list_source_events(source_id)]
            is_empty = self._events.delete_events(event_ids) == len(event_ids)
            if is_empty:
                self._database.execute_sql("DELETE FROM sources WHERE id = ?", source_id)
        return is_empty

    def save_source(self, source: StoredSource) -> StoredSource:
        """Idempotent upsert by source ID."""
        row = asdict(source)
        row["clock"] = source.clock and source.clock.isoformat()
        row["settings"] = source.settings and json.dumps(row["settings"])
        with self._database.begin_revision():
            if not self._database.insert_row("sources", row):
                self._database.update_row("sources", **row)
        return source

    def _inspect_file(self, file: SourceFile, settings: ScanSettings | None) -> StoredSource:
        stat_digest = compute_stat_digest(file.path)
        cached = [old.fingerprint for old in self._find_finished(file.path) if old.tail_digest]
        return StoredSource(
            id="",
            name=str(file.path),
            camera=file.camera,
            path=str(file.path.resolve()),
            clock=file.clock,
            stat_digest=stat_digest,
            settings=settings,
            **(cached[0] if cached else compute_fingerprint(file.path))._asdict(),
        )

    def _find_finished(self, path: Path) -> list[StoredSource]:
        condition = "path = ? AND stat_digest = ? AND state = 'finished'"
        return self._query_sources(condition, str(path.resolve()), compute_stat_digest(path))

    def _match_sources(
        self, new_sources: Sequence[StoredSource], *, by_camera: bool
    ) -> dict[int, StoredSource]:
        """Match indices of `new_sources` one-to-one with stored sources, best evidence first."""
        matches: dict[int, StoredSource] = {}
        matched_ids: set[str] = set()
        for find_candidates in (self._find_unchanged, self._find_moved, self._find_rewritten):
            for index, new in enumerate(new_sources):
                for old in () if index in matches else find_candidates(new):
                    if old.id not in matched_ids and (old.camera == new.camera or not by_camera):
                        matches[index] = old
                        matched_ids.add(old.id)
                        break
        return matches

    def _find_unchanged(self, new: StoredSource) -> list[StoredSource]:
        condition = "path = ? AND content_digest = ? AND content_digest != ''"
        return self._query_sources(condition, new.path, new.content_digest)

    def _find_moved(self, new: StoredSource) -> list[StoredSource]:
        """Sources with the same content that have left their path, or have the same clock."""
        condition = "content_digest = ? AND content_digest != ''"
        return [
            old
            for old in self._query_sources(condition, new.content_digest)
            if (old.path is not None and compute_stat_digest(Path(old.path)) != old.stat_digest)
            or (old.clock == new.clock and old.state != "failed")
        ]

    def _find_rewritten(self, new: StoredSource) -> list[StoredSource]:
        """Earlier versions of the same recording, and digestless sources of the same file name."""
        earlier_versions = [
            old
            for old in self._query_sources("path = ?", new.path)
            if _is_same_recording(old, new) or not (old.content_digest or self._has_events(old))
        ]
        file_name = Path(new.name).name
        condition = "content_digest = ? AND instr(name, ?)"
        return earlier_versions + [
            old
            for old in self._query_sources(condition, UNKNOWN_CONTENT_DIGEST, file_name)
            if old.path and Path(old.name).name == file_name and not Path(old.path).exists()
        ]

    def _merge_source(
        self, old: StoredSource | None, new: StoredSource, *, compare_settings: bool
    ) -> StoredSource:
        if old is None:
            source_id = self._generate_unused_id(new.content_digest or new.path)
            return self.save_source(replace(new, id=source_id))
        merged = replace(
            old,
            name=new.name,
            camera=new.camera,
            path=new.path,
            stat_digest=new.stat_digest,
            **(new if new.content_digest else old).fingerprint._asdict(),
        )
        is_current = (
            old.state == "finished"
            and bool(new.content_digest)
            and (old.content_digest, old.clock) == (new.content_digest, new.clock)
        )
        has_same_settings = new.settings is None or new.settings.is_equivalent(old.settings)
        if is_current and has_same_settings:  # the model directory may have moved
            merged = replace(merged, settings=new.settings or old.settings)
        elif not is_current or compare_settings:
            merged = replace(
                merged,
                state="waiting",
                clock=new.clock,
                timestamp=new.timestamp,
                settings=new.settings or old.settings,
            )
        return self.save_source(merged)

    def _detach_source(self, old: StoredSource) -> None:
        """Keep the events and the watched time of a source whose path now holds other footage."""
        if self._has_events(old) or (old.clock and old.seconds):
            name = old.name + REPLACED_SUFFIX
            self.save_source(replace(old, name=name, path=None, state="finished"))
        else:
            self.delete_source(old.id)

    def _update_event_clock(self, stored: StoredEvent, revision: int) -> StoredEvent:
        """Recompute the time of an earlier reading's event, as the source's clock may be new."""
        source = self[stored.source_id]
        start = stored.detected.start
        detected = replace(stored.detected, clock=format_clock(source.compute_clock(start)))
        self._database.update_row(
            "events",
            stored.id,
            timestamp=None if source.timestamp is None else source.timestamp + start,
            detection=encode_detection(detected),
            changed_revision=revision,
        )
        return self._events[stored.id]

    def _has_events(self, source: StoredSource) -> bool:
        sql = "SELECT 1 FROM events WHERE source_id = ? LIMIT 1"
        return bool(self._database.execute_sql(sql, source.id))

    def _generate_unused_id(self, identity: object) -> str:
        source_ids = (compute_digest((identity, index))[:_SOURCE_ID_LENGTH] for index in count())
        return next(
            source_id for source_id in source_ids if not self._query_sources("id = ?", source_id)
        )

    def _query_sources(self, condition: str, *values: object) -> list[StoredSource]:
        sql = f"SELECT * FROM sources WHERE {condition} ORDER BY +rowid"
        return [*map(_decode_source, self._database.execute_sql(sql, *values))]


def _is_same_recording(old: StoredSource, new: StoredSource) -> bool:
    """Whether `new`, which has the path of `old`, continues it rather than replaces it."""
    path = Path(new.name)
    if not new.content_digest:  # a file that is unreadable for now, as opposed to a pipe
        return bool(old.content_digest) and (path.is_file() or not path.exists())
    if old.content_digest == UNKNOWN_CONTENT_DIGEST:
        return True
    if old.size_bytes is not None and has_file_grown(path, old.size_bytes, old.tail_digest):
        return True
    # A recorder may fill a preallocated file. A shared header alone is no proof, though.
    has_same_head = get_head_digest(old.content_digest) == get_head_digest(new.content_digest)
    return has_same_head and old.clock is not None and old.clock == new.clock


def _decode_source(row: Row) -> StoredSource:
    row["clock"] = row["clock"] and datetime.fromisoformat(row["clock"])
    row["settings"] = row["settings"] and msgspec.convert(json.loads(row["settings"]), ScanSettings)
    return StoredSource(**row)
