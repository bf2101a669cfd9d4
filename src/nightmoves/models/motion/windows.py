"""Building a motion model's input from frames and boxes that the caller has already tracked."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.core.geometry import Box, Region
from nightmoves.core.runtime import Provider
from nightmoves.models.motion.config import MotionConfig
from nightmoves.models.motion.flow import FlowStep, compute_flow_steps, stack_flow_steps
from nightmoves.models.motion.keypoints import (
    POINT_COUNT,
    POSE_STRIDE,
    estimate_track_keypoints,
    mirror_keypoints,
)
from nightmoves.models.windows import Window
from nightmoves.tracking.tubelets import Tubelet
from nightmoves.video.frames import Frame


class MotionStep(NamedTuple):
    flow: FlowStep
    keypoints: FloatArray | None
    """(POINT_COUNT, 3), or None for a model without a pose stream."""


def build_tubelet_window(tubelet: Tubelet, config: MotionConfig, provider: Provider) -> Window:
    steps = compute_track_steps(tubelet.frames, tubelet.crop, tubelet.boxes, config, provider)
    return build_window(steps, config, Region.from_box(tubelet.crop, tubelet.frames[0].size))


def compute_track_steps(
    frames: Sequence[Frame],
    crop: Box,
    boxes: Sequence[Box],
    config: MotionConfig,
    provider: Provider,
) -> list[MotionStep]:
    """Compute the flow inside `crop`, and the keypoints of the person in `boxes`."""
    flow_steps = list(compute_flow_steps(frames, config.flow, crop))
    if not config.pose:
        return [MotionStep(step, None) for step in flow_steps]
    times = np.array([step.time for step in flow_steps])
    keypoints = estimate_track_keypoints(frames, boxes, times, config.pose, provider)
    return list(map(MotionStep, flow_steps, keypoints, strict=True))


def build_window(steps: Sequence[MotionStep], config: MotionConfig, region: Region) -> Window:
    """The window has two views: `steps` and their mirror image."""
    flow, keypoints = stack_motion_steps(steps, config)
    has_motion = bool(np.abs(flow).max() > config.motion_threshold)
    if keypoints is not None:
        keypoints *= has_motion  # without flow, any keypoint movement is estimation noise
        keypoints = stack_with_mirrored_keypoints(keypoints)
    return Window(
        inputs=stack_with_mirrored_flow(flow),
        times=np.array([step.flow.time for step in steps] or [0.0]),
        has_enough_frames=sum(step.flow.is_measured for step in steps) >= config.min_steps,
        has_motion=has_motion,
        region=region,
        keypoints=keypoints,
    )


def stack_motion_steps(
    steps: Sequence[MotionStep], config: MotionConfig
) -> tuple[FloatArray, FloatArray | None]:
    """Return the flow of every step, and the keypoints of every `POSE_STRIDE`-th step."""
    flow = stack_flow_steps((step.flow for step in steps), config.flow)
    if not config.pose:
        return flow, None
    keypoints = [step.keypoints for step in steps[::POSE_STRIDE] if step.keypoints is not None]
    return flow, np.stack(keypoints or [np.zeros((POINT_COUNT, 3), np.float32)])


def stack_with_mirrored_flow(flow: FloatArray) -> FloatArray:
    return np.stack([flow, flow[..., ::-1] * np.array([-1, 1], np.float32)[:, None, None]])


def stack_with_mirrored_keypoints(keypoints: FloatArray) -> FloatArray:
    return np.stack([keypoints, mirror_keypoints(keypoints)])
