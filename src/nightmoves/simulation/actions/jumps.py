"""Jumps on the spot, repeated hops, star jumps, and jumps from a platform or a run."""

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.simulation.actions import moves
from nightmoves.simulation.actions.posture import GRAVITY
from nightmoves.simulation.actor import HANGING_ARM_LENGTH, SIDE_SIGNS, Actor, Prop
from nightmoves.simulation.geometry import X, Y, Z, make_rotation, make_vector, rotate_points


def hop(actor: Actor) -> None:
    """Hop repeatedly on the spot, on both feet or on one."""
    cycle = _apply_hops(actor, actor.draw(0.2, 0.45), actor.draw(0.2, 0.5))
    actor.heading += actor.wobble(0.2, 0.2)
    actor.speed += actor.draw(0, 0.6) * actor.chance(0.25)
    if actor.chance(0.15):
        actor.feet[actor.either_side()] += (-0.25, 0, actor.draw(0.15, 0.35))
    _sample_arm_motion(actor, 0.5 + 0.5 * np.sin(2 * np.pi * cycle))


def do_star_jumps(actor: Actor) -> None:
    """Spread the arms and legs on one hop, and close them on the next."""
    actor.facing = np.pi / 2 * SIDE_SIGNS[actor.either_side()] + actor.rng.normal(0, 0.6)
    cycle = _apply_hops(actor, actor.draw(0.22, 0.36), actor.draw(0.2, 0.32))
    spread_weight = 0.5 + 0.5 * np.sin(np.pi * (cycle - 0.25))
    arm_angle = 0.15 + actor.draw(1.6, 2.9) * spread_weight
    arm_length = HANGING_ARM_LENGTH * actor.draw(0.88, 1)
    foot_offset = actor.draw(0.18, 0.35) * spread_weight
    for side, sign in enumerate(SIDE_SIGNS):
        actor.feet[side, :, Y] = sign * (0.08 + foot_offset)
        actor.arms[side] = arm_length * make_vector(
            0.1, sign * np.sin(arm_angle), -np.cos(arm_angle)
        )
    actor.hips[:, Z] -= 0.2 * foot_offset
    actor.elbows[:] = 0.6


def jump_on_the_spot(actor: Actor) -> None:
    """Jump vertically once, with a shallow or a deep crouch."""
    flight_seconds = actor.draw(0.28, 0.56)
    takeoff_time = actor.draw(0.3, 0.65) * actor.seconds - flight_seconds / 2
    _apply_flight(actor, takeoff_time, flight_seconds)
    _apply_crouches(actor, takeoff_time, flight_seconds, max_hip_drop=0.35)
    actor.heading += actor.rng.normal(0, 0.3) * actor.ease(takeoff_time, flight_seconds)
    _sample_arm_motion(actor, actor.bump(takeoff_time - 0.25, flight_seconds + 0.5))


def jump_down(actor: Actor) -> None:
    """Jump forward from a step, a bench or a wall, and land in a crouch."""
    actor.face_camera()
    height, takeoff_speed = actor.draw(0.25, 1.3), actor.draw(0.6, 2.0)
    flight_seconds = (takeoff_speed + np.sqrt(takeoff_speed**2 + 2 * GRAVITY * height)) / GRAVITY
    takeoff_time = actor.draw(0.35, 0.6) * actor.seconds - flight_seconds / 2
    _apply_flight(actor, takeoff_time, flight_seconds, height)
    _apply_crouches(actor, takeoff_time, flight_seconds, max_hip_drop=0.3 + 0.2 * height)
    actor.speed += actor.draw(1.0, 2.2) * _compute_flight_weight(
        actor, takeoff_time, flight_seconds
    )
    _sample_arm_motion(actor, actor.bump(takeoff_time - 0.25, flight_seconds + 0.6))
    depth = actor.draw(0.4, 1.5)
    size = (depth, actor.draw(0.6, 2.5), height)
    actor.props.append(Prop("box", size, (0.18 - depth / 2, 0, height / 2)))


