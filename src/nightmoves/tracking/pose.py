"""The pose network: COCO's 17 keypoints of the person in a box."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.core.geometry import Box
from nightmoves.core.runtime import BUNDLED_DIRECTORY, CPU_PROVIDER, Provider, get_shared_session
from nightmoves.tracking.normalization import standardize_log_luma
from nightmoves.tracking.posture_classifier import classify_posture, compute_body_confidence
from nightmoves.video.frames import Frame

POSE_GRAPH_PATH = BUNDLED_DIRECTORY / "pose" / "model.onnx"
KEYPOINT_COUNT = 17
KEYPOINT_FLIP_INDICES = [
    0,
    *(left + step for left in range(1, KEYPOINT_COUNT, 2) for step in (1, 0)),
]
"""The index of each keypoint in a mirrored image."""
CROP_PIXELS = 128
CROP_MARGIN_FRACTION = 0.1
"""The margin on each side of the box, as a fraction of its longer side."""
_MIN_CONTRAST = 0.02  # the network was trained with this value
_MIN_LYING_ASPECT = 1.3  # a wider box may hold someone who is lying
_MIN_UPRIGHT_CONFIDENCE = 0.65  # below this mean, the posture needs the crop in every rotation


@dataclass(frozen=True)
class Pose:
    keypoints: FloatArray
    """(17, 3), as `PoseEstimator` returns them."""
    posture_probabilities: FloatArray
    """For each of `POSTURES`. The remainder is the probability that the box holds no person."""

    @property
    def confidence(self) -> float:
        return compute_body_confidence(self.keypoints)


class PoseEstimator:
    """It is thread-safe."""

    def __init__(self, graph: Path = POSE_GRAPH_PATH, provider: Provider = CPU_PROVIDER) -> None:
        self._get_session = partial(get_shared_session, graph, provider)  # loaded on first use

    def __call__(self, frame: Frame, boxes: Sequence[Box]) -> FloatArray:
        """(boxes, 17, 3): x and y in displayed pixels, and a confidence.

        The confidence estimates the probability that the joint is visible and located to within a
        tenth of the box's longer side. It is low for every joint if the box holds no person.
        """
        keypoints = np.empty((len(boxes), KEYPOINT_COUNT, 3), np.float32)
        for points, box in zip(keypoints, boxes, strict=True):
            crop = PoseCrop.from_box(frame, box)
            estimates = [self._estimate_rotated(crop.pixels, turns) for turns in _list_turns(box)]
            points[:] = _select_keypoints(estimates, crop)
        return keypoints

    def estimate_pose(self, frame: Frame, box: Box) -> Pose:
        """The same keypoints for one box, and the posture."""
        crop, quarter_turns = PoseCrop.from_box(frame, box), _list_turns(box)
        estimates = [self._estimate_rotated(crop.pixels, turns) for turns in quarter_turns]
        keypoints = _select_keypoints(estimates, crop)
        if estimates[0][:, 2].mean() < _MIN_UPRIGHT_CONFIDENCE:
            other_turns = sorted({1, 2, 3}.difference(quarter_turns))
            estimates += [self._estimate_rotated(crop.pixels, turns) for turns in other_turns]
        return Pose(keypoints, classify_posture(estimates, box))

    def _estimate_rotated(self, pixels: FloatArray, quarter_turns: int) -> FloatArray:
        """Runs the network on the rotated crop, and rotates the keypoints back."""
        inputs = {"inputs": np.ascontiguousarray(np.rot90(pixels, quarter_turns))[None, None]}
        x, y, confidence = self._get_session().run(None, inputs)[0][0].T
        for _ in range(quarter_turns):
            x, y = CROP_PIXELS - y, x
        return np.stack([x, y, confidence], 1)


def _list_turns(box: Box) -> tuple[int, ...]:
    """The network is best on upright people, so a wide crop is also rotated both ways."""
    return (0, 1, 3) if box.width > _MIN_LYING_ASPECT * box.height else (0,)


def _select_keypoints(estimates: Sequence[FloatArray], crop: PoseCrop) -> FloatArray:
    """Return the most confident estimate, in the frame's pixels."""
    keypoints = max(estimates, key=lambda estimate: estimate[:, 2].sum()).copy()
    keypoints[:, :2] = crop.to_frame_coordinates(keypoints[:, :2])
    return keypoints


@dataclass(frozen=True)
class PoseCrop:
    """A box and its margin, centred in a square. Zero padding marks which person is meant."""

    pixels: FloatArray
    """Standardised log luma."""
    origin: FloatArray
    """The square's top left corner in the frame."""
    scale: FloatArray
    """Crop pixels per frame pixel, in x and y."""

    @classmethod
    def from_box(cls, frame: Frame, box: Box) -> PoseCrop:
        corner, size = np.array(box[:2]), np.array(box[2:])
        longer_side = max(*size, 1)
        margin = CROP_MARGIN_FRACTION * longer_side
        scale = np.full(2, CROP_PIXELS / (longer_side * (1 + 2 * CROP_MARGIN_FRACTION)))
        origin = corner + size / 2 - CROP_PIXELS / 2 / scale
        in_frame = np.array([corner - margin, corner + size + margin])
        in_frame = in_frame.round().clip(0, frame.size).astype(int)
        in_crop = ((in_frame - origin) * scale).round().clip(0, CROP_PIXELS).astype(int)
        pixels = np.zeros((CROP_PIXELS, CROP_PIXELS), np.float32)
        if (in_crop[1] > in_crop[0]).all():
            source, target = (Box(*a.tolist(), *(b - a).tolist()) for a, b in (in_frame, in_crop))
            luma = frame.luma(target[2:], source)
            target.crop_image(pixels)[:] = standardize_log_luma(luma, np.mean, _MIN_CONTRAST)
            scale = np.divide(target[2:], source[2:])  # after rounding
            origin = in_frame[0] - in_crop[0] / scale
        return cls(pixels, origin, scale)

    def to_frame_coordinates(self, points: FloatArray) -> FloatArray:
        return points / self.scale + self.origin

    def to_crop_coordinates(self, points: FloatArray) -> FloatArray:
        return (points - self.origin) * self.scale
