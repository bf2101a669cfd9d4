"""The benchmark's activation maps: the paper's Figures 12 and 13."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nightmoves.benchmarking.grid import CONDITIONS
from nightmoves.benchmarking.results import RunResult, get_arch_directory, read_runs
from nightmoves.benchmarking.runner import ACTIVATION_MAPS_FILE, MODEL_DIRECTORY, GridRunner
from nightmoves.benchmarking.splits import BenchmarkSplit
from nightmoves.core.errors import UsageError
from nightmoves.core.storage import StrPath
from nightmoves.datasets.clips import Clip
from nightmoves.inference.cam import compute_activations
from nightmoves.inference.panels import Panel, render_strip, write_strips
from nightmoves.video.images import write_image

_PAPER_LABELS = ("jump", "run", "stand")  # the classes of the paper's Figure 11
_PAGE_FRAME_COUNT = 2


def select_cam_clips(names: Sequence[StrPath], test_clips: list[Clip]) -> list[Clip]:
    """Return the test clip that each of `names` identifies by its path, file name or stem."""
    selected_clips = []
    for name in names:
        path = Path(name).resolve()
        matches = [clip for clip in test_clips if clip.path.resolve() == path] or [
            clip
            for clip in test_clips
            if any(p.parts[-len(Path(name).parts) :] == Path(name).parts for p in _get_names(clip))
        ]
        if len(matches) > 1:
            raise UsageError(f"--cam-clip {name} matches {matches[0].path} and {matches[1].path}")
        if not matches or not matches[0].path.is_file():
            raise UsageError(
                f"--cam-clip {name} is not a test clip of the first split, "
                f"such as {test_clips[0].path.name}"
            )
        selected_clips += matches
    return list(dict.fromkeys(selected_clips))


def _get_names(clip: Clip) -> tuple[Path, Path]:
    return clip.path, clip.path.with_suffix("")


def write_activation_maps(runner: GridRunner, arch: str, selected_clips: list[Clip]) -> None:
    """Draw the same clips under every condition, with the models of the first split and seed.

    Without `selected_clips`, a figure that is up to date is kept.
    """
    output_directory, split_number = runner.output_directory, min(runner.splits)
    figure_path = get_arch_directory(output_directory, arch) / ACTIVATION_MAPS_FILE
    runs = [
        run
        for run in read_runs(output_directory)
        if (run.arch, run.split, run.repeat) == (arch, split_number, 0)
        and (run.get_directory(output_directory) / MODEL_DIRECTORY).exists()
    ]
    if not runs or (figure_path.exists() and not selected_clips):
        return
    clips = selected_clips or _get_default_clips(runner.splits[split_number], runs)
    panels_by_run = []
    for run in sorted(runs, key=lambda run: CONDITIONS.index(run.condition)):
        directory = run.get_directory(output_directory)
        model = runner.load_model(run.row, directory)
        title, panels, filenames = f"{run.title} | {run.condition}", [], {}
        inputs = runner.darken_clips(clips) if run.row.is_darkened else clips
        for number, (clip, source) in enumerate(zip(clips, inputs, strict=True), 1):
            activations = compute_activations(model, source.source)
            panels.append(Panel(source.path, activations, title, run.row.enhancer, source.fps))
            filenames[f"{clip.label} ({clip.path.name})"] = filename = f"cam{number}.jpg"
            write_image(directory / filename, render_strip(panels[-1:], _PAGE_FRAME_COUNT))
        replace(run, cams=filenames).write(output_directory)
        panels_by_run.append(panels)
    if clips:
        write_strips(figure_path, list(zip(*panels_by_run, strict=True)))


def _get_default_clips(split: BenchmarkSplit, runs: list[RunResult]) -> list[Clip]:
    """The first readable test clip of three classes, preferring the paper's."""
    failed_paths = {failure["video"] for run in runs for failure in run.failed}
    first_clips = {
        clip.label: clip for clip in split.unseen_test[::-1] if str(clip.path) not in failed_paths
    }
    labels = sorted(first_clips, key=lambda label: (label.casefold() not in _PAPER_LABELS, label))
    return [first_clips[label] for label in labels[: len(_PAPER_LABELS)]]
