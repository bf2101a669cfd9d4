"""Joint trajectories of simulated actions, projected through random cameras without rendering."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from nightmoves.core.arrays import Array, FloatArray
from nightmoves.core.labels import FALL, OTHER
from nightmoves.simulation.actions import ACTIONS, moves
from nightmoves.simulation.actions.mixes import MixName, list_mix_actions
from nightmoves.simulation.actor import Actor
from nightmoves.simulation.camera import compute_focal_length
from nightmoves.simulation.geometry import (
    X,
    Y,
    Z,
    compute_norm,
    make_look_rotation,
    make_rotation,
    make_vector,
)
from nightmoves.simulation.skeleton import FACE_JOINT_COUNT, Skeleton

FPS = 15
LABEL_WEIGHTS = {OTHER: 3.0, FALL: 1.5, "Walk": 1.5}
"""Multipliers of the sample count for labels with more diverse motion. The default is 1."""
_HANDS_FREE_LABELS = ("Sit", "Stand", "Turn", "Walk")
"""Labels that remain valid with an arbitrary hand pose."""
_SEED = 2006_03877

# Camera sampling. Pairs are (low, high) ranges.
VERTICAL_FOV_DEGREES = (14.0, 75.0)
LEVEL_PITCH_DEGREES = (-10.0, 14.0)
DOWNWARD_PITCH_DEGREES = (10.0, 55.0)
DOWNWARD_PROBABILITY = 0.35
WIDE_VIEW_PROBABILITY = 0.3
PAN_PROBABILITY = 0.4
OCCLUSION_PROBABILITY = 0.15
CLOSE_VIEW_METRES = (0.6, 2.4)
WIDE_VIEW_METRES = (2.2, 6.0)
_MIN_DISTANCE_METRES = 0.7
_EARS = slice(3, 5)
_SHOULDERS = slice(5, 7)
_HIPS = slice(11, 13)


@dataclass(frozen=True)
class Performance:
    """The 3D joint trajectories of one action, sampled at `FPS`."""

    label: str
    joints: FloatArray
    """(frames, 17, 3) float16 positions in metres, for a camera on the negative y side."""


@dataclass(frozen=True)
class Projection:
    """Projected performances, in units of the image height with the origin at the centre."""

    points: FloatArray
    """(clips, steps, 17, 2)"""
    scale: FloatArray
    """(clips, steps): image heights per metre at the depth of the shoulders."""
    self_occluded: Array
    """(clips, steps, 17): whether the person's trunk or head occludes the joint."""
    trunk_tilt: FloatArray
    """(clips, steps): from 0 for a vertical trunk to 1 for a horizontal one."""
    visible_region: FloatArray
    """(clips, 2, 2): top-left and bottom-right corners of the unoccluded image region."""


def generate_performances(
    labels: Collection[str], count: int, seed: int, *, mix: MixName = "varied"
) -> list[Performance]:
    """Generate `count` performances, times `LABEL_WEIGHTS`, of each built-in label in `labels`.

    `mix` selects the actions of `list_varied_clips` or those of `list_everyday_clips`.
    """
    all_actions = list_mix_actions(mix)
    performances: list[Performance] = []
    for label_index, label in enumerate(action.label for action in ACTIONS):
        if label not in labels:
            continue
        rng = np.random.default_rng([_SEED, seed, label_index])
        label_actions = [action for action in all_actions if action.label == label]
        target_count = len(performances) + round(count * LABEL_WEIGHTS.get(label, 1))
        while len(performances) < target_count:
            action = label_actions[rng.integers(len(label_actions))]
            actor = Actor(np.arange(round(rng.uniform(*action.seconds) * FPS)) / FPS, rng)
            actor.elbows += rng.uniform(0, 0.4, 2)
            action.perform(actor)
            if label in _HANDS_FREE_LABELS and actor.chance(0.15):
                moves.sample_hand_pose(actor)
            if actor.visible:
                joints = Skeleton.from_actor(actor).joints
                joints[..., :Z] -= joints[..., :Z].mean((0, 1))
                performances.append(Performance(label, joints.astype(np.float16)))
    return performances


