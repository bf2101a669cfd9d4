"""A noise model of the detector, the tracker and the pose network, applied to simulated joints.

Arrays are (clips, POSE_STEPS, ...). An error occurs where a sum of normal variables exceeds a
threshold, so that errors are correlated over time, within a limb and with the darkness.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from nightmoves.core.arrays import Array, FloatArray
from nightmoves.models.motion.keypoints import (
    MIRRORED_POINT_INDICES,
    POINT_COUNT,
    WRISTS,
    interpolate_rows,
    mirror_keypoints,
)
from nightmoves.simulation.performances import FPS, Performance, Projection, project_performances
from nightmoves.tracking.pose import CROP_MARGIN_FRACTION, KEYPOINT_COUNT

POSE_STEPS = 26
_STEPS_PER_SECOND = 7.5
_POSE_RATES = {7.5: 0.25, 6.25: 0.1, 5.0: 0.55, 3.75: 0.1}
"""The probability of each rate, in poses a second."""
_SPEED_RANGE = (0.84, 1.19)
_SPARSE_PROBABILITY = 0.45  # of a clip with at most _MAX_SPARSE_RATE detections a second
_MAX_SPARSE_RATE = 2.6
_BLACKOUT_PROBABILITY = 0.12  # of a clip that is too dark to show any joint

_MIN_PRESENT_FRACTION = 0.3  # of a clip's steps; a clip with fewer boxes is not usable
_HAND_LABELS = ("Drink", "Pour", "Wave")
_MIN_WRIST_FRACTION = 0.35  # of the steps of a clip of _HAND_LABELS, likewise
_MIN_WRIST_CONFIDENCE = 0.08

_GROUP_SIZES = [5, 2, 2, 2, 2, 2, 2]
"""COCO's joints of the face, shoulders, elbows, wrists, hips, knees and ankles."""
_MISS_LOG_ODDS = np.repeat([-0.6, -0.6, 0.5, 0.9, 0.1, 0.4, 0.5], _GROUP_SIZES)
_BODY_RADIUS_METRES = np.repeat([0.12, 0.08, 0.06, 0.08, 0.1, 0.07, 0.09], _GROUP_SIZES)
_SECTION = np.repeat([0, 1, 1, 1, 2, 2, 2], _GROUP_SIZES)
"""For each joint: 0 is the face, 1 the upper body and 2 the lower body."""
_LIMB = np.array([0, 0, 0, 0, 0, 1, 1, 2, 3, 2, 3, 4, 4, 5, 6, 5, 6])
"""For each joint: the face, the shoulders, either arm, the hips or either leg."""
_LIMB_COUNT = 7
_IS_ARM = np.isin(_LIMB, (2, 3))
_OPPOSITE = MIRRORED_POINT_INDICES[:KEYPOINT_COUNT]


class _Noise:
    """Draws arrays that broadcast against (clips, POSE_STEPS, *shape)."""

    def __init__(self, rng: np.random.Generator, clip_count: int) -> None:
        self._rng = rng
        self._clip_count = clip_count

    def draw_uniform(self, low: float, high: float, axes: int) -> FloatArray:
        """One value for each clip, followed by `axes` axes of length 1."""
        return self._rng.uniform(low, high, (self._clip_count, *[1] * axes)).astype(np.float32)

    def draw_correlated(self, time_constant: float, *shape: int) -> FloatArray:
        """Standard normal noise that decorrelates over about `time_constant` steps."""
        lags = np.abs(np.arange(POSE_STEPS)[:, None] - np.arange(POSE_STEPS))
        weights = np.exp(-lags / time_constant)
        weights = (weights / np.linalg.norm(weights, axis=1, keepdims=True)).astype(np.float32)
        white_shape = self._clip_count, POSE_STEPS, int(np.prod(shape))
        white = self._rng.standard_normal(white_shape, np.float32)
        return (weights @ white).reshape(self._clip_count, POSE_STEPS, *shape)

    def draw_constant(self, *shape: int) -> FloatArray:
        """Standard normal noise that is constant over time."""
        return self._rng.standard_normal((self._clip_count, 1, *shape), np.float32)


