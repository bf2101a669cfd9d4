"""The pose stream's input: one person's keypoints and box over a few seconds."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct, field

from nightmoves.core.arrays import FloatArray
from nightmoves.core.geometry import Box, Size
from nightmoves.core.runtime import CPU_PROVIDER, Provider
from nightmoves.tracking.pose import KEYPOINT_COUNT, KEYPOINT_FLIP_INDICES, PoseEstimator
from nightmoves.video.frames import Frame

POINT_COUNT = KEYPOINT_COUNT + 2
"""COCO's keypoints, then the box's top-left and bottom-right corners. A point is x and y in frame
heights, and a confidence. A corner's confidence is 1 if a person is present, and otherwise 0."""
POSE_STRIDE = 2
"""Flow steps for each step of the pose stream."""
MIRRORED_POINT_INDICES = np.array([*KEYPOINT_FLIP_INDICES, KEYPOINT_COUNT, KEYPOINT_COUNT + 1])
WRISTS = slice(9, 11)


class PoseConfig(Struct, frozen=True):
    """`name=` gives a field's key in the card."""

    crops_per_second: float = 5.0
    """The rate at which the pose network runs. Keypoints in between are interpolated."""
    min_aspect_ratio: float = field(default=0.75, name="least_aspect")
    """A narrower box is widened for the pose network, as the detector often misses a raised arm."""
    detections_per_second: float = 2.5
    """The rate at which the detector searches an untracked view for the actor."""
    detector_pixels: int = 212 * 160
    """The area to which frames are resized for that search."""


def estimate_track_keypoints(
    frames: Sequence[Frame],
    boxes: Sequence[Box],
    times: FloatArray,
    config: PoseConfig,
    provider: Provider = CPU_PROVIDER,
) -> FloatArray:
    """(len(times), POINT_COUNT, 3) for the person in `boxes`, which has one box for each frame."""
    box_by_time = dict(zip((frame.time for frame in frames), boxes, strict=True))
    key_frames = subsample_frames(frames, config.crops_per_second)
    estimate_pose = PoseEstimator(provider=provider)
    keypoints = np.ones((len(key_frames), POINT_COUNT, 3), np.float32)
    for points, frame in zip(keypoints, key_frames, strict=True):
        box = box_by_time[frame.time]
        padded_box = _pad_box_for_arms(box, frame.size, config)
        points[:KEYPOINT_COUNT] = estimate_pose(frame, [padded_box])[0]
        points[KEYPOINT_COUNT:, :2] = np.reshape(box.xyxy, (2, 2))
        points[:, :2] /= frame.size[1]
    positions = np.interp(times, [frame.time for frame in key_frames], range(len(key_frames)))
    return interpolate_rows(keypoints, positions)


def interpolate_rows(rows: FloatArray, positions: FloatArray) -> FloatArray:
    """Interpolate linearly along the first axis of `rows`, at the fractional `positions`."""
    low, high = np.floor(positions).astype(int), np.ceil(positions).astype(int)
    fraction = (positions % 1).astype(np.float32).reshape(-1, *[1] * (rows.ndim - 1))
    return rows[low] + (rows[high] - rows[low]) * fraction


def mirror_keypoints(keypoints: FloatArray) -> FloatArray:
    """Negate x, swap the left and right joints, and keep the box's corners in order."""
    flipped = keypoints[..., MIRRORED_POINT_INDICES, :] * np.array([-1, 1, 1], np.float32)
    flipped[..., KEYPOINT_COUNT:, 0] = flipped[..., : KEYPOINT_COUNT - 1 : -1, 0]
    return flipped


def subsample_frames(frames: Sequence[Frame], rate: float) -> list[Frame]:
    """Select about `rate` frames a second, evenly spaced from the first frame to the last."""
    times = np.array([frame.time for frame in frames])
    target_times = np.linspace(times[0], times[-1], round((times[-1] - times[0]) * rate) + 1)
    return [frames[index] for index in np.unique(np.abs(times - target_times[:, None]).argmin(1))]


def _pad_box_for_arms(box: Box, frame_size: Size, config: PoseConfig) -> Box:
    left, top, right, bottom = box.xyxy
    padding = max(0, config.min_aspect_ratio * box.height - box.width) / 2
    xyxy = left - padding, top - padding / 3, right + padding, bottom
    return Box.from_clipped_xyxy(xyxy, frame_size)
