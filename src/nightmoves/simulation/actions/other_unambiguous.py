"""Movements labelled `Other` that do not resemble a wave, a jump, a pick or a pour.

These movements of the module `everyday` are excluded, and most have a restricted replacement here:

| Excluded    | Resembles                                           | Replacement      |
|-------------|-----------------------------------------------------|------------------|
| `improvise` | a wave or a pick: hands move anywhere within reach  | `fidget`         |
| `exercise`  | a wave or a star jump: raised arms oscillate        | `bend_and_twist` |
| `climb`     | a jump: the body rises with both feet off the floor | `climb_ladder`   |
| `work`      | a pour or a pick: hands reach across a table        | `type_or_wipe`   |
| `groom`     | a wave: a hand oscillates beside the head           | none             |
| `point`     | a pick from a shelf or a pour: an arm extends       | none             |
| `rummage`   | a pick from the floor                               | none             |
"""

import numpy as np

from nightmoves.simulation.actions import everyday, moves
from nightmoves.simulation.actor import SIDE_SIGNS, Actor, Prop
from nightmoves.simulation.geometry import X, Z, make_vector


def use_hands(actor: Actor) -> None:
    """Perform a random hand activity."""
    weights = {
        everyday.read: 2,
        everyday.make_phone_call: 1.5,
        everyday.eat: 1,
        everyday.talk: 2.5,
        type_or_wipe: 2,
        clap: 1.5,
        fidget: 1.5,
    }
    actor.choose(weights)(actor)


def move_on_floor(actor: Actor) -> None:
    """Perform a random deliberate movement on or towards the floor or a bed."""
    weights = {
        everyday.lower_to_floor: 3,
        everyday.go_to_bed: 3,
        everyday.get_up: 2,
        everyday.lie_awake: 3,
        everyday.crawl: 1.5,
    }
    actor.choose(weights)(actor)


def move_whole_body(actor: Actor) -> None:
    """Perform a random vigorous whole-body activity."""
    weights = {
        bend_and_twist: 3,
        everyday.exercise_on_floor: 1.5,
        everyday.strike: 2.5,
        everyday.carry: 1,
        climb_ladder: 1,
    }
    actor.choose(weights)(actor)


def clap(actor: Actor) -> None:
    everyday.sample_base_pose(actor, floor_probability=0.05)
    half_gap = 0.03 + actor.draw(0.02, 0.08) * (1 + moves.sample_sinusoid(actor, 1.5, 3.5))
    hand_position = make_vector(actor.draw(0.25, 0.38), half_gap, actor.draw(0.2, 0.45))
    for side in range(2):
        actor.reach(side, moves.transform_trunk_point(actor, side, hand_position))


def fidget(actor: Actor) -> None:
    """Move the trunk between random angles, with the hands at rest."""
    everyday.sample_base_pose(actor)
    lean, bank, twist = moves.sample_waypoint_path(
        actor, (-0.15, -0.25, -0.3), (0.35, 0.25, 0.3), 0.6, actor.draw(0.5, 1.4)
    ).T
    actor.lean += lean
    actor.bank += bank
    actor.twist += twist
    moves.sample_hand_pose(actor)


def type_or_wipe(actor: Actor) -> None:
    """Keep both hands on a table, and either tap them or move one in circles."""
    everyday.sample_base_pose(actor, floor_probability=0)
    actor.lean += actor.draw(0.1, 0.4)
    actor.nod += actor.draw(0.1, 0.5)
    height = max(actor.hips[0, Z] + actor.draw(-0.05, 0.1), 0.72)
    moves.add_table(actor, actor.hips[0, X] + 0.25, height)
    wiping_side = actor.either_side() if actor.chance(0.45) else None
    for side, sign in enumerate(SIDE_SIGNS):
        if side == wiping_side:
            angle = 2 * np.pi * actor.draw(0.9, 2.0) * actor.t
            offset = actor.draw(0.06, 0.16) * make_vector(0.6 * np.cos(angle), np.sin(angle), 0)
        else:
            offset = make_vector(
                actor.wobble(0.01, 1), actor.wobble(0.02, 1), actor.wobble(0.008, 3)
            )
        actor.reach(side, offset + make_vector(actor.hips[0, X] + 0.42, sign * 0.14, height + 0.07))


def bend_and_twist(actor: Actor) -> None:
    """Repeat side bends, trunk twists or leg raises, with the hands on the hips or the chest."""
    oscillation = moves.sample_sinusoid(actor, 0.35, 1.0)
    match actor.choose({"bend": 3, "twist": 2, "leg raise": 2}):
        case "bend":
            actor.bank += actor.draw(0.2, 0.6) * oscillation
            actor.hips += make_vector(0, actor.draw(0, 0.12) * oscillation, -0.02)
        case "twist":
            actor.twist += actor.draw(0.4, 0.9) * moves.sample_sinusoid(actor, 0.7, 1.3)
        case "leg raise":
            foot_offset = actor.rng.uniform((0, 0, 0.25), (0.5, 0.4, 0.55))
            for foot, sign in zip(actor.feet, SIDE_SIGNS, strict=True):
                foot += np.maximum(sign * oscillation, 0)[:, None] * foot_offset * (1, sign, 1)
    hand_position = actor.choose({(0.03, 0.2, 0.08): 2, (0.2, 0.08, 0.35): 1})
    for side in range(2):
        actor.reach(side, moves.transform_trunk_point(actor, side, hand_position))
    actor.elbows[:] = actor.draw(0.3, 1)


def climb_ladder(actor: Actor) -> None:
    """Climb up or down at a constant speed, with alternating hands and feet."""
    rung_spacing = actor.draw(0.25, 0.32)
    rise = np.abs(actor.draw(0.2, 0.4) * (actor.t - actor.seconds * actor.chance(0.4)))
    step_heights = (
        rung_spacing / 2 * (1 + np.outer(SIDE_SIGNS, np.sin(np.pi * rise / rung_spacing)))
    )
    actor.hips[:, Z] += rise
    actor.feet += make_vector(0.15, 0, rise + step_heights)
    grip_height = actor.draw(1.2, 1.5)
    for side, sign in enumerate(SIDE_SIGNS):
        actor.reach(
            side, make_vector(0.32, sign * 0.22, grip_height + rise + step_heights[1 - side])
        )
        actor.props.append(Prop("box", (0.05, 0.05, 3.4), (0.34, sign * 0.22, 1.7)))