def simulate_keypoints(
    performances: Sequence[Performance], rng: np.random.Generator
) -> tuple[FloatArray, Array]:
    """Return keypoints (clips, POSE_STEPS, POINT_COUNT, 3), and whether each clip is usable."""
    clip_count = len(performances)
    noise = _Noise(rng, clip_count)
    seconds = np.array([[len(performance.joints) - 1] for performance in performances]) / FPS
    start = seconds * noise.draw_uniform(0, 0.3, 1) ** 2
    end = seconds * (1 - noise.draw_uniform(0, 0.3, 1) ** 2)
    speed = np.exp(rng.uniform(np.log(_SPEED_RANGE[0]), np.log(_SPEED_RANGE[1]), (clip_count, 1)))
    rate = rng.choice(list(_POSE_RATES), (clip_count, 1), p=list(_POSE_RATES.values()))
    times = np.minimum(start + np.arange(POSE_STEPS) * speed / rate, end)
    projection = project_performances(performances, times, rng)
    points = _perturb_body_shape(projection, noise)
    darkness = noise.draw_uniform(0, 1, 2) ** 2
    is_black = noise.draw_uniform(0, 1, 2) < _BLACKOUT_PROBABILITY
    darkness = np.where(is_black, noise.draw_uniform(0.8, 1.5, 2), darkness)

    box, has_box = _simulate_boxes(points, projection, darkness, noise)
    is_sparse = noise.draw_uniform(0, 1, 1) < _SPARSE_PROBABILITY
    interval = np.where(is_sparse, np.ceil(rate / _MAX_SPARSE_RATE), 1).astype(int)
    box = _subsample_boxes(_add_false_detections(box, darkness, noise), interval)
    keypoints = np.ones((clip_count, POSE_STEPS, POINT_COUNT, 3), np.float32)
    keypoints[:, :, KEYPOINT_COUNT:, :2] = box
    estimates = _simulate_pose_estimates(points, box, projection, darkness, noise)
    keypoints[:, :, :KEYPOINT_COUNT] = estimates

    # Resample from each clip's pose rate to that of the pose stream.
    positions = np.arange(POSE_STEPS, dtype=float) * rate / _STEPS_PER_SECOND
    rows = (positions + POSE_STEPS * np.arange(clip_count)[:, None]).ravel()
    keypoints = interpolate_rows(keypoints.reshape(-1, POINT_COUNT, 3), rows).reshape(
        keypoints.shape
    )
    has_box = has_box.ravel()[rows.round().astype(int)].reshape(positions.shape)
    is_in_clip = start + positions * speed / rate <= end
    is_present = has_box & is_in_clip
    keypoints[::2] = mirror_keypoints(keypoints[::2])
    keypoints *= is_present[..., None, None]

    step_counts = is_in_clip.sum(1)
    wrist_counts = (keypoints[:, :, WRISTS, 2].max(2) > _MIN_WRIST_CONFIDENCE).sum(1)
    has_hands = wrist_counts / step_counts > _MIN_WRIST_FRACTION
    needs_hands = np.array([performance.label in _HAND_LABELS for performance in performances])
    has_person = is_present.sum(1) / step_counts > _MIN_PRESENT_FRACTION
    return keypoints, has_person & (has_hands | ~needs_hands)


def _perturb_body_shape(projection: Projection, noise: _Noise) -> FloatArray:
    """Vary the body's proportions, and add a constant estimation bias to each joint."""
    points = projection.points.astype(np.float32)
    scale = projection.scale[..., None, None].astype(np.float32)
    half_widths = (points - points[:, :, _OPPOSITE]) / 2
    widening = 0.12 * noise.draw_constant(3, 1)[:, :, _SECTION] + 0.08 * (_SECTION == 2)[:, None]
    points += half_widths * widening
    bias_std = np.where(_SECTION, 0.015, 0.005).astype(np.float32)[:, None]
    joint_bias = noise.draw_constant(KEYPOINT_COUNT, 2) * bias_std
    points += scale * (joint_bias + 0.018 * noise.draw_constant(_LIMB_COUNT, 2)[:, :, _LIMB])
    return points * (1 + 0.05 * noise.draw_constant(1, 2))


