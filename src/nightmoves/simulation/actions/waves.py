"""Waves from the shoulder, the elbow or the wrist, while standing, seated or walking."""

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.simulation.actions import moves
from nightmoves.simulation.actor import LEFT, RIGHT, SIDE_SIGNS, Actor
from nightmoves.simulation.geometry import make_vector
from nightmoves.simulation.skeleton import FOREARM_LENGTH, UPPER_ARM_LENGTH


def wave_with_both_hands(actor: Actor) -> None:
    """Wave both hands beside or above the head, either mirrored or in parallel."""
    _sample_stationary_pose(actor, seated_probability=0.15)
    raise_weight = _sample_raise_weight(actor)
    is_overhead = actor.chance(0.65)
    sweep = moves.sample_sinusoid(actor, *((0.7, 1.7) if is_overhead else (1.3, 2.8)))
    shoulder_angle = actor.draw(2.2, 2.7) if is_overhead else actor.draw(1.2, 1.9)
    shoulder_amplitude = actor.draw(0.2, 0.5) if is_overhead else actor.draw(0, 0.15)
    forearm_amplitude = actor.draw(0.3, 0.8)
    is_parallel = actor.chance(0.3)
    for side in (LEFT, RIGHT):
        side_sweep = sweep * (SIDE_SIGNS[side] if is_parallel else 1) * actor.draw(0.85, 1.1)
        upper_arm_angle = shoulder_angle + shoulder_amplitude * side_sweep
        forearm_angle = actor.draw(2.8, 3.1) + forearm_amplitude * side_sweep
        _raise_arm(actor, side, upper_arm_angle, forearm_angle, raise_weight)
    actor.bank += actor.draw(0, 0.1) * is_parallel * sweep * raise_weight


def wave_overhead(actor: Actor) -> None:
    """Sweep one extended arm above the head in a wide arc."""
    _sample_stationary_pose(actor, seated_probability=0.15)
    _add_overhead_wave(actor)


def wave_from_elbow(actor: Actor) -> None:
    """Swing one upright forearm at chest or head height."""
    _sample_stationary_pose(actor, seated_probability=0.4)
    _add_forearm_wave(actor, actor.draw(0.25, 0.7) * moves.sample_sinusoid(actor, 1.1, 2.8))


def wave_from_wrist(actor: Actor) -> None:
    """Raise one hand, and oscillate it quickly by a few centimetres."""
    _sample_stationary_pose(actor, seated_probability=0.4)
    _add_forearm_wave(actor, actor.draw(0.08, 0.22) * moves.sample_sinusoid(actor, 1.8, 3.6))


def wave_while_walking(actor: Actor) -> None:
    actor.face_camera()
    actor.speed += (speed := actor.draw(0.4, 1.2))
    moves.apply_walk_gait(actor, speed)
    actor.look += actor.draw(-0.7, 0.7)
    if actor.chance(0.4):
        _add_overhead_wave(actor)
    else:
        _add_forearm_wave(actor, actor.draw(0.3, 0.7) * moves.sample_sinusoid(actor, 1.4, 2.8))


def _sample_stationary_pose(actor: Actor, seated_probability: float) -> None:
    actor.facing = -np.pi / 2 + actor.rng.normal(0, 0.75)
    moves.sample_seated_pose(actor, seated_probability)
    actor.lean += actor.wobble(0.03, 0.4)
    actor.twist += actor.wobble(0.08, 0.3)
    actor.look += actor.wobble(0.2, 0.4)
    if actor.chance(0.3):
        moves.sample_hand_pose(actor)


def _sample_raise_weight(actor: Actor) -> FloatArray:
    """Sample a weight (0 to 1) that is 1 for most of the clip, with an optional rise and fall."""
    rise = actor.ease(actor.draw(-1.0, 0.15 * actor.seconds), actor.draw(0.25, 0.5))
    return rise * (1 - actor.ease(actor.draw(0.7, 1.5) * actor.seconds, actor.draw(0.35, 0.7)))


def _add_overhead_wave(actor: Actor) -> None:
    side, raise_weight = actor.either_side(), _sample_raise_weight(actor)
    swing = actor.draw(0.25, 0.6) * moves.sample_sinusoid(actor, 0.7, 2.0)
    upper_arm_angle = actor.draw(2.2, 2.8) + swing
    forearm_angle = upper_arm_angle + actor.draw(0.2, 0.6) + actor.draw(0.1, 0.7) * swing
    actor.bank += SIDE_SIGNS[side] * actor.draw(0, 0.15) * (0.5 + swing) * raise_weight
    _raise_arm(actor, side, upper_arm_angle, forearm_angle, raise_weight)


def _add_forearm_wave(actor: Actor, swing: FloatArray) -> None:
    """Raise one forearm and rotate it by `swing` radians, usually sideways."""
    side, raise_weight = actor.either_side(), _sample_raise_weight(actor)
    elevation = actor.draw(0.7, 1.9) + actor.wobble(0.08, 0.4)
    azimuth = actor.draw(0.1, 1.4)
    elbow_offset = UPPER_ARM_LENGTH * make_vector(
        np.sin(elevation) * np.cos(azimuth), np.sin(elevation) * np.sin(azimuth), -np.cos(elevation)
    )
    is_sideways = actor.chance(0.8)
    forward_angle = actor.draw(0.1, 0.6) + swing * (not is_sideways)
    outward_angle = actor.draw(-0.2, 0.35) + swing * is_sideways
    forearm_offset = FOREARM_LENGTH * make_vector(
        np.sin(forward_angle),
        np.cos(forward_angle) * np.sin(outward_angle),
        np.cos(forward_angle) * np.cos(outward_angle),
    )
    _move_hand(actor, side, elbow_offset + forearm_offset, raise_weight)
    actor.elbows[side] = 0.25 * azimuth


def _raise_arm(
    actor: Actor,
    side: int,
    upper_arm_angle: FloatArray,
    forearm_angle: FloatArray,
    raise_weight: FloatArray,
) -> None:
    """Pose an arm in the frontal plane. An angle of 0 points down, and π points up."""
    hand_offset = make_vector(
        actor.draw(0.05, 0.22),
        UPPER_ARM_LENGTH * np.sin(upper_arm_angle) + FOREARM_LENGTH * np.sin(forearm_angle),
        -UPPER_ARM_LENGTH * np.cos(upper_arm_angle) - FOREARM_LENGTH * np.cos(forearm_angle),
    )
    _move_hand(actor, side, hand_offset, raise_weight)
    actor.elbows[side] = 0.6


def _move_hand(actor: Actor, side: int, hand_offset: FloatArray, raise_weight: FloatArray) -> None:
    """Move a hand to `hand_offset` (forward, outward, up) along an arc around the shoulder."""
    arc_offset = make_vector(0.7 * (1 - raise_weight), 0, 0)
    target = actor.shoulder(side) + hand_offset * (1, SIDE_SIGNS[side], 1) + arc_offset
    actor.reach(side, target, raise_weight)
