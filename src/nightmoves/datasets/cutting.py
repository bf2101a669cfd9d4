"""`dataset build`: cutting raw footage into clips in ARID's format and layout."""

import math
import os
from collections import Counter, defaultdict, deque
from collections.abc import Generator
from contextlib import closing
from itertools import takewhile
from pathlib import Path

from nightmoves.core.arrays import UInt8Array
from nightmoves.core.errors import Failure, MediaError
from nightmoves.core.geometry import Box
from nightmoves.core.jobs import ResumableJob
from nightmoves.core.labels import find_canonical_label, merge_labels
from nightmoves.core.parallel import ProgressCallback, ignore_progress, map_files
from nightmoves.core.storage import StrPath, compute_digest, validate_output_path
from nightmoves.datasets.clips import normalize_group_name
from nightmoves.datasets.temporal_annotations import TemporalAnnotation, read_temporal_annotations
from nightmoves.tracking.actors import find_actor_boxes
from nightmoves.tracking.tubelets import WHOLE_FRAME_SIDE, TubeletConfig
from nightmoves.video.frames import Frame, letterbox_image, sample_frames
from nightmoves.video.origin import parse_origin
from nightmoves.video.reader import VideoReader
from nightmoves.video.recordings import Recording, group_recordings
from nightmoves.video.source import VideoSource
from nightmoves.video.writer import DARK_CRF, write_video

CLIP_SIZE = (320, 240)  # pixels, as in ARID
CLIP_FPS = 30  # as in ARID
_TRACKING_FPS = 15
_MAX_OVERRUN_SECONDS = 0.5  # an annotation may end this long after its video
_ROUNDING_TOLERANCE_SECONDS = 0.25 / CLIP_FPS  # so that a rounded timestamp does not shift a frame
_FILENAME_TOLERANCE_SECONDS = 5  # the time in a file name is rounded, and recorder clocks drift


