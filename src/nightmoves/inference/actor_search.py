"""Finding the one actor of an untracked view, by linking detections with the Viterbi algorithm.

Unlike the online tracker, it has all frames at once, so it can follow weak detections from the
first frame on.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nightmoves.core.arrays import Array, FloatArray
from nightmoves.core.geometry import Box, compute_box_iou
from nightmoves.core.runtime import CPU_PROVIDER, Provider
from nightmoves.models.motion.flow import FlowStep
from nightmoves.models.motion.keypoints import (
    POINT_COUNT,
    PoseConfig,
    estimate_track_keypoints,
    interpolate_rows,
    subsample_frames,
)
from nightmoves.tracking.detector import PersonDetector
from nightmoves.video.frames import Frame


@dataclass(frozen=True)
class ActorSearchConfig:
    """Scores and costs are in units of log-probability."""

    missing_score: float = -2.5
    """The score of a frame in which the path has no box."""
    gap_cost: float = 1.0
    """The cost of a transition between a box and no box."""
    jump_cost: float = 4.5
    """The cost of a transition between two boxes that do not overlap."""
    size_weight: float = 0.3
    """Multiplies the logarithm of a box's longer side, as a fraction of the frame's."""
    motion_weight: float = 2.5
    """Multiplies the fraction of the frame's flow that lies inside a box."""
    flow_floor: float = 0.01
    """Added to the frame's mean flow, in cells a step, so that noise gives no large fractions."""
    running_flow_fraction: float = 0.3
    """A box with this fraction of the flow may move by its height between two detections."""


_CONFIG = ActorSearchConfig()


class _Candidates(NamedTuple):
    """The detections in one frame."""

    xyxy: FloatArray
    max_shifts: FloatArray
    """How many pixels each box may move sideways until the next searched frame."""
    scores: FloatArray


def estimate_actor_keypoints(
    frames: Sequence[Frame],
    steps: Sequence[FlowStep],
    config: PoseConfig,
    provider: Provider = CPU_PROVIDER,
) -> FloatArray:
    """(len(steps), POINT_COUNT, 3) for the actor, with zeros while the actor is absent."""
    times = np.array([step.time for step in steps])
    key_frames = subsample_frames(frames, config.detections_per_second)
    detector = PersonDetector(provider=provider)
    candidates = [
        _detect_candidates(frame, steps[np.abs(times - frame.time).argmin()], detector, config)
        for frame in key_frames
    ]
    detections = [
        (frame.time, xyxy)
        for frame, xyxy in zip(key_frames, _find_best_path(candidates), strict=True)
        if xyxy is not None
    ]
    if not detections:
        return np.zeros((len(steps), POINT_COUNT, 3), np.float32)
    detection_times, detection_xyxy = zip(*detections, strict=True)
    start = detection_times[0] - 1 / config.detections_per_second
    end = detection_times[-1] + 1 / config.detections_per_second
    actor_frames = [frame for frame in frames if start <= frame.time <= end]
    positions = np.interp(
        [frame.time for frame in actor_frames], detection_times, range(len(detections))
    )
    boxes = [
        Box.from_clipped_xyxy(xyxy, frames[0].size)
        for xyxy in interpolate_rows(np.array(detection_xyxy), positions)
    ]
    keypoints = estimate_track_keypoints(actor_frames, boxes, times, config, provider)
    return keypoints * ((start <= times) & (times <= end))[:, None, None]


def _detect_candidates(
    frame: Frame, step: FlowStep, detector: PersonDetector, config: PoseConfig
) -> _Candidates:
    """Detect people, and score them by confidence, size and motion."""
    width, height = frame.size
    scale = (config.detector_pixels / (width * height)) ** 0.5
    input_size = max(1, round(width * scale)), max(1, round(height * scale))
    xyxy, confidence = detector(frame.luma(input_size))
    normalized_xyxy = xyxy / np.tile(input_size, 2)
    speed = np.hypot(*step.values)
    grid_size = speed.shape[::-1]
    grid_boxes = (
        Box.from_clipped_xyxy(row * np.tile(grid_size, 2), grid_size) for row in normalized_xyxy
    )
    total_speed = speed.sum() + _CONFIG.flow_floor * speed.size
    flow_fractions = np.array([box.crop_image(speed).sum() for box in grid_boxes]) / total_speed
    longer_sides = (normalized_xyxy[:, 2:] - normalized_xyxy[:, :2]).max(1)
    xyxy = normalized_xyxy * np.tile(frame.size, 2)
    heights = xyxy[:, 3] - xyxy[:, 1]
    max_shifts = np.minimum(flow_fractions / _CONFIG.running_flow_fraction, 1) * heights
    scores = (
        np.log(confidence)
        + _CONFIG.size_weight * np.log(longer_sides)
        + _CONFIG.motion_weight * flow_fractions
    )
    return _Candidates(xyxy, max_shifts, scores)


def _find_best_path(candidates: Sequence[_Candidates]) -> list[Array | None]:
    """Select one box or None for each frame. A frame's last Viterbi state stands for no box."""
    previous = _Candidates(np.empty((0, 4)), np.empty(0), np.empty(0))
    path_scores = np.zeros(1)
    backpointers: list[Array] = []
    for current in candidates:
        gap_cost = _CONFIG.gap_cost if backpointers else 0.0
        costs = np.full((len(previous.xyxy) + 1, len(current.xyxy) + 1), gap_cost)
        costs[:-1, :-1] = _CONFIG.jump_cost * (1 - _compute_padded_iou(previous, current)) ** 3
        costs[-1, -1] = 0
        transitions = path_scores[:, None] - costs
        backpointers.append(transitions.argmax(0))
        path_scores = transitions.max(0) + np.append(current.scores, _CONFIG.missing_score)
        previous = current
    path = []
    state = int(path_scores.argmax())
    for current, pointers in zip(candidates[::-1], backpointers[::-1], strict=True):
        path.append(current.xyxy[state] if state < len(current.xyxy) else None)
        state = pointers[state]
    return path[::-1]


def _compute_padded_iou(previous: _Candidates, current: _Candidates) -> FloatArray:
    """IoU after widening each pair by its smaller `max_shifts`, so that a runner's boxes meet."""
    iou = np.empty((len(previous.xyxy), len(current.xyxy)))
    for row, column in np.ndindex(iou.shape):
        shift = min(previous.max_shifts[row], current.max_shifts[column])
        padding = shift * np.array([[-1, 0, 1, 0]])
        padded_pair = previous.xyxy[row] + padding, current.xyxy[column] + padding
        iou[row, column] = compute_box_iou(*padded_pair).item()
    return iou
