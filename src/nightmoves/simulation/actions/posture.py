"""Whole-body actions without locomotion: jumping, sitting down, standing up and turning."""

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.simulation.actions import moves
from nightmoves.simulation.actor import SIDE_SIGNS, Actor
from nightmoves.simulation.geometry import Y, Z, make_rotation, rotate_points

GRAVITY = 9.81
"""In metres per second squared."""


def jump(actor: Actor) -> None:
    is_hopping = actor.chance(0.25)
    flight_seconds = actor.draw(0.24, 0.54)
    wind_up_seconds = actor.draw(0.25, 0.5) if is_hopping else actor.draw(0.45, 1.1)
    crouch_depth = actor.draw(0.06, 0.18) if is_hopping else actor.draw(0.12, 0.42)
    forward_speed = actor.draw(0.4, 2.4) if actor.chance(0.5) and not is_hopping else 0.0
    arm_throw = actor.draw(0.1, 2.2)
    tuck = actor.draw(0, 0.25)
    lean = actor.draw(0.6, 2.6)
    first_takeoff = actor.draw(0.3, 0.7) * actor.seconds - flight_seconds / 2
    takeoffs = (
        first_takeoff + (flight_seconds + wind_up_seconds) * np.arange(-3, 4)
        if is_hopping
        else [first_takeoff]
    )
    swing = np.zeros_like(actor.t)
    for takeoff in takeoffs:
        flight_progress = np.clip((actor.t - takeoff) / flight_seconds, 0, 1)
        arc = 4 * flight_progress * (1 - flight_progress)
        # The crouch is slow and the extension fast; the landing reverses this profile.
        dip = np.sin(np.pi * np.clip(1 + (actor.t - takeoff) / wind_up_seconds, 0, 1) ** 2)
        landing = np.sin(
            np.pi * np.clip(1 - (actor.t - takeoff - flight_seconds) / wind_up_seconds, 0, 1) ** 2
        )
        moves.apply_crouch(
            actor, crouch_depth * (dip + landing * actor.draw(0.3, 0.9)) / (1 + is_hopping), lean
        )
        actor.hips[:, Z] += GRAVITY * flight_seconds**2 / 8 * arc
        actor.feet[..., Z] += GRAVITY * flight_seconds**2 / 8 * arc + tuck * arc**2
        actor.speed += forward_speed * np.sqrt(arc)
        swing += arm_throw * (actor.bump(takeoff - 0.25, flight_seconds + 0.5) - 0.35 * dip)
    for arm in actor.arms:
        arm[:] = rotate_points(
            make_rotation(Y, -swing * actor.draw(0.8, 1.1)), arm * actor.draw(0.8, 1)
        )


def leap(actor: Actor) -> None:
    """Jump, with forward motion during the flight phase."""
    jump(actor)
    airborne_weight = np.clip(actor.feet[0, :, Z] - actor.feet[0, :, Z].min(), 0, 0.05) / 0.05
    actor.speed[:] = actor.draw(1.2, 3.0) * airborne_weight


def sit(actor: Actor) -> None:
    seconds = min(actor.draw(0.9, 2.1), actor.seconds)
    start = actor.moment(seconds)
    _apply_seat_transition(
        actor, actor.ease(start, 0.8 * seconds), actor.bump(start - 0.15, 1.3 * seconds)
    )


def stand(actor: Actor) -> None:
    seconds = min(actor.draw(0.9, 2.1), actor.seconds)
    start = actor.moment(seconds)
    seated_weight = 1 - actor.ease(start + 0.25 * seconds, 0.75 * seconds)
    _apply_seat_transition(actor, seated_weight, actor.bump(start - 0.15 * seconds, 1.15 * seconds))


def take_a_seat(actor: Actor) -> None:
    """Sit down after an optional step or turn, with extra trunk flexion and twist."""
    seconds = min(actor.draw(0.9, 2.0), 0.8 * actor.seconds)
    start = actor.draw(0.2, 1.1) * (actor.seconds - seconds)
    _add_transition_steps(actor, 1 - actor.ease(start - 0.4, 0.7), actor.ease(start - 0.8, 1.2) - 1)
    bow_weight = actor.bump(start - 0.25, actor.draw(1.1, 1.6) * seconds)
    actor.lean += actor.draw(0, 0.5) * bow_weight
    actor.twist += actor.draw(-0.5, 0.5) * actor.bump(start - 0.6, seconds)
    _apply_seat_transition(actor, actor.ease(start, 0.8 * seconds), bow_weight)


