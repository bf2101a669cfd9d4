"""Quadrupeds. Models are built with a shoulder height of 1 m, and then scaled."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.core.errors import require_choice
from nightmoves.simulation import materials
from nightmoves.simulation.actions.moves import compute_step_phases
from nightmoves.simulation.actor import SIDE_SIGNS
from nightmoves.simulation.geometry import (
    Material,
    Solid,
    Vector3,
    Y,
    Z,
    make_block,
    make_capsule,
    make_rotation,
    make_vector,
    rotate_points,
    sample_smooth_noise,
    solve_two_bone_ik,
)
from nightmoves.simulation.scenes.trajectory import GroundPoint, Trajectory
from nightmoves.simulation.world import Instance

Species = Literal["dog", "cat", "fox", "raccoon"]
Activity = Literal["walk", "trot", "sniff", "sit"]


class _Anatomy(NamedTuple):
    height_range: tuple[float, float]
    """Shoulder height in metres. The other fields are multiples of the shoulder height."""
    spine_length: float
    girth: float
    head_radius: float
    muzzle_length: float
    tail_length: float
    tail_girth: float


class _Gait(NamedTuple):
    speed: float
    """Metres per second at a height of 1 m. It scales with the square root of the height."""
    stride_length: float
    duty_factor: float
    """The fraction of a stride during which a paw is on the ground."""
    fore_lag: float
    """Phase lag of a fore paw behind the hind paw of the same side, in strides."""


_ANATOMY: dict[Species, _Anatomy] = {
    "dog": _Anatomy((0.28, 0.75), 0.8, 0.2, 0.15, 0.2, 0.5, 0.04),
    "cat": _Anatomy((0.22, 0.3), 1.0, 0.21, 0.18, 0.07, 1.0, 0.05),
    "fox": _Anatomy((0.33, 0.45), 1.0, 0.19, 0.15, 0.22, 0.9, 0.12),
    "raccoon": _Anatomy((0.25, 0.33), 0.9, 0.34, 0.21, 0.17, 0.75, 0.12),
}
_GAITS: dict[Activity, _Gait] = {
    "walk": _Gait(1.2, 1.1, 0.65, 0.25),
    "trot": _Gait(2.8, 1.7, 0.45, 0.5),
    "sniff": _Gait(0.45, 0.7, 0.75, 0.25),
    "sit": _Gait(0, 1, 0.5, 0),
}


@dataclass(frozen=True)
class Animal:
    """An animal that follows `path` with the gait of its `activity`."""

    path: Sequence[GroundPoint]
    """Waypoints. The animal leaves the first at `start` seconds, and stops at the last."""
    species: Species = "dog"
    activity: Activity = "walk"
    start: float = 0.0
    facing: float = 0.0
    """Heading of a stationary animal, in radians from the x axis."""

    def __post_init__(self) -> None:
        require_choice("species", self.species, _ANATOMY)
        require_choice("activity", self.activity, _GAITS)

    def build_instances(
        self, rng: np.random.Generator, t: FloatArray, fps: float
    ) -> list[Instance]:
        anatomy = _ANATOMY[self.species]
        gait = _GAITS[self.activity]
        height = rng.uniform(*anatomy.height_range)
        fur = materials.sample_fur(rng)
        speed = gait.speed * height**0.5
        girth = anatomy.girth * rng.uniform(0.85, 1.2)
        trajectory = Trajectory.from_path(self.path, self.facing, t - self.start, speed, 2 * height)
        cycle = trajectory.distance / (gait.stride_length * height) + rng.random()
        bob = 0.02 * trajectory.speed_fraction * np.cos(4 * np.pi * cycle)
        chest = make_vector(anatomy.spine_length / 2, 0, 1 - girth + bob)
        tilt = np.arcsin((1 - 2 * girth) / anatomy.spine_length) * (self.activity == "sit")
        rump = chest - anatomy.spine_length * make_vector(np.cos(tilt), 0, np.sin(tilt))
        solids = [
            make_capsule(rump, chest, 0.85 * girth, fur),
            make_capsule((rump + chest) / 2, chest, girth, fur),
        ]
        bone_length = 0.52 * (1 - girth)
        for side, sign in enumerate(SIDE_SIGNS):
            for limb_root, phase_lag, bend_sign in ((rump, 0.0, 1), (chest, gait.fore_lag, -1)):
                upper_joint = limb_root + make_vector(0, sign * 0.6 * girth, 0)
                sitting_offset = 0.3 * np.sin(tilt) * (bend_sign > 0)
                paw = upper_joint * (1, 1, 0) + make_vector(sitting_offset, 0, 0.05)
                paw += (
                    _compute_paw_offset(cycle + side / 2 - phase_lag, gait)
                    * trajectory.speed_fraction[:, None]
                )
                knee, paw = solve_two_bone_ik(
                    upper_joint, paw, bone_length, bone_length, make_vector(bend_sign, 0, 0.2)
                )
                solids += [
                    make_capsule(upper_joint, knee, 0.42 * girth, fur),
                    make_capsule(knee, paw, 0.05, fur),
                ]
        solids += self._build_head(rng, t, chest, fur) + self._build_tail(rng, t, rump, fur)
        return [Instance(trajectory.transform_solids(solids, height), "animal")]

    def _build_head(
        self, rng: np.random.Generator, t: FloatArray, chest: FloatArray, fur: Material
    ) -> list[Solid]:
        radius = _ANATOMY[self.species].head_radius
        muzzle = _ANATOMY[self.species].muzzle_length
        base_elevation = {"sniff": -0.75, "sit": 1.1}.get(self.activity, rng.uniform(0.1, 0.9))
        elevation = base_elevation + sample_smooth_noise(rng, t, 0.1, 0.6)
        yaw = sample_smooth_noise(rng, t, 0.3, 0.4)
        head = chest + rotate_points(
            make_rotation(Z, yaw / 2) @ make_rotation(Y, -elevation), (0.42, 0, 0)
        )
        rotation = make_rotation(Z, yaw) @ make_rotation(Y, 0.2 - np.minimum(elevation, 0))
        ear_height = -0.1 if self.species == "dog" and rng.random() < 0.5 else 1.0
        parts: list[tuple[Vector3, Vector3]] = [
            ((2.2, 1.9, 1.9), (0, 0, 0)),
            ((2 * muzzle / radius, 0.95, 0.9), (1, 0, -0.3)),
            *(
                ((0.5, 0.5, 1.4), (-0.3, sign * (0.95 - 0.4 * ear_height), ear_height))
                for sign in SIDE_SIGNS
            ),
        ]
        return [make_capsule(chest, head, 0.75 * radius, fur)] + [
            make_block(
                np.multiply(part_size, radius),
                head + rotate_points(rotation, offset) * radius,
                fur,
                rotation,
                "capsule",
            )
            for part_size, offset in parts
        ]

    def _build_tail(
        self, rng: np.random.Generator, t: FloatArray, rump: FloatArray, fur: Material
    ) -> list[Solid]:
        anatomy, solids = _ANATOMY[self.species], []
        yaw = sample_smooth_noise(rng, t, 0.35, 2.5 if self.species == "dog" else 0.5)
        elevation = rng.uniform(-0.7, 1.0 if self.species in ("dog", "cat") else -0.1)
        elevation *= self.activity != "sit"
        root = rump + make_vector(-0.6 * anatomy.girth, 0, 0.4 * anatomy.girth)
        for angle_gain in (0.7, 1.0, 1.3):
            rotation = make_rotation(Z, angle_gain * yaw) @ make_rotation(Y, angle_gain * elevation)
            tip = root + rotate_points(rotation, (-anatomy.tail_length / 3, 0, 0))
            solids.append(make_capsule(root, tip, anatomy.tail_girth, fur))
            root = tip
        return solids


def _compute_paw_offset(cycle: FloatArray, gait: _Gait) -> FloatArray:
    """Return a paw's offset: backward at the body's speed in stance, and forward in swing."""
    backward_fraction, swing_fraction = compute_step_phases(cycle, gait.duty_factor)
    return make_vector(
        gait.stride_length * gait.duty_factor * (0.5 - backward_fraction),
        0,
        0.15 * np.sin(np.pi * swing_fraction),
    )
