"""The posture in one crop, from the pose network's keypoints and the shape of the box.

The weights of the logistic regression for lying were fitted to 1,017 crops, from photographs and
from the darkened CAUCAFall clips of six subjects.
"""

import math
from collections.abc import Sequence

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.core.geometry import Box

SHOULDERS = slice(5, 7)
HIPS = slice(11, 13)
_KNEES = slice(13, 15)
_HEAD_AND_SHOULDERS = slice(0, 7)
_HIPS_AND_LEGS = slice(11, 17)
_LEGS = slice(13, 17)

_LOG_ASPECT_RANGE = (-1.0, 0.8)
_MAX_TILT_RADIANS = 1.6
_UNTRIED_ROTATION_GAIN = -0.2  # typical of a person who is so clearly upright
_ASPECT_WEIGHT = 1.9
_ROTATION_GAIN_WEIGHT = 7.3
_TILT_WEIGHT = 0.7
_LEG_CONFIDENCE_WEIGHT = 1.8
_BIAS = -1.5  # 0.3 below the fitted value, because lying is rarer than in those crops

_MIN_KNEE_CONFIDENCE = 0.4
_MAX_SITTING_KNEE_DROP = 0.4  # below the hips, in lengths of the torso
_PERSON_CONFIDENCE_RANGE = (0.2, 0.5)  # over which a box goes from empty to holding a person


def compute_body_confidence(keypoints: FloatArray) -> float:
    """The mean confidence of the better half of the joints, because the rest may be hidden."""
    return float(np.sort(keypoints[:, 2])[len(keypoints) // 2 :].mean())


def classify_posture(estimates: Sequence[FloatArray], box: Box) -> FloatArray:
    """Return the probabilities of `POSTURES`, which sum to that of a person in `box`.

    `estimates` are the keypoints of the unrotated crop, and then those of any rotated ones.
    """
    lying = _compute_lying_probability(estimates, box)
    sitting = (1 - lying) * _is_sitting(estimates[0])
    confidence = max(map(compute_body_confidence, estimates))
    person = np.interp(confidence, _PERSON_CONFIDENCE_RANGE, (0, 1))
    return person * np.array([1 - lying - sitting, sitting, lying])


def _compute_lying_probability(estimates: Sequence[FloatArray], box: Box) -> float:
    """The network is more confident in a rotation that turns a lying person upright."""
    confidence, *rotated_confidences = (estimate[:, 2].mean() for estimate in estimates)
    rotation_gain = max(
        (c - confidence for c in rotated_confidences), default=_UNTRIED_ROTATION_GAIN
    )
    best = max(estimates, key=lambda estimate: estimate[:, 2].sum())
    upper, lower = (
        _locate_joints(estimates[0][part]) for part in (_HEAD_AND_SHOULDERS, _HIPS_AND_LEGS)
    )
    right, down = lower - upper
    logit = (
        _ASPECT_WEIGHT * np.clip(math.log(box.width / box.height), *_LOG_ASPECT_RANGE)
        + _ROTATION_GAIN_WEIGHT * rotation_gain
        + _TILT_WEIGHT * min(abs(math.atan2(right, down)), _MAX_TILT_RADIANS)
        + _LEG_CONFIDENCE_WEIGHT * best[_LEGS, 2].mean()
        + _BIAS
    )
    return 1 / (1 + math.exp(-logit))


def _is_sitting(keypoints: FloatArray) -> bool:
    shoulders, hips, knees = (_locate_joints(keypoints[part]) for part in (SHOULDERS, HIPS, _KNEES))
    is_thigh_level = knees[1] - hips[1] < _MAX_SITTING_KNEE_DROP * np.hypot(*(hips - shoulders))
    return bool(is_thigh_level and keypoints[_KNEES, 2].mean() >= _MIN_KNEE_CONFIDENCE)


def _locate_joints(keypoints: FloatArray) -> FloatArray:
    """Return their mean x and y, weighted by confidence."""
    return np.average(keypoints[:, :2], axis=0, weights=keypoints[:, 2] + np.finfo(np.float32).eps)
