"""Format 2, of release 0.2: one set of scan settings per directory, and no source timestamps."""

from bisect import bisect_left
from dataclasses import replace
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from nightmoves.store.database import Database
from nightmoves.store.identity import compute_fingerprint, compute_stat_digest
from nightmoves.store.migrations import format1
from nightmoves.store.settings import ScanSettings
from nightmoves.store.sources import UNKNOWN_CONTENT_DIGEST, SourceRepository, StoredSource
from nightmoves.store.timestamps import infer_utc_offset, is_local_clock


class _ClockSample(NamedTuple):
    """A source's naive clock with its Unix time, which together give the scan's UTC offset."""

    clock: datetime
    timestamp: float


def upgrade_schema(directory: Path, database: Database, sources: SourceRepository) -> None:
    database.execute_script(files(__package__).joinpath("format2.sql").read_text("utf-8"))
    settings = _read_settings(database)
    samples = _read_clock_samples(database)
    for source in sources.list_sources():
        timestamp = _infer_timestamp(source.clock, samples) if source.clock else None
        source = replace(source, timestamp=timestamp, settings=settings)
        sources.save_source(_complete_fingerprint(source, directory))
    sql = "DELETE FROM settings WHERE name IN ('scan', 'model', 'edited_in_table')"
    database.execute_sql(sql)


def _read_settings(database: Database) -> ScanSettings | None:
    """None for the directory of a `watch`, which recorded no settings."""
    if (scan := database.get_setting("scan")) is None:
        return None
    is_bundled = scan["model"] in ("default", "sim")
    return ScanSettings(
        model=scan["model"] if is_bundled else database.get_setting("model", ""),
        model_digest=None if is_bundled else scan["model"],
        classes=None if scan["classes"] == "all" else tuple(scan["classes"]),
        ignore=tuple(tuple(map(int, rectangle)) for rectangle in scan["ignore"]),
        fps=scan["fps"],
        decode=scan.get("decode", "auto"),
    )


def _read_clock_samples(database: Database) -> list[_ClockSample]:
    """Only events stored Unix times. Those that the user added (track 0) used the reader's zone."""
    sql = """SELECT DISTINCT clock,
            round(events.timestamp - json_extract(detection, '$.start'), 3) AS timestamp
        FROM events JOIN sources ON sources.id = source_id
        WHERE clock IS NOT NULL AND events.timestamp IS NOT NULL AND NOT stale
            AND json_extract(detection, '$.track')"""
    samples = (
        _ClockSample(datetime.fromisoformat(row["clock"]), row["timestamp"])
        for row in database.execute_sql(sql)
    )
    return sorted(sample for sample in samples if sample.clock.tzinfo is None)


def _infer_timestamp(clock: datetime, samples: list[_ClockSample]) -> float:
    """Interpret a naive `clock` in the time zone of the sample that is nearest in time."""
    if clock.tzinfo or not samples:
        return clock.timestamp()
    index = bisect_left(samples, clock, key=lambda sample: sample.clock)
    neighbors = samples[max(index - 1, 0) : index + 1]
    nearest = min(neighbors, key=lambda sample: abs(sample.clock - clock))
    if is_local_clock(*nearest):  # the local zone also knows the changes of daylight saving
        return clock.timestamp()
    return clock.replace(tzinfo=UTC).timestamp() - infer_utc_offset(*nearest)


def _complete_fingerprint(source: StoredSource, directory: Path) -> StoredSource:
    """Add the size and tail digest, by which a file is recognised after it has grown."""
    if source.content_digest == UNKNOWN_CONTENT_DIGEST:
        return format1.fingerprint_source(source, directory)
    # With a clock the header identifies it, which spares reading a recorder's whole archive.
    if source.path is None or source.clock is not None:
        return source
    path = Path(source.path)
    if compute_stat_digest(path) != source.stat_digest:
        return source
    fingerprint = compute_fingerprint(path)
    return replace(source, **fingerprint._asdict()) if fingerprint.content_digest else source
