"""Deciding which files of a scan need to be read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from nightmoves.core.geometry import Box
from nightmoves.store import Store
from nightmoves.store.events import StoredEvent
from nightmoves.store.settings import ScanSettings
from nightmoves.store.sources import SourceFile, StoredSource
from nightmoves.video.recordings import Recording, RecordingSegment

_TRUNCATION_TOLERANCE_SECONDS = 1.0
"""An event that ends this close to the end of the footage was probably cut short by it."""
_MAX_REREAD_SECONDS = 60.0


@dataclass(frozen=True)
class PlannedFile:
    segment: RecordingSegment
    stored: StoredSource


@dataclass(frozen=True)
class FileBatch:
    """Consecutive files that one analyzer reads."""

    files: Sequence[PlannedFile]
    previous_file: PlannedFile | None = None
    """The file before them, in which an excerpt may begin."""
    stored_extents: Sequence[tuple[float, Box]] = ()
    """The end and box of each stored event that reaches into them from an earlier file."""


type PlanStep = FileBatch | StoredSource
"""Files to read, or a finished source whose stored events are listed."""


def register_recordings(
    store: Store, recordings: Sequence[Recording], settings: ScanSettings, camera: str | None = None
) -> list[list[PlannedFile]]:
    """Find or add each file's source. `camera` names the watched camera that recorded them all."""
    files = [
        SourceFile(segment.path, camera or recording.camera or segment.path.stem, segment.start)
        for recording in recordings
        for segment in recording.segments
    ]
    sources = iter(store.sources.add_files(files, settings, by_camera=camera is not None))
    return [
        [PlannedFile(segment, next(sources)) for segment in recording.segments]
        for recording in recordings
    ]


def plan_recording(
    store: Store, files: Sequence[PlannedFile], *, needs_clips: bool = False
) -> Iterator[PlanStep]:
    """With `needs_clips`, a finished file is read again if one of its events has no clip."""
    events = [store.events.list_source_events(file.stored.id) for file in files]
    needs_reading = [
        file.stored.state != "finished"
        or (needs_clips and any(e.is_visible and not e.media.clip for e in file_events))
        for file, file_events in zip(files, events, strict=True)
    ]
    batch_starts = [i for i in range(1, len(files)) if needs_reading[i] > needs_reading[i - 1]]
    for index in batch_starts:
        first = _find_truncated_event_index(files, events, index)
        needs_reading[first:index] = [True] * (index - first)
    for is_batch, group in groupby(range(len(files)), needs_reading.__getitem__):
        indices = list(group)
        first, end = indices[0], indices[-1] + 1
        if not is_batch:
            yield from (file.stored for file in files[first:end])
            continue
        batch = FileBatch(files[first:end], files[first - 1] if first else None)
        extents = [
            (file.segment.offset + event.detected.end, event.detected.box)
            for file, file_events in zip(files[:first], events, strict=False)
            for event in file_events
        ]
        start = files[first].segment.offset
        yield replace(batch, stored_extents=[extent for extent in extents if extent[0] > start])


def _find_truncated_event_index(
    files: Sequence[PlannedFile], events: Sequence[list[StoredEvent]], new_index: int
) -> int:
    """Return the first file with an event that `files[new_index]` may continue, or `new_index`."""
    boundary, first = files[new_index].segment.offset, new_index
    if files[new_index].stored.state == "failed":
        return first
    for index in reversed(range(new_index)):
        if boundary - files[index + 1].segment.offset >= _MAX_REREAD_SECONDS:
            break
        ends = (files[index].segment.offset + event.detected.end for event in events[index])
        if any(abs(boundary - end) < _TRUNCATION_TOLERANCE_SECONDS for end in ends):
            first = index
    return first
