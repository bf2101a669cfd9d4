"""Walking and running."""

import numpy as np

from nightmoves.simulation.actions import moves
from nightmoves.simulation.actor import Actor
from nightmoves.simulation.geometry import Z


def walk(actor: Actor) -> None:
    speed = actor.draw(0.45, 1.5)
    strides_per_second = (0.55 + 0.3 * speed) * actor.draw(0.88, 1.14)
    actor.speed += speed * (1 + actor.wobble(0.06, 0.3)) * moves.sample_speed_envelope(actor)
    moves.sample_path(actor)
    cycle_angle = moves.apply_walk_stride(actor, strides_per_second)
    moves.add_arm_swing(actor, cycle_angle, actor.draw(0.05, 0.45) * np.minimum(actor.speed, 1.1))
    moves.add_secondary_motion(actor)


def walk_along_the_view(actor: Actor) -> None:
    """Walk towards or away from the camera."""
    walk(actor)
    _align_with_camera_axis(actor, away_probability=0.4)


def walk_in(actor: Actor) -> None:
    """Walk away from the camera, and stop at a random time that may be after the clip's end."""
    speed = actor.draw(0.7, 1.6)
    stop_time = actor.draw(0.9, 3.0)
    actor.speed += speed * (1 - actor.ease(stop_time - 0.3, actor.draw(0.6, 1.2)))
    actor.heading += actor.rng.normal(0, 0.12) * actor.t
    _align_with_camera_axis(actor, away_probability=1)
    moves.apply_walk_gait(actor, speed)
    moves.add_secondary_motion(actor)


def arrive_or_leave(actor: Actor) -> None:
    """Walk and then stop, or turn from a standstill and walk away."""
    speed = actor.draw(0.7, 1.5)
    transition_seconds = actor.draw(0.1, 0.4) * actor.seconds
    if actor.chance(0.55):
        actor.speed += speed * (
            1 - actor.ease(actor.seconds - transition_seconds - 0.5, actor.draw(0.6, 1.2))
        )
        moves.sample_path(actor)
    else:
        actor.speed += speed * actor.ease(transition_seconds - 0.2, 0.8)
        actor.heading += actor.draw(-2.4, 2.4) * actor.ease(transition_seconds - 0.5, 1.1)
    moves.apply_walk_gait(actor, speed)


def run(actor: Actor) -> None:
    speed = actor.draw(1.0, 3.4)
    strides_per_second = actor.draw(1.2, 1.7)
    bounce = actor.draw(0.022, 0.055)
    heel_lift = actor.draw(0.15, 0.4)
    speed_envelope = moves.sample_speed_envelope(actor)
    actor.speed += speed * speed_envelope
    moves.sample_path(actor)
    moves.apply_run_gait(
        actor, strides_per_second, speed_envelope, bounce=bounce, heel_lift=heel_lift
    )


def run_along_the_view(actor: Actor) -> None:
    """Run towards or away from the camera."""
    run(actor)
    _align_with_camera_axis(actor, away_probability=0.4)


def stroll(actor: Actor) -> None:
    """Walk with varying speed and heading, often with a fixed hand pose."""
    speed = actor.draw(0.4, 1.5)
    actor.speed += speed * (1 + actor.wobble(0.15, 0.25)) * moves.sample_speed_envelope(actor)
    _sample_heading(actor)
    moves.apply_walk_gait(actor, speed)
    actor.lean += actor.draw(-0.05, 0.18)
    actor.nod += actor.draw(-0.1, 0.5)
    actor.look += actor.wobble(0.35, 0.3)
    if actor.chance(0.65):
        moves.sample_hand_pose(actor)


def jog(actor: Actor) -> None:
    """Run with a wide range of speeds, optional turns and optionally lowered arms."""
    speed = actor.draw(0.9, 4.5)
    speed_envelope = moves.sample_speed_envelope(actor)
    actor.speed += speed * speed_envelope
    _sample_heading(actor)
    frequency_hz = actor.draw(1.15, 1.5) + 0.07 * speed
    heel_lift = actor.draw(0.08, 0.2) + 0.06 * speed
    moves.apply_run_gait(
        actor, frequency_hz, speed_envelope, bounce=actor.draw(0.018, 0.05), heel_lift=heel_lift
    )
    actor.lean += actor.draw(0, 0.06) * speed * speed_envelope
    if actor.chance(0.25):
        actor.arms[..., Z] -= actor.draw(0.05, 0.25)
    elif actor.chance(0.15):
        moves.sample_hand_pose(actor)


def _sample_heading(actor: Actor) -> None:
    if actor.chance(0.4):
        _align_with_camera_axis(actor, away_probability=0.4)
    elif actor.chance(0.5):
        actor.heading += actor.draw(-1.7, 1.7) * actor.ease(actor.moment(1.5), actor.draw(1, 2))


def _align_with_camera_axis(actor: Actor, away_probability: float = 0.5) -> None:
    sign = 1 if actor.chance(away_probability) else -1
    actor.facing = sign * np.pi / 2 + actor.draw(-0.25, 0.25)