def project_performances(
    performances: Sequence[Performance], times: FloatArray, rng: np.random.Generator
) -> Projection:
    """Project each performance through a random camera at its row of `times` (clips, steps)."""
    clip_count = len(performances)

    def sample_uniform(low: float, high: float) -> FloatArray:
        return rng.uniform(low, high, (clip_count, 1))

    def sample_bernoulli(probability: float) -> Array:
        return sample_uniform(0, 1) < probability

    joints = np.stack(
        [
            _interpolate_joints(performance.joints, clip_times)
            for performance, clip_times in zip(performances, times, strict=True)
        ]
    )
    joints = joints @ make_rotation(Z, rng.normal(0, 0.3, (clip_count, 1))).astype(np.float32)
    hips = joints[:, :, _HIPS].mean(2)
    head = joints[:, :, _EARS].mean(2)
    aspect_ratio = np.where(sample_bernoulli(0.5), 4 / 3, sample_uniform(0.6, 1.9))
    view_height = np.exp(
        np.where(
            sample_bernoulli(WIDE_VIEW_PROBABILITY),
            sample_uniform(*np.log(WIDE_VIEW_METRES)),
            np.log(sample_uniform(*CLOSE_VIEW_METRES)),
        )
    )
    # Widen the view to cover most of the vertical motion of a fall or a jump.
    view_height = np.maximum(
        view_height, np.ptp(head[..., Z], axis=1, keepdims=True) * sample_uniform(0.7, 2.2)
    )
    head_weight = np.clip(1.3 - 0.6 * view_height, 0, 0.8) + sample_uniform(-0.2, 0.2)
    subject = hips + (head - hips) * head_weight[..., None]
    pan_gain = sample_bernoulli(PAN_PROBABILITY) * sample_uniform(0.6, 1)
    horizontal_extent = np.ptp(subject[..., X], axis=1, keepdims=True) * (1 - pan_gain)
    view_height = np.maximum(
        view_height, horizontal_extent / aspect_ratio * sample_uniform(0.8, 1.5)
    )

    subject_centre = subject.mean(1, keepdims=True)
    time_offsets = times[:, :, None] - 0.1 - times[:, None]
    smoothing_weights = np.exp(-0.5 * (time_offsets / sample_uniform(0.15, 0.5)[..., None]) ** 2)
    smoothed_path = (
        smoothing_weights @ subject / smoothing_weights.sum(2, keepdims=True) - subject_centre
    )
    tracking_gain = make_vector(pan_gain, pan_gain, pan_gain * sample_uniform(0, 0.8))
    target = subject_centre + smoothed_path * tracking_gain
    # A camera that does not pan aims partly at the subject's start position.
    start_weight = sample_uniform(0, 0.7) * (pan_gain == 0)
    target += (subject[:, :1] - subject_centre) * start_weight[..., None]
    target += rng.normal(0, (0.12, 0, 0.09), (clip_count, 1, 3)) * view_height[..., None]
    focal_length = compute_focal_length(sample_uniform(*VERTICAL_FOV_DEGREES))
    pitch = np.radians(
        np.where(
            sample_bernoulli(DOWNWARD_PROBABILITY),
            sample_uniform(*DOWNWARD_PITCH_DEGREES),
            sample_uniform(*LEVEL_PITCH_DEGREES),
        )
    )
    backward_axis = make_vector(0, -np.cos(pitch), np.sin(pitch))
    operator_gain = pan_gain * sample_bernoulli(0.35) * sample_uniform(0.3, 1)
    operator_path = smoothed_path * operator_gain[..., None] * (1, 1, 0)
    nearest_offset = (
        ((hips - subject_centre - operator_path) * backward_axis).sum(2).max(1, keepdims=True)
    )
    distance = np.maximum(view_height * focal_length, nearest_offset + _MIN_DISTANCE_METRES)
    position = subject_centre + operator_path + backward_axis * distance[..., None]
    roll = make_rotation(Z, rng.normal(0, 0.04, (clip_count, 1)))
    rotation = make_look_rotation(target - position, make_vector(0, 0, -1)) @ roll
    camera_joints = (joints - position[:, :, None].astype(np.float32)) @ rotation.astype(np.float32)
    depth = np.maximum(camera_joints[..., Z], 0.2)
    scale = focal_length / depth[:, :, _SHOULDERS].mean(2)
    shake = (
        smoothing_weights
        @ rng.normal(0, 1, (*times.shape, 2))
        / smoothing_weights.sum(2, keepdims=True)
    )
    shake *= (sample_bernoulli(0.5) * sample_uniform(0, 0.22) ** 2)[..., None]
    points = (
        camera_joints[..., :Z] * (focal_length[..., None] / depth)[..., None] + shake[:, :, None]
    )

    occluder_top = (
        points[:, 0, _HIPS, Y].mean(1, keepdims=True) + sample_uniform(-0.1, 0.5) * scale[:, :1]
    )
    bottom = np.where(sample_bernoulli(OCCLUSION_PROBABILITY), np.minimum(occluder_top, 0.5), 0.5)
    corners = np.hstack(
        [-aspect_ratio / 2, np.full_like(aspect_ratio, -0.5), aspect_ratio / 2, bottom]
    )
    trunk_tilt = 1 - np.clip((head - hips)[..., Z] / compute_norm(head - hips)[..., 0], 0, 1)
    return Projection(
        points,
        scale,
        _compute_self_occlusion(camera_joints),
        trunk_tilt,
        corners.reshape(clip_count, 2, 2),
    )


def _interpolate_joints(joints: FloatArray, times: FloatArray) -> FloatArray:
    """Interpolate `joints` linearly at `times`, in seconds."""
    frame_positions = np.clip(times * FPS, 0, len(joints) - 1.001).astype(np.float32)
    previous_joints = joints[frame_positions.astype(int)].astype(np.float32)
    return (
        previous_joints
        + (joints[frame_positions.astype(int) + 1] - previous_joints)
        * (frame_positions % 1)[:, None, None]
    )


def _compute_self_occlusion(camera_joints: FloatArray) -> Array:
    """Flag the joints behind the trunk or head, given (clips, steps, 17, 3) camera coordinates."""
    hips, shoulders, ears = (
        camera_joints[:, :, pair].mean(2, keepdims=True) for pair in (_HIPS, _SHOULDERS, _EARS)
    )
    spine, offset = shoulders - hips, camera_joints - hips
    spine_length = compute_norm(spine[..., :Z])
    spine_fraction = (offset * spine)[..., :Z].sum(3, keepdims=True) / spine_length**2
    offset -= np.clip(spine_fraction, -0.2, 1) * spine
    occluded = (offset[..., Z] > 0.07) & (compute_norm(offset[..., :Z])[..., 0] < 0.17)
    face_offset = camera_joints[:, :, :FACE_JOINT_COUNT] - ears
    occluded[..., :FACE_JOINT_COUNT] = face_offset[..., Z] > 0.045
    return occluded
