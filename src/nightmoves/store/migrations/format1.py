"""Format 1, of release 0.1: a JSON Lines record for each source in `records/`, and no database."""

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from nightmoves.core.geometry import Box
from nightmoves.core.jobs import JOB_FILE
from nightmoves.core.labels import ARID_LABELS, IDLE
from nightmoves.events.event import Event
from nightmoves.store.database import Database, StoreError
from nightmoves.store.events import EventRepository, Media
from nightmoves.store.identity import compute_fingerprint, compute_stat_digest
from nightmoves.store.settings import ScanSettings
from nightmoves.store.sources import UNKNOWN_CONTENT_DIGEST, SourceRepository, StoredSource
from nightmoves.video.files import walk_files

RECORDS_DIRECTORY = "records"
MEDIA_STEM_PATTERN = r"[0-9a-f]{10}-\d+"
_BUNDLED_MODELS_BY_DIGEST = {"d86731f433": "default", "c0a25453cd": "sim"}
_STREAM_PATTERN = re.compile(r"(?i)\w+://|camera:")


class ExportIndex:
    """The files whose events are in an export, by its clips' names: `Label_key_number.mp4`."""

    def __init__(self, directory: Path) -> None:
        clips: Iterable[Path] = walk_files(directory) if is_output_directory(directory) else ()
        name_parts = (clip.stem.split("_") for clip in clips)
        self._file_keys = {parts[-2] for parts in name_parts if len(parts) > 2}

    def __contains__(self, path: Path) -> bool:
        if not self._file_keys or not path.is_file():
            return False
        return compute_file_key(path, path.resolve()) in self._file_keys


def is_output_directory(directory: Path) -> bool:
    """Whether a scan wrote a report or an export to `directory`."""
    return _read_job(directory) is not None


def list_records(directory: Path) -> list[Path]:
    """The records, without any other JSON Lines files that the user keeps beside them."""
    return [
        record_path
        for record_path in sorted(directory.glob(f"{RECORDS_DIRECTORY}/*.jsonl"))
        if re.fullmatch("[0-9a-f]{10}", record_path.stem)
        and record_path.read_bytes().startswith(b'{"format_version": 1, "video"')
    ]


def import_records(
    directory: Path, database: Database, sources: SourceRepository, events: EventRepository
) -> None:
    """Copy the records into a new database. The record files are not modified."""
    if not (record_paths := list_records(directory)):
        return
    settings = _read_settings(directory)
    paths_by_key = _read_paths_by_key(directory)
    listing_path = directory / "events.jsonl"
    listing = listing_path.read_text("utf-8") if listing_path.exists() else ""
    listed_media = set(re.findall(r'"(media/[^"]*)"', listing))
    for record_path in record_paths:
        try:
            source, source_events = _read_record(record_path, directory, paths_by_key)
        except (ValueError, KeyError, TypeError) as error:
            message = f"{record_path} is damaged; delete it to scan its source again"
            raise StoreError(message) from error
        sources.save_source(fingerprint_source(replace(source, settings=settings), directory))
        for event in source_events:
            stored = events.upsert_event(source.id, event, Media(event.thumbnail, event.excerpt))
            if event.excerpt in listed_media:  # a killed scan had not listed all of its events
                database.update_row("events", stored.id, listed_revision=0)


def fingerprint_source(source: StoredSource, directory: Path) -> StoredSource:
    """Replace the file key in `source.stat_digest` by current digests, if its file is unchanged."""
    if source.path is None:
        return source
    for path in (Path(source.path), *_list_candidate_paths(directory, source.name)):
        if path.is_file() and compute_file_key(path, source.path) == source.stat_digest:
            fingerprint = compute_fingerprint(path)._asdict()
            stat_digest = compute_stat_digest(path)
            return replace(source, path=str(path), stat_digest=stat_digest, **fingerprint)
    if _compute_key(source.path) == source.id and Path(source.path).is_file():
        # The file has changed, so it may be other footage, which must not replace these events.
        return replace(source, content_digest="")
    return source


def compute_file_key(path: Path, scanned_path: Path | str) -> str:
    """The key of the file at `path`, if it was at `scanned_path` when it was scanned."""
    stat = path.stat()
    return _compute_key(scanned_path, stat.st_size, stat.st_mtime_ns)


def _compute_key(*values: object) -> str:
    return hashlib.sha256(ascii(tuple(map(str, values))).encode()).hexdigest()[:10]


def _read_job(directory: Path) -> dict[str, Any] | None:
    job_path = directory / JOB_FILE
    job = json.loads(job_path.read_bytes()) if job_path.is_file() else {}
    return job if "scan" in job else None


def _read_settings(directory: Path) -> ScanSettings | None:
    if (job := _read_job(directory)) is None:
        return None
    bundled_name = _BUNDLED_MODELS_BY_DIGEST.get(job["scan"])
    has_all_classes = bundled_name and set(job["classes"]) == {*ARID_LABELS, IDLE}
    return ScanSettings(
        model=bundled_name or "",
        model_digest=None if bundled_name else job["scan"],
        classes=None if has_all_classes else tuple(job["classes"]),
        ignore=tuple(map(tuple, job["ignore"])),
    )


def _read_record(
    record_path: Path, directory: Path, paths_by_key: dict[str, Path]
) -> tuple[StoredSource, list[Event]]:
    """A last line without a newline was truncated by a kill, and is ignored."""
    header, *lines = map(json.loads, record_path.read_bytes().split(b"\n")[:-1])
    footer = lines.pop() if lines and "seconds" in lines[-1] else {}
    events = [Event(**{**line, "box": Box(*line["box"])}) for line in lines]
    name = header["video"]
    path = clock = None
    if not _STREAM_PATTERN.match(name):
        path = paths_by_key.get(record_path.stem) or _locate_file(directory, name, record_path.stem)
    if events and events[0].clock:
        clock = datetime.fromisoformat(events[0].clock) - timedelta(seconds=int(events[0].start))
    source = StoredSource(
        id=record_path.stem,
        name=name,
        camera=path.stem if path else name,
        path=str(path) if path else None,
        clock=clock,
        content_digest=UNKNOWN_CONTENT_DIGEST,
        stat_digest=header["key"],
        state="finished" if footer else "reading",
        seconds=footer.get("seconds", max((event.end for event in events), default=0.0)),
        problem=footer.get("warning"),
    )
    return source, events


def _read_paths_by_key(directory: Path) -> dict[str, Path]:
    """A record is named by the key of its file's absolute path, which only events.csv contains."""
    table_path = directory / "events.csv"
    lines = table_path.read_text("utf-8-sig", "replace").splitlines() if table_path.exists() else []
    paths = {Path(re.split(r'^"|"|[,;\t](?=\d)', line.lstrip('"'))[0]).resolve() for line in lines}
    return {_compute_key(path): path for path in paths}


def _locate_file(directory: Path, name: str, path_key: str) -> Path:
    """The candidate path that has the key, or else one that exists, or else the first."""
    candidates = _list_candidate_paths(directory, name)
    return max(candidates, key=lambda path: (_compute_key(path) == path_key, path.is_file()))


def _list_candidate_paths(directory: Path, name: str) -> list[Path]:
    """The paths that `name` may mean, because the scan's working directory was not recorded."""
    return [(base / name).resolve() for base in (Path.cwd(), *directory.resolve().parents)]
