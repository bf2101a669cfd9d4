"""The separate predictions of a motion model's two streams, and the importance of each limb."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from nightmoves.core.arrays import FloatArray
from nightmoves.inference.model import Model
from nightmoves.models.windows import Window

# COCO keypoint indices.
_HEAD = (0, 1, 2, 3, 4)
_LEFT_ARM = (7, 9)
_RIGHT_ARM = (8, 10)
_TRUNK = (5, 6, 11, 12)
_LEGS = (13, 14, 15, 16)
_SHOULDERS = slice(5, 7)
BODY_PARTS = (_HEAD, _LEFT_ARM, _RIGHT_ARM, _TRUNK, _LEGS)

_HANGING_ARM_OFFSETS = (0.17, 0.33)  # of the elbow and the wrist below the shoulder, in box heights
_MIN_IMPORTANCE_SCALE = 0.5  # in log-probability, so that negligible drops are not scaled up to 1
_BLANK_FLOW_SHAPE = (8, 2, 16, 16)  # steps, channels, rows, columns


@dataclass(frozen=True)
class StreamAttribution:
    """The attribution of one window."""

    times: FloatArray
    keypoints: FloatArray
    """(times, points, 3), with x and y in frame heights."""
    keypoint_importance: FloatArray
    """(points,), from 0 to 1: the label's log-probability drop if the body part is at rest."""
    flow_probabilities: FloatArray
    pose_probabilities: FloatArray | None
    """None if no person was detected."""


def compute_stream_attribution(
    model: Model, window: Window, label: str
) -> StreamAttribution | None:
    """Return None for a model without a pose stream."""
    if window.keypoints is None:
        return None
    keypoints = window.keypoints[0]
    flow_logits = model.backend.compute_logits(window.inputs[:1], np.zeros_like(keypoints)[None])[0]
    ablations = [_freeze_body_part(keypoints, body_part) for body_part in BODY_PARTS]
    views = np.stack([keypoints, *ablations, np.zeros_like(keypoints)])
    # The streams' logits are summed, so subtracting the view without a person cancels the flow.
    blank_flow = np.zeros((len(views), *_BLANK_FLOW_SHAPE), np.float32)
    logits = model.backend.compute_logits(blank_flow, views)
    pose_scores, *ablation_scores = log_softmax(logits[:-1] - logits[-1], axis=1)
    importance = np.zeros(keypoints.shape[1])
    for body_part, scores in zip(BODY_PARTS, ablation_scores, strict=True):
        importance[list(body_part)] = max(0, (pose_scores - scores)[model.labels.index(label)])
    return StreamAttribution(
        times=window.times[:: math.ceil(len(window.times) / len(keypoints))],
        keypoints=keypoints,
        keypoint_importance=importance / max(importance.max(), _MIN_IMPORTANCE_SCALE),
        flow_probabilities=np.exp(log_softmax(flow_logits)),
        pose_probabilities=np.exp(pose_scores) if keypoints[..., 2].any() else None,
    )


def _freeze_body_part(keypoints: FloatArray, body_part: tuple[int, ...]) -> FloatArray:
    """Let an arm hang, or fix another part at its median offset from the neck.

    Masking the keypoints instead would bias the model, because fast limbs are often undetected.
    """
    frozen, joints = keypoints.copy(), list(body_part)
    if body_part in (_LEFT_ARM, _RIGHT_ARM):
        shoulder = body_part[0] - 2
        box_heights = keypoints[:, -1, 1] - keypoints[:, -2, 1]
        frozen[:, joints] = keypoints[:, [shoulder]]
        frozen[:, joints, 1] += np.outer(box_heights, _HANGING_ARM_OFFSETS)
    else:
        neck = keypoints[:, _SHOULDERS, :2].mean(1, keepdims=True)
        frozen[:, joints, :2] = neck + np.median(keypoints[:, joints, :2] - neck, axis=0)
    return frozen
