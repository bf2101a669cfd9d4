"""Loading the clips of a training run, and recording them in the model's provenance."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from nightmoves.core.cache import compute_source_digest, get_or_compute
from nightmoves.core.errors import DatasetError, Failure, UsageError
from nightmoves.core.log import log_warning
from nightmoves.core.parallel import ProgressCallback, map_files
from nightmoves.core.storage import compute_file_digest
from nightmoves.datasets.arid import load_development_clips
from nightmoves.datasets.clips import Clip
from nightmoves.models.card import Provenance
from nightmoves.training.config import TrainConfig
from nightmoves.video.reader import VideoReader, compute_fingerprint
from nightmoves.video.source import VideoSource

UNLABELLED = ""
"""The label of unlabelled footage."""
_PREPROCESSING_SOURCES = (
    "video",
    "light",
    "tracking",
    "models",
    "inference",
    "training",
    "bundled/kind",
    "bundled/detector",
    "bundled/pose",
)
"""A change to any of these directories invalidates the cached preprocessing."""


@dataclass(frozen=True)
class LoadedClip[Value]:
    clip: Clip
    fingerprint: str
    value: Value


def load_clips[Value](
    clips: list[Clip], load: Callable[[VideoSource], Value], progress: ProgressCallback
) -> tuple[list[LoadedClip[Value]], list[Failure]]:
    """Return the loaded clips and the failures. Raises if a label has no readable clip."""

    def load_clip(clip: Clip) -> LoadedClip[Value]:
        return LoadedClip(clip, compute_fingerprint(clip.path), load(clip.source))

    results = list(map_files(load_clip, clips, "Reading", progress))
    loaded_clips = [result for result in results if isinstance(result, LoadedClip)]
    readable_labels = {loaded.clip.label for loaded in loaded_clips}
    for clip, result in zip(clips, results, strict=True):
        if isinstance(result, Failure) and clip.label not in readable_labels:
            kind = f"clip of {clip.label}" if clip.label != UNLABELLED else "unlabelled video"
            raise DatasetError(f"no {kind} can be read; {result.video}: {result.error}")
    return loaded_clips, [result for result in results if isinstance(result, Failure)]


def read_cached[Value](
    source: VideoSource,
    read: Callable[[VideoReader], Value],
    settings: object,
    needed_fps: int | None,
) -> Value:
    """Apply `read` to the video, caching the result under the file's digest and `settings`.

    The result for a damaged file is not cached, so that every run logs its warning.
    """
    is_damaged = False

    def read_file() -> Value:
        nonlocal is_damaged
        with VideoReader(source, needed_fps=needed_fps) as video:
            value = read(video)
        is_damaged = bool(video.warning)
        return value

    code_digest = compute_source_digest(*_PREPROCESSING_SOURCES)
    key = f"{compute_file_digest(source.path)} {source.fps} {settings} {code_digest}"
    return get_or_compute(key, read_file, should_store=lambda: not is_damaged)


def extend_provenance[Value](
    loaded_clips: list[LoadedClip[Value]], provenance: Provenance
) -> Provenance:
    """Add `loaded_clips` to `provenance`. A clip that it has already is not counted again."""
    known_fingerprints = set(provenance.fingerprints)
    clips_per_label = Counter(
        loaded.clip.label
        for loaded in loaded_clips
        if loaded.fingerprint not in known_fingerprints and loaded.clip.label != UNLABELLED
    )
    groups = tuple(
        load_development_clips().get_stored_group(loaded.clip.group, loaded.fingerprint)
        for loaded in loaded_clips
        if loaded.clip.group
    )
    fingerprints = tuple(loaded.fingerprint for loaded in loaded_clips)
    return provenance.merge(Provenance(dict(clips_per_label), groups, fingerprints))


def require_two_labels(labels: tuple[str, ...]) -> tuple[str, ...]:
    if len(labels) < 2:
        raise DatasetError(f"a model needs at least two classes, but there is only {labels[0]}")
    return labels


def check_dropped_labels(labels: Iterable[str], config: TrainConfig) -> None:
    """`labels` are the initial model's labels without an example in this run.

    Dropping them is an error, or with `only_my_labels` a warning.
    """
    if not (names := ", ".join(labels)):
        return
    if not config.only_my_labels:
        raise UsageError(
            f"{config.weights} knows {names}, but keeps no examples to replay; "
            "add those clips to the data, or pass --only-my-labels to drop what has no clips"
        )
    log_warning(config.weights, f"{names} had no clips, and --only-my-labels leaves them out")
