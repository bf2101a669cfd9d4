"""Submissions for the UG2+ challenge."""

import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from nightmoves.core.errors import Failure, UsageError, require_choice
from nightmoves.core.labels import ARID_LABELS, find_canonical_label
from nightmoves.core.parallel import ProgressCallback, ignore_progress
from nightmoves.core.storage import StrPath, validate_output_path, write_atomically
from nightmoves.inference.fusion import Models
from nightmoves.inference.predict import predict_all
from nightmoves.inference.prediction import Prediction
from nightmoves.report.tables import format_csv
from nightmoves.video.files import find_videos


class _TrackFormat(NamedTuple):
    filename: str
    labels: Sequence[str]
    columns: tuple[str, ...]


_TRACK_FORMATS = {
    # The format of 2021.
    "2.1": _TrackFormat("track1_pred.csv", ARID_LABELS[5:], ("VideoID", "Video", "ClassID")),
    # The format of 2022. `Probability` lists all classes in class ID order.
    "2.2": _TrackFormat(
        "arid_pred.csv", ARID_LABELS, ("VideoID", "Video", "ClassID", "Probability")
    ),
}


def submit(
    videos: StrPath | Iterable[StrPath],
    out: StrPath,
    *,
    track: str = "2.2",
    model: Models = "default",
    fps: float | None = None,
    device: str | None = None,
    ray: str | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> list[Prediction | Failure]:
    """Predict among the classes of a UG2+ `track`, and write its submission zip to `out`."""
    require_choice("track", track, _TRACK_FORMATS)
    paths = find_videos(videos)
    if len(set(map(_parse_video_id, paths))) < len(paths):
        raise UsageError("two clips have the same number in their names")
    validate_output_path(Path(out), overwrite=overwrite, inputs=paths)
    classes = _TRACK_FORMATS[track].labels
    results = list(
        predict_all(
            paths, model=model, classes=classes, fps=fps, device=device, ray=ray, progress=progress
        )
    )
    predictions = [result for result in results if isinstance(result, Prediction)]
    _write_submission(Path(out), predictions, _TRACK_FORMATS[track])
    return results


def _write_submission(
    path: Path, predictions: Sequence[Prediction], track_format: _TrackFormat
) -> None:
    rows: list[Sequence[object]] = [track_format.columns]
    for prediction in predictions:
        video = Path(prediction.video or "")
        scores = {
            find_canonical_label(ARID_LABELS, label): score
            for label, score in prediction.scores.items()
        }
        class_id = ARID_LABELS.index(next(iter(scores)))
        probabilities = [round(scores.get(label, 0), 6) for label in ARID_LABELS]
        cells = [_parse_video_id(video), video.name, class_id, probabilities]
        rows.append(cells[: len(track_format.columns)])
    with (
        write_atomically(path) as temporary_path,
        zipfile.ZipFile(temporary_path, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        archive.writestr(track_format.filename, format_csv(rows))


def _parse_video_id(video: Path) -> int:
    if not (video.stem.isascii() and video.stem.isdigit()):
        raise UsageError(f"{video}: a UG2+ submission needs clips with names like 17.mp4")
    return int(video.stem)