def leave_a_seat(actor: Actor) -> None:
    """Stand up from a random seated lean, and optionally take a step or turn."""
    seconds = min(actor.draw(0.8, 1.9), 0.85 * actor.seconds)
    start = actor.draw(-0.1, 0.9) * (actor.seconds - seconds)
    end_time = start + 0.8 * seconds
    _add_transition_steps(actor, actor.ease(end_time, 0.6), actor.ease(end_time - 0.3, 1.1))
    seated_weight = 1 - actor.ease(start + 0.25 * seconds, 0.75 * seconds)
    actor.lean += actor.draw(-0.1, 0.45) * seated_weight
    bow_weight = actor.bump(start - 0.15 * seconds, 1.15 * seconds)
    actor.bank += actor.draw(-0.25, 0.25) * bow_weight
    _apply_seat_transition(actor, seated_weight, bow_weight * actor.draw(0.5, 1.1))


def _add_transition_steps(
    actor: Actor, speed_envelope: FloatArray, turn_progress: FloatArray
) -> None:
    actor.speed += (speed := actor.draw(0.1, 0.7) * actor.chance(0.6)) * speed_envelope
    actor.heading += actor.draw(-1.6, 1.6) * actor.chance(0.5) * turn_progress
    moves.apply_walk_gait(actor, speed)


def _apply_seat_transition(actor: Actor, seated_weight: FloatArray, bow_weight: FloatArray) -> None:
    moves.apply_seated_pose(actor, seated_weight, kerb_probability=0.25)
    actor.lean += actor.draw(0.25, 0.95) * bow_weight
    actor.nod += actor.draw(-0.3, 0.4) * bow_weight
    if actor.chance(0.35):  # turning to or from the seat
        actor.heading += actor.draw(-0.9, 0.9) * (1 - seated_weight) ** 2
        moves.add_foot_shuffle(actor, (1 - seated_weight) ** 4 * actor.draw(0, 1))
    moves.move_hands_to_lap(actor, np.minimum(1.5 * seated_weight, 1) * actor.draw(0.4, 1))
    moves.add_secondary_motion(actor)


def turn(actor: Actor) -> None:
    angle = np.radians(actor.draw(55, 205)) * SIDE_SIGNS[actor.either_side()]
    seconds = min(actor.draw(0.7, 1.5) + 0.25 * abs(angle), 1.1 * actor.seconds)
    start = actor.moment(seconds)
    turn_weight = actor.bump(start, seconds)
    actor.heading += angle * actor.ease(start, seconds)
    # The head and trunk turn before the feet.
    lead_weight = actor.bump(start - 0.3, seconds) * np.sign(angle)
    actor.look += actor.draw(0.1, 0.8) * lead_weight
    actor.twist += actor.draw(0.05, 0.4) * lead_weight
    actor.speed += actor.draw(-0.08, 0.35) * turn_weight
    actor.arms[..., Y] *= 1 + actor.draw(0, 1.2) * turn_weight
    moves.add_foot_shuffle(actor, np.sqrt(turn_weight))
    moves.add_secondary_motion(actor)


def glance_back(actor: Actor) -> None:
    """Turn the head and trunk, with only a small change of heading."""
    sign = SIDE_SIGNS[actor.either_side()]
    seconds = actor.draw(0.7, 1.6)
    start = actor.moment(seconds)
    actor.look += sign * actor.draw(0.4, 1.0) * actor.ease(start - 0.2, 0.8 * seconds)
    actor.twist += sign * actor.draw(0.2, 0.6) * actor.ease(start, seconds)
    actor.heading += sign * actor.draw(0.35, 1.1) * actor.ease(start + 0.1, seconds)
    moves.add_foot_shuffle(actor, actor.draw(0, 0.7) * actor.bump(start, seconds))


def turn_casually(actor: Actor) -> None:
    """Turn while optionally seated or holding a hand pose, and sometimes turn back."""
    if is_seated := actor.chance(0.3):
        moves.apply_seated_pose(actor)
    sign = SIDE_SIGNS[actor.either_side()]
    seconds = min(actor.draw(0.7, 1.9), 1.1 * actor.seconds)
    start = actor.moment(seconds)
    return_progress = actor.ease(start + seconds + actor.draw(0, 0.4), seconds) * actor.chance(0.25)
    turn_progress = sign * (actor.ease(start, seconds) - return_progress)
    actor.look += actor.draw(0.2, 0.9) * (turn_progress - sign * actor.draw(0, 0.6))
    actor.twist += actor.draw(0.2, 0.7) * (turn_progress - sign * actor.draw(0, 0.6))
    if is_seated:
        moves.move_hands_to_lap(actor)
        actor.heading += actor.draw(0.3, 1.8) * turn_progress
    else:
        actor.heading += actor.draw(0.6, 2.8) * turn_progress
        moves.add_foot_shuffle(actor, actor.bump(start, seconds))
    if actor.chance(0.5):
        moves.sample_hand_pose(actor)
