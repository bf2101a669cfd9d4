"""Training examples from real clips: flow and keypoints, computed once and cached."""

import math
from dataclasses import dataclass

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.inference.windows import extract_clip_views, extract_motion_windows
from nightmoves.light.enhancers import enhance_frames
from nightmoves.models.motion.config import MotionConfig
from nightmoves.models.motion.keypoints import POSE_STRIDE
from nightmoves.models.motion.windows import stack_motion_steps
from nightmoves.training.loading import UNLABELLED, read_cached
from nightmoves.video.reader import VideoReader
from nightmoves.video.source import VideoSource


@dataclass(frozen=True)
class Example:
    label: str
    flow: FloatArray
    """(steps, 2, rows, columns), in float16."""
    keypoints: FloatArray | None = None
    """(steps / POSE_STRIDE, POINT_COUNT, 3), or None if the example has flow only."""

    def slice_steps(self, start: int, step_count: int) -> Example:
        flow = np.ascontiguousarray(self.flow[start : start + step_count])
        if self.keypoints is None:
            return Example(self.label, flow)
        keypoints = self.keypoints[start // POSE_STRIDE :][: math.ceil(step_count / POSE_STRIDE)]
        return Example(self.label, flow, keypoints)


def load_real_example(source: VideoSource, config: MotionConfig, enhancer: str | None) -> Example:
    """If the clip has several views, take the one with the most flow, weighted by its area."""

    def read_example(video: VideoReader) -> Example:
        views = (
            (*stack_motion_steps(list(steps), config), region.width * region.height)
            for steps, region in extract_clip_views(enhance_frames(video, enhancer), config)
        )
        flow, keypoints, _ = max(views, key=lambda view: np.abs(view[0]).sum() * view[2])
        return Example(UNLABELLED, flow.astype(np.float16), keypoints)

    return read_cached(source, read_example, (config, enhancer), None)


def sample_moving_windows(
    source: VideoSource, config: MotionConfig, enhancer: str | None, max_count: int
) -> list[Example]:
    """A reservoir sample of at most `max_count` windows that have motion."""

    def sample_windows(video: VideoReader) -> list[Example]:
        reservoir: list[Example] = []
        rng = np.random.default_rng(0)
        windows = (
            window
            for window in extract_motion_windows(enhance_frames(video, enhancer), config)
            if window.has_enough_frames and window.has_motion
        )
        for index, window in enumerate(windows):
            slot = index if index < max_count else int(rng.integers(index + 1))
            if slot < max_count:
                flow = window.inputs[0].astype(np.float16)
                keypoints = None if window.keypoints is None else window.keypoints[0]
                reservoir[slot : slot + 1] = [Example(UNLABELLED, flow, keypoints)]
        return reservoir

    needed_fps = None if enhancer else config.flow.steps_per_second
    return read_cached(source, sample_windows, (config, enhancer, max_count), needed_fps)
