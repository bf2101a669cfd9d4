"""What each version of events.csv showed, so that edits of an old version can be merged."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass

import msgspec

from nightmoves.core.geometry import Box
from nightmoves.store.database import Database
from nightmoves.store.events import StoredEvent


@dataclass(frozen=True)
class RowSnapshot:
    """The editable cells of one row. Stored as JSON under these field names."""

    start: float
    end: float
    label: str
    box: Box
    notes: dict[str, str]
    reviewed_revision: int
    """The latest review that this version of the table knows of."""

    @classmethod
    def from_stored_event(cls, stored: StoredEvent) -> RowSnapshot:
        event = stored.event
        return cls(
            event.start, event.end, event.label, event.box, stored.notes, stored.reviewed_revision
        )


class SnapshotRepository:
    """A version of the table is identified by the revision at which it was written."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def record_written_rows(
        self,
        listed_events: Iterable[StoredEvent],
        omitted_events: Iterable[StoredEvent],
        revision: int,
        previous_revision: int,
    ) -> None:
        """Record which of a batch of events the table lists, and the rows that have changed.

        The record has no effect on earlier versions, so the table may yet fail to be written.
        """
        with self._database.begin_transaction():
            for stored in listed_events:
                if is_new := stored.listed_revision is None:
                    self._database.update_row("events", stored.id, listed_revision=revision)
                if is_new or stored.changed_revision > previous_revision:
                    snapshot = RowSnapshot.from_stored_event(stored)
                    self._save_snapshot(stored.id, revision, snapshot, imported=False)
            for stored in omitted_events:
                if stored.listed_revision is not None:
                    self._database.update_row("events", stored.id, listed_revision=None)

    def record_imported_row(self, event_id: str, revision: int, snapshot: RowSnapshot) -> None:
        """Make `snapshot` the base for the next save of the same version of the table."""
        self._save_snapshot(event_id, revision, snapshot, imported=True)

    def find_snapshot(self, event_id: str, revision: int) -> RowSnapshot | None:
        """The row as that version of the table was last imported, or else as it was written."""
        sql = """SELECT snapshot FROM row_snapshots
            WHERE event_id = ? AND revision <= ? AND (revision = ? OR NOT imported)
            ORDER BY revision DESC, imported DESC LIMIT 1"""
        rows = self._database.execute_sql(sql, event_id, revision, revision)
        return msgspec.convert(json.loads(rows[0]["snapshot"]), RowSnapshot) if rows else None

    def _save_snapshot(
        self, event_id: str, revision: int, snapshot: RowSnapshot, *, imported: bool
    ) -> None:
        # Selecting from `events` skips an event that retention has deleted meanwhile.
        sql = "REPLACE INTO row_snapshots SELECT id, ?, ?, ? FROM events WHERE id = ?"
        self._database.execute_sql(sql, revision, imported, json.dumps(asdict(snapshot)), event_id)
