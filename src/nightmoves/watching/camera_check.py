"""The part of `watch --check` that reads each camera for a few seconds, and measures the load."""

import math
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from nightmoves.alerts.rules import format_duration
from nightmoves.core.errors import MediaError, NightmovesError
from nightmoves.core.parallel import get_core_count
from nightmoves.datasets.cutting import CLIP_SIZE
from nightmoves.events.analyzer import Analyzer
from nightmoves.scanning.pipeline import AnalysisOptions
from nightmoves.scanning.stream_source import POLL_SECONDS
from nightmoves.simulation.scenes import Person, Scene, WalkTo, render_scene
from nightmoves.tracking.pipeline import MAX_GAP_SECONDS
from nightmoves.video.frames import ArrayFrame, Frame, sample_frames
from nightmoves.video.reader import VideoReader
from nightmoves.video.source import VideoSource
from nightmoves.watching.blindness import BlindnessDetector
from nightmoves.watching.check_result import CheckResult
from nightmoves.watching.config import CameraConfig, WatchConfig
from nightmoves.watching.directory import DirectoryWorker
from nightmoves.watching.directory_index import DirectoryIndex
from nightmoves.watching.stream import MAX_DROPPED_FRACTION, open_live_stream

TRIAL_SECONDS = 6.0
"""Of each camera's footage. A still image is read on, until it has changed or counts as frozen."""
_MIN_FPS = 4.0
"""Below this, people are still found, but their actions and falls may not be."""
_WALKER_SCENE = Scene([Person((-2, -1), [WalkTo((3, -1))], detailed=False)], 4)
_WALKER_FRAME_SIZE = (640, 360)
_WALKER_FPS = 15
_USABLE_CORE_FRACTION = 0.8
"""The rest is for writing excerpts and for the page."""
_CAPACITY_HINT = "; use the cameras' smaller streams, fewer cameras or a faster machine"


@dataclass
class CameraTrial:
    """The measurements of one camera."""

    name: str
    error: str | None = None
    description: str = ""
    frame_count: int = 0
    dropped_count: int = 0
    seconds: float = 0.0
    """Of footage."""

    @property
    def result(self) -> CheckResult:
        return CheckResult(f"cameras.{self.name}", not self.error, self.error or self.description)


def check_camera(
    config: WatchConfig, options: AnalysisOptions, camera: CameraConfig
) -> CameraTrial:
    trial = CameraTrial(camera.name)
    try:
        if camera.source.is_stream:
            _read_stream(trial, camera, options)
        else:
            _read_directory(trial, camera, options, config.output_directory)
    except (NightmovesError, OSError) as error:
        trial.error = error.cause if isinstance(error, MediaError) else str(error)
    return trial


def measure_person_cores(options: AnalysisOptions) -> float:
    """Return the CPU seconds for each second of a simulated walker. It loads the networks."""
    scene_frames = render_scene(_WALKER_SCENE, _WALKER_FRAME_SIZE, _WALKER_FPS)
    frames = [ArrayFrame(frame.time, frame.picture) for frame in scene_frames]
    for _ in ("warm-up", "measurement"):
        with Analyzer(options.model, options.classes, crop_size=CLIP_SIZE) as analyzer:
            start_seconds = time.process_time()
            for frame in frames:
                analyzer.push(frame)
            analyzer.finish()
    return (time.process_time() - start_seconds) / _WALKER_SCENE.seconds


def check_capacity(
    trials: Sequence[CameraTrial], cpu_seconds: float, person_cores: float
) -> CheckResult:
    """`cpu_seconds` is what all `trials` took together."""
    for trial in trials:
        fraction = trial.dropped_count / max(trial.dropped_count + trial.frame_count, 1)
        if fraction > MAX_DROPPED_FRACTION:
            cause = (
                f"it does not keep up: {fraction:.0%} of the frames of {trial.name} were dropped"
            )
            return CheckResult("machine", False, cause + _CAPACITY_HINT)
    durations = [trial.seconds for trial in trials if trial.seconds]
    camera_cores = cpu_seconds / fmean(durations) if durations else 0.0
    core_count = get_core_count()
    usage = (
        f"the cameras take {camera_cores:.2f} of {core_count} cores now, "
        f"and each moving person takes {person_cores:.2f} more"
    )
    person_count = math.floor((_USABLE_CORE_FRACTION * core_count - camera_cores) / person_cores)
    if person_count < 1 or person_cores > 1:  # One camera is analyzed on one thread.
        return CheckResult("machine", False, f"it does not keep up: {usage}{_CAPACITY_HINT}")
    people = "1 person" if person_count == 1 else f"{person_count} people"
    return CheckResult("machine", True, f"it keeps up with {people} at once: {usage}")


def _read_stream(trial: CameraTrial, camera: CameraConfig, options: AnalysisOptions) -> None:
    reader = open_live_stream(camera, options.stream_fps, threading.Event())

    def iter_frames(items: Iterable[Frame | None]) -> Iterator[Frame]:
        for frame in items:
            trial.dropped_count = reader.dropped_frame_count
            if reader.last_error or reader.silence_seconds > MAX_GAP_SECONDS:
                raise MediaError(camera.name, reader.last_error or "it stopped sending")
            if frame is not None:
                yield frame

    with closing(reader.iter_frames(POLL_SECONDS)) as items:
        _analyze_frames(trial, options, iter_frames(items))


def _read_directory(
    trial: CameraTrial, camera: CameraConfig, options: AnalysisOptions, output_directory: Path
) -> None:
    """Analyze the newest file that the recorder has finished."""
    paths = DirectoryIndex(Path(camera.source.address), output_directory).poll_files()
    if not paths:
        raise MediaError(camera.name, "it holds no finished video file")
    path = max(paths, key=lambda path: path.stat().st_mtime)
    age_seconds = max(time.time() - path.stat().st_mtime, 0)
    source = VideoSource.from_address(path, camera.source.fps, rotate=camera.source.rotate)
    with VideoReader(source, threads=1, needed_fps=options.stream_fps) as reader:
        _analyze_frames(trial, options, sample_frames(reader, options.stream_fps))
    age_text = f"its newest file is {format_duration(age_seconds)} old"
    trial.description += f"; {age_text}"
    if age_seconds > DirectoryWorker.min_outage_seconds:
        trial.error = f"{age_text}; check that the recorder is running"


def _analyze_frames(trial: CameraTrial, options: AnalysisOptions, frames: Iterable[Frame]) -> None:
    detector, start_time = BlindnessDetector(), None
    with Analyzer(options.model, options.classes, crop_size=CLIP_SIZE) as analyzer:
        for frame in frames:
            start_time = frame.time if start_time is None else start_time
            trial.frame_count, trial.seconds = trial.frame_count + 1, frame.time - start_time
            detector.push(frame, trial.seconds)
            analyzer.push(frame)
            is_undecided = detector.is_blind or detector.unchanged_seconds >= trial.seconds / 2
            if detector.fault or (trial.seconds >= TRIAL_SECONDS and not is_undecided):
                break
    if start_time is None:
        raise MediaError(trial.name, "it has no frame")
    fps = (trial.frame_count + trial.dropped_count - 1) / trial.seconds if trial.seconds else 0.0
    trial.description = f"{frame.size[0]}×{frame.size[1]}, analyzed at {fps:.0f} fps"
    if detector.is_blind:
        trial.error = detector.fault.cause if detector.fault else "the image is blank"
    elif fps < _MIN_FPS:
        trial.error = f"it has only {fps:.1f} fps, which is too few to see a fall"
