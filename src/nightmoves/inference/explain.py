"""`explain`: class activation maps as a figure or a video."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from nightmoves.core.arrays import UInt8Array
from nightmoves.core.errors import Failure, UsageError
from nightmoves.core.labels import select_labels
from nightmoves.core.parallel import ProgressCallback, ignore_progress, map_files
from nightmoves.core.storage import StrPath, validate_output_path
from nightmoves.inference.cam import compute_activations
from nightmoves.inference.model import Model
from nightmoves.inference.panels import STRIP_SUFFIXES, Panel, render_side_by_side, write_strips
from nightmoves.light.enhancers import Enhancer
from nightmoves.models.arch import CUSTOM_PREFIX
from nightmoves.report.names import shorten_paths
from nightmoves.video.files import find_videos
from nightmoves.video.source import VideoSource
from nightmoves.video.writer import WRITABLE_SUFFIXES, write_video

MAX_IMAGE_ROWS = 200
_OUTPUT_FPS = 30
_GENERIC_DIRECTORY_NAME = "model"  # as `benchmark` names every model directory


def explain(
    videos: StrPath | Iterable[StrPath],
    out: StrPath,
    *,
    models: Model | StrPath | Sequence[Model | StrPath] = "default",
    enhancers: Sequence[str] = ("none",),
    fps: float | None = None,
    label: str | None = None,
    device: str | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> list[Panel | Failure]:
    """Draw class activation maps for each video, model and enhancer.

    The suffix of `out` selects an image, a PDF or SVG figure, or a video. The maps are for `label`,
    or else for each model's predicted label.
    """
    output_path, paths = Path(out), find_videos(videos)
    is_figure = output_path.suffix.lower() in STRIP_SUFFIXES
    if not is_figure and output_path.suffix.lower() not in WRITABLE_SUFFIXES:
        raise UsageError(
            f"{output_path} must be a figure such as cam.png or cam.pdf, or a video such as cam.mp4"
        )
    validate_output_path(output_path, overwrite=overwrite, inputs=paths)
    model_sources = [models] if isinstance(models, Model | str | os.PathLike) else models
    loaded_models = [Model.from_source(source, device) for source in model_sources]
    model_names = dict(zip(loaded_models, _get_display_names(loaded_models), strict=True))
    labels = {model: label and select_labels(model.labels, [label])[0] for model in loaded_models}
    methods = [None if name == "none" else Enhancer(name).method for name in enhancers]
    row_count = len(paths) * len(loaded_models) * len(methods)
    if is_figure and row_count > MAX_IMAGE_ROWS:
        raise UsageError(f"the figure would have {row_count} rows; the limit is {MAX_IMAGE_ROWS}")

    def create_panel(video: VideoSource, model: Model, method: str | None) -> Panel:
        enhancer = method or model.card.enhancer
        title = " | ".join(filter(None, [model_names[model], enhancer, video.path.name]))
        activations = compute_activations(model, video, method, labels[model])
        return Panel(video.path, activations, title, enhancer, fps)

    def create_panels(video: VideoSource) -> list[Panel]:
        return [create_panel(video, model, method) for model in loaded_models for method in methods]

    sources = [VideoSource.from_address(path, fps) for path in paths]
    results = list(map_files(create_panels, sources, "Explaining", progress))
    panels_by_video = [result for result in results if isinstance(result, list)]
    if panels_by_video and is_figure:
        write_strips(output_path, panels_by_video, progress=progress)
    elif panels_by_video:
        write_video(output_path, _concatenate_videos(panels_by_video), _OUTPUT_FPS)
    return [
        item for result in results for item in (result if isinstance(result, list) else [result])
    ]


def _get_display_names(models: list[Model]) -> list[str]:
    """Return distinct short paths. A directory called `model` is replaced by its architecture."""
    directories = [model.directory.resolve() for model in models]
    names = shorten_paths(
        [path.parent if path.name == _GENERIC_DIRECTORY_NAME else path for path in directories]
    )
    return [
        f"{model.card.architecture.removeprefix(CUSTOM_PREFIX)} {name}"
        if model.directory.name == _GENERIC_DIRECTORY_NAME
        else name
        for model, name in zip(models, names, strict=True)
    ]


def _concatenate_videos(panels_by_video: list[list[Panel]]) -> Iterator[tuple[float, UInt8Array]]:
    offset_seconds = 0.0
    for panels in panels_by_video:
        for time, image in render_side_by_side(panels):
            yield offset_seconds + time, image
        offset_seconds += time + 1 / _OUTPUT_FPS
