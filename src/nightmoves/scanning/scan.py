"""`scan`: timed events in long video, a stream or a camera."""

import os
import tempfile
import threading
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from typing import get_args

from nightmoves.core.errors import Failure, UsageError, require_choice
from nightmoves.core.geometry import Box
from nightmoves.core.labels import GENERIC_LABELS, merge_labels, normalize_label, select_labels
from nightmoves.core.parallel import ProgressCallback, ignore_progress
from nightmoves.core.storage import TEMPORARY_PREFIX, StrPath
from nightmoves.events.event import Event
from nightmoves.inference.model import Model
from nightmoves.reviewing.schedule import publish_in_background
from nightmoves.reviewing.table import import_table_edits
from nightmoves.scanning.files import scan_files
from nightmoves.scanning.pipeline import AnalysisOptions
from nightmoves.scanning.plan import plan_recording, register_recordings
from nightmoves.scanning.stream import scan_stream
from nightmoves.store import Store, is_output_directory
from nightmoves.store.export import ClipExporter
from nightmoves.store.output import MediaOptions, ScanResult
from nightmoves.video.clocks import parse_timezone
from nightmoves.video.files import find_videos
from nightmoves.video.recordings import Recording, group_recordings
from nightmoves.video.skipping.skipper import DecodeMode
from nightmoves.video.source import VideoSource, check_fps, is_stream