def jump_from_run(actor: Actor) -> None:
    """Run a few steps, jump with the legs tucked or split, and decelerate after the landing."""
    flight_seconds = actor.draw(0.5, 0.72)
    takeoff_time = actor.draw(0.4, 0.6) * actor.seconds - flight_seconds / 2
    speed_envelope = 1 - actor.draw(0.3, 1) * actor.ease(takeoff_time + flight_seconds, 0.3)
    actor.speed += actor.draw(1.5, 3.6) * speed_envelope
    standing_feet = actor.feet.copy()
    moves.apply_run_gait(actor, actor.draw(1.3, 1.7), speed_envelope)
    flight_weight = _compute_flight_weight(actor, takeoff_time, flight_seconds)
    actor.feet += (standing_feet - actor.feet) * flight_weight[:, None]
    split_offset = actor.draw(-0.45, 0.45) * actor.bump(takeoff_time - 0.1, flight_seconds + 0.2)
    actor.feet[..., X] += np.outer(SIDE_SIGNS, split_offset)
    _apply_flight(actor, takeoff_time, flight_seconds)
    _apply_crouches(actor, takeoff_time, flight_seconds, max_hip_drop=0.25)
    _swing_arms(actor, actor.draw(0.3, 1.6) * actor.bump(takeoff_time - 0.2, flight_seconds + 0.4))


def _apply_hops(actor: Actor, flight_seconds: float, contact_seconds: float) -> FloatArray:
    """Alternate flight and ground contact. Return the cycle count, an integer at each takeoff."""
    period = flight_seconds + contact_seconds
    cycle = actor.travelled((1 + actor.wobble(0.04, 0.4)) / period) + actor.draw(0, 2)
    cycle_time = cycle % 1 * period
    flight_time = np.minimum(cycle_time, flight_seconds)
    height = GRAVITY / 2 * flight_time * (flight_seconds - flight_time)
    # This depth makes the vertical velocity continuous at takeoff and landing.
    depth = GRAVITY * flight_seconds / 2 * contact_seconds / np.pi
    hip_drop = depth * np.sin(np.pi * (cycle_time - flight_time) / contact_seconds)
    moves.apply_crouch(actor, hip_drop * actor.draw(0.6, 1), actor.draw(0.2, 1.8))
    actor.hips[:, Z] += height
    actor.feet[..., Z] += height * actor.draw(1, 1.6)
    return cycle


def _apply_flight(
    actor: Actor, takeoff_time: float, flight_seconds: float, start_height: float = 0.0
) -> None:
    """Move the body along a ballistic arc from `start_height` to the floor, and tuck the legs."""
    progress = np.clip((actor.t - takeoff_time) / flight_seconds, 0, 1)
    arc = progress * (1 - progress)
    height = start_height * (1 - progress) + GRAVITY / 2 * flight_seconds**2 * arc
    actor.hips[:, Z] += height
    actor.feet[..., Z] += height + actor.draw(0, 0.35) * (4 * arc) ** 2


def _apply_crouches(
    actor: Actor, takeoff_time: float, flight_seconds: float, max_hip_drop: float
) -> None:
    """Crouch before the takeoff and after the landing."""
    lean = actor.draw(0.5, 2.4)
    for ground_time in (takeoff_time - actor.t, actor.t - takeoff_time - flight_seconds):
        progress = np.clip(1 - ground_time / actor.draw(0.4, 0.9), 0, 1)
        hip_drop = actor.draw(0.3, 1) * max_hip_drop * np.sin(np.pi * progress**2)
        moves.apply_crouch(actor, hip_drop, lean)


def _compute_flight_weight(actor: Actor, takeoff_time: float, flight_seconds: float) -> FloatArray:
    return actor.ease(takeoff_time - 0.1, 0.15) - actor.ease(
        takeoff_time + flight_seconds - 0.05, 0.15
    )


def _sample_arm_motion(actor: Actor, swing_weight: FloatArray) -> None:
    """Keep the arms hanging or in a fixed pose, or swing them by `swing_weight` (0 to 1)."""
    match actor.choose({"hanging": 2, "fixed": 2, "forward": 4, "sideways": 1}):
        case "hanging":
            _swing_arms(actor, actor.draw(0, 0.25) * swing_weight)
        case "fixed":
            moves.sample_hand_pose(actor)
        case "forward":
            actor.arms *= actor.draw(0.65, 1)
            _swing_arms(actor, actor.draw(0.6, 3.0) * swing_weight - actor.draw(0, 0.3))
        case "sideways":
            angle = actor.draw(0.4, 1.6) * swing_weight
            for side, sign in enumerate(SIDE_SIGNS):
                actor.arms[side] = rotate_points(make_rotation(X, sign * angle), actor.arms[side])


def _swing_arms(actor: Actor, angle: FloatArray) -> None:
    """Rotate both arms forward by about `angle` radians."""
    for arm in actor.arms:
        arm[:] = rotate_points(make_rotation(Y, -angle * actor.draw(0.85, 1.05)), arm)
