"""Pushing a door, a trolley, a cart or a chair while walking."""

import numpy as np

from nightmoves.simulation.actions import moves
from nightmoves.simulation.actor import LEFT, RIGHT, SIDE_SIGNS, Actor, Prop
from nightmoves.simulation.geometry import make_vector

# Dimensions in metres.
DOOR_WIDTH = 0.9
DOOR_HEIGHT = 2.05
HANDLE_WIDTH = 0.46


def push_door(actor: Actor) -> None:
    """Slow down at a door, push it open with one or both hands, and walk through."""
    # Face sideways or away from the camera, so that the closed door does not occlude the actor.
    actor.facing = np.pi / 2 + actor.draw(-1.6, 1.6)
    contact_time = actor.draw(0.05, 0.35) * actor.seconds
    speed = actor.draw(0.45, 1.0)
    actor.speed += speed * (1 - actor.draw(0.4, 0.9) * actor.bump(contact_time - 0.7, 1.6))
    moves.apply_walk_gait(actor, speed)
    distance = actor.travelled(actor.speed)
    arm_reach = actor.draw(0.4, 0.55)
    door_x = float(np.interp(contact_time, actor.t, distance)) + arm_reach
    arm_extension = actor.draw(0.05, 0.2) * actor.ease(contact_time, 0.7)
    door_angle = np.clip((distance + arm_reach + arm_extension - door_x) / 0.7, 0, 1.55)
    # The hinge is on the far side from the camera, so that the open door is behind the actor.
    hinge_sign = 1 if np.cos(actor.facing) > 0 else -1
    hinge = make_vector(door_x, hinge_sign * DOOR_WIDTH / 2, 0)
    door_axis = make_vector(np.sin(door_angle), -hinge_sign * np.cos(door_angle), 0)
    release_weight = np.clip((distance - door_x - 0.25) / 0.4, 0, 1)
    push_weight = actor.ease(contact_time - 0.5, 0.5) * (1 - release_weight)
    actor.lean += actor.draw(0.05, 0.3) * push_weight
    actor.twist += hinge_sign * actor.draw(0, 0.25) * door_angle * push_weight
    hand_height = actor.draw(0.95, 1.4)
    for side in (LEFT, RIGHT) if actor.chance(0.3) else (actor.either_side(),):
        radius = 0.55 - 0.13 * hinge_sign * SIDE_SIGNS[side]
        grip = hinge + radius * door_axis + make_vector(-distance - 0.04, 0, hand_height)
        actor.reach(side, grip, push_weight)
    door_centre = hinge + door_axis * DOOR_WIDTH / 2 + (0, 0, DOOR_HEIGHT / 2)
    actor.props.append(
        Prop(
            "box",
            (0.04, DOOR_WIDTH, DOOR_HEIGHT),
            door_centre,
            yaw=hinge_sign * door_angle,
            material_index=1,
        )
    )
    for sign in SIDE_SIGNS:
        wall_width = actor.draw(0.06, 0.9 if sign == hinge_sign else 0.2)
        wall_centre = (door_x, sign * (DOOR_WIDTH + wall_width) / 2, DOOR_HEIGHT / 2)
        actor.props.append(Prop("box", (0.1, wall_width, DOOR_HEIGHT), wall_centre))


def push_on_wheels(actor: Actor) -> None:
    """Push a trolley, a cart or a chair at walking speed, with the hands fixed on its handle."""
    speed = actor.draw(0.35, 1.4)
    actor.speed += speed * (1 + actor.wobble(0.08, 0.4)) * moves.sample_speed_envelope(actor)
    if actor.chance(0.4):
        actor.facing = np.pi * actor.either_side() + actor.draw(-0.6, 0.6)
    else:
        moves.sample_path(actor)
    moves.apply_walk_stride(actor, (0.52 + 0.3 * speed) * actor.draw(0.88, 1.12))
    actor.twist *= 0.3
    height = actor.draw(0.78, 1.1)
    lean = actor.draw(0.03, 0.3) + actor.draw(0.4, 1.2) * max(1 - height, 0)
    actor.lean += lean + actor.wobble(0.02, 0.5)
    actor.nod += actor.draw(-0.2, 0.3)
    actor.hips += make_vector(0.15 * lean, 0, -0.05 * lean)
    grip_x = actor.draw(0.25, 0.42) + 0.55 * lean
    grip_y = actor.draw(0.13, HANDLE_WIDTH / 2)
    for side in (LEFT, RIGHT) if actor.chance(0.88) else (actor.either_side(),):
        actor.reach(side, make_vector(grip_x, SIDE_SIGNS[side] * grip_y, height + 0.03))
    actor.choose({_add_trolley: 3, _add_cart: 2, _add_chair: 2})(actor, grip_x, height)


def _add_trolley(actor: Actor, grip_x: float, height: float) -> None:
    """Add a low platform with an upright handle, and optionally a load."""
    length = actor.draw(0.6, 1.0)
    centre_x = grip_x + length / 2
    _add_handle(actor, grip_x, height)
    actor.props.append(Prop("box", (length, 0.55, 0.08), (centre_x, 0, 0.14), "body"))
    if actor.chance(0.4):
        load_height = actor.draw(0.2, 0.7)
        centre = (centre_x, 0, 0.18 + load_height / 2)
        actor.props.append(Prop("box", (0.7 * length, 0.45, load_height), centre, "body"))


def _add_cart(actor: Actor, grip_x: float, height: float) -> None:
    """Add a raised basket on a chassis, as in a shopping cart or a pushchair."""
    length, depth = actor.draw(0.5, 0.9), actor.draw(0.25, 0.5)
    centre_x = grip_x + 0.1 + length / 2
    _add_handle(actor, grip_x, height)
    actor.props += [
        Prop("box", (length, 0.5, depth), (centre_x, 0, height - 0.1 - depth / 2), "body"),
        Prop("box", (length + 0.2, 0.45, 0.05), (centre_x - 0.05, 0, 0.12), "body"),
    ]


def _add_chair(actor: Actor, grip_x: float, height: float) -> None:
    """Add an office chair whose backrest ends at `height`."""
    seat_x = grip_x + 0.27
    actor.props += [
        Prop("box", (0.05, HANDLE_WIDTH, 0.36), (grip_x + 0.03, 0, height - 0.18), "body"),
        Prop("box", (0.46, 0.46, 0.07), (seat_x, 0, 0.46), "body"),
        Prop("box", (0.06, 0.06, 0.4), (seat_x, 0, 0.25), "body"),
        Prop("box", (0.45, 0.45, 0.04), (seat_x, 0, 0.07), "body"),
    ]


def _add_handle(actor: Actor, grip_x: float, height: float) -> None:
    actor.props.append(Prop("box", (0.03, HANDLE_WIDTH, 0.03), (grip_x, 0, height), "body"))
    actor.props += [
        Prop("box", (0.03, 0.03, height), (grip_x, sign * HANDLE_WIDTH / 2, height / 2), "body")
        for sign in SIDE_SIGNS
    ]
