"""`track`: every person in a video, with box and keypoints."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from nightmoves.core.arrays import UInt8Array
from nightmoves.core.errors import Failure, MediaError, UsageError
from nightmoves.core.parallel import (
    ProgressCallback,
    get_core_count,
    ignore_progress,
    map_files,
    report_progress,
)
from nightmoves.core.runtime import Provider, build_unknown_device_error
from nightmoves.core.storage import StrPath, validate_output_path
from nightmoves.light.auto import AutoEnhancer
from nightmoves.report.skeletons import draw_person
from nightmoves.tracking.people import People, iter_people
from nightmoves.tracking.pipeline import track_frames
from nightmoves.video.files import find_videos
from nightmoves.video.frames import sample_frames
from nightmoves.video.reader import VideoReader
from nightmoves.video.source import VideoSource
from nightmoves.video.writer import write_video

TRACKING_FPS = 15


def track(
    videos: StrPath | Iterable[StrPath],
    *,
    out: StrPath | None = None,
    fps: float | None = None,
    rotate: float = 0.0,
    device: str | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> Iterator[People | Failure]:
    """Yields the people in five frames of each second, whether they move or not.

    `out` names a video in which they are drawn on the enhanced frames of a single input.
    `fps` is the rate of video that has no timestamps. `device` names an ONNX Runtime provider.
    `rotate` turns the image clockwise by that many degrees, and all positions refer to the result.
    """
    if not (provider := Provider.from_device(device := device or "cpu")):
        raise build_unknown_device_error(device)
    paths = find_videos(videos)
    sources = [VideoSource.from_address(path, fps, rotate=rotate) for path in paths]
    if len(paths) > 1:
        if out:
            raise UsageError(f"--out draws one video, but {len(paths)} were given")
        results = map_files(
            lambda source: list(_track_video(source, None, provider, 1)),
            sources,
            "Tracking",
            progress,
        )
        return chain.from_iterable(r if isinstance(r, list) else [r] for r in results)
    if out:
        validate_output_path(Path(out), overwrite=overwrite, inputs=paths)
    return _track_video(
        sources[0], Path(out) if out else None, provider, get_core_count(), progress
    )


def _track_video(
    source: VideoSource,
    output_path: Path | None,
    provider: Provider,
    threads: int,
    progress: ProgressCallback = ignore_progress,
) -> Iterator[People | Failure]:
    try:
        with VideoReader(source, threads=threads, needed_fps=TRACKING_FPS) as reader:
            frames = sample_frames(report_progress(reader, "Tracking", 0, progress), TRACKING_FPS)
            tracked_frames = track_frames(frames, (), provider, always_detect=True, name=source)
            items = iter_people(
                tracked_frames, provider, every_frame=bool(output_path), threads=threads
            )
            if not output_path:
                yield from (People(str(source), round(t.frame.time, 3), p) for t, p in items)
                return
            results, enhance = [], AutoEnhancer()

            def draw_frames() -> Iterator[tuple[float, UInt8Array]]:
                for tracked, people in items:
                    image = enhance(tracked.frame.rgb())
                    for person in people:
                        draw_person(image, person.track, person.box, person.keypoints)
                    if tracked.ran_detector:
                        results.append(People(str(source), round(tracked.frame.time, 3), people))
                    yield tracked.frame.time, image

            write_video(output_path, draw_frames(), min(float(reader.fps), TRACKING_FPS))
            yield from results
    except MediaError as error:
        yield Failure(error.path, error.cause)
