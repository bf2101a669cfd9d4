"""A three-way merge of an edited `events.csv` into the store.

A cell is an edit only if it differs from what that version of the table showed. If the event has
been reviewed since that version was written, the review wins and the edit is reported.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from statistics import multimode
from typing import Any

from nightmoves.core.errors import DatasetError
from nightmoves.core.geometry import Box
from nightmoves.core.labels import GENERIC_LABELS, find_canonical_label
from nightmoves.core.storage import compute_digest
from nightmoves.datasets.lists import is_video_name
from nightmoves.datasets.tables import Table, TableRow, parse_integer, read_table, unescape_formula
from nightmoves.datasets.temporal_annotations import TimedLabel, TimedLabelParser
from nightmoves.events.event import Event, format_clock
from nightmoves.store import Store
from nightmoves.store.events import StoredEvent, Verdict
from nightmoves.store.snapshots import RowSnapshot
from nightmoves.store.sources import StoredSource

_TIME_TOLERANCE_SECONDS = 0.051  # a spreadsheet may save times rounded to one decimal
_MIN_DURATION_SECONDS = 1e-3  # avoids a division by zero
_MIN_ADDED_ROW_OVERLAP_FRACTION = 0.5
_ADDED_TRACK = 0
"""The track of events that the user added. Detected tracks count from 1."""
_UNKNOWN_REVISION = 0
"""A table without revisions is treated as older than every review."""
_ID_OR_STREAM_PATTERN = re.compile(r"v[0-9a-f]{11}|\w+://.*|camera:.*")


def merge_table(store: Store, path: Path, standard_columns: Collection[str]) -> list[str]:
    """Apply the table's edits, and return a message for each that conflicts with a newer review.

    Columns other than `standard_columns` become notes. An invalid table raises DatasetError
    before anything is changed.
    """
    table = read_table(path, _is_data_row, lambda line: re.split("[,;\t]", line))
    matcher = _RowMatcher(store, table)
    matches = matcher.match_rows()
    merger = _EditMerger(store, _read_revision(table, store.database.revision))
    for row, values, target in matches:
        notes = _read_notes(table, row, standard_columns)
        if isinstance(target, StoredSource):
            merger.add_event(target, values, notes)
        elif target:
            merger.update_event(target, values, notes, row.line_number)
    for stored in matcher.unmatched_events.values():
        merger.remove_event(stored)
    return merger.conflicts


class _RowMatcher:
    """Finds the event that each row describes, or the source to which it adds one."""

    def __init__(self, store: Store, table: Table) -> None:
        self._table = table
        self._parser = TimedLabelParser(table)
        self._has_id_column = table.find_column(["id"]) is not None
        self._events = {stored.id: stored for stored in store.events.list_events()}
        self.unmatched_events = self._events.copy()
        self._events_by_source: defaultdict[str, list[StoredEvent]] = defaultdict(list)
        for stored in self._events.values():
            self._events_by_source[stored.source_id].append(stored)
        self._sources_by_file_name: defaultdict[str, list[StoredSource]] = defaultdict(list)
        for source in store.sources.list_sources():
            self._sources_by_file_name[PureWindowsPath(source.name).name].append(source)
        event_labels = sorted({stored.event.label for stored in self._events.values()})
        self._labels = [*store.database.get_setting("labels", []), *GENERIC_LABELS, *event_labels]

    def match_rows(self) -> list[tuple[TableRow, TimedLabel, StoredEvent | StoredSource | None]]:
        matches = []
        errors = []
        # Rows with an ID come first, so that no other row is matched to their events.
        for row in sorted(self._table.rows, key=lambda row: not _get_cell(self._table, row, "id")):
            try:
                values = self._parser.parse_row(row)
                label = find_canonical_label(self._labels, values.label) or values.label
                values = values._replace(label=label)
                matches.append((row, values, self._match_row(row, values)))
            except ValueError as error:
                errors.append((row.line_number, str(error)))
        self._table.raise_row_errors(sorted(errors))
        return matches

    def _match_row(self, row: TableRow, values: TimedLabel) -> StoredEvent | StoredSource | None:
        """None for the row of a deleted event, and for an unchanged copy of another row."""
        if event_id := _get_cell(self._table, row, "id").lower():
            if event_id in self.unmatched_events:
                return self.unmatched_events.pop(event_id)
            original = self._events.get(event_id)
            if not original or not _compute_corrections(original.event, values):
                return None
        source = self._find_source(row, values.box)
        track = parse_integer(_get_cell(self._table, row, "track"))
        scores = {
            stored.id: self._compute_match_score(stored.event, values, track)
            for stored in self._events_by_source[source.id]
            if stored.id in self.unmatched_events
        }
        if max(scores.values(), default=0) < 1:
            return source
        return self.unmatched_events.pop(max(scores, key=scores.__getitem__))

    def _compute_match_score(self, event: Event, values: TimedLabel, track: int | None) -> float:
        """At least 1 if a row without an ID describes `event`."""
        overlap_seconds = max(min(event.end, values.end) - max(event.start, values.start), 0)
        if self._has_id_column:  # then the row can only be one that an earlier save added
            if event.track != _ADDED_TRACK:
                return 0.0
            duration = max(values.end - values.start, _MIN_DURATION_SECONDS)
            return overlap_seconds / duration / _MIN_ADDED_ROW_OVERLAP_FRACTION
        overlap_fraction = overlap_seconds / max(event.end - event.start, _MIN_DURATION_SECONDS)
        has_same_track = event.track == track and overlap_seconds > 0
        return (event.box == values.box) + has_same_track + overlap_fraction

    def _find_source(self, row: TableRow, box: Box | None) -> StoredSource:
        video = _get_cell(self._table, row, "video")
        sources = self._sources_by_file_name[PureWindowsPath(video).name]
        exact_matches = [source for source in sources if video in (source.path, source.name)]
        suffix_matches = [source for source in sources if video and Path(video).match(source.name)]
        for candidates in (exact_matches, suffix_matches, sources):
            if len(candidates) == 1:
                return candidates[0]
        # All runs on a stream have the same name, so only the box identifies the source.
        for source in sources:
            if any(stored.event.box == box for stored in self._events_by_source[source.id]):
                return source
        raise ValueError(f"{video!r} names no single video of this scan")


class _EditMerger:
    """Applies the rows of the table that was written at `revision`."""

    def __init__(self, store: Store, revision: int) -> None:
        self._store = store
        self._revision = revision
        self.conflicts: list[str] = []

    def add_event(self, source: StoredSource, values: TimedLabel, notes: dict[str, str]) -> None:
        event_id = "v" + compute_digest((source.id, *values))[:11]
        if self._store.events.find_event(event_id):
            return  # an earlier save added it, and the user has corrected it since
        event = Event(
            video=None,
            start=values.start,
            end=values.end,
            label=values.label,
            score=1.0,
            sure=True,
            track=_ADDED_TRACK,
            box=values.box or Box(0, 0, max(source.width, 1), max(source.height, 1)),
            clock=format_clock(source.compute_clock(values.start)),
            id=event_id,
        )
        self._store.events.upsert_event(source.id, event, visit_id=event_id)
        self._store.events.set_notes(event_id, notes)
        stored = self._store.events.review_event(event_id, "corrected")
        self._record_row(event_id, RowSnapshot.from_stored_event(stored))

    def update_event(
        self, stored: StoredEvent, values: TimedLabel, notes: dict[str, str], line_number: int
    ) -> None:
        base = self._get_base(stored)
        edits = _compute_corrections(base, values)
        differences = _compute_corrections(stored.event, values)
        corrections = {name: value for name, value in edits.items() if name in differences}
        is_outdated = self._is_outdated(stored, base)
        saved_row = replace(base, **edits, notes=notes)
        if corrections and is_outdated and stored.verdict:
            self._report_conflict(f"line {line_number}", stored)
        elif corrections or (stored.verdict == "removed" and not is_outdated):
            is_corrected = corrections or _compute_corrections(stored.detected, values)
            verdict: Verdict | None = "corrected" if is_corrected else None
            reviewed = self._store.events.review_event(stored.id, verdict, **corrections)
            saved_row = replace(saved_row, reviewed_revision=reviewed.reviewed_revision)
        if (merged_notes := _merge_notes(base.notes, notes, stored.notes)) != stored.notes:
            self._store.events.set_notes(stored.id, merged_notes)
        if saved_row != base:
            self._record_row(stored.id, saved_row)

    def remove_event(self, stored: StoredEvent) -> None:
        """For an event without a row: hide it, if this version of the table listed it."""
        if not stored.is_visible or stored.listed_revision is None:
            return
        if self._revision != _UNKNOWN_REVISION and stored.listed_revision > self._revision:
            return
        base = self._get_base(stored)
        if self._is_outdated(stored, base) and stored.verdict:
            self._report_conflict("a deleted row", stored)
            return
        removed = self._store.events.review_event(stored.id, "removed")
        self._record_row(stored.id, replace(base, reviewed_revision=removed.reviewed_revision))

    def _get_base(self, stored: StoredEvent) -> RowSnapshot:
        if snapshot := self._store.snapshots.find_snapshot(stored.id, self._revision):
            return snapshot
        if stored.changed_revision > self._revision:  # the best guess is the unreviewed event
            stored = replace(stored, event=stored.detected, notes={}, reviewed_revision=0)
        return RowSnapshot.from_stored_event(stored)

    def _is_outdated(self, stored: StoredEvent, base: RowSnapshot) -> bool:
        """Whether the event was reviewed after the table was written, other than through it."""
        return stored.reviewed_revision > max(self._revision, base.reviewed_revision)

    def _record_row(self, event_id: str, snapshot: RowSnapshot) -> None:
        self._store.snapshots.record_imported_row(event_id, self._revision, snapshot)

    def _report_conflict(self, location: str, stored: StoredEvent) -> None:
        self.conflicts.append(
            f"{location}: event {stored.id} has a newer review "
            f"({stored.event.label}, {stored.verdict})"
        )


def _is_data_row(cells: list[str]) -> bool:
    return any(is_video_name(cell) or _ID_OR_STREAM_PATTERN.fullmatch(cell) for cell in cells)


def _get_cell(table: Table, row: TableRow, column_name: str) -> str:
    column_index = table.find_column([column_name])
    return "" if column_index is None else unescape_formula(row[column_index])


def _read_revision(table: Table, store_revision: int) -> int:
    """The most frequent revision: rows may be pasted from other versions, or auto-incremented."""
    cells = (_get_cell(table, row, "revision") for row in table.rows)
    revisions = [revision for cell in cells if (revision := parse_integer(cell))]
    known_revisions = [revision for revision in revisions if revision <= store_revision]
    if revisions and not known_revisions:
        raise DatasetError(
            f"{table.path} has revision {min(revisions)}, but events.db only {store_revision}, so "
            "it is from another database; move it out of the directory"
        )
    return max(multimode(known_revisions), default=_UNKNOWN_REVISION)


def _read_notes(table: Table, row: TableRow, standard_columns: Collection[str]) -> dict[str, str]:
    return {
        unescape_formula(raw_name): unescape_formula(row[index])
        for index, (name, raw_name) in enumerate(zip(table.header, table.raw_header, strict=True))
        if raw_name and name not in standard_columns and row[index]
    }


def _merge_notes(
    base: dict[str, str], saved: dict[str, str], current: dict[str, str]
) -> dict[str, str]:
    """`current`, with the notes that were changed or cleared between `base` and `saved`."""
    edits = {name: saved.get(name) for name in base | saved if saved.get(name) != base.get(name)}
    return {name: note for name, note in (current | edits).items() if note}


def _compute_corrections(reference: Event | RowSnapshot, values: TimedLabel) -> dict[str, Any]:
    """The fields of `values` that differ from `reference`."""
    corrections: dict[str, Any] = {
        name: getattr(values, name)
        for name in ("start", "end")
        if abs(getattr(values, name) - getattr(reference, name)) > _TIME_TOLERANCE_SECONDS
    }
    if values.box and values.box != reference.box:
        corrections["box"] = values.box
    if values.label != reference.label:
        corrections["label"] = values.label
    return corrections
