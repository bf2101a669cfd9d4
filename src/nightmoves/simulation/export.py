"""`simulate`: export of labelled simulated clips as a dataset."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from nightmoves.core.geometry import Size
from nightmoves.core.jobs import ResumableJob
from nightmoves.core.parallel import (
    ProgressCallback,
    ignore_progress,
    map_in_order,
    report_progress,
)
from nightmoves.core.storage import StrPath
from nightmoves.simulation import ACTIONS, Action, coco
from nightmoves.simulation.clips import ClipSpec
from nightmoves.simulation.samples import SimulatedClip, format_clip_name, list_clip_specs
from nightmoves.video.writer import DARK_CRF, DEFAULT_CRF, write_video

GROUND_TRUTH_DIRECTORY = "ground-truth"


def simulate(
    out: StrPath,
    *,
    clips: int = 10,
    classes: str | Iterable[str] | None = None,
    actions: Sequence[Action] = ACTIONS,
    seed: int = 0,
    size: Size = (320, 240),
    fps: float = 30,
    daylight: bool = False,
    ground_truth: bool = False,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> list[Path]:
    """Write `clips` videos per action to class directories in `out`, and return their paths.

    Repeating the call resumes an interrupted run. `ground_truth` also writes each frame, its
    daylight version, its depth map, and COCO annotations.
    """
    specs = list_clip_specs(clips, classes, actions, seed, size, fps)
    settings = {"simulate": seed, "size": size, "fps": fps, "daylight": daylight}
    job = ResumableJob(out, settings, overwrite=overwrite)
    truth_directory = job.directory / GROUND_TRUTH_DIRECTORY

    def write_clip(spec: ClipSpec) -> Path:
        path = job.directory / spec.action.label / f"{format_clip_name(spec)}.mp4"
        if ground_truth:
            job.write_if_outdated(
                truth_directory / path.stem / coco.CLIP_ANNOTATIONS_FILE,
                lambda: coco.write_clip(
                    SimulatedClip.from_spec(spec, size, fps, daylight), path, truth_directory
                ),
            )
        images = enumerate(spec.render_images(size, fps, daylight=daylight))
        timestamped_images = ((index / fps, image) for index, image in images)
        crf = DEFAULT_CRF if daylight else DARK_CRF
        return job.write_if_outdated(
            path, lambda: write_video(path, timestamped_images, fps, crf=crf)
        )

    paths = list(
        report_progress(map_in_order(write_clip, specs), "Simulating", len(specs), progress)
    )
    if ground_truth:
        # Include the clips that earlier calls wrote to the same directory.
        clip_files = sorted(truth_directory.glob(f"*/{coco.CLIP_ANNOTATIONS_FILE}"))
        coco.write_annotations(
            truth_directory, [clip_file for clip_file in clip_files if job.is_done(clip_file)]
        )
    return paths
