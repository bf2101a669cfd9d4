"""`predict`: one prediction for each clip."""

import os
from collections.abc import Iterable, Iterator

from nightmoves.core.arrays import Array
from nightmoves.core.errors import Failure, UsageError
from nightmoves.core.labels import select_labels
from nightmoves.core.parallel import (
    ProgressCallback,
    get_core_count,
    get_cores_per_job,
    ignore_progress,
    map_files,
)
from nightmoves.core.storage import StrPath
from nightmoves.inference.fusion import Models, load_recogniser
from nightmoves.inference.prediction import Prediction
from nightmoves.video.files import find_videos
from nightmoves.video.frames import iter_array_frames
from nightmoves.video.source import VideoSource

_DEFAULT_ARRAY_FPS = 30


def predict(
    video: StrPath | Iterable[Array],
    *,
    model: Models = "default",
    classes: str | Iterable[str] | None = None,
    fps: float | None = None,
    device: str | None = None,
) -> Prediction:
    """Recognise the action in a file, or in RGB or grey arrays recorded at `fps`.

    For arrays, `fps` defaults to 30; a file needs `fps` only if it has no timestamps.
    `classes` limits the prediction to those labels. An unreadable file raises `MediaError`.
    """
    recogniser = load_recogniser(model, device)
    allowed_labels = select_labels(recogniser.labels, classes)
    if not isinstance(video, str | os.PathLike):
        frames = iter_array_frames(video, _DEFAULT_ARRAY_FPS if fps is None else fps)
        return recogniser.recognise_frames(frames, allowed_labels)
    source = VideoSource.from_address(video, fps)
    if source.path.is_dir():
        raise UsageError(f"{video} is a directory; use predict_all")
    return recogniser.recognise_file(
        VideoSource.from_address(source.path, source.fps), allowed_labels, get_core_count()
    )


def predict_all(
    videos: StrPath | Iterable[StrPath],
    *,
    model: Models = "default",
    classes: str | Iterable[str] | None = None,
    fps: float | None = None,
    device: str | None = None,
    ray: str | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Iterator[Prediction | Failure]:
    """Predict files and directories on all cores, in order. An unreadable file is a `Failure`."""
    recogniser = load_recogniser(model, device)
    allowed_labels = select_labels(recogniser.labels, classes)
    paths = find_videos(videos)
    threads = 1 if ray else get_cores_per_job(len(paths))
    return map_files(
        lambda path: recogniser.recognise_file(path, allowed_labels, threads),
        [VideoSource.from_address(path, fps) for path in paths],
        "Predicting",
        progress,
        ray,
    )
