"""Giving each review to the most similar detection once a source has been read again.

An event takes over an earlier event's ID when it is first stored, before the later events are
known. If two people overlap, the first can thus receive the review of the second.
"""

from dataclasses import dataclass

from nightmoves.events.event import Event, compute_event_similarity
from nightmoves.store.database import Database, Row
from nightmoves.store.events import decode_detection

_DETECTION_COLUMNS = ("visit_id", "timestamp", "detection", "media", "stale", "excerpt_pending")


@dataclass
class _Candidate:
    event_id: str
    reviewed: Event | None
    """The detection that the user saw; None for an unprotected event."""
    detected: Event | None
    """None if the latest reading has matched no detection to this ID."""
    row: Row

    def compute_similarity(self, detected: Event | None) -> float:
        if self.reviewed is None or detected is None:
            return 0.0
        return compute_event_similarity(self.reviewed, detected)

    def compute_swap_gain(self, other: _Candidate) -> float:
        """How much the total similarity rises if the two exchange their detections."""
        if other.reviewed and not other.compute_similarity(self.detected):
            return 0.0  # the other review would be left with an unrelated detection
        before = self.compute_similarity(self.detected) + other.compute_similarity(other.detected)
        after = self.compute_similarity(other.detected) + other.compute_similarity(self.detected)
        return after - before


def remember_reviewed_detections(database: Database, source_id: str) -> None:
    """Call before a reading. An interrupted reading's values are kept."""
    sql = """UPDATE events SET previous_detection = coalesce(previous_detection, detection)
        WHERE source_id = ? AND protected"""
    database.execute_sql(sql, source_id)


def rematch_reviews(database: Database, source_id: str, revision: int) -> None:
    """Swap detections between IDs wherever that makes the reviews fit better."""
    sql = "SELECT 1 FROM events WHERE source_id = ? AND previous_detection IS NOT NULL LIMIT 1"
    if not database.execute_sql(sql, source_id):
        return
    sql = """SELECT * FROM events WHERE source_id = ?
        AND (previous_detection IS NOT NULL OR NOT (protected OR stale)) ORDER BY rowid"""
    candidates = [*map(_decode_candidate, database.execute_sql(sql, source_id))]
    for candidate in candidates:
        if candidate.reviewed is None:
            continue
        others = [other for other in candidates if candidate.compute_similarity(other.detected)]
        best = max(others, key=candidate.compute_swap_gain, default=candidate)
        if best is not candidate and candidate.compute_swap_gain(best) > 0:
            candidate.detected, best.detected = best.detected, candidate.detected
            candidate.row, best.row = best.row, candidate.row
    for candidate in candidates:
        if candidate.row["id"] != candidate.event_id:
            columns = {name: candidate.row[name] for name in _DETECTION_COLUMNS}
            database.update_row("events", candidate.event_id, **columns, changed_revision=revision)
    sql = "UPDATE events SET previous_detection = NULL WHERE source_id = ?"
    database.execute_sql(sql, source_id)


def _decode_candidate(row: Row) -> _Candidate:
    previous_detection = row["previous_detection"]
    return _Candidate(
        event_id=row["id"],
        reviewed=decode_detection(previous_detection) if previous_detection else None,
        detected=None if row["stale"] else decode_detection(row["detection"]),
        row=row,
    )