def scan(
    sources: StrPath | Iterable[StrPath],
    *,
    model: Model | StrPath = "default",
    classes: str | Iterable[str] | None = None,
    only: str | Iterable[str] | None = None,
    ignore: Iterable[Sequence[int]] = (),
    decode: DecodeMode = "auto",
    start: datetime | None = None,
    timezone: str | None = None,
    fps: float | None = None,
    rotate: float = 0.0,
    ca_file: StrPath | None = None,
    out: StrPath | None = None,
    export: StrPath | None = None,
    device: str | None = None,
    ray: str | None = None,
    overwrite: bool = False,
    stop: threading.Event | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Iterator[Event | Failure]:
    """Yield events as they end, from files and directories, or from one URL or `camera:0`.

    `only` selects the labels that are listed, and changes none. `ignore` holds rectangles as
    (x, y, width, height). `timezone` is the IANA name of the zone of `start` and of the times in
    file names. `out` is a directory for the report, in which a second call resumes; `export` is
    one for each event's clip. Setting `stop` ends a stream, and keeps its open events.

    `rotate` turns the image clockwise by that many degrees, and all boxes refer to the result.

    Stretches of a file in which nothing happens are not decoded, unless `decode` is "all". With
    "keyframes", more is skipped, and someone who passes between two keyframes can be missed.
    """
    addresses = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    streams = [
        VideoSource.from_address(a, fps, ca_file, rotate=rotate) for a in addresses if is_stream(a)
    ]
    if streams and (len(addresses) > 1 or ray):
        raise UsageError("a stream or camera is scanned alone, and on this machine")
    check_fps(fps)
    options = _create_options(Model.from_source(model, device), classes, ignore, decode)
    zone = parse_timezone(timezone)
    if start and zone and not start.tzinfo:
        start = start.replace(tzinfo=zone)
    paths = [] if streams else _find_footage(addresses, [Path(p) for p in (out, export) if p])
    if start and len(paths) > 1:
        raise UsageError(f"a start time belongs to one recording, but there are {len(paths)} files")
    if out and export and Path(out).resolve() == Path(export).resolve():
        raise UsageError("--out and --export need a directory each")

    with ExitStack() as resources:
        store = Store.open_or_create(out, overwrite=overwrite) if out else Store(None)
        resources.enter_context(store)
        listed_labels = _select_listed_labels(store, options.model, only)
        if out:
            import_table_edits(store, discard_invalid=overwrite)
        exporter = ClipExporter(Path(export), overwrite=overwrite) if export else None
        media = MediaOptions(Path(out)) if out else None
        if export and not out:
            temporary_directory = tempfile.TemporaryDirectory(prefix=TEMPORARY_PREFIX, dir=export)
            media = MediaOptions(Path(resources.enter_context(temporary_directory)), False)
        if streams:
            if out and overwrite:
                store.reset(keep_source_ids=[])
            stop = stop or threading.Event()
            results = scan_stream(
                streams[0], store, options, media, start=start, timezone=zone, stop=stop
            )
        else:
            videos = [VideoSource.from_address(path, fps, rotate=rotate) for path in paths]
            recordings = _set_start(group_recordings(videos, timezone=zone), start)
            register = partial(
                register_recordings, store, recordings, options.to_settings(fps, rotate)
            )
            if out and overwrite:
                store.reset(keep_source_ids=[f.stored.id for files in register() for f in files])
            needs_clips = exporter is not None and not all(map(exporter.is_file_exported, paths))
            plans = [plan_recording(store, files, needs_clips=needs_clips) for files in register()]
            steps = [step for plan in plans for step in plan]
            results = scan_files(steps, store, options, media, ray, progress)
        with store.database.begin_revision():
            store.database.set_setting("only", listed_labels)
            store.database.set_setting("labels", list(options.model.labels))
        return _list_results(results, resources.pop_all(), store, media, listed_labels, exporter)


def _create_options(
    model: Model,
    classes: str | Iterable[str] | None,
    ignore: Iterable[Sequence[int]],
    decode: DecodeMode,
) -> AnalysisOptions:
    require_choice("decode", decode, get_args(DecodeMode))
    model.require_motion_config()
    rectangles = [tuple(rectangle) for rectangle in ignore]
    for rectangle in rectangles:
        if len(rectangle) != len(Box._fields) or min(rectangle) < 0 or not min(rectangle[2:]):
            raise UsageError(f"a zone to ignore is x, y, width, height in pixels, not {rectangle}")
    boxes = tuple(Box(*rectangle) for rectangle in rectangles)
    return AnalysisOptions(model, select_labels(model.labels, classes), boxes, decode)


def _select_listed_labels(
    store: Store, model: Model, only: str | Iterable[str] | None
) -> Sequence[str] | None:
    if only is None:
        return None
    known_labels = merge_labels(model.labels, GENERIC_LABELS, store.events.list_reviewed_labels())
    return select_labels(known_labels, only)


def _set_start(recordings: list[Recording], start: datetime | None) -> list[Recording]:
    """With a `start`, there is only one recording, of one file."""
    if start is None:
        return recordings
    return [replace(recordings[0], segments=(replace(recordings[0].segments[0], start=start),))]


def _list_results(
    results: Generator[ScanResult],
    resources: ExitStack,
    store: Store,
    media: MediaOptions | None,
    listed_labels: Sequence[str] | None,
    exporter: ClipExporter | None,
) -> Iterator[Event | Failure]:
    """Filter and export `results`. The views are brought up to date however the scan ends."""
    label_keys = None if listed_labels is None else set(map(normalize_label, listed_labels))
    has_report = media is not None and media.has_excerpts
    with resources:
        if has_report:
            resources.enter_context(publish_in_background(store))
        for result in resources.enter_context(closing(results)):
            if isinstance(result, Failure):
                yield result
                continue
            clip = media.directory / result.media.clip if media and result.media.clip else None
            is_listed = label_keys is None or normalize_label(result.event.label) in label_keys
            if result.is_visible and is_listed:
                if exporter and clip and clip.exists():
                    exporter.export_clip(result, store.sources[result.source_id], clip)
                yield result.event
            if not has_report:  # otherwise a stream's events would accumulate in memory
                store.events.delete_events([result.id])
                if clip:
                    clip.unlink(missing_ok=True)


def _find_footage(addresses: list[StrPath], output_directories: list[Path]) -> list[Path]:
    """List each video once, without this scan's output or that of another within a directory."""
    is_output = cache(is_output_directory)
    excluded_directories = [directory.resolve() for directory in output_directories]
    paths_by_target: dict[Path, Path] = {}
    for address in addresses:
        for path in find_videos(address):
            subdirectories = [parent for parent in path.parents if Path(address) in parent.parents]
            target = path.resolve()
            is_excluded = any(map(target.is_relative_to, excluded_directories))
            if not is_excluded and not any(map(is_output, subdirectories)):
                paths_by_target.setdefault(target, path)
    if not paths_by_target:
        raise UsageError("the videos lie inside the output directory of a scan; choose another")
    return list(paths_by_target.values())
