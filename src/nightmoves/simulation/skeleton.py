"""Forward and inverse kinematics from an actor's controls to joint positions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.simulation.actor import SIDE_SIGNS, SPINE_LENGTH, Actor
from nightmoves.simulation.geometry import (
    X,
    Y,
    Z,
    make_rotation,
    make_vector,
    rotate_points,
    solve_two_bone_ik,
)

# Bone lengths in metres.
THIGH_LENGTH = 0.425
SHIN_LENGTH = 0.42
UPPER_ARM_LENGTH = 0.29
FOREARM_LENGTH = 0.31
HIP_HALF_WIDTH = 0.085

JOINTS = (
    "nose",
    *(
        f"{side}_{joint}"
        for joint in ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
        for side in ("left", "right")
    ),
)
"""COCO's keypoint names, in COCO's order. Left is the person's left."""
# Offsets from the neck in the head's coordinate frame, in metres.
NOSE_OFFSET = (0.112, 0, 0.1)
EYE_OFFSETS = ((0.097, 0.033, 0.13), (0.097, -0.033, 0.13))
EAR_OFFSETS = ((0.01, 0.082, 0.11), (0.01, -0.082, 0.11))
FACE_JOINT_COUNT = 5
"""The nose, eyes and ears, which come first in `JOINTS`."""
_WRIST_OFFSET_FRACTION = 0.2
"""Distance from the palm's centre to the wrist, as a fraction of the forearm."""
_FLOOR_CLEARANCE = {"ear": 0.06, "shoulder": 0.06, "hip": 0.1, "knee": 0.04}
"""Minimum height above the floor in metres, by joint."""


class Limbs(NamedTuple):
    """The joint positions of one side of the body, each of shape (frames, 3)."""

    shoulder: FloatArray
    elbow: FloatArray
    hand: FloatArray
    hip: FloatArray
    knee: FloatArray
    ankle: FloatArray


@dataclass(frozen=True)
class Skeleton:
    """A solved pose in the actor's frame. `rotation` and `position` map it to the world."""

    trunk_rotation: FloatArray
    head_rotation: FloatArray
    """(frames, 3, 3), as are `trunk_rotation` and `rotation`."""
    neck: FloatArray
    limbs: list[Limbs]
    rotation: FloatArray
    position: FloatArray
    joints: FloatArray
    """(frames, 17, 3), in world coordinates."""

    @classmethod
    def from_actor(cls, actor: Actor) -> Skeleton:
        trunk_rotation = actor.trunk()
        limbs = [_solve_limbs(actor, side) for side in range(2)]
        head_rotation = trunk_rotation @ make_rotation(Z, actor.look) @ make_rotation(Y, actor.nod)
        neck = actor.hips + rotate_points(trunk_rotation, (0, 0, SPINE_LENGTH + 0.06))
        face_joints = [
            neck + rotate_points(head_rotation, offset)
            for offset in (NOSE_OFFSET, *EYE_OFFSETS, *EAR_OFFSETS)
        ]
        limbs_with_wrists = (
            limb._replace(hand=limb.hand + _WRIST_OFFSET_FRACTION * (limb.elbow - limb.hand))
            for limb in limbs
        )
        joints = np.stack(
            face_joints
            + [joint for pair in zip(*limbs_with_wrists, strict=True) for joint in pair],
            1,
        )
        rotation = make_rotation(Z, actor.facing + actor.heading)
        position = actor.path()
        if actor.pitch.any() or actor.roll.any():
            rotation = rotation @ make_rotation(Y, actor.pitch) @ make_rotation(X, actor.roll)
            position[:, Z] += _compute_floor_offset(joints @ rotation.transpose(0, 2, 1))
        joints = joints @ rotation.transpose(0, 2, 1) + position[:, None]
        return cls(trunk_rotation, head_rotation, neck, limbs, rotation, position, joints)


def _solve_limbs(actor: Actor, side: int) -> Limbs:
    sign = SIDE_SIGNS[side]
    shoulder = actor.shoulder(side)
    elbow_lift = actor.elbows[side]
    hip = actor.hips + make_vector(0, sign * HIP_HALF_WIDTH, 0)
    knee, ankle = solve_two_bone_ik(
        hip, actor.feet[side], THIGH_LENGTH, SHIN_LENGTH, make_vector(1, sign * 0.15, 0.3)
    )
    target = shoulder + rotate_points(make_rotation(Z, actor.twist), actor.arms[side])
    # Elbows bend backward and outward, scaled down where that would penetrate the floor.
    backward_gain = -0.6 * np.cos(actor.pitch) * np.cos(actor.roll)
    outward_gain = np.cos(actor.roll)
    bend_hint = make_vector(
        backward_gain * (1 - elbow_lift),
        sign * (0.5 + 0.5 * elbow_lift) * outward_gain,
        -0.7 + 0.7 * elbow_lift,
    )
    elbow, hand = solve_two_bone_ik(shoulder, target, UPPER_ARM_LENGTH, FOREARM_LENGTH, bend_hint)
    return Limbs(shoulder, elbow, hand, hip, knee, ankle)


def _compute_floor_offset(joints: FloatArray) -> FloatArray:
    """Return the per-frame z offset that keeps the joints at least `_FLOOR_CLEARANCE` high."""
    clearance = np.array([_FLOOR_CLEARANCE.get(name.split("_")[-1], -np.inf) for name in JOINTS])
    return np.maximum((clearance - joints[..., Z]).max(1), 0)
