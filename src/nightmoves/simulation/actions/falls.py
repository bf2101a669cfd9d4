"""Falls from standing, walking, a chair or a bed."""

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.simulation.actions import floor, moves, stances
from nightmoves.simulation.actor import SIDE_SIGNS, Actor
from nightmoves.simulation.geometry import Y, Z, apply_smoothstep

SUDDEN_FALL_SECONDS = (0.7, 1.5)
COLLAPSE_SECONDS = (1.5, 2.4)


def any_fall(actor: Actor) -> None:
    """Perform a random type of fall."""
    weights = {topple: 2, crumple: 4, collapse: 2, trip: 2.5, off_a_chair: 2, fall_off_bed: 1.5}
    actor.choose(weights)(actor)


def topple(actor: Actor) -> None:
    """Fall with a nearly rigid body."""
    _add_pre_fall_motion(actor)
    floor.fall(actor)


def crumple(actor: Actor) -> None:
    """Fall suddenly, so that the hips, knees or hands land before the trunk."""
    _add_pre_fall_motion(actor)
    _drop_to_floor(
        actor, *_sample_fall_timing(actor, SUDDEN_FALL_SECONDS), onto_bed=actor.chance(0.12)
    )


def collapse(actor: Actor) -> None:
    """Fall as in `crumple`, but slowly."""
    _add_pre_fall_motion(actor)
    _drop_to_floor(actor, *_sample_fall_timing(actor, COLLAPSE_SECONDS))


def trip(actor: Actor) -> None:
    """Fall while walking or running."""
    start, seconds = _sample_fall_timing(actor, SUDDEN_FALL_SECONDS)
    speed_envelope = 1 - actor.ease(start + 0.1 * seconds, 0.8 * seconds)
    speed = actor.draw(0.4, 2.6)
    actor.speed += speed * speed_envelope
    if speed > 1.8:
        moves.apply_run_gait(actor, actor.draw(1.2, 1.6), speed_envelope)
    else:
        moves.apply_walk_gait(actor, speed)
    _drop_to_floor(actor, start, seconds)


def off_a_chair(actor: Actor) -> None:
    """Fall from a seated pose."""
    start, seconds = _sample_fall_timing(actor, (0.7, 1.9))
    stances.set_seated(actor)
    actor.lean += actor.draw(0, 0.6) * actor.ease(start - 0.8, 1.1)
    if actor.chance(0.3):  # Roll the whole body without changing the seated pose.
        actor.roll += (
            SIDE_SIGNS[actor.either_side()]
            * np.pi
            / 2
            * _sample_accelerating_ramp(actor, start, seconds)
        )
    else:
        _drop_to_floor(actor, start, seconds)


def fall_off_bed(actor: Actor) -> None:
    """Roll off a bed, with either the trunk or the legs dropping first."""
    start, seconds = _sample_fall_timing(actor, (0.8, 1.6))
    height = actor.draw(*stances.BED_HEIGHT)
    sign = SIDE_SIGNS[actor.either_side()]
    stances.make_bed_stance(stances.set_supine, height)(actor)
    roll_progress = actor.ease(start - 0.6, seconds + 0.6)
    actor.twist += sign * actor.draw(0.8, 3.0) * roll_progress
    lateral_offset = sign * actor.draw(0.6, 0.9) * roll_progress
    leg_delay = actor.draw(-0.25, 0.25)
    trunk_drop = _sample_accelerating_ramp(actor, start + 0.35 * seconds, 0.5 * seconds)
    leg_drop = _sample_accelerating_ramp(actor, start + 0.35 * seconds + leg_delay, 0.5 * seconds)
    actor.hips[:, Y] += lateral_offset
    actor.feet[..., Y] += lateral_offset
    actor.hips[:, Z] -= height * (trunk_drop + leg_drop) / 2
    actor.feet[..., Z] -= height * leg_drop
    actor.lean += 0.9 * (leg_drop - trunk_drop)
    actor.arms[..., Z] -= actor.draw(0, 0.4) * actor.bump(start, seconds)
    stances.add_lying_motion(actor, actor.draw(0, 1) * actor.bump(start - 0.3, seconds + 1))


def _add_pre_fall_motion(actor: Actor) -> None:
    """Add optional swaying, stooping, and hand movements towards the head or chest."""
    actor.heading += actor.wobble(0.25, 0.25)
    if actor.chance(0.4):
        actor.lean += actor.wobble(0.08, 0.5) + actor.draw(0, 0.5) * actor.chance(0.4)
        actor.bank += actor.wobble(0.07, 0.5)
        moves.add_foot_shuffle(actor, np.full_like(actor.t, actor.draw(0, 1)))
    for side in (0, 1) if actor.chance(0.35) else ():
        hand_position = moves.sample_waypoint_path(actor, (0.05, 0, 0), (0.3, 0.35, 0.75), 1.5, 0.7)
        actor.reach(side, moves.transform_trunk_point(actor, side, hand_position))


def _sample_fall_timing(actor: Actor, duration_range: tuple[float, float]) -> tuple[float, float]:
    """Sample the start time and duration of a fall that lies mostly within the clip."""
    seconds = min(actor.draw(*duration_range), 0.9 * actor.seconds)
    return actor.draw(-0.12 * seconds, actor.seconds - 0.92 * seconds), seconds


def _sample_accelerating_ramp(actor: Actor, start: float, seconds: float) -> FloatArray:
    """Sample a curve from 0 to 1 that accelerates until shortly before `start + seconds`."""
    return apply_smoothstep(np.clip((actor.t - start) / seconds, 0, 1) ** actor.draw(1.2, 2.0))


def _drop_to_floor(actor: Actor, start: float, seconds: float, *, onto_bed: bool = False) -> None:
    """Blend through an intermediate stance to a lying one, and add limb rebound."""
    intermediate_stance, lying_stance = stances.sample_descent_stances(actor)
    if onto_bed:
        intermediate_stance = stances.set_seated
        lying_stance = stances.make_bed_stance(lying_stance, actor.draw(*stances.BED_HEIGHT))
    impact_fraction = actor.draw(0.5, 0.75)
    trunk_delay_fraction = actor.draw(0.15, 0.5)
    stances.blend_into_stance(
        actor,
        intermediate_stance,
        _sample_accelerating_ramp(actor, start, impact_fraction * seconds),
    )
    # A weight below 1 leaves the trunk propped on an elbow.
    lying_weight = actor.draw(0.45, 1) if actor.chance(0.2) else 1
    stances.blend_into_stance(
        actor,
        lying_stance,
        lying_weight
        * _sample_accelerating_ramp(
            actor, start + trunk_delay_fraction * seconds, (1 - trunk_delay_fraction) * seconds
        ),
    )
    actor.heading += actor.rng.normal(0, 0.5) * actor.ease(start, seconds)
    arm_fling = actor.bump(start, 1.1 * seconds)[:, None]
    for arm, sign in zip(actor.arms, SIDE_SIGNS, strict=True):
        arm += arm_fling * actor.rng.uniform((-0.2, 0, 0), (0.35, 0.35, 0.5)) * (1, sign, 1)
    leg_rebound = actor.bump(start + 0.6 * seconds, actor.draw(0.5, 1.1))
    actor.feet[..., Z] += actor.rng.uniform(0, 0.45, (2, 1)) * leg_rebound * actor.chance(0.5)
    stances.add_lying_motion(actor, actor.draw(0, 1) ** 2 * actor.ease(start + seconds, 0.5))
