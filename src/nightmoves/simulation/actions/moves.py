"""Motion primitives and props that several actions share."""

import numpy as np
from numpy.typing import ArrayLike

from nightmoves.core.arrays import FloatArray
from nightmoves.simulation.actor import (
    HANGING_ARM_LENGTH,
    HIP_HEIGHT,
    SIDE_SIGNS,
    Actor,
    Anchor,
    Prop,
)
from nightmoves.simulation.geometry import X, Y, Z, apply_smoothstep, make_vector, rotate_points

# (low, high) sampling ranges in metres.
CHAIR_HEIGHT = (0.38, 0.52)
KERB_HEIGHT = (0.12, 0.35)
TABLE_HEIGHT = (0.68, 0.95)
_HAND_POSE_WEIGHTS = {
    ((0.06, 0.17, -0.02), 0.7): 3,
    ((-0.15, 0.04, 0.02), 1.0): 1,
    ((0.16, -0.1, 0.3), 1.0): 1,
    ((0.3, 0.07, 0.25), 0.4): 3,
    ((0.02, 0.26, -0.08), 0.3): 2,
    ((0.12, 0.14, 0.42), 0.3): 1,
    ((0.05, 0.11, 0.64), 0.0): 1,
}
"""Sampling weights, keyed by (hand position, probability that both hands take it)."""


def sample_path(actor: Actor) -> None:
    """Either align the path with the camera's axis, or curve it slightly."""
    if actor.chance(0.35):
        actor.facing = SIDE_SIGNS[actor.either_side()] * np.pi / 2 + actor.draw(-0.2, 0.2)
    else:
        actor.heading += actor.rng.normal(0, 0.15) * actor.t


def sample_speed_envelope(actor: Actor) -> FloatArray:
    """Sample a per-frame speed multiplier: constant 1, a ramp from 0, or a ramp to 0."""
    if actor.chance(0.2):
        return actor.ease(actor.draw(-0.3, 0.15 * actor.seconds), 0.7)
    if actor.chance(0.12):
        return 1 - actor.ease(actor.draw(0.7, 0.95) * actor.seconds, 0.7)
    return np.ones_like(actor.t)


def compute_step_phases(cycle: FloatArray, duty_factor: float) -> tuple[FloatArray, FloatArray]:
    """Return a foot's backward displacement and its swing progress, each from 0 to 1.

    `cycle` counts gait cycles, and `duty_factor` is the fraction of a cycle with ground contact.
    """
    phase = cycle % 1
    swing = np.clip((phase - duty_factor) / (1 - duty_factor), 0, 1)
    return np.minimum(phase / duty_factor, 1) - apply_smoothstep(swing), swing


def apply_stride(
    actor: Actor, frequency_hz: float, *, duty_factor: float, lift: float
) -> FloatArray:
    """Animate the legs for `actor.speed`, with a foot clearance of `lift` metres.

    Return the gait cycle's angle in radians, which is 0 at the left heel strike.
    """
    cycle = actor.travelled(frequency_hz * (1 + actor.wobble(0.04, 0.4))) + actor.draw(0, 1)
    stride_weight = np.clip(actor.speed / 0.35, 0, 1)
    step_length = np.minimum(actor.speed * duty_factor / frequency_hz, 0.85)
    for side, foot in enumerate(actor.feet):
        backward_fraction, swing_fraction = compute_step_phases(cycle + side / 2, duty_factor)
        foot[:, X] += step_length * (0.45 - backward_fraction)
        foot[:, Y] += (SIDE_SIGNS[side] * 0.07 - foot[:, Y]) * stride_weight
        foot[:, Z] += lift * stride_weight * np.sin(np.pi * swing_fraction**0.7)
    cycle_angle = 2 * np.pi * cycle
    actor.hips[:, Y] += actor.draw(0.008, 0.035) * stride_weight * np.sin(cycle_angle)
    actor.bank += actor.draw(-0.035, 0.02) * stride_weight * np.sin(cycle_angle)
    actor.twist += actor.draw(0.03, 0.16) * stride_weight * np.cos(cycle_angle)
    return cycle_angle


