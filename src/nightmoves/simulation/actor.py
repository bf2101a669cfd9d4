"""The articulated figure that an action animates.

An actor is 1.7 m tall (`build_figure` scales it) and has its own coordinate frame: x forward, y
left and z up, in metres. Each control is an array over the clip's frames, and an action adds to the
controls that it needs. Knees and elbows are solved by inverse kinematics.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from nightmoves.core.arrays import FloatArray
from nightmoves.simulation import geometry
from nightmoves.simulation.geometry import Shape, X, Y, Z, make_rotation, make_vector, rotate_points

LEFT, RIGHT = 0, 1
SIDE_SIGNS = (1, -1)
"""The sign of y for `LEFT` and `RIGHT`."""

# Body dimensions in metres.
HIP_HEIGHT = 0.895
ANKLE_HEIGHT = 0.06
SPINE_LENGTH = 0.50
SHOULDER_HALF_WIDTH = 0.185
NECK_LENGTH = 0.19
HANGING_ARM_LENGTH = 0.585

Anchor = Literal["ground", "body", "left hand", "right hand"]
HAND_ANCHORS: tuple[Anchor, Anchor] = ("left hand", "right hand")
POSTURE_CONTROLS = ("hips", "lean", "bank", "twist", "nod", "look", "pitch", "roll", "feet", "arms")
"""The controls that define the pose, as opposed to the trajectory."""


@dataclass(frozen=True)
class Prop:
    """An object that the actor holds or uses, such as a cup or a chair."""

    shape: Shape
    size: tuple[float, float, float]
    at: ArrayLike = (0.0, 0.0, 0.0)
    """Centre relative to `anchor`, with shape (3,) or (frames, 3)."""
    anchor: Anchor = "ground"
    """The parent coordinate frame. The origin of "ground" is the actor's start position."""
    tilt: ArrayLike = 0.0
    """Forward rotation in radians."""
    yaw: ArrayLike = 0.0
    """Rotation about z in radians."""
    material_index: int = 0
    """Props with the same index share one random material."""


