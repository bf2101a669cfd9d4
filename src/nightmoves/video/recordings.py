"""Grouping one camera's consecutive segment files into recordings."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import pairwise
from pathlib import Path

from nightmoves.core.errors import MediaError
from nightmoves.core.geometry import Size
from nightmoves.core.storage import StrPath
from nightmoves.video.origin import RecordingOrigin, parse_origin
from nightmoves.video.reader import VideoReader
from nightmoves.video.source import VideoSource

_NAME_RESOLUTION_SECONDS = 1.0  # a shorter gap is a rounding error of the file names
_MAX_GAP_SECONDS = 2.0  # between consecutive segments


@dataclass(frozen=True)
class RecordingSegment:
    source: VideoSource
    start: datetime | None = None
    offset: float = 0.0
    """Seconds from the start of the recording."""
    duration_seconds: float = math.nan
    size: Size | None = None
    """The duration and the coded size are known only if it has a `start` and can be opened."""

    @classmethod
    def from_source(cls, source: VideoSource, start: datetime) -> RecordingSegment:
        try:
            with VideoReader(source) as reader:
                size = reader.stream.cctx.width, reader.stream.cctx.height
                duration = reader.get_duration_seconds() if reader.has_known_rate else math.nan
                return cls(source, start, 0.0, duration, size)
        except MediaError:  # it is reported when it is read
            return cls(source, start)

    @classmethod
    def from_modification_time(
        cls, source: VideoSource, timezone: tzinfo | None = None
    ) -> RecordingSegment:
        """Assumes that the segment ended when its file was last written."""
        try:
            end = datetime.fromtimestamp(source.path.stat().st_mtime, UTC)
        except OSError:
            return cls(source)
        segment = cls.from_source(source, end)
        duration = 0 if math.isnan(segment.duration_seconds) else segment.duration_seconds
        return replace(segment, start=(end - timedelta(seconds=duration)).astimezone(timezone))

    @property
    def path(self) -> Path:
        return self.source.path

    @property
    def start_timestamp(self) -> float:
        """In Unix seconds; NaN if unknown."""
        return self.start.timestamp() if self.start else math.nan

    def join_after(self, previous: RecordingSegment) -> RecordingSegment | None:
        """This segment with its `offset` in the recording, or None unless it follows `previous`."""
        gap = self.start_timestamp - previous.start_timestamp - previous.duration_seconds
        follows = abs(gap) <= _MAX_GAP_SECONDS and self.start_timestamp > previous.start_timestamp
        if not follows or self.size != previous.size or math.isnan(self.duration_seconds):
            return None
        gap *= gap >= _NAME_RESOLUTION_SECONDS
        return replace(self, offset=previous.offset + previous.duration_seconds + gap)


@dataclass(frozen=True)
class Recording:
    segments: tuple[RecordingSegment, ...]
    camera: str | None = None

    @property
    def start(self) -> datetime | None:
        return self.segments[0].start


def describe_segment(
    source: VideoSource, *, use_modification_time: bool = False, timezone: tzinfo | None = None
) -> tuple[RecordingSegment, RecordingOrigin | None]:
    """One file's start, duration and size, and what its path says about it.

    With `use_modification_time`, a file whose path has no start time ends when it was last
    written. `timezone` is that of a path without a UTC offset.
    """
    origin = parse_origin(source.name, timezone)
    if origin and origin.start:
        return RecordingSegment.from_source(source, origin.start), origin
    if use_modification_time:
        return RecordingSegment.from_modification_time(source, timezone), origin
    return RecordingSegment(source), origin


def group_recordings(
    paths: Iterable[StrPath],
    fps: float | None = None,
    *,
    use_modification_time: bool = False,
    timezone: tzinfo | None = None,
) -> list[Recording]:
    """Every file once, in the order of `paths`, except that consecutive segments are joined.

    The keywords are those of `describe_segment`.
    """
    sources = [VideoSource.from_address(path, fps) for path in paths]
    recordings: list[Recording] = []
    cameras: defaultdict[str, defaultdict[Path, list[RecordingSegment]]]
    cameras = defaultdict(lambda: defaultdict(list))
    for source in sources:
        segment, origin = describe_segment(
            source, use_modification_time=use_modification_time, timezone=timezone
        )
        if segment.start:
            directory = origin.directory if origin else source.path.parent
            cameras[origin.camera if origin else directory.name][directory].append(segment)
        else:
            recordings.append(Recording((segment,), origin.camera if origin else None))
    for camera, segments_by_directory in cameras.items():
        is_name_shared = _has_overlapping_segments(segments_by_directory)
        for directory, segments in segments_by_directory.items():
            name = _build_qualified_name(directory, camera) if is_name_shared else camera
            recordings += (Recording(chain, name) for chain in _join_segments(segments))
    order = {source: index for index, source in enumerate(sources)}
    return sorted(recordings, key=lambda recording: order[recording.segments[0].source])


def _join_segments(segments: list[RecordingSegment]) -> Iterator[tuple[RecordingSegment, ...]]:
    """Chains each size and suffix apart, since a main stream and a substream may be mixed."""
    chains: dict[object, list[RecordingSegment]] = {}
    for segment in sorted(segments, key=lambda segment: segment.start_timestamp):
        chain = chains.setdefault((segment.size, segment.path.suffix.lower()), [])
        if chain and (joined := segment.join_after(chain[-1])):
            chain.append(joined)
            continue
        if chain:
            yield tuple(chain)
        chain[:] = [segment]
    yield from map(tuple, chains.values())


def _has_overlapping_segments(segments_by_directory: dict[Path, list[RecordingSegment]]) -> bool:
    """Directories that were recorded at the same time belong to different cameras."""
    spans = sorted(
        (segment.start_timestamp, segment.duration_seconds, directory)
        for directory, segments in segments_by_directory.items()
        for segment in segments
    )
    return any(
        directory != next_directory
        and next_start - start < duration - min(_MAX_GAP_SECONDS, duration / 2)
        for (start, duration, directory), (next_start, _, next_directory) in pairwise(spans)
    )


def _build_qualified_name(directory: Path, camera: str) -> str:
    return f"{directory.parent.name if directory.name == camera else directory.name}/{camera}"
