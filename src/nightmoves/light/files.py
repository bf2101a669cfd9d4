"""Application of a filter to an array, an image, a video or a directory tree."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from nightmoves.core.arrays import Array, UInt8Array
from nightmoves.core.errors import Failure, OutputExistsError, UsageError
from nightmoves.core.jobs import JOB_FILE, ResumableJob
from nightmoves.core.parallel import (
    ProgressCallback,
    get_core_count,
    get_cores_per_job,
    ignore_progress,
    map_files,
    report_progress,
)
from nightmoves.core.storage import compute_file_digest, validate_output_path
from nightmoves.light.enhancers import map_timestamped
from nightmoves.video.display import DecodedFrame
from nightmoves.video.files import IMAGE_SUFFIXES, VIDEO_SUFFIXES, list_files
from nightmoves.video.frames import convert_to_deep_rgb
from nightmoves.video.images import read_image, write_image
from nightmoves.video.planes import FrameImage
from nightmoves.video.reader import VideoReader
from nightmoves.video.source import VideoSource
from nightmoves.video.writer import WRITABLE_SUFFIXES, write_video

type VideoFilter = Callable[[Iterable[Any], str, int], Iterable[Any]]
"""Takes one file's images, its path relative to the input directory, and a thread count."""


@dataclass(frozen=True)
class Conversion:
    """One input file, its output file and the outcome."""

    source: Path
    target: Path
    name: str
    """The path of `source` relative to the input directory."""
    skipped: bool = False
    """Whether an earlier run had already written `target`."""
    warning: str | None = None


def convert_files(
    input_source: VideoSource,
    out: Path,
    video_filter: VideoFilter,
    settings: dict[str, Any],
    *,
    crf: int,
    overwrite: bool,
    ray: str | None = None,
    progress: ProgressCallback,
    get_image: Callable[[DecodedFrame], FrameImage] = DecodedFrame.to_deep_rgb,
) -> list[Conversion | Failure]:
    """Filter a file or a directory into `out`. A directory job with equal `settings` resumes."""
    source, fps = input_source.path, input_source.fps
    if source.is_dir():
        conversions = _plan_directory_conversions(source, out)
        job = ResumableJob(out, {**settings, "source": source.resolve()}, overwrite=overwrite)
    else:
        target = out / _get_output_name(Path(source.name)) if out.is_dir() else out
        validate_output_path(target, overwrite=overwrite, inputs=[source])
        conversions = [Conversion(source, target, source.name)]
        job = None
    thread_count = 1 if ray else get_cores_per_job(len(conversions))
    is_single_file = len(conversions) == 1 and not ray
    frame_progress, file_progress = (
        (progress, ignore_progress) if is_single_file else (ignore_progress, progress)
    )

    def run_conversion(conversion: Conversion) -> Conversion:
        if job is None:
            return convert_file(
                conversion, video_filter, crf, fps, thread_count, frame_progress, get_image
            )
        content_key = compute_file_digest(conversion.source) + (f" at {fps}" if fps else "")
        if job.is_done(conversion.target, content_key):
            return replace(conversion, skipped=True)
        converted = convert_file(
            conversion, video_filter, crf, fps, thread_count, frame_progress, get_image
        )
        job.mark_done(conversion.target, content_key)
        return converted

    return list(map_files(run_conversion, conversions, "Files", file_progress, ray))


def convert_file(
    conversion: Conversion,
    video_filter: VideoFilter,
    crf: int,
    fps: float | None = None,
    thread_count: int = 1,
    progress: ProgressCallback = ignore_progress,
    get_image: Callable[[DecodedFrame], FrameImage] = DecodedFrame.to_deep_rgb,
) -> Conversion:
    if conversion.source.suffix.lower() in IMAGE_SUFFIXES:
        image, alpha = read_image(conversion.source, deep=True)
        write_image(conversion.target, next(iter(video_filter([image], conversion.name, 1))), alpha)
        return conversion
    with VideoReader(
        VideoSource.from_address(conversion.source, fps), threads=thread_count
    ) as video:
        frames = report_progress(video, "Frames", video.expected_frame_count, progress)
        timestamped_images = ((frame.time, get_image(frame)) for frame in frames)
        filtered_images = map_timestamped(
            timestamped_images, lambda images: video_filter(images, conversion.name, thread_count)
        )
        write_video(
            conversion.target,
            filtered_images,
            video.fps,
            source=video,
            crf=crf,
            threads=thread_count,
        )
    return replace(conversion, warning=video.warning)


def _plan_directory_conversions(source: Path, out: Path) -> list[Conversion]:
    """List one conversion per media file, appending `.mp4` where output names would collide."""
    if source.resolve().is_relative_to(out.resolve()):
        raise OutputExistsError(f"output directory {out} is or contains the input {source}")
    paths = list_files(source, VIDEO_SUFFIXES | IMAGE_SUFFIXES)
    output_paths = [path for path in paths if path.resolve().is_relative_to(out.resolve())]
    if output_paths and not (out / JOB_FILE).exists():
        raise OutputExistsError(f"output directory {out} contains input files")
    names = [path.relative_to(source) for path in set(paths) - set(output_paths)]
    if not names:
        raise UsageError(f"{source} contains no videos or images")
    name_counts = Counter(str(_get_output_name(name)).casefold() for name in names)

    def resolve_target(name: Path) -> Path:
        has_collision = (
            _get_output_name(name) != name
            and name_counts[str(_get_output_name(name)).casefold()] > 1
        )
        return out / (f"{name}.mp4" if has_collision else _get_output_name(name))

    return [
        Conversion(source / name, resolve_target(name), name.as_posix()) for name in sorted(names)
    ]


def _get_output_name(name: Path) -> Path:
    is_writable = name.suffix.lower() in (*WRITABLE_SUFFIXES, *IMAGE_SUFFIXES)
    return name if is_writable else name.with_suffix(".mp4")


def convert_array(
    array: Array, video_filter: Callable[[Iterable[Array], int], Iterator[UInt8Array]]
) -> UInt8Array:
    """Filter an image or a video array, and return uint8 values of the same shape."""
    if not isinstance(array, np.ndarray):
        raise UsageError(
            f"array must be a NumPy array, got {type(array).__name__}; "
            "for paths, use enhance_files or darken_files"
        )
    is_single_image = array.ndim < 3 or (array.ndim == 3 and array.shape[2] in (1, 3, 4))
    frames = array[None] if is_single_image else array
    result = np.empty(frames.shape, np.uint8)
    filtered_images = video_filter(
        map(convert_to_deep_rgb, frames), 1 if is_single_image else get_core_count()
    )
    for output, rgb in zip(result, filtered_images, strict=True):
        is_colour = output.shape[2:] == (3,)
        output[:] = (
            rgb if is_colour else cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).reshape(output.shape)
        )
    return result[0] if is_single_image else result