class Actor:
    """Animation controls at the frame times `t`, initialised to standing with slight sway."""

    def __init__(self, t: FloatArray, rng: np.random.Generator) -> None:
        self.t = t
        self.rng = rng
        self.seconds = float(t[-1])
        self.visible = True
        self.facing = self.draw(0, 2 * np.pi)
        """Initial direction of the actor's x axis, in radians from the camera's right."""
        self.props: list[Prop] = []
        self.speed = np.zeros_like(t)
        """Speed along the heading, in metres per second."""
        self.heading = self.wobble(0.04, 0.3)
        """Radians added to `facing`, positive to the left."""
        self.hips = make_vector(self.wobble(0.006, 0.4), self.wobble(0.008, 0.4), HIP_HEIGHT)
        """(frames, 3): the centre of the pelvis."""
        self.lean = self.wobble(0.012, 0.5) + self.draw(-0.04, 0.1)
        """Trunk angle in radians, positive forward."""
        self.bank = self.wobble(0.008, 0.5)
        """Trunk angle in radians, positive to the right."""
        self.twist = self.wobble(0.025, 0.4)
        """Trunk rotation about the spine in radians, positive to the left."""
        self.nod = self.wobble(0.06, 0.5)
        """Head pitch in radians, positive downward."""
        self.look = self.wobble(0.12, 0.4)
        """Head yaw in radians, positive to the left."""
        self.pitch = np.zeros_like(t)
        """Forward rotation of the whole body about the feet, in radians; π/2 is prone."""
        self.roll = np.zeros_like(t)
        """Rotation of the whole body about the feet, in radians, positive to the right."""
        stance_half_width = self.draw(0.07, 0.16)
        self.feet = np.stack(
            [
                make_vector(0 * t + self.draw(-0.05, 0.05), sign * stance_half_width, ANKLE_HEIGHT)
                for sign in SIDE_SIGNS
            ]
        )
        """(2, frames, 3): the left and right ankle positions."""
        self.arms = np.stack(
            [
                make_vector(
                    0.04 + self.wobble(0.012, 0.5),
                    sign * self.draw(0.02, 0.08),
                    -HANGING_ARM_LENGTH,
                )
                for sign in SIDE_SIGNS
            ]
        )
        """(2, frames, 3): the left and right hand positions, relative to their shoulders."""
        self.elbows = np.zeros(2)
        """(2,): elbow elevation, from 0 (pointing back and down) to 1 (pointing outward)."""

    def draw(self, low: float, high: float) -> float:
        """Sample uniformly between `low` and `high`."""
        return self.rng.uniform(low, high)

    def chance(self, probability: float) -> bool:
        """Return True with the given `probability`."""
        return self.rng.random() < probability

    def either_side(self) -> int:
        """Sample `LEFT` or `RIGHT`."""
        return int(self.rng.integers(2))

    def choose[Choice](self, weights: Mapping[Choice, float]) -> Choice:
        """Sample a key of `weights` with a probability proportional to its value."""
        cumulative_weights = np.cumsum(list(weights.values()))
        return list(weights)[cumulative_weights.searchsorted(self.draw(0, cumulative_weights[-1]))]

    def wobble(self, size: float, hertz: float) -> FloatArray:
        """Sample smooth noise, with standard deviation `size` and mean frequency `hertz`."""
        return geometry.sample_smooth_noise(self.rng, self.t, size, hertz)

    def ease(self, start: float, seconds: float) -> FloatArray:
        """Return a smoothstep that rises from 0 at `start` to 1 at `start + seconds`."""
        return geometry.compute_smoothstep(self.t, start, seconds)

    def bump(self, start: float, seconds: float) -> FloatArray:
        """Return a pulse that rises from 0 at `start` to 1, and is 0 again after `seconds`."""
        return np.sin(np.pi * np.clip((self.t - start) / seconds, 0, 1)) ** 2

    def moment(self, seconds: float) -> float:
        """Sample a start time at which at least 88% of a movement of `seconds` is in the clip.

        If the movement is longer than the clip, the clip lies mostly within the movement.
        """
        slack = self.seconds - seconds
        return self.draw(min(slack, 0) - 0.12 * seconds, max(slack, 0) + 0.12 * seconds)

    def travelled(self, rate: FloatArray) -> FloatArray:
        """Integrate `rate`, given per second, over the frames."""
        return np.cumsum(rate, axis=0) * (self.t[1] - self.t[0])

    def path(self) -> FloatArray:
        """Return the (frames, 3) world positions, with x to the camera's right."""
        return self.travelled(
            make_rotation(Z, self.facing + self.heading)[..., X] * self.speed[:, None]
        )

    def trunk(self) -> FloatArray:
        """Return the (frames, 3, 3) rotation matrices of the trunk."""
        return (
            make_rotation(Y, self.lean) @ make_rotation(X, self.bank) @ make_rotation(Z, self.twist)
        )

    def shoulder(self, side: int) -> FloatArray:
        """Return the (frames, 3) positions of the shoulder on `side`."""
        return self.hips + rotate_points(
            self.trunk(), (0, SIDE_SIGNS[side] * SHOULDER_HALF_WIDTH, SPINE_LENGTH)
        )

    def mouth(self) -> FloatArray:
        """Return the (frames, 3) positions of the mouth."""
        return self.hips + rotate_points(self.trunk(), (0.11, 0, SPINE_LENGTH + NECK_LENGTH - 0.05))

    def face_camera(self) -> None:
        """Sample `facing` within 1.9 radians of the camera, so that the hands are visible."""
        self.facing = -np.pi / 2 + self.draw(-1.9, 1.9)

    def reach(self, side: int, point: ArrayLike, amount: ArrayLike = 1.0) -> None:
        """Interpolate the hand on `side` towards `point` by `amount` (0 to 1).

        Set the trunk's controls first, because hand positions are relative to the shoulders.
        """
        target = np.asarray(point) - self.shoulder(side)
        self.arms[side] += (target - self.arms[side]) * np.asarray(amount)[..., None]

    def blend(self, other: Actor, amount: FloatArray, frames: slice = slice(None)) -> None:
        """Interpolate the pose by `amount` (0 to 1) towards that of `other` in `frames`."""
        for control in POSTURE_CONTROLS:
            current = getattr(self, control)
            target = getattr(other, control)
            if current.ndim == 1:
                current += (target[frames] - current) * amount
            else:
                current += (target[..., frames, :] - current) * amount[:, None]
