"""Rendering activation maps over the brightened clip: the paper's Figures 11 to 13."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched, chain
from pathlib import Path

import numpy as np

from nightmoves.core.arrays import Array, UInt8Array
from nightmoves.core.geometry import Size
from nightmoves.core.parallel import (
    ProgressCallback,
    ignore_progress,
    map_in_order,
    report_progress,
)
from nightmoves.inference.cam import ClipActivations
from nightmoves.light.enhancers import Enhancer, apply_frame_filter
from nightmoves.report.overlays import overlay_heatmap, render_caption
from nightmoves.report.skeletons import draw_limbs
from nightmoves.video.files import IMAGE_SUFFIXES
from nightmoves.video.frames import ArrayFrame, Frame, letterbox_image, resize_image, sample_frames
from nightmoves.video.images import write_image
from nightmoves.video.reader import VideoReader
from nightmoves.video.source import VideoSource

PANEL_SIZE = (320, 240)  # pixels
STRIP_FRAME_COUNT = 6
STRIP_SUFFIXES = IMAGE_SUFFIXES | {".pdf", ".svg"}
_STRIP_FPS = 15
_MAX_VIDEO_COLUMNS = 3
_MAX_POSE_OFFSET_SECONDS = 0.15  # between a frame and the keypoints that are drawn on it
_TIME_TOLERANCE_SECONDS = 1e-3

type _CaptionedRow = tuple[str, UInt8Array]


@dataclass(frozen=True)
class Panel:
    """The activation maps of one model on one video."""

    video: Path
    heat: ClipActivations
    title: str = ""
    enhancer: str | None = None
    """The enhancer applied to the model's input. If None, `auto` is applied for display only."""
    fps: float | None = None

    @property
    def caption(self) -> str:
        labels = ", ".join(f"{name}: {label}" for name, label in self.heat.stream_labels.items())
        return " | ".join(filter(None, (self.heat.summary, labels, self.title)))

    def iter_frames(self, fps: int | None = None) -> Iterator[Frame]:
        """Yield the enhanced frames, resized to fit `PANEL_SIZE` and sampled at `fps` if set."""
        with VideoReader(VideoSource.from_address(self.video, self.fps), needed_fps=fps) as reader:
            resized_frames = (
                ArrayFrame(frame.time, resize_image(frame.rgb(), _fit_into_panel(frame.size)))
                for frame in (sample_frames(reader, fps) if fps else reader)
            )
            enhancer = Enhancer(self.enhancer or "auto")
            yield from apply_frame_filter(resized_frames, enhancer.enhance_images)

    def render_frame(self, frame: Frame) -> UInt8Array:
        image = overlay_heatmap(frame.rgb(), self.heat.interpolate_heatmap(frame.time, frame.size))
        for attribution in self.heat.streams:
            offsets = np.abs(attribution.times - frame.time)
            if offsets.min() < _MAX_POSE_OFFSET_SECONDS:
                keypoints = attribution.keypoints[offsets.argmin()] * (len(image), len(image), 1)
                draw_limbs(image, keypoints.tolist(), attribution.keypoint_importance.tolist())
                break
        return letterbox_image(image, PANEL_SIZE)


def render_frames_at(panel: Panel, times: Sequence[float]) -> list[UInt8Array]:
    """Render the first frame at or after each of the ascending `times`, or else the last frame."""
    images: list[UInt8Array] = []
    for frame in panel.iter_frames(_STRIP_FPS):
        due_count = sum(time <= frame.time + _TIME_TOLERANCE_SECONDS for time in times)
        if due_count > len(images):
            images += [panel.render_frame(frame)] * (due_count - len(images))
        if len(images) == len(times):
            return images
    return images + [panel.render_frame(frame)] * (len(times) - len(images))


def render_strip(panels: Sequence[Panel], frame_count: int = STRIP_FRAME_COUNT) -> Array:
    """Return an RGB image with one captioned row for each panel of one video."""
    return _stack_rows(_render_rows(panels, frame_count))


def write_strips(
    path: Path,
    panels_by_video: Sequence[Sequence[Panel]],
    frame_count: int = STRIP_FRAME_COUNT,
    progress: ProgressCallback = ignore_progress,
) -> None:
    """Write one captioned row for each panel. In a PDF or SVG, the captions are vector text."""
    strips = map_in_order(partial(_render_rows, frame_count=frame_count), panels_by_video)
    rows = chain.from_iterable(report_progress(strips, "Drawing", len(panels_by_video), progress))
    if path.suffix.lower() in IMAGE_SUFFIXES:
        write_image(path, _stack_rows(rows))
        return
    from nightmoves.report.canvas import save_figure
    from nightmoves.report.image_grids import plot_captioned_rows

    save_figure(plot_captioned_rows(list(rows)), path)


def render_side_by_side(panels: Sequence[Panel]) -> Iterator[tuple[float, Array]]:
    """Yield (time, image) for each frame of one video, with its panels in a grid."""
    column_count = min(_MAX_VIDEO_COLUMNS, len(panels))
    captions = [render_caption(panel.caption, PANEL_SIZE[0]) for panel in panels]
    for frames in zip(*(panel.iter_frames() for panel in panels), strict=True):
        cells = [
            np.vstack([caption, panel.render_frame(frame)])
            for caption, panel, frame in zip(captions, panels, frames, strict=True)
        ]
        cells += [np.zeros_like(cells[0])] * (-len(cells) % column_count)
        rows = [np.hstack(row) for row in batched(cells, column_count, strict=True)]
        yield frames[0].time, np.vstack(rows)


def _render_rows(panels: Sequence[Panel], frame_count: int) -> list[_CaptionedRow]:
    """Render all panels at the same times, evenly spaced in the span that all their maps cover."""
    start = max(panel.heat.span[0] for panel in panels)
    end = min(panel.heat.span[1] for panel in panels)
    times = np.sort(start + (np.arange(frame_count) + 0.5) / frame_count * (end - start)).tolist()
    return [(panel.caption, np.hstack(render_frames_at(panel, times))) for panel in panels]


def _stack_rows(rows: Iterable[_CaptionedRow]) -> Array:
    return np.vstack(
        [part for text, image in rows for part in (render_caption(text, image.shape[1]), image)]
    )


def _fit_into_panel(size: Size) -> Size:
    scale = min(PANEL_SIZE[0] / size[0], PANEL_SIZE[1] / size[1])
    return math.ceil(size[0] * scale - 1e-6), math.ceil(size[1] * scale - 1e-6)
