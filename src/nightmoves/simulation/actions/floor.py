"""Accidental and deliberate descents to the floor. Both end with the actor lying motionless."""

from typing import Literal, get_args

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.simulation.actor import SIDE_SIGNS, Actor
from nightmoves.simulation.geometry import X, Y, Z, make_vector

Direction = Literal["forwards", "backwards", "sideways"]
FALL_SECONDS = (0.6, 1.3)
LIE_DOWN_SECONDS = (2.5, 4.0)


def fall(actor: Actor, direction: Direction | None = None) -> None:
    """Buckle the knees and tilt to the floor with increasing speed, in `direction` or at random."""
    seconds = min(actor.draw(*FALL_SECONDS), 0.6 * actor.seconds)
    start = actor.draw(0.1, 0.6) * (actor.seconds - 1.5 * seconds)
    tilt_progress = np.clip((actor.t - start) / seconds, 0, 1) ** 2.2
    # Rebound after the impact.
    tilt_progress -= actor.draw(0, 0.05) * actor.bump(start + seconds, 0.3 * seconds)
    rest_progress = actor.ease(start + 0.75 * seconds, 0.7 * seconds)
    hip_drop = actor.draw(0.08, 0.42) * actor.ease(start, 0.7 * seconds)
    arm_fling = actor.bump(start, 1.4 * seconds)
    for arm, sign in zip(actor.arms, SIDE_SIGNS, strict=True):
        arm += arm_fling[:, None] * (0, sign * actor.draw(0, 0.3), actor.draw(0.1, 0.5))
    _move_to_floor(actor, direction, hip_drop, tilt_progress, rest_progress)


def lie_down(actor: Actor, direction: Direction | None = None) -> None:
    """Crouch, tilt slowly to the floor and extend the body, in `direction` or at random."""
    seconds = min(actor.draw(*LIE_DOWN_SECONDS), actor.seconds)
    start = actor.draw(0, actor.seconds - seconds)
    hip_drop = actor.draw(0.4, 0.5) * actor.ease(start, 0.35 * seconds)
    tilt_progress = actor.ease(start + 0.25 * seconds, 0.45 * seconds)
    _move_to_floor(
        actor, direction, hip_drop, tilt_progress, actor.ease(start + 0.6 * seconds, 0.4 * seconds)
    )


def _move_to_floor(
    actor: Actor,
    direction: Direction | None,
    hip_drop: FloatArray,
    tilt_progress: FloatArray,
    rest_progress: FloatArray,
) -> None:
    """Apply a descent. `hip_drop` is in metres, and both progress curves run from 0 to 1."""
    direction = direction or get_args(Direction)[actor.rng.integers(3)]
    lateral_sign = SIDE_SIGNS[actor.either_side()] * (direction == "sideways")
    forward_sign = {"forwards": 1, "backwards": -1, "sideways": 0}[direction]
    actor.pitch += forward_sign * np.pi / 2 * tilt_progress
    actor.roll -= lateral_sign * np.pi / 2 * tilt_progress
    actor.hips += make_vector(-0.35 * hip_drop * (1 - tilt_progress), 0, -hip_drop)
    # The trunk stays more upright than the legs until the hips have landed.
    trunk_lag = 2 * hip_drop * tilt_progress * (1 - rest_progress)
    actor.lean += 1.4 * hip_drop * (1 - tilt_progress) - forward_sign * trunk_lag
    actor.lean += (actor.draw(0, 0.5) * abs(lateral_sign) - actor.lean) * rest_progress
    actor.bank += lateral_sign * (trunk_lag + 0.12 * rest_progress)
    actor.look += actor.draw(-1.1, 1.1) * rest_progress * abs(forward_sign)
    for side, sign in enumerate(SIDE_SIGNS):
        foot_lift = actor.draw(0, 0.05 if forward_sign > 0 else 0.3) * actor.chance(0.6)
        actor.feet[side, :, Z] += (foot_lift - hip_drop) * rest_progress
        actor.feet[side, :, Y] += (
            sign * actor.draw(-0.03, 0.2) * abs(forward_sign)
        ) * rest_progress
        actor.feet[side, :, Y] += (
            (0.14 * lateral_sign - actor.feet[side, :, Y]) * rest_progress * lateral_sign**2
        )
        actor.feet[side, :, X] += actor.draw(-0.2, 0.3) * rest_progress * abs(lateral_sign)
        # Blend the hands to a bracing position, and then to a resting position.
        brace_offset = make_vector(0.4 * forward_sign, 0.3 * lateral_sign + 0.1 * sign, -0.35)
        arm_angle = actor.draw(0.1, 2.5) ** 2 / 2.5
        arm_extension = actor.draw(0.35, 0.57)
        lateral_offset = arm_extension * np.sin(arm_angle)
        axial_offset = -arm_extension * np.cos(arm_angle)
        rest_offset = make_vector(0.04 * forward_sign, sign * lateral_offset, axial_offset)
        if lateral_sign:
            rest_offset = make_vector(lateral_offset, 0.185 * (lateral_sign - sign), axial_offset)
        for target, amount in (
            (brace_offset, np.sqrt(np.abs(tilt_progress)) * 0.8),
            (rest_offset, rest_progress),
        ):
            actor.arms[side] += (target - actor.arms[side]) * amount[:, None]
