"""`dataset check`: clip counts, and missing, broken, duplicate and leaking clips."""

import math
from collections import Counter, defaultdict, deque
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from nightmoves.core.errors import Failure
from nightmoves.core.parallel import ProgressCallback, ignore_progress, map_files
from nightmoves.core.storage import StrPath, stage_files, validate_output_directory
from nightmoves.datasets.clips import Clip, list_labels
from nightmoves.datasets.official import SUBSETS
from nightmoves.datasets.source import Data
from nightmoves.light.enhancers import Enhancer
from nightmoves.report.tables import write_json
from nightmoves.video.frames import letterbox_image
from nightmoves.video.reader import VideoReader, compute_fingerprint, read_frames_to_middle
from nightmoves.video.source import VideoSource

_THUMBNAIL_SIZE = (320, 240)  # pixels
_MIN_THUMBNAIL_COLUMNS = 4


@dataclass(frozen=True)
class SplitAudit:
    train: dict[str, int]
    """Training clip count by label."""
    test: dict[str, int]
    """Test clip count by label."""
    shared_groups: list[str]
    """Groups that have both training and test clips."""
    shared_clips: list[str]
    """Test clips with the fingerprint of a training clip."""


@dataclass(frozen=True)
class DatasetAudit:
    """The field names are the keys of `check.json`."""

    clips: int
    per_class: dict[str, int]
    groups: int
    ungrouped: int
    seconds: dict[str, float]
    """The `total`, `shortest`, `mean` and `longest` duration of the readable clips."""
    formats: dict[str, int]
    splits: dict[int, SplitAudit]
    missing: list[str]
    broken: list[Failure]
    """Unreadable, damaged or truncated clips."""
    duplicates: list[list[str]]
    examples: dict[str, str]
    """The path of the first readable clip, by label."""

    @property
    def ok(self) -> bool:
        has_leak = any(split.shared_groups or split.shared_clips for split in self.splits.values())
        return not (self.missing or self.broken or self.duplicates or has_leak)


@dataclass(frozen=True)
class _ClipProbe:
    duration_seconds: float
    video_format: str
    fingerprint: str
    warning: str | None


def check_dataset(
    data: Data | StrPath,
    *,
    out: StrPath | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> DatasetAudit:
    """Decode every listed clip, and report counts and faults.

    All official splits are checked unless `data.split` is set. Missing clips are reported even with
    `data.available_only`. `out` is a directory for `check.json` and the figures.
    """
    directory = None if out is None else validate_output_directory(out, overwrite=overwrite)
    audit = _audit_dataset(replace(Data.from_path(data), available_only=False), progress)
    if directory:
        with stage_files(directory) as staging_directory:
            _write_audit(audit, staging_directory)
    return audit


def _audit_dataset(data: Data, progress: ProgressCallback) -> DatasetAudit:
    splits = {
        number: {subset: split_data.list_clips(subset) for subset in SUBSETS}
        for number, split_data in data.get_splits().items()
    }
    listed_clips = [clip for split in splits.values() for clips in split.values() for clip in clips]
    clips = list({clip.path: clip for clip in listed_clips or data.list_clips("train")}.values())
    sources = {clip.path: clip.source for clip in clips if clip.path.exists()}
    results = list(map_files(_probe_clip, list(sources.values()), "Checking", progress))
    probes = {
        path: result
        for path, result in zip(sources, results, strict=True)
        if isinstance(result, _ClipProbe)
    }
    paths_by_fingerprint = defaultdict(list)
    for path, probe in probes.items():
        paths_by_fingerprint[probe.fingerprint].append(str(path))
    durations = [probe.duration_seconds for probe in probes.values()] or [0.0]
    return DatasetAudit(
        clips=len(clips),
        per_class=_count_by_label(clips),
        groups=len({clip.group for clip in clips} - {None}),
        ungrouped=sum(clip.group is None for clip in clips),
        seconds={
            "total": sum(durations),
            "shortest": min(durations),
            "mean": sum(durations) / len(durations),
            "longest": max(durations),
        },
        formats=dict(Counter(probe.video_format for probe in probes.values()).most_common()),
        splits={
            number: _audit_split(split["train"], split["test"], probes)
            for number, split in splits.items()
        },
        missing=[str(clip.path) for clip in clips if clip.path not in sources],
        broken=[result for result in results if isinstance(result, Failure)]
        + [Failure(str(path), probe.warning) for path, probe in probes.items() if probe.warning],
        duplicates=[paths for paths in paths_by_fingerprint.values() if len(paths) > 1],
        examples={clip.label: str(clip.path) for clip in reversed(clips) if clip.path in probes},
    )


def _probe_clip(source: VideoSource) -> _ClipProbe:
    with VideoReader(source) as reader:
        for frame in reader:
            last_time, (width, height) = frame.time, frame.size
        codec_name = reader.stream.cctx.codec.name
    return _ClipProbe(
        duration_seconds=last_time + float(1 / reader.fps),
        video_format=f"{codec_name} {width}×{height} {float(reader.fps):.4g} fps",
        fingerprint=compute_fingerprint(source),
        warning=reader.warning,
    )


def _audit_split(train: list[Clip], test: list[Clip], probes: dict[Path, _ClipProbe]) -> SplitAudit:
    def get_identity(clip: Clip) -> str | Path:
        return probes[clip.path].fingerprint if clip.path in probes else clip.path

    train_identities = set(map(get_identity, train))
    train_groups = {clip.group for clip in train}
    return SplitAudit(
        _count_by_label(train),
        _count_by_label(test),
        sorted({clip.group for clip in test if clip.group and clip.group in train_groups}),
        [str(clip.path) for clip in test if get_identity(clip) in train_identities],
    )


def _count_by_label(clips: list[Clip]) -> dict[str, int]:
    counts = Counter(clip.label for clip in clips)
    return {label: counts[label] for label in list_labels(clips)}


def _write_audit(audit: DatasetAudit, directory: Path) -> None:
    from nightmoves.report.canvas import save_png_and_pdf
    from nightmoves.report.image_grids import plot_class_distribution, plot_image_grid

    write_json(directory / "check.json", asdict(audit))
    counts = {"clips": audit.per_class}
    if audit.splits:
        number, split = next(iter(audit.splits.items()))
        counts = {f"train, split {number}": split.train, f"test, split {number}": split.test}
    save_png_and_pdf(plot_class_distribution(counts), directory / "figure2-classes")
    thumbnails = []
    for label, path in sorted(audit.examples.items()):
        frames = read_frames_to_middle(path)
        images = (letterbox_image(frame.rgb(), _THUMBNAIL_SIZE) for frame in frames)
        thumbnails.append((label, deque(Enhancer().enhance_images(images), maxlen=1)[0]))
    if thumbnails:
        column_count = max(_MIN_THUMBNAIL_COLUMNS, round(math.sqrt(len(thumbnails))))
        figure = plot_image_grid(thumbnails, column_count, "Brightened")
        save_png_and_pdf(figure, directory / "figure1-samples")