def _simulate_boxes(
    points: FloatArray, projection: Projection, darkness: FloatArray, noise: _Noise
) -> tuple[FloatArray, Array]:
    """Return corners (clips, steps, 2, 2) with lag and jitter, and whether each step has a box."""
    region = projection.visible_region[:, None].astype(np.float32)
    is_visible = _is_inside(points, region)
    padding = (_BODY_RADIUS_METRES[:, None] * projection.scale[..., None, None]).astype(np.float32)
    # A detector often excludes part of an outstretched arm.
    covered, shoulders = points.copy(), points[:, :, [5, 6, 5, 6]]
    retraction = noise.draw_uniform(-0.7, 0.7, 3).clip(0)
    covered[:, :, 7:11] += (shoulders - covered[:, :, 7:11]) * retraction
    box = np.stack([(covered - padding).min(2), (covered + padding).max(2)], 2)
    box = np.clip(box, region[:, :, :1], region[:, :, 1:])
    size = _compute_box_size(box)
    lag = noise.draw_uniform(0, 1, 3) ** 2
    box += (np.concatenate([box[:, :1], box[:, :-1]], 1) - box) * lag
    jitter_std = size * noise.draw_uniform(0.005, 0.045, 3)
    box += jitter_std * (noise.draw_correlated(1.5, 2, 2) + noise.draw_constant(2, 2))
    # Sometimes an edge is an outlier: the box covers half of the body, or includes furniture.
    outlier_score = noise.draw_correlated(1, 2, 2) + 0.7 * noise.draw_constant(1, 1)
    is_outlier = outlier_score + darkness[..., None] ** 2 > 2.4
    box += is_outlier * np.diff(box, axis=2) * 0.25 * noise.draw_correlated(2, 2, 2)
    box[:, :, 1] = np.maximum(box[:, :, 1], box[:, :, 0] + 0.1 * size[:, :, 0])

    # A lost track either ends or keeps its last box. A horizontal trunk is lost more often.
    loss_score = noise.draw_correlated(5) + 0.6 * noise.draw_constant()
    loss_score = loss_score + projection.trunk_tilt * noise.draw_uniform(-1, 2.5, 1).clip(0)
    is_lost = (loss_score > 2.3) | (is_visible.sum(2) < 3)
    last_seen = np.maximum.accumulate(np.arange(POSE_STEPS) * ~is_lost, axis=1)
    keeps_box = (noise.draw_uniform(0, 1, 1) < 0.5) & np.logical_or.accumulate(~is_lost, axis=1)
    return np.take_along_axis(box, last_seen[..., None, None], 1), ~is_lost | keeps_box


def _add_false_detections(box: FloatArray, darkness: FloatArray, noise: _Noise) -> FloatArray:
    """Move the box to a nearby static object for part or all of a clip, mostly in dark clips."""
    is_false = 0.8 * noise.draw_correlated(6) + noise.draw_constant() + 1.3 * darkness[..., 0] > 2.9
    size = _compute_box_size(box)[:, :1]
    centre = box[:, :1].mean(2, keepdims=True) + 0.5 * size * noise.draw_constant(1, 2)
    log_scale = 0.5 * noise.draw_constant(1, 2) + 0.12 * noise.draw_correlated(2, 2, 2)
    half_size = 0.3 * size * np.exp(log_scale) * (0.6, 1)
    false_box = centre + half_size * [[-1], [1]]
    return np.where(is_false[..., None, None], false_box, box).astype(np.float32)


def _subsample_boxes(box: FloatArray, interval: Array) -> FloatArray:
    """Keep one box in every `interval` (clips, 1), and interpolate the others linearly."""
    previous_steps = np.arange(POSE_STEPS) // interval * interval
    low, high = (
        np.take_along_axis(box, np.minimum(steps, POSE_STEPS - 1)[..., None, None], 1)
        for steps in (previous_steps, previous_steps + interval)
    )
    fraction = ((np.arange(POSE_STEPS) - previous_steps) / interval).astype(np.float32)
    return low + (high - low) * fraction[..., None, None]


