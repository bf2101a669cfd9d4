"""Sitting down on, and standing up from, a step, a kerb or a low stool."""

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.simulation.actions import moves
from nightmoves.simulation.actor import HIP_HEIGHT, SIDE_SIGNS, Actor, Prop
from nightmoves.simulation.geometry import Y, make_vector

LOW_SEAT_HEIGHT = (0.08, 0.36)
"""(low, high) sampling range in metres."""
_STEP_DEPTH_METRES = 0.32
_STEP_RISE_METRES = 0.17


def sit_on_low_seat(actor: Actor) -> None:
    _apply_transition(actor, _sample_progress(actor))


def stand_from_low_seat(actor: Actor) -> None:
    _apply_transition(actor, 1 - _sample_progress(actor))


def _sample_progress(actor: Actor) -> FloatArray:
    """Sample a linear ramp from 0 to 1 that lies almost entirely within the clip."""
    seconds = min(actor.draw(1.2, 2.6), actor.seconds)
    return np.clip((actor.t - actor.moment(seconds)) / seconds, 0, 1)


def _apply_transition(actor: Actor, progress: FloatArray) -> None:
    """Pose the actor between standing (`progress` 0) and seated (`progress` 1)."""
    actor.face_camera()
    height, seat_offset = actor.draw(*LOW_SEAT_HEIGHT), actor.draw(0.28, 0.5)
    # The hips reach the seat before the trunk straightens.
    seated_weight = np.sin(np.pi / 2 * np.minimum(progress / actor.draw(0.7, 0.9), 1)) ** 2
    bow_weight = np.sin(np.pi * progress) ** 2
    hip_drop = (HIP_HEIGHT - height - 0.09) * seated_weight
    actor.hips -= make_vector(seat_offset * seated_weight, 0, hip_drop)
    actor.lean += actor.draw(0.35, 1.0) * bow_weight + actor.draw(-0.05, 0.45) * seated_weight
    actor.nod += actor.draw(-0.3, 0.4) * bow_weight
    actor.heading += actor.rng.normal(0, 0.4) * (1 - seated_weight) ** 2
    moves.add_foot_shuffle(actor, (1 - seated_weight) ** 4 * actor.draw(0, 0.8))
    actor.feet[..., Y] *= actor.draw(1, 1.7)
    support_side, support_weight = actor.either_side(), bow_weight * actor.chance(0.4)
    actor.bank -= SIDE_SIGNS[support_side] * actor.draw(0.1, 0.35) * support_weight
    knee_x, knee_y = actor.draw(-0.1, 0.15), actor.draw(0.05, 0.2)
    hand_weight = np.minimum(1.5 * seated_weight, 1) * actor.draw(0.6, 1)
    for side, sign in enumerate(SIDE_SIGNS):
        actor.reach(side, make_vector(knee_x, sign * knee_y, 0.5), hand_weight)
    support_position = make_vector(-seat_offset, SIDE_SIGNS[support_side] * 0.32, height + 0.04)
    actor.reach(support_side, support_position, support_weight)
    _add_seat(actor, seat_offset, height)


def _add_seat(actor: Actor, seat_offset: float, height: float) -> None:
    """Add a stool, a kerb or a flight of steps, `seat_offset` metres behind the actor."""
    is_stool = actor.chance(0.25)
    width = 0.4 if is_stool else actor.draw(1.2, 3.5)
    for index in range(1 if is_stool else actor.rng.integers(1, 5)):
        step_height = height + index * _STEP_RISE_METRES
        centre = (-seat_offset - index * _STEP_DEPTH_METRES, 0, step_height / 2)
        actor.props.append(Prop("box", (_STEP_DEPTH_METRES, width, step_height), centre))