def build_dataset(
    table: StrPath,
    out: StrPath,
    *,
    root: StrPath | None = None,
    fps: float | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> list[Path | Failure]:
    """Cut each row of `table` from raw footage, as a 320×240 30 fps clip in `out/LABEL/`."""
    annotations = read_temporal_annotations(Path(table), Path(root or Path(table).parent))
    clip_paths = assign_clip_paths(annotations)
    rows = [
        (annotation.video.resolve(), annotation.start, annotation.end, annotation.box, clip_path)
        for annotation, clip_path in clip_paths.items()
    ]
    settings = {"table": compute_digest([rows, fps] if fps else rows)}
    job = ResumableJob(out, settings, overwrite=overwrite)
    results: list[Path | Failure] = []
    targets_by_video: defaultdict[Path, dict[TemporalAnnotation, Path]] = defaultdict(dict)
    videos = {annotation.video for annotation in annotations}
    for annotation, clip_path in clip_paths.items():
        if job.is_done(target := job.directory / clip_path):
            results.append(target)
        else:
            validate_output_path(target, overwrite=True, inputs=videos)
            targets_by_video[annotation.video][annotation] = target

    def cut_video(video: Path) -> list[Path | Failure]:
        return cut_clips(VideoSource.from_address(video, fps), targets_by_video[video], job)

    for result in map_files(cut_video, list(targets_by_video), "Cutting", progress):
        results += result if isinstance(result, list) else [result]
    return results


def assign_clip_paths(annotations: list[TemporalAnnotation]) -> dict[TemporalAnnotation, Path]:
    """Return the relative path `Label/Label_group_number.mp4` of each annotation."""
    labels = merge_labels(annotation.label for annotation in annotations)
    counts = Counter[tuple[str, str]]()
    clip_paths = {}
    for annotation in annotations:
        label = find_canonical_label(labels, annotation.label) or annotation.label
        group = normalize_group_name(annotation.group)
        counts[label, group] += 1
        clip_paths[annotation] = Path(label, f"{label}_{group}_{counts[label, group]}.mp4")
    return clip_paths


def cut_clips(
    video: VideoSource, targets: dict[TemporalAnnotation, Path], job: ResumableJob
) -> list[Path | Failure]:
    """Write all clips of `video` in one decoding pass, which stops after the last annotation."""
    recording = _find_recording(video, max(annotation.end for annotation in targets))
    crops = _compute_crops(recording, list(targets))
    pending = deque(sorted(targets, key=lambda annotation: annotation.start))
    active: dict[TemporalAnnotation, list[UInt8Array]] = {}
    results: list[Path | Failure] = []

    def write_clip(annotation: TemporalAnnotation) -> None:
        frames = ((index / CLIP_FPS, image) for index, image in enumerate(active.pop(annotation)))
        write_video(targets[annotation], frames, CLIP_FPS, crf=DARK_CRF)
        job.mark_done(targets[annotation])
        results.append(targets[annotation])

    with closing(_iter_frames_with_end_times(recording)) as frames:
        for frame, end_time in frames:
            end_time -= _ROUNDING_TOLERANCE_SECONDS
            while pending and pending[0].start < end_time:
                active[pending.popleft()] = []
            rgb = frame.rgb() if active else None
            for annotation, images in list(active.items()):
                assert rgb is not None
                image = letterbox_image(crops[annotation].crop_image(rgb), CLIP_SIZE)
                total_count = max(1, round((annotation.end - annotation.start) * CLIP_FPS))
                due_count = min(total_count, math.ceil((end_time - annotation.start) * CLIP_FPS))
                images += [image] * (due_count - len(images))
                if due_count == total_count:
                    write_clip(annotation)
            if not pending and not active:
                break
    for annotation in [*active, *pending]:
        if annotation in active and annotation.end <= end_time + _MAX_OVERRUN_SECONDS:
            write_clip(annotation)
        else:
            cause = (
                f"line {annotation.line_number} ends at {annotation.end:g} s, "
                f"the video at {end_time:.1f} s"
            )
            results.append(Failure(str(video), cause))
    return results


def _find_recording(video: VideoSource, min_seconds: float) -> Recording:
    """Return `video`, joined with its camera's next segments if shorter than `min_seconds`."""
    (recording,) = group_recordings([video])
    origin, first_segment = parse_origin(video), recording.segments[0]
    if not origin or not first_segment.duration_seconds < min_seconds:
        return recording
    # The next segment may be in the directory of the next hour or day, which has the same depth.
    video_path = Path(os.path.abspath(video))  # noqa: PTH100 (as in `parse_origin`)
    root = Path(os.path.commonpath([origin.directory, video_path]))
    depth = len(video_path.parent.relative_to(root).parts)
    max_offset_seconds = min_seconds + _FILENAME_TOLERANCE_SECONDS
    later_paths = [
        path
        for path in root.glob("*/" * depth + f"*{video_path.suffix}")
        if (other := parse_origin(path)) and other.start
        if (other.camera, other.directory) == (origin.camera, origin.directory)
        if 0 < other.start.timestamp() - first_segment.start_timestamp < max_offset_seconds
    ]
    return group_recordings([video, *later_paths], video.fps)[0]


def _iter_frames_with_end_times(
    recording: Recording, needed_fps: float | None = None
) -> Generator[tuple[Frame, float]]:
    for segment in recording.segments:
        reader = VideoReader(segment.source, needed_fps=needed_fps, offset_seconds=segment.offset)
        with reader:
            if not reader.has_known_rate:
                cause = "its frame rate is unknown, so it cannot be cut; pass --fps"
                raise MediaError(segment.source, cause)
            yield from reader.iter_with_end_times()


def _compute_crops(
    recording: Recording, annotations: list[TemporalAnnotation]
) -> dict[TemporalAnnotation, Box]:
    """Crop as `scan` does: around the annotated box or the actor, unless the frame is small."""
    boxes = {annotation: annotation.box for annotation in annotations}
    with closing(_iter_frames_with_end_times(recording, _TRACKING_FPS)) as timed_frames:
        frames = (frame for frame, _ in timed_frames)
        frame_size = next(frames).size
        if min(frame_size) <= WHOLE_FRAME_SIDE:
            boxes = dict.fromkeys(annotations)
        elif without_box := [annotation for annotation in annotations if not annotation.box]:
            spans = [(annotation.start, annotation.end) for annotation in without_box]
            last_time = max(end for _, end in spans)
            leading_frames = takewhile(lambda frame: frame.time <= last_time, frames)
            actor_boxes = find_actor_boxes(sample_frames(leading_frames, _TRACKING_FPS), spans)
            boxes |= zip(without_box, actor_boxes, strict=True)
    config = TubeletConfig()
    return {
        annotation: config.compute_crop(box, frame_size) if box else Box(0, 0, *frame_size)
        for annotation, box in boxes.items()
    }
