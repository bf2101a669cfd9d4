"""Running the person detector on an overview of a frame, and on zoomed windows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.core.geometry import Box, Size
from nightmoves.tracking.detector import NMS_IOU
from nightmoves.video.frames import Frame

type Detector = Callable[[FloatArray], tuple[FloatArray, FloatArray]]
"""Maps luma to boxes (n, 4) as xyxy, and their confidences (n,)."""


@dataclass(frozen=True)
class SearchConfig:
    max_overview_pixels: int = 448 * 256
    """The area to which the whole frame is shrunk."""
    max_person_pixels: int = 192
    """The overview shrinks further until no tracked person is larger, which detects them better."""
    min_person_pixels: int = 44
    """A person or a change that is smaller in the overview gets a zoomed window."""
    zoom_pixels: int = 192
    """The side to which such a window is resized."""
    min_window_pixels: int = 128
    """The smallest side of a window in the frame."""
    window_context: float = 3.0
    """A window's side over its target's."""
    min_zoom: float = 1.4
    """A window is used only if its scale is this many times the overview's."""
    max_zoom_count: int = 3
    """The number of windows in one frame."""
    crowd_zoom: float = 2.0
    """If the people alone need more, the whole frame is searched at this many times its scale."""
    truncation_pixels: int = 3
    """A box that is closer to a window's edge is cut off, and is discarded."""
    max_ignored_fraction: float = 0.5
    """A box is discarded if this much of it lies in ignored zones."""


DEFAULT_SEARCH_CONFIG = SearchConfig()


@dataclass(frozen=True)
class Detections:
    xyxy: FloatArray
    """(n, 4) in displayed pixels."""
    confidence: FloatArray


def find_people(
    frame: Frame,
    detector: Detector,
    people: Sequence[Box],
    changes: Sequence[Box],
    ignore: Sequence[Box] = (),
    config: SearchConfig = DEFAULT_SEARCH_CONFIG,
) -> Detections:
    """Detects in the shrunken frame, and at a higher scale around small `people` and `changes`."""
    overview = Box(0, 0, *frame.size)
    frame_scale = min(1.0, (config.max_overview_pixels / (overview.width * overview.height)) ** 0.5)
    scale = min([frame_scale, *(config.max_person_pixels / p.longer_side for p in people)])
    zooms = _select_zoom_windows(people, frame.size, scale, config)
    if len(zooms) > config.max_zoom_count:
        zooms = [(overview, config.crowd_zoom * frame_scale)]
    else:
        unexplained = [box for box in changes if all(box.compute_gap(p) > 0 for p in people)]
        targets = [*people, *sorted(unexplained, key=lambda box: -box.width * box.height)]
        zooms = _select_zoom_windows(targets, frame.size, scale, config)[: config.max_zoom_count]
    windows = [(overview, scale), *zooms]
    results = [_detect_in_window(frame, detector, *window, config) for window in windows]
    xyxy = np.concatenate([detections.xyxy for detections in results])
    confidence = np.concatenate([detections.confidence for detections in results])
    boxes = [Box.from_clipped_xyxy(row, frame.size) for row in xyxy.tolist()]
    indices = [
        index
        for index in cv2.dnn.NMSBoxes(boxes, confidence.tolist(), 0, NMS_IOU)
        if sum(map(boxes[index].compute_overlap_fraction, ignore)) < config.max_ignored_fraction
    ]
    return Detections(xyxy[indices], confidence[indices])


def create_mirrored_detector(detector: Detector) -> Detector:
    """Its errors differ from `detector`'s, so alternating between the two averages them out."""

    def detect_mirrored(luma: FloatArray) -> tuple[FloatArray, FloatArray]:
        xyxy, confidence = detector(np.ascontiguousarray(luma[:, ::-1]))
        width = luma.shape[1]
        return xyxy[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (width, 0, width, 0), confidence

    return detect_mirrored


def _select_zoom_windows(
    targets: Sequence[Box], size: Size, overview_scale: float, config: SearchConfig
) -> list[tuple[Box, float]]:
    """Square windows in the frame, each with its scale: at most one more than is allowed."""
    windows: list[tuple[Box, float]] = []
    for target in targets:
        side = min(max(config.window_context * target.longer_side, config.min_window_pixels), *size)
        scale = config.zoom_pixels / side
        if (
            len(windows) <= config.max_zoom_count
            and target.longer_side * overview_scale < config.min_person_pixels
            and scale >= config.min_zoom * overview_scale
            and not any(target.compute_overlap_fraction(window) == 1 for window, _ in windows)
        ):
            centre = np.add(target[:2], np.divide(target[2:], 2))
            corner = np.clip(centre - side / 2, 0, np.subtract(size, side))
            windows.append((Box.from_clipped_xyxy([*corner, *corner + side], size), scale))
    return windows


def _detect_in_window(
    frame: Frame, detector: Detector, window: Box, scale: float, config: SearchConfig
) -> Detections:
    size = max(1, round(window.width * scale)), max(1, round(window.height * scale))
    xyxy, confidence = detector(frame.luma(size, window))
    is_inner_edge = np.not_equal(window.xyxy, (0, 0, *frame.size))
    is_at_edge = np.abs(xyxy - (0, 0, *size)) < config.truncation_pixels
    is_truncated = (is_at_edge & is_inner_edge).any(1)
    xyxy = xyxy * np.tile(np.divide(window[2:], size), 2) + np.tile(window[:2], 2)
    return Detections(xyxy[~is_truncated], confidence[~is_truncated])