def apply_walk_stride(actor: Actor, frequency_hz: float) -> FloatArray:
    """Apply a walking stride with the hips lowest in double support; return the cycle angle."""
    cycle_angle = apply_stride(actor, frequency_hz, duty_factor=0.6, lift=actor.draw(0.07, 0.16))
    bob = actor.draw(0.008, 0.022) * np.minimum(actor.speed, 1.2)
    actor.hips[:, Z] -= bob * (1.3 + np.cos(2 * cycle_angle - 0.6))
    return cycle_angle


def apply_walk_gait(actor: Actor, speed: float) -> None:
    """Animate the legs and arms for a walk at about `speed` metres per second."""
    cycle_angle = apply_walk_stride(actor, (0.55 + 0.3 * speed) * actor.draw(0.9, 1.15))
    add_arm_swing(actor, cycle_angle, actor.draw(0.05, 0.4) * np.minimum(actor.speed, 1.1))


def apply_run_gait(
    actor: Actor,
    frequency_hz: float,
    speed_envelope: FloatArray,
    *,
    bounce: float = 0.04,
    heel_lift: float = 0.28,
) -> None:
    """Animate the legs, trunk and arms for a run, scaled by `speed_envelope` (0 to 1)."""
    cycle_angle = apply_stride(
        actor, frequency_hz, duty_factor=actor.draw(0.33, 0.45), lift=heel_lift
    )
    actor.hips[:, Z] -= speed_envelope * (0.03 + bounce * np.cos(2 * cycle_angle - 2.3))
    actor.lean += actor.draw(0.03, 0.25) * speed_envelope
    actor.twist += actor.draw(0.03, 0.18) * speed_envelope * np.cos(cycle_angle)
    add_arm_swing(
        actor,
        cycle_angle,
        actor.draw(0.25, 0.75) * speed_envelope,
        elbow_flexion=actor.draw(0.6, 1.1),
    )


def add_arm_swing(
    actor: Actor, cycle_angle: FloatArray, amplitude: ArrayLike, *, elbow_flexion: float = 0.0
) -> None:
    """Swing each arm by `amplitude` radians, in antiphase with the leg on its side.

    `elbow_flexion` is 0 for walking and about 1 for running.
    """
    for side, sign in enumerate(SIDE_SIGNS):
        swing = (
            -sign * np.cos(cycle_angle) * np.asarray(amplitude) * actor.draw(0.7, 1.2)
            + 0.7 * elbow_flexion
            + 0.05
        )
        radius = HANGING_ARM_LENGTH - 0.2 * elbow_flexion - 0.1 * np.maximum(swing, 0)
        actor.arms[side] += make_vector(
            radius * np.sin(swing), 0, HANGING_ARM_LENGTH - radius * np.cos(swing)
        )


def add_foot_shuffle(actor: Actor, amount: FloatArray) -> None:
    """Add small alternating steps without forward motion, scaled by `amount`."""
    oscillation = sample_sinusoid(actor, 0.8, 1.3) * amount
    for foot, sign in zip(actor.feet, SIDE_SIGNS, strict=True):
        foot[:, Z] += actor.draw(0.02, 0.08) * np.maximum(-sign * oscillation, 0)
        foot[:, X] += actor.draw(0.0, 0.1) * sign * oscillation
    actor.hips[:, Y] += actor.draw(0.005, 0.04) * oscillation
    actor.bank += actor.draw(-0.03, 0.03) * oscillation


def apply_crouch(actor: Actor, hip_drop: FloatArray, lean: float) -> None:
    """Lower the hips by `hip_drop` metres, and lean forward by `lean` radians per metre."""
    actor.hips += make_vector(-0.45 * hip_drop, 0, -hip_drop)
    actor.lean += lean * hip_drop


def apply_seated_pose(
    actor: Actor, amount: ArrayLike = 1.0, *, kerb_probability: float = 0.0
) -> None:
    """Add a seat behind the actor, and lower the hips onto it by `amount` (0 to 1)."""
    amount = np.broadcast_to(amount, actor.t.shape)
    is_kerb = actor.chance(kerb_probability)
    height = actor.draw(*(KERB_HEIGHT if is_kerb else CHAIR_HEIGHT))
    seat_offset = actor.draw(0.25, 0.48)
    actor.hips += make_vector(-seat_offset * amount**0.8, 0, (height + 0.09 - HIP_HEIGHT) * amount)
    actor.lean += (actor.draw(0.05, 0.45) if is_kerb else actor.draw(-0.2, 0.15)) * amount
    if is_kerb:
        actor.props.append(Prop("box", (0.6, 3.0, height), (-seat_offset - 0.15, 0, height / 2)))
        return
    actor.props += [
        Prop("box", (0.44, 0.46, 0.06), (-seat_offset, 0, height - 0.03)),
        Prop("box", (0.08, 0.08, height), (-seat_offset, 0, height / 2)),
    ]
    if actor.chance(0.75):
        actor.props.append(Prop("box", (0.05, 0.42, 0.36), (-seat_offset - 0.27, 0, height + 0.26)))


