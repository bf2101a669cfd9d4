"""Clips labelled `Idle`: stationary people, empty scenes and moving objects."""

import numpy as np

from nightmoves.simulation.actions import moves
from nightmoves.simulation.actor import SIDE_SIGNS, Actor, Prop
from nightmoves.simulation.geometry import Y, make_vector


def idle(actor: Actor) -> None:
    """Animate a stationary person, an empty scene, a passing car or a swinging door."""
    if actor.chance(0.42):
        moves.sample_seated_pose(actor, 0.4)
        moves.add_secondary_motion(actor)
        return
    actor.visible = False
    if actor.chance(0.35):
        scale, speed = actor.draw(0.3, 1.0), actor.draw(0.4, 5.0)
        car_x = speed * (actor.t - actor.draw(0.2, 0.8) * actor.seconds)
        for (x, y, z), height in (((4.0, 1.7, 0.7), 0.55), ((2.2, 1.5, 0.55), 1.17)):
            size = (x * scale, y * scale, z * scale)
            actor.props.append(Prop("box", size, make_vector(car_x, 0, height * scale)))
    elif actor.chance(0.35):
        seconds = actor.draw(0.7, 2.5)
        door_angle = actor.draw(-1.7, 1.7) * actor.ease(actor.moment(seconds), seconds)
        centre = make_vector(0.45 * np.cos(door_angle), 0.45 * np.sin(door_angle), 1.0)
        actor.props.append(Prop("box", (0.9, 0.05, 2.0), centre, yaw=door_angle))


def wait(actor: Actor) -> None:
    """Stand in one position with small trunk, head and hand movements."""
    amplitude = actor.draw(0.3, 1)
    actor.hips[:, Y] += actor.wobble(0.035 * amplitude, 0.3)
    actor.lean += actor.wobble(0.03 * amplitude, 0.4)
    actor.twist += actor.wobble(0.08 * amplitude, 0.4)
    actor.nod += actor.wobble(0.15 * amplitude, 0.5)
    actor.look += actor.wobble(0.3 * amplitude, 0.4)
    for side, sign in enumerate(SIDE_SIGNS):
        if actor.chance(0.7):
            drift = np.stack([actor.wobble(0.035 * amplitude, 0.7) for _ in range(3)], axis=-1)
            actor.reach(
                side, actor.hips + make_vector(0.3, sign * 0.12, actor.draw(0.1, 0.35)) + drift
            )
    moves.add_secondary_motion(actor)


def drive(actor: Actor) -> None:
    """Replace the person by a car or van, which may turn, brake or accelerate."""
    actor.visible = False
    actor.speed += actor.draw(0.6, 6.0) * moves.sample_speed_envelope(actor)
    moves.sample_path(actor)
    length = actor.draw(3.2, 5)
    width = actor.draw(1.5, 2)
    cabin_fraction = actor.draw(0.4, 0.9)
    actor.props += [
        Prop("box", (0.85 * length, width, 0.6), (0, 0, 0.55), "body"),
        Prop("capsule", (0.9, width, length), (0, 0, 0.6), "body", tilt=np.pi / 2),
        Prop(
            "capsule",
            (1.3, 0.9 * width, cabin_fraction * length),
            (-0.2, 0, 0.9),
            "body",
            tilt=np.pi / 2,
        ),
    ]
