"""Drinking and pouring with a bottle whose opening stays at the lips or above the cup."""

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.simulation.actions import moves
from nightmoves.simulation.actor import HAND_ANCHORS, SIDE_SIGNS, SPINE_LENGTH, Actor, Prop
from nightmoves.simulation.geometry import X, Y, Z, make_rotation, make_vector, rotate_points

BOTTLE_LENGTH = (0.16, 0.32)
"""(low, high) sampling range in metres."""


def drink_from_bottle(actor: Actor) -> None:
    """Drink with the head tilted back, while standing or seated."""
    actor.face_camera()
    if actor.chance(0.5):
        moves.sample_seated_pose(actor, 1)
        if actor.chance(0.6):
            moves.add_table(actor, actor.hips[0, X] + 0.28, actor.draw(0.62, 0.74))
    side, length = actor.either_side(), actor.draw(*BOTTLE_LENGTH)
    lift_seconds = actor.draw(0.5, 1.0)
    start_time = actor.draw(-0.7, 0.25 * actor.seconds)
    stop_time = max(start_time + lift_seconds + 0.7, actor.draw(0.65, 1.3) * actor.seconds)
    raise_weight = actor.ease(start_time, lift_seconds) - actor.ease(stop_time, lift_seconds)
    sip_weight = actor.ease(start_time + 0.6 * lift_seconds, actor.draw(0.5, 1.5))
    sip_weight *= 1 - actor.ease(stop_time - 0.4, 0.7)
    actor.nod += actor.draw(0, 0.3) * (1 - raise_weight) - actor.draw(0.35, 0.85) * sip_weight
    actor.lean += actor.draw(0, 0.2) * (1 - raise_weight) - actor.draw(0, 0.2) * sip_weight
    actor.look *= 1 - raise_weight
    tilt = -0.9 * raise_weight - actor.draw(0.6, 1.4) * sip_weight
    yaw = SIDE_SIGNS[side] * actor.draw(0, 0.5)
    # `Actor.mouth` ignores the head's pitch, which is large here.
    lips_offset = rotate_points(make_rotation(Y, actor.nod), (0.1, 0, 0.06))
    lips = actor.hips + rotate_points(
        actor.trunk(), lips_offset + make_vector(0, 0, SPINE_LENGTH + 0.06)
    )
    rest_position = (actor.draw(0.22, 0.4), actor.draw(0.05, 0.2), actor.draw(0.05, 0.3))
    actor.reach(side, moves.transform_trunk_point(actor, side, rest_position))
    actor.reach(side, lips - _add_bottle(actor, side, length, tilt, yaw), raise_weight)
    actor.elbows[side] = actor.draw(0, 0.8)


def pour_into_cup(actor: Actor) -> None:
    """Pour into a cup that is on a table or in the other hand, while standing or seated."""
    actor.facing = -np.pi / 2 + actor.draw(-1.4, 1.4)
    is_seated = actor.chance(0.5)
    moves.sample_seated_pose(actor, is_seated)
    side, length = actor.either_side(), actor.draw(*BOTTLE_LENGTH)
    sign = SIDE_SIGNS[side]
    start_time = actor.draw(-0.7, 0.25 * actor.seconds)
    stop_time = max(start_time + 1.4, actor.draw(0.6, 1.4) * actor.seconds)
    lower_weight = actor.ease(stop_time, actor.draw(0.5, 0.9))
    lift_weight = actor.ease(start_time, actor.draw(0.5, 1.0)) * (1 - lower_weight)
    tip_weight = actor.ease(start_time + 0.15, actor.draw(0.6, 1.5)) * (1 - lower_weight)
    is_on_table = actor.chance(0.75)
    table_height = actor.draw(0.66, 0.78) if is_seated else actor.draw(0.82, 1.05)
    cup_width = actor.draw(0.06, 0.1)
    cup_size = (cup_width, cup_width, actor.draw(0.1, 0.16))
    cup_height = table_height + cup_size[Z] / 2 + (0.02 if is_on_table else actor.draw(0.08, 0.2))
    cup_position = make_vector(
        actor.hips[0, X] + actor.draw(0.35, 0.55), actor.draw(-0.12, 0.12), cup_height + 0 * actor.t
    )
    actor.lean += actor.draw(0.08, 0.35) + actor.draw(0, 0.1) * tip_weight
    actor.bank += sign * actor.draw(-0.03, 0.12) * tip_weight
    actor.nod += actor.draw(0.2, 0.5)
    if is_on_table:
        moves.add_table(actor, cup_position[0, X] - 0.2, table_height)
    else:
        cup_position[:, Z] += actor.wobble(0.01, 0.5) + actor.draw(0, 0.06) * lift_weight
    holds_cup = not is_on_table or actor.chance(0.5)
    support_offset = (0, 0.06, 0) if holds_cup else (0.13, actor.draw(0.15, 0.28), 0.03)
    actor.reach(1 - side, cup_position - np.multiply(support_offset, (1, sign, 1)))
    actor.props.append(Prop("capsule", cup_size, cup_position, material_index=2))
    # The tilt increases as the bottle empties.
    tilt = tip_weight * (actor.draw(1.2, 1.8) + actor.draw(0.1, 0.5) * actor.t / actor.seconds)
    tilt += actor.wobble(0.04, 0.9) * tip_weight
    opening_offset = _add_bottle(actor, side, length, tilt, -sign * actor.draw(0.5, 1.7))
    rest_offset = make_vector(actor.draw(-0.1, 0.05), sign * actor.draw(0.14, 0.3), 0.05)
    pour_height = cup_size[Z] / 2 + actor.draw(0.02, 0.14) + actor.wobble(0.008, 0.7)
    pour_offset = make_vector(0, 0, pour_height) - opening_offset
    pour_offset[:, Z] = np.maximum(pour_offset[:, Z], rest_offset[Z])
    actor.reach(
        side, cup_position + rest_offset + (pour_offset - rest_offset) * lift_weight[:, None]
    )
    actor.elbows[side] = actor.draw(0.1, 1)


def _add_bottle(actor: Actor, side: int, length: float, tilt: FloatArray, yaw: float) -> FloatArray:
    """Put a bottle in the hand on `side`. Return its opening's (frames, 3) offset from the hand."""
    axis = (make_rotation(Z, yaw) @ make_rotation(Y, tilt))[..., Z]
    width, anchor = actor.draw(0.06, 0.1), HAND_ANCHORS[side]
    actor.props += [
        Prop(
            "capsule", (width, width, length), anchor=anchor, tilt=tilt, yaw=yaw, material_index=1
        ),
        Prop("capsule", (0.03, 0.03, 0.1), axis * length / 2, anchor, tilt, yaw, material_index=1),
    ]
    return axis * (length / 2 + 0.04)