def _simulate_pose_estimates(
    points: FloatArray, box: FloatArray, projection: Projection, darkness: FloatArray, noise: _Noise
) -> FloatArray:
    """(clips, steps, KEYPOINT_COUNT, 3). Joints of low confidence are misplaced more often."""
    size = _compute_box_size(box)
    crop = box + size * np.array([[-CROP_MARGIN_FRACTION], [CROP_MARGIN_FRACTION]], np.float32)
    miss_log_odds = _draw_miss_log_odds(points, size, crop, projection, darkness, noise)
    confidence = expit(-miss_log_odds)

    # A missed joint lands on the opposite joint, on its prior position, or near its true one.
    miss_noise = 1.3 * noise.draw_correlated(1.5, _LIMB_COUNT)[..., _LIMB]
    miss_noise = miss_noise + noise.draw_correlated(0.5, KEYPOINT_COUNT)
    kind = noise.draw_correlated(3, _LIMB_COUNT, 1)[:, :, _LIMB]
    prior = box[:, :, :1] + np.diff(box, axis=2) * _compute_prior_positions(points, box)
    missed = np.where(kind > 0.5, points[:, :, _OPPOSITE], np.where(kind < -0.3, prior, points))
    miss_std = size * (0.03 + 0.08 * (np.abs(kind) < 0.5))
    missed += miss_std * noise.draw_correlated(1.5, KEYPOINT_COUNT, 2)
    estimates = np.where((miss_noise + miss_log_odds > 0.4)[..., None], missed, points)

    # A thin arm may be missed for a whole clip, and reported as hanging with fair confidence.
    arm_score = noise.draw_constant(1) + darkness + 0.4 * noise.draw_correlated(2, _LIMB_COUNT)
    is_missed_arm = (arm_score > 1.5)[..., _LIMB] & _IS_ARM
    estimates = np.where(is_missed_arm[..., None], prior, estimates)
    confidence *= np.where(is_missed_arm, noise.draw_uniform(0.3, 1, 2), 1)

    jitter_std = size * (noise.draw_uniform(0.002, 0.01, 3) + 0.018 * (1 - confidence[..., None]))
    face_damping = np.where(_SECTION, 1, 0.6)[:, None]
    estimates += jitter_std * noise.draw_correlated(0.6, KEYPOINT_COUNT, 2) * face_damping
    estimates = np.clip(estimates, crop[:, :, :1], crop[:, :, 1:])
    reported = confidence ** np.exp(0.3 * noise.draw_constant(1)) * noise.draw_uniform(0.8, 1, 2)
    estimates = np.concatenate([estimates, reported[..., None]], 3)
    return _swap_sides(estimates, projection.self_occluded[..., :1] + darkness, noise)


def _draw_miss_log_odds(
    points: FloatArray,
    size: FloatArray,
    crop: FloatArray,
    projection: Projection,
    darkness: FloatArray,
    noise: _Noise,
) -> FloatArray:
    """They rise with darkness, motion blur, occlusion, trunk tilt, and outside the crop or view."""
    blur = np.abs(np.diff(points, axis=1, prepend=points[:, :1])).sum(3) / size[..., 0]
    log_odds = 3.6 * darkness - 2.6 + _MISS_LOG_ODDS.astype(np.float32) + 3 * np.minimum(blur, 0.4)
    occlusion = projection.self_occluded * noise.draw_uniform(0.5, 3, 2)
    log_odds += occlusion + projection.trunk_tilt[..., None] * noise.draw_uniform(0, 2.5, 2)
    limb_noise = 0.6 * noise.draw_correlated(2, _LIMB_COUNT) + 0.6 * noise.draw_constant(
        _LIMB_COUNT
    )
    log_odds += limb_noise[..., _LIMB]
    log_odds += 0.4 * noise.draw_correlated(0.5, KEYPOINT_COUNT) + 0.4 * noise.draw_correlated(2, 1)
    is_visible = _is_inside(points, projection.visible_region[:, None]) & _is_inside(points, crop)
    log_odds += ~is_visible * noise.draw_uniform(2, 7, 2)
    return log_odds


def _swap_sides(estimates: FloatArray, difficulty: FloatArray, noise: _Noise) -> FloatArray:
    """Replace the joints of one or both sides of a section by the opposite ones."""
    score = 0.8 * noise.draw_correlated(1, 6) + 0.6 * noise.draw_correlated(1.5, 1)
    score = score + 0.5 * noise.draw_constant(1)
    score += 0.4 * noise.draw_constant(6) + 0.7 * difficulty + np.repeat([-1, 0, 0.4], 2)
    is_swapped = (score > 1.7)[..., 2 * _SECTION + np.arange(KEYPOINT_COUNT) % 2, None]
    return np.where(is_swapped, estimates[:, :, _OPPOSITE], estimates)


def _compute_prior_positions(points: FloatArray, box: FloatArray) -> FloatArray:
    """Each joint's mean position as fractions of the box's sides, but with the arms hanging."""
    positions = ((points - box[:, :, :1]) / np.diff(box, axis=2)).clip(0, 1).mean(1, keepdims=True)
    shoulders, hips = positions[:, :, 5:7], positions[:, :, 11:13]
    positions[:, :, 7:9] = (shoulders + hips) / 2
    positions[:, :, WRISTS] = hips
    return positions


def _is_inside(points: FloatArray, corners: FloatArray) -> Array:
    is_between = (points > corners[:, :, :1]) & (points < corners[:, :, 1:])
    return is_between[..., 0] & is_between[..., 1]


def _compute_box_size(box: FloatArray) -> FloatArray:
    """(clips, steps, 1, 1): the longer side."""
    return np.maximum(np.diff(box, axis=2).max(3, keepdims=True), 1e-3)
