"""Random augmentation of flow and keypoints. Flow vectors are rescaled to match each transform."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nightmoves.core.arrays import FloatArray
from nightmoves.light.sensor import sample_log_uniform
from nightmoves.models.motion.keypoints import (
    POINT_COUNT,
    POSE_STRIDE,
    interpolate_rows,
    mirror_keypoints,
)
from nightmoves.tracking.pose import KEYPOINT_COUNT
from nightmoves.training.motion.keypoint_noise import POSE_STEPS

FLOW_STEPS = 32
FLOW_ROWS = 30
FLOW_COLUMNS = 40
_START_CANDIDATES = 4
_MOTION_SAMPLE_STRIDE = 4  # steps between the fields that measure a candidate's motion

type Range = tuple[float, float]


@dataclass(frozen=True)
class FlowAugmentation:
    speed: Range = (0.86, 1.16)
    zoom: Range = (0.78, 1.3)
    stretch: Range = (0.9, 1.11)
    """An additional horizontal zoom."""
    max_shift: float = 0.1
    """As a fraction of the output's side."""


@dataclass(frozen=True)
class KeypointAugmentation:
    """Distances are fractions of the box's longer side."""

    speed: Range = (0.8, 1.25)
    duration: Range = (0.8, 1)
    """The fraction of the sequence that is kept."""
    stretch: Range = (0.7, 1.3)
    """The horizontal scale."""
    rotation_std: float = 0.08
    """In radians."""
    offset_std: float = 0.012
    """Of a constant offset for each joint."""
    max_jitter_std: float = 0.015
    """Of an independent offset for each joint and step."""
    confidence_exponent: Range = (0.6, 2.2)
    joint_dropout: float = 0.06
    """The probability that a joint's confidence is zeroed in a step."""
    truncation_probability: float = 0.25
    """The probability that the frame's lower edge cuts off the legs."""
    truncation_height: Range = (0.55, 0.9)
    """The fraction of the body's height that then stays visible."""
    min_visible_height: float = 0.2


_FLOW = FlowAugmentation()
_POSE = KeypointAugmentation()


def augment_flow(flow: FloatArray, rng: np.random.Generator) -> Tensor:
    """(at most FLOW_STEPS, 2, FLOW_ROWS, FLOW_COLUMNS), from `flow` of any length and size."""
    step_count, _, rows, columns = flow.shape
    speed = sample_log_uniform(rng, *_FLOW.speed)
    zoom_y = sample_log_uniform(rng, *_FLOW.zoom)
    zoom_x = zoom_y * sample_log_uniform(rng, *_FLOW.stretch) * rng.choice([-1, 1])
    count = min(FLOW_STEPS, max(1, int(step_count / speed)))
    positions = _sample_start_step(flow, round(count * speed), rng) + speed * np.arange(count)
    indices = np.minimum(np.rint(positions).astype(int), step_count - 1)
    row_matrix = _build_resampling_matrix(FLOW_ROWS, rows, zoom_y, rng)
    column_matrix = _build_resampling_matrix(FLOW_COLUMNS, columns, zoom_x, rng)
    view = row_matrix @ (torch.from_numpy(flow[indices]).float() @ column_matrix.T)
    gains = torch.tensor([zoom_x * speed, zoom_y * speed], dtype=torch.float32)
    return view.mul_(gains[:, None, None])


def augment_keypoints(
    flow: FloatArray, keypoints: FloatArray, rng: np.random.Generator
) -> FloatArray:
    """(POSE_STEPS, POINT_COUNT, 3), padded with zeros. `flow` only guides the choice of start."""
    speed = sample_log_uniform(rng, *_POSE.speed)
    count = min(POSE_STEPS, max(1, round(len(keypoints) / speed * rng.uniform(*_POSE.duration))))
    start = _sample_start_step(flow, round(count * speed * POSE_STRIDE), rng) / POSE_STRIDE
    positions = np.minimum(start + speed * np.arange(count), len(keypoints) - 1)
    view = interpolate_rows(keypoints, positions)
    view[view[:, -1, 2] < 0.999] = 0  # these steps interpolate between a person and no person

    joints, box = view[:, :KEYPOINT_COUNT], view[:, KEYPOINT_COUNT:, :2]
    centre, size = box.mean(1, keepdims=True), np.ptp(box, axis=1).max()
    angle = rng.normal(0, _POSE.rotation_std)
    joints[..., :2] += (joints[..., 1::-1] - centre[..., ::-1]) * (-angle, angle)
    joints[..., :2] += size * rng.normal(0, _POSE.offset_std, (KEYPOINT_COUNT, 2))
    jitter_std = rng.uniform(0, _POSE.max_jitter_std)
    joints[..., :2] += size * rng.normal(0, jitter_std, (count, KEYPOINT_COUNT, 2))
    joints[..., 2] **= sample_log_uniform(rng, *_POSE.confidence_exponent)
    joints[..., 2] *= rng.random((count, KEYPOINT_COUNT)) > _POSE.joint_dropout

    top, bottom = box[..., 1].min(), box[..., 1].max()
    if rng.random() < _POSE.truncation_probability and view[:, -1, 2].all():
        edge = max(
            top + (bottom - top) * rng.uniform(*_POSE.truncation_height),
            box[:, 0, 1].max() + _POSE.min_visible_height * size,
        )
        joints[..., 2] *= joints[..., 1] < edge
        np.minimum(view[..., 1], edge, out=view[..., 1])
    view[..., 0] *= sample_log_uniform(rng, *_POSE.stretch)
    padded = np.zeros((POSE_STEPS, POINT_COUNT, 3), np.float32)
    padded[:count] = mirror_keypoints(view) if rng.random() < 0.5 else view
    return padded


def _sample_start_step(flow: FloatArray, span: int, rng: np.random.Generator) -> int:
    """Uniform in a short clip. In a long one, the candidate whose `span` has the most flow."""
    start_count = max(1, len(flow) - span + 1)
    if len(flow) < 2 * FLOW_STEPS:
        return int(rng.integers(start_count))
    candidates = rng.integers(start_count, size=_START_CANDIDATES)
    motion = [
        np.abs(flow[start : start + span : _MOTION_SAMPLE_STRIDE]).sum(dtype=np.float32)
        for start in candidates
    ]
    return int(candidates[np.argmax(motion)])


def _build_resampling_matrix(
    output_size: int, input_size: int, zoom: float, rng: np.random.Generator
) -> Tensor:
    """(output_size, input_size): a linear zoom and a random shift, with zero padding."""
    max_shift = _FLOW.max_shift * output_size + max(0, input_size - output_size) / 3
    centre = (input_size - 1) / 2 + rng.uniform(-max_shift, max_shift)
    positions = centre + (np.arange(output_size) - (output_size - 1) / 2) / zoom
    weights = np.maximum(0, 1 - np.abs(positions[:, None] - np.arange(input_size)))
    return torch.from_numpy(weights.astype(np.float32))