def move_hands_to_lap(actor: Actor, amount: ArrayLike = 1.0) -> None:
    forward_offset = actor.draw(0.15, 0.4)
    for side, sign in enumerate(SIDE_SIGNS):
        actor.reach(
            side,
            actor.hips + make_vector(forward_offset, sign * actor.draw(0.05, 0.2), 0.1),
            amount,
        )


def sample_seated_pose(actor: Actor, probability: float) -> None:
    """Seat the actor with the given `probability`."""
    if actor.chance(probability):
        apply_seated_pose(actor)
        move_hands_to_lap(actor)


def add_table(actor: Actor, edge_x: float, height: float, anchor: Anchor = "ground") -> None:
    """Add a table whose near edge is `edge_x` metres in front of the actor."""
    depth, width = actor.draw(0.5, 1.0), actor.draw(0.6, 1.4)
    actor.props.append(Prop("box", (depth, width, 0.05), (edge_x + depth / 2, 0, height), anchor))
    for x in (edge_x + 0.05, edge_x + depth - 0.05):
        for y in (0.05 - width / 2, width / 2 - 0.05):
            actor.props.append(Prop("box", (0.05, 0.05, height), (x, y, height / 2), anchor))


def add_secondary_motion(actor: Actor) -> None:
    """Add an optional head turn, weight shift and hand movement."""
    if actor.chance(0.4):
        actor.look += actor.draw(-0.9, 0.9) * actor.ease(actor.moment(0.6), actor.draw(0.4, 1))
    if actor.chance(0.3):
        actor.hips[:, Y] += actor.draw(-0.05, 0.05) * actor.ease(actor.moment(1), 1)
    if actor.chance(0.25):
        lift = actor.bump(actor.moment(1.2), actor.draw(0.8, 2))
        actor.arms[actor.either_side()] += make_vector(0.5 * lift, 0, lift) * actor.draw(0.03, 0.2)


def sample_sinusoid(actor: Actor, min_hz: float, max_hz: float) -> FloatArray:
    """Sample a sine wave of amplitude 1 over the frames, with a random frequency and phase."""
    return np.sin(2 * np.pi * (actor.draw(min_hz, max_hz) * actor.t + actor.draw(0, 1)))


def sample_waypoint_path(
    actor: Actor, low: ArrayLike, high: ArrayLike, max_pause_seconds: float, move_seconds: float
) -> FloatArray:
    """Sample a (frames, n) path through uniform random waypoints between `low` and `high`.

    Each move takes about `move_seconds`, and is followed by a pause of up to `max_pause_seconds`.
    """
    minimum, span = np.asarray(low), np.subtract(high, low)
    values = np.tile(actor.rng.random(len(minimum)), (len(actor.t), 1))
    start = actor.draw(-move_seconds, max_pause_seconds)
    while start < actor.seconds:
        seconds = move_seconds * actor.draw(0.6, 1.5)
        values += (actor.rng.random(len(minimum)) - values) * actor.ease(start, seconds)[:, None]
        start += 0.8 * seconds + actor.draw(0, max_pause_seconds)
    return minimum + span * values


def transform_trunk_point(actor: Actor, side: int, point: ArrayLike) -> FloatArray:
    """Transform `point` (forward, outward and up from the hips) from the trunk's frame."""
    return actor.hips + rotate_points(actor.trunk(), np.multiply(point, (1, SIDE_SIGNS[side], 1)))


def sample_hand_pose(actor: Actor) -> None:
    """Put one or both hands in a fixed pose: in pockets, behind the back, folded or carrying."""
    position, both_hands_probability = actor.choose(_HAND_POSE_WEIGHTS)
    for side in (0, 1) if actor.chance(both_hands_probability) else (actor.either_side(),):
        hand_position = transform_trunk_point(actor, side, actor.rng.normal(position, 0.025))
        actor.reach(side, hand_position, actor.draw(0.85, 1))
