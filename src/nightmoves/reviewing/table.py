"""`events.csv`, the one view that may be edited.

Each row carries its event's ID and the revision at which the table was written, so that
`table_merge` can tell an edited row from an outdated one.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from nightmoves.core.errors import DatasetError
from nightmoves.core.geometry import Box
from nightmoves.core.log import log_warning
from nightmoves.core.storage import compute_digest, compute_file_digest, get_file_age_seconds
from nightmoves.report.tables import format_csv
from nightmoves.reviewing.table_merge import merge_table
from nightmoves.store import Store
from nightmoves.store.events import StoredEvent
from nightmoves.store.sources import StoredSource

TABLE_FILE = "events.csv"
_FIELDS_BEFORE_BOX = ("start", "end", "label", "score", "sure", "track")
_FIELDS_AFTER_BOX = ("clock", "camera", "down", "id")
_COLUMNS = ("video", *_FIELDS_BEFORE_BOX, *Box._fields, *_FIELDS_AFTER_BOX, "revision")
_SAVE_DURATION_SECONDS = 1.0  # a file modified more recently may be only partly written
_STATE_SETTING = "table"
"""Holds `file` and `contents`, the digests of the file and of its cells, and its `revision`."""


class TableWriter:
    """Writes the table as it is at `revision`, in batches, to `file`. Only one may exist at a time.

    Paths are absolute, so that `dataset build` finds the footage wherever the table is moved.
    """

    def __init__(
        self, store: Store, file: TextIO, revision: int, note_columns: Sequence[str]
    ) -> None:
        self._store, self._file, self._revision = store, file, revision
        self._note_columns = note_columns
        self._previous_revision = store.database.get_setting(_STATE_SETTING, {}).get("revision", -1)
        self._contents_digest = compute_digest(note_columns)
        file.write(format_csv([[*_COLUMNS, *note_columns]]))

    def write_rows(
        self,
        source: StoredSource,
        listed_events: Sequence[StoredEvent],
        omitted_events: Sequence[StoredEvent],
    ) -> None:
        rows = [
            (
                [
                    source.path or source.name,
                    *(getattr(stored.event, name) for name in _FIELDS_BEFORE_BOX),
                    *stored.event.box,
                    *(getattr(stored.event, name) for name in _FIELDS_AFTER_BOX),
                ],
                [stored.notes.get(column) for column in self._note_columns],
            )
            for stored in listed_events
        ]
        if rows:
            # A verdict that changes no cell still needs a new revision, or edits would conflict.
            reviewed_revisions = [stored.reviewed_revision for stored in listed_events]
            self._contents_digest = compute_digest(
                (self._contents_digest, rows, reviewed_revisions)
            )
        self._file.write(format_csv([*cells, self._revision, *notes] for cells, notes in rows))
        self._store.snapshots.record_written_rows(
            listed_events, omitted_events, self._revision, self._previous_revision
        )

    def replace_table(self) -> None:
        """Move the file into place, unless the table is the same or has edits to import."""
        self._file.close()
        database, path = self._store.database, self._store.directory / TABLE_FILE
        state = {"contents": self._contents_digest, "revision": self._revision}
        file_digest = compute_file_digest(temporary_path := Path(self._file.name))
        with database.begin_transaction():  # excludes a process that imports the table
            previous_digest = database.get_setting(_STATE_SETTING, {}).get("contents")
            is_current = previous_digest == self._contents_digest and _has_contents(path)
            if not (is_current or is_table_edited(self._store)):
                # This fails first if the database was set aside.
                database.set_setting(_STATE_SETTING, state | {"file": file_digest})
                temporary_path.replace(path.resolve())


def is_table_being_saved(store: Store) -> bool:
    """A partly written table would be read as one whose other rows were deleted."""
    path = store.directory / TABLE_FILE
    return get_file_age_seconds(path) < _SAVE_DURATION_SECONDS


def is_table_edited(store: Store) -> bool:
    path = store.directory / TABLE_FILE
    known_digest = store.database.get_setting(_STATE_SETTING, {}).get("file")
    return _has_contents(path) and compute_file_digest(path) != known_digest


def import_table_edits(store: Store, *, discard_invalid: bool = False) -> None:
    """Store the table's changed, added and deleted rows as reviews, in one transaction.

    An invalid table raises DatasetError, unless `discard_invalid` is set. If any edit is not
    applied, the table is copied before it is overwritten, and a warning names the copy.
    """
    path = store.directory / TABLE_FILE
    with store.database.begin_transaction():
        if not is_table_edited(store):
            return
        file_digest = compute_file_digest(path)
        try:
            rejections = merge_table(store, path, _COLUMNS)
        except DatasetError as error:
            if not discard_invalid:
                raise
            rejections = [str(error)]
        if rejections:
            backup_path = path.with_stem(f"events-unapplied-{file_digest[:8]}")
            shutil.copyfile(path, backup_path)
            message = f"some edits were not applied; your table is kept as {backup_path.name}"
            log_warning(path, "\n".join([message, *rejections]))
        revision = store.database.get_setting(_STATE_SETTING, {}).get("revision", -1)
        store.database.set_setting(_STATE_SETTING, {"file": file_digest, "revision": revision})


def _has_contents(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0
