"""Static poses on the floor, a chair or a bed, and blending between them.

A stance is a function that poses a standing actor for the whole clip. In asymmetric stances, `sign`
is the sign of y towards which the trunk leans.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.simulation.actions import moves
from nightmoves.simulation.actor import HIP_HEIGHT, SIDE_SIGNS, Actor, Prop
from nightmoves.simulation.geometry import X, Y, Z, make_vector

type Stance = Callable[[Actor], None]
BED_HEIGHT = (0.35, 0.65)
"""(low, high) sampling range in metres."""


def blend_into_stance(actor: Actor, stance: Stance, amount: FloatArray) -> None:
    """Interpolate the pose towards `stance` by `amount` (0 to 1), and add the stance's props."""
    posed = Actor(actor.t, actor.rng)
    stance(posed)
    actor.blend(posed, amount)
    actor.props += posed.props


def set_standing(actor: Actor) -> None:
    actor.lean += actor.draw(0, 0.1)


def set_seated(actor: Actor) -> None:
    moves.apply_seated_pose(actor, kerb_probability=0.1)
    actor.lean += actor.draw(-0.15, 0.35)
    moves.move_hands_to_lap(actor)


def set_squatting(actor: Actor) -> None:
    moves.apply_crouch(actor, np.full_like(actor.t, actor.draw(0.42, 0.62)), actor.draw(0.5, 1.6))
    moves.move_hands_to_lap(actor, actor.draw(0, 1))


def set_kneeling(actor: Actor) -> None:
    height = actor.draw(0.27, 0.5)
    _set_hips_and_feet(actor, (0.15 + 1.2 * (height - 0.27), 0, height), (0, 0.1, 0.06))
    actor.lean += actor.draw(0, 0.7)


def set_on_all_fours(actor: Actor) -> None:
    _set_hips_and_feet(actor, (0.35, 0, actor.draw(0.38, 0.5)), (-0.05, 0.12, 0.06))
    actor.lean += actor.draw(1.1, 1.6)
    actor.nod -= actor.draw(0, 0.7)
    _move_hands_to_floor(actor, 0.15)


def set_seated_on_floor(actor: Actor) -> None:
    """Sit on the floor with the legs bent, crossed or extended."""
    _set_hips_and_feet(
        actor, (-0.4, 0, 0.13), (actor.draw(-0.15, 0.42), actor.draw(-0.1, 0.3), 0.06)
    )
    actor.lean += (lean := actor.draw(-0.6, 0.6))
    if lean < -0.15:
        _move_hands_to_floor(actor, 0.2)
    else:
        moves.move_hands_to_lap(actor)


def set_side_sitting(actor: Actor, sign: int = 1) -> None:
    _set_hips_and_feet(actor, (-0.15, sign * 0.35, 0.15), (actor.draw(-0.2, 0.2), 0.05, 0.06))
    actor.bank -= sign * actor.draw(0.3, 0.8)
    actor.lean += actor.draw(0, 0.4)
    _move_hands_to_floor(actor, 0.25)


def set_supine(actor: Actor) -> None:
    _set_hips_and_feet(actor, (-0.45, 0, 0.12), (0, actor.draw(0.05, 0.25), 0.06))
    actor.feet[..., X] += np.clip(actor.rng.normal(actor.draw(0, 0.5), 0.1, (2, 1)), -0.1, 0.38)
    actor.lean += actor.draw(-1.6, -1.35)
    actor.bank += actor.draw(-0.25, 0.25)
    _move_hands_to_floor(actor, 0.5)


def set_prone(actor: Actor) -> None:
    _set_hips_and_feet(actor, (0.65, 0, 0.13), (-0.17, actor.draw(0.05, 0.25), 0.06))
    actor.lean += actor.draw(1.3, 1.52)
    actor.look += actor.draw(-1.2, 1.2)
    _move_hands_to_floor(actor, 0.5)


def set_side_lying(actor: Actor, sign: int = 1) -> None:
    _set_hips_and_feet(
        actor, (-0.1, sign * actor.draw(0.4, 0.8), 0.16), (actor.draw(-0.2, 0.2), 0, 0.06)
    )
    actor.feet[int(sign > 0), :, Z] += 0.1
    actor.bank -= sign * actor.draw(1.25, 1.45)
    actor.twist += actor.draw(-0.5, 0.5)
    _move_hands_to_floor(actor, 0.45)


def sample_descent_stances(actor: Actor) -> tuple[Stance, Stance]:
    """Sample an intermediate stance and a lying stance that can follow it."""
    sign = SIDE_SIGNS[actor.either_side()]
    side_sitting = partial(set_side_sitting, sign=sign)
    side_lying = partial(set_side_lying, sign=sign)
    weights: dict[tuple[Stance, Stance], float] = {
        (set_seated_on_floor, set_supine): 4,
        (set_squatting, set_supine): 1,
        (set_on_all_fours, set_prone): 3,
        (set_kneeling, set_prone): 1.5,
        (side_sitting, side_lying): 3,
        (set_kneeling, side_lying): 1,
        (set_on_all_fours, side_lying): 1,
    }
    return actor.choose(weights)


def set_lying(actor: Actor) -> None:
    sample_descent_stances(actor)[1](actor)


def make_bed_stance(stance: Stance, height: float) -> Stance:
    """Return `stance` raised by `height` metres, with a bed underneath."""

    def set_on_bed(actor: Actor) -> None:
        stance(actor)
        actor.hips[:, Z] += height
        actor.feet[..., Z] += height
        trunk_direction = actor.shoulder(0)[0] + actor.shoulder(1)[0] - 2 * actor.hips[0]
        size = (
            (2.0, 0.9, height)
            if abs(trunk_direction[X]) > abs(trunk_direction[Y])
            else (0.9, 2.0, height)
        )
        actor.props.append(Prop("box", size, (*actor.hips[0, :Z], height / 2)))

    return set_on_bed


def add_lying_motion(actor: Actor, amount: FloatArray) -> None:
    """Add limb, head and trunk movement to a lying actor, scaled by `amount`."""
    actor.twist += actor.wobble(0.3, 0.3) * amount
    actor.lean -= actor.lean * np.abs(actor.wobble(0.12, 0.3)) * amount
    for limb in (*actor.arms, *actor.feet):
        offset = moves.sample_waypoint_path(actor, (-0.2, -0.15, 0), (0.2, 0.15, 0.25), 1.2, 0.7)
        limb += offset * amount[:, None] * actor.chance(0.6)


def _set_hips_and_feet(
    actor: Actor, hips: tuple[float, float, float], foot: tuple[float, float, float]
) -> None:
    actor.hips += np.subtract(hips, (0, 0, HIP_HEIGHT))
    for side, sign in enumerate(SIDE_SIGNS):
        actor.feet[side] = np.multiply(foot, (1, sign, 1))


def _move_hands_to_floor(actor: Actor, max_offset: float) -> None:
    for side, sign in enumerate(SIDE_SIGNS):
        offset = make_vector(
            actor.draw(-max_offset, max_offset), sign * actor.draw(0, max_offset), 0
        )
        actor.reach(side, actor.shoulder(side) * (1, 1, 0) + offset + (0, 0, 0.05))
