"""Actions labelled `Other`, including hard negatives for the named actions and for falls."""

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.simulation.actions import moves, stances
from nightmoves.simulation.actor import HAND_ANCHORS, SIDE_SIGNS, Actor, Prop
from nightmoves.simulation.geometry import X, Y, Z, make_vector


def perform_other_action(actor: Actor) -> None:
    actor.choose({busy_hands: 4, not_a_fall: 3, exertion: 2, improvise: 2})(actor)


def busy_hands(actor: Actor) -> None:
    """Perform a random hand activity."""
    actor.choose({read: 2, make_phone_call: 1, eat: 1, talk: 3, work: 3, groom: 1})(actor)


def not_a_fall(actor: Actor) -> None:
    """Perform a random deliberate movement on or towards the floor or a bed."""
    weights = {lower_to_floor: 3, go_to_bed: 3, get_up: 2, lie_awake: 3, crawl: 1.5, rummage: 1.5}
    actor.choose(weights)(actor)


def exertion(actor: Actor) -> None:
    """Perform a random vigorous whole-body activity."""
    actor.choose({exercise: 4, exercise_on_floor: 1.5, strike: 2, point: 1.5, carry: 1})(actor)


def read(actor: Actor) -> None:
    """Hold a book or a phone, and turn a page or touch the screen once."""
    sample_base_pose(actor)
    actor.nod += actor.draw(0.2, 0.7)
    hand_position = np.array(
        [actor.draw(0.2, 0.38), actor.draw(0.03, 0.18), actor.draw(0.08, 0.42)]
    )
    drift = moves.sample_waypoint_path(actor, (-0.03,) * 3, (0.03,) * 3, 1.5, 0.7)
    hand_position = hand_position + drift
    active_side = actor.either_side()
    for side in (0, 1):
        page_turn = actor.bump(actor.moment(1), actor.draw(0.6, 1.4)) * (side == active_side)
        page_offset = page_turn[:, None] * actor.rng.uniform((0, -0.2, 0), (0.1, 0.1, 0.15))
        actor.reach(side, moves.transform_trunk_point(actor, side, hand_position + page_offset))
    actor.props.append(
        Prop("box", (0.16, actor.draw(0.07, 0.3), 0.02), anchor=HAND_ANCHORS[1 - active_side])
    )


def make_phone_call(actor: Actor) -> None:
    sample_base_pose(actor)
    side = actor.either_side()
    raise_weight = actor.ease(actor.moment(0.8), 0.8) if actor.chance(0.15) else 1.0
    actor.reach(side, moves.transform_trunk_point(actor, side, (0.04, 0.12, 0.64)), raise_weight)
    _add_gesture(actor, 1 - side, actor.draw(0, 1))


def eat(actor: Actor) -> None:
    """Move one hand periodically from a plate to the mouth, while leaning towards it."""
    sample_base_pose(actor)
    side, period = actor.either_side(), actor.draw(1.2, 2.6)
    bite_weight = (
        np.sin(np.pi * np.clip((actor.t + actor.draw(0, period)) % period / 1.1, 0, 1)) ** 2
    )
    actor.lean += actor.draw(0.1, 0.3) + actor.draw(0.05, 0.2) * bite_weight
    actor.nod += actor.draw(0.2, 0.5)
    for hand_side in (0, 1):
        plate_offset = moves.sample_waypoint_path(
            actor, (0.3, 0, 0.15), (0.42, 0.15, 0.22), 0.2, 0.35
        )
        actor.reach(hand_side, actor.hips + plate_offset * (1, SIDE_SIGNS[hand_side], 1))
    actor.reach(side, actor.mouth() + make_vector(0.08, 0, -0.06), bite_weight)


def talk(actor: Actor) -> None:
    sample_base_pose(actor)
    for side in (0, 1):
        _add_gesture(actor, side, actor.draw(0.2, 1))


def work(actor: Actor) -> None:
    """Move both hands over a table, as in typing, wiping or cooking."""
    sample_base_pose(actor, floor_probability=0)
    trunk_angles = moves.sample_waypoint_path(
        actor, (0, -0.1, -0.35), (actor.draw(0.1, 0.7), 0.1, 0.35), 1.5, 1.0
    )
    _add_trunk_angles(actor, trunk_angles)
    actor.nod += actor.draw(0.1, 0.6)
    height = max(actor.hips[0, Z] + actor.draw(-0.1, 0.15), 0.72)
    moves.add_table(actor, actor.hips[0, X] + 0.25, height)
    for side, sign in enumerate(SIDE_SIGNS):
        hand_range = actor.draw(0.15, 1) * np.array([0.18, 0.25, 0.06])
        hand_offset = moves.sample_waypoint_path(
            actor, -hand_range, hand_range, actor.draw(0, 1), actor.draw(0.3, 0.9)
        )
        hand_offset[:, Y] += actor.wobble(0.06, 1.6) * actor.chance(0.25)
        actor.reach(
            side, hand_offset + make_vector(actor.hips[:, X] + 0.42, sign * 0.14, height + 0.08)
        )


def groom(actor: Actor) -> None:
    """Touch the hair or the face, or adjust the clothes."""
    sample_base_pose(actor)
    for side in (0, 1) if actor.chance(0.4) else (actor.either_side(),):
        low, high = ((-0.1, 0.0, 0.65), (0.1, 0.15, 0.85))
        if actor.chance(0.5):
            low, high = (0.0, -0.2, 0.0), (0.18, 0.22, 0.55)
        hand_position = moves.sample_waypoint_path(actor, low, high, 0.2, actor.draw(0.25, 0.7))
        reach_weight = actor.bump(actor.moment(2), actor.draw(1.2, 4)) ** 0.3
        actor.reach(side, moves.transform_trunk_point(actor, side, hand_position), reach_weight)
        actor.elbows[side] = actor.draw(0, 1)


def improvise(actor: Actor) -> None:
    """Move the trunk and hands between random waypoints, at a random amplitude and speed."""
    sample_base_pose(actor)
    amplitude = actor.draw(0.2, 1)
    move_seconds = actor.draw(0.35, 1.2)
    trunk_angles = amplitude * moves.sample_waypoint_path(
        actor, (-0.2, -0.35, -0.5), (0.6, 0.35, 0.5), 0.8, 1.5 * move_seconds
    )
    _add_trunk_angles(actor, trunk_angles)
    if actor.hips[0, Z] > 0.8 and actor.chance(0.5):
        sway = amplitude * moves.sample_waypoint_path(
            actor, (-0.3, -0.35, -0.15), (0.3, 0.35, 0), 0.5, 1.3 * move_seconds
        )
        actor.hips += sway
        actor.feet[..., :Z] += sway[:, :Z] * actor.rng.uniform(0.3, 1.2, (2, 1, 1))
        moves.add_foot_shuffle(actor, np.full_like(actor.t, amplitude))
    mirrored, hand_offset = actor.chance(0.35), None
    for side, sign in enumerate(SIDE_SIGNS):
        if hand_offset is None or not mirrored:
            centre = _sample_hand_offset(actor)
            hand_offset = moves.sample_waypoint_path(
                actor, centre - 0.45 * amplitude, centre + 0.45 * amplitude, 0.7, move_seconds
            )
        if mirrored or actor.chance(0.8):
            actor.arms[side] = hand_offset * (1, sign, 1)
            actor.elbows[side] = actor.draw(0, 1)


def exercise(actor: Actor) -> None:
    """Oscillate between two random poses, as in gymnastics or dancing."""
    frequency_hz = actor.draw(0.3, 1.1)
    alternate = actor.chance(0.35)
    angle = 2 * np.pi * (frequency_hz * actor.t + actor.draw(0, 1))
    phase_weight = 0.5 + 0.5 * np.sin(angle)
    first_offset, second_offset = (_sample_hand_offset(actor) for _ in range(2))
    if actor.chance(0.35):
        moves.apply_crouch(actor, actor.draw(0.05, 0.45) * phase_weight, actor.draw(0, 1.5))
    if actor.chance(0.3):
        actor.bank += actor.draw(0.15, 0.6) * np.sin(angle)
    if actor.chance(0.25):
        actor.twist += actor.draw(0.3, 0.9) * np.sin(angle)
    stance_offset = actor.draw(0, 0.25)
    kick_offset = actor.rng.uniform(0, 0.5, 3) * actor.chance(0.25)
    for side, sign in enumerate(SIDE_SIGNS):
        side_weight = 1 - phase_weight if alternate and side else phase_weight
        actor.arms[side] = (
            first_offset + (second_offset - first_offset) * side_weight[:, None]
        ) * (1, sign, 1)
        kick_weight = np.maximum(sign * np.sin(angle), 0)
        actor.feet[side] += kick_offset * kick_weight[:, None] * (1, sign, 1)
        actor.feet[side, :, Y] += sign * stance_offset
    actor.elbows[:] = actor.draw(0, 1)


def climb(actor: Actor) -> None:
    """Move vertically more slowly than in a jump, as on a ladder or a stool."""
    low = np.array([0, actor.draw(-0.1, 0.1), 0])
    high = np.array([actor.draw(0.25, 0.9), actor.draw(0, 0.4), actor.draw(0, 0.3)])
    rise, lean, tuck = moves.sample_waypoint_path(actor, low, high, 0.6, actor.draw(0.8, 1.6)).T
    if actor.chance(0.3):
        rise = np.abs(actor.draw(0.2, 0.45) * (actor.t - actor.seconds * actor.chance(0.4)))
    actor.hips[:, Z] += rise
    actor.lean += lean
    rung_spacing = actor.draw(0.2, 0.35)
    is_gripping = actor.chance(0.7)
    step_heights = (
        actor.chance(0.5)
        * rung_spacing
        / 2
        * (1 + np.outer(SIDE_SIGNS, np.sin(np.pi * rise / rung_spacing)))
    )
    actor.feet[..., Z] += rise + np.maximum(step_heights, tuck)
    grip = actor.rng.uniform((0.05, 0, 1.3), (0.4, 0.4, 1.9)) + make_vector(0, 0, rise.min())
    for side, sign in enumerate(SIDE_SIGNS):
        if is_gripping:
            grip_offset = make_vector(
                0, 0, (rise - rise.min() + step_heights[1 - side]) * step_heights.any()
            )
            actor.reach(side, grip * (1, sign, 1) + grip_offset)
        else:
            actor.arms[side] = _sample_hand_offset(actor) * (1, sign, 1)
    actor.elbows[:] = actor.draw(0, 1)


def exercise_on_floor(actor: Actor) -> None:
    """Oscillate between a lying and a raised stance, as in sit-ups or press-ups."""
    upper_stance, lying_stance = stances.sample_descent_stances(actor)
    lying_stance(actor)
    phase_weight = 0.5 + 0.5 * moves.sample_sinusoid(actor, 0.3, 0.8)
    stances.blend_into_stance(actor, upper_stance, actor.draw(0.3, 0.8) * phase_weight)


def strike(actor: Actor) -> None:
    """Wind up and swing rapidly, as in hitting, throwing, chopping or kicking."""
    side = actor.either_side()
    uses_both_hands = actor.chance(0.4)
    is_kick = actor.chance(0.15)
    start = actor.draw(-0.3, 0.5 * actor.seconds)
    period = actor.draw(0.7, 2.5)
    wind_up, swing = np.zeros((2, len(actor.t)))
    for strike_time in np.arange(start, actor.seconds, period):
        wind_up += actor.ease(strike_time - 0.5, 0.5) - actor.ease(strike_time, 0.2)
        swing += actor.ease(strike_time, 0.22) - actor.ease(strike_time + 0.3, 0.5)
    actor.lean += actor.draw(0, 0.7) * swing - actor.draw(0, 0.2) * wind_up
    actor.twist += SIDE_SIGNS[side] * actor.draw(0.1, 0.8) * (wind_up - swing)
    actor.hips += make_vector(actor.draw(0, 0.25) * swing, 0, -actor.draw(0, 0.12) * swing)
    actor.feet[1 - side, :, X] += actor.draw(0, 0.35)
    actor.feet[side] += swing[:, None] * (0.6, 0, actor.draw(0.2, 0.8)) * is_kick
    wind_up_offset = actor.rng.uniform((-0.3, 0, -0.2), (0.1, 0.35, 0.5))
    strike_offset = actor.rng.uniform((0.35, -0.3, -0.4), (0.6, 0.1, 0.15))
    for hand_side in (side, 1 - side)[: 1 + uses_both_hands]:
        for target, amount in ((wind_up_offset, wind_up), (strike_offset, swing)):
            actor.arms[hand_side] += (
                target * (1, SIDE_SIGNS[side], 1) - actor.arms[hand_side]
            ) * amount[:, None]


def point(actor: Actor) -> None:
    """Extend one or both hands at chest or eye height, as when aiming a camera or a tool."""
    sample_base_pose(actor, floor_probability=0.1)
    side = actor.either_side()
    raise_weight = (
        actor.ease(actor.moment(0.7), 0.7) if actor.chance(0.35) else np.ones_like(actor.t)
    )
    actor.twist += actor.wobble(0.15, 0.25)
    recoil = actor.bump(actor.moment(0.3), 0.35) * actor.draw(0, 0.12)
    height = actor.draw(0.4, 0.68)
    for hand_side in (side, 1 - side)[: 1 + actor.chance(0.65)]:
        hand_position = make_vector(
            actor.draw(0.2, 0.6) - recoil, actor.draw(0, 0.12), height + recoil
        )
        actor.reach(
            hand_side, moves.transform_trunk_point(actor, hand_side, hand_position), raise_weight
        )
        actor.elbows[hand_side] = actor.draw(0, 0.8)


def carry(actor: Actor) -> None:
    """Carry a box with both hands, in front of the body or on a shoulder."""
    actor.speed += (speed := actor.draw(0, 0.5))
    moves.apply_walk_gait(actor, speed)
    size = actor.draw(0.35, 0.6)
    on_shoulder = actor.chance(0.35)
    load_offset = (
        make_vector(0, 0.1, 0.65 + size / 2)
        if on_shoulder
        else make_vector(0.15 + size / 2, 0, 0.1)
    )
    actor.lean += 0.1 if on_shoulder else -actor.draw(0.05, 0.2)
    for side, sign in enumerate(SIDE_SIGNS):
        actor.reach(side, actor.hips + load_offset + make_vector(0, sign * size / 2, -0.2 * size))
    actor.props.append(Prop("box", (size, size, 0.7 * size), actor.hips + load_offset, "body"))


def lower_to_floor(actor: Actor) -> None:
    """Descend slowly from standing to lying, with a pause at each intermediate stance."""
    intermediate_stance, lying_stance = stances.sample_descent_stances(actor)
    _blend_stance_sequence(
        actor, [stances.set_standing, stances.set_squatting, intermediate_stance, lying_stance]
    )


def go_to_bed(actor: Actor) -> None:
    """Change from sitting on the edge of a bed to lying on it, or the reverse."""
    height = actor.draw(*stances.BED_HEIGHT)
    intermediate_stance, lying_stance = (
        stances.make_bed_stance(stance, height) for stance in stances.sample_descent_stances(actor)
    )
    sequence = (
        [stances.set_seated, intermediate_stance, lying_stance]
        if actor.chance(0.5)
        else [stances.set_seated, lying_stance]
    )
    _blend_stance_sequence(actor, sequence if actor.chance(0.7) else sequence[::-1])


def get_up(actor: Actor) -> None:
    intermediate_stance, lying_stance = stances.sample_descent_stances(actor)
    _blend_stance_sequence(
        actor,
        [lying_stance, intermediate_stance, stances.set_kneeling],
        duration_scale=actor.draw(0.6, 1),
    )


def lie_awake(actor: Actor) -> None:
    stances.make_bed_stance(stances.set_lying, actor.draw(0.02, 0.6))(actor)
    actor.twist += actor.draw(-1.5, 1.5) * actor.ease(actor.moment(1.5), 1.5) * actor.chance(0.4)
    stances.add_lying_motion(actor, np.full_like(actor.t, actor.draw(0.1, 1.3)))


def crawl(actor: Actor) -> None:
    stances.set_on_all_fours(actor)
    actor.speed += (speed := actor.draw(0.1, 0.6))
    angle = 2 * np.pi * ((0.5 + speed) * actor.t + actor.draw(0, 1))
    for side, sign in enumerate(SIDE_SIGNS):
        step = make_vector(sign * np.sin(angle), 0, 0.3 * np.maximum(sign * np.cos(angle), 0))
        actor.arms[side] += (0.06 + 0.2 * speed) * step
        actor.feet[side] -= (0.06 + 0.2 * speed) * step * (1, 0, 0)


def rummage(actor: Actor) -> None:
    """Stay bent over or crouched while moving the hands, as when tying a shoelace."""
    if actor.chance(0.5):
        actor.lean += actor.draw(0.5, 1.4)
        moves.apply_crouch(actor, np.full_like(actor.t, actor.draw(0, 0.2)), 0)
    else:
        actor.choose({stances.set_squatting: 1, stances.set_kneeling: 1})(actor)
    actor.lean += actor.wobble(0.08, 0.4)
    actor.twist += actor.wobble(0.15, 0.4)
    for arm in actor.arms:
        arm[:] = moves.sample_waypoint_path(
            actor, (-0.05, -0.2, -0.55), (0.35, 0.2, -0.25), 0.3, 0.5
        )


def sample_base_pose(actor: Actor, floor_probability: float = 0.25) -> None:
    """Sample a standing, seated or (with `floor_probability`) floor pose, and add sway."""
    if actor.chance(floor_probability):
        stance_weights = {
            stances.set_seated_on_floor: 4,
            stances.set_kneeling: 1,
            stances.set_squatting: 1,
        }
        actor.choose(stance_weights)(actor)
    elif actor.chance(0.45):
        stances.set_seated(actor)
    else:
        actor.hips[:, Y] += actor.wobble(actor.draw(0, 0.05), 0.25)
        moves.add_foot_shuffle(actor, actor.bump(actor.moment(1.2), 1.2) * actor.chance(0.3))
    amplitude = actor.draw(0.2, 1)
    actor.lean += actor.wobble(0.06 * amplitude, 0.3)
    actor.bank += actor.wobble(0.04 * amplitude, 0.3)
    actor.twist += actor.wobble(0.1 * amplitude, 0.3)
    actor.look += actor.wobble(0.35 * amplitude, 0.4)
    actor.nod += actor.wobble(0.15 * amplitude, 0.5)


def _add_trunk_angles(actor: Actor, angles: FloatArray) -> None:
    """Add the columns of `angles` (frames, 3) to `lean`, `bank` and `twist`."""
    actor.lean += angles[:, 0]
    actor.bank += angles[:, 1]
    actor.twist += angles[:, 2]


def _add_gesture(actor: Actor, side: int, amount: float) -> None:
    hand_position = moves.sample_waypoint_path(
        actor, (0.1, 0, 0), (0.42, 0.4, 0.42), 0.6, actor.draw(0.3, 0.8)
    )
    hand_position[:, Z] += actor.wobble(0.025, 1.8)
    actor.reach(side, moves.transform_trunk_point(actor, side, hand_position), min(1, 1.5 * amount))


def _sample_hand_offset(actor: Actor) -> FloatArray:
    """Sample a reachable hand position: forward, outward and up from the shoulder."""
    direction = actor.rng.uniform((-0.15, -0.3, -1), (1, 1, 1))
    return direction / np.linalg.norm(direction) * actor.draw(0.25, 0.6)


def _blend_stance_sequence(
    actor: Actor, sequence: list[stances.Stance], duration_scale: float = 1.0
) -> None:
    """Blend through the stances in `sequence`, of which the clip covers a random interval."""
    durations = actor.rng.uniform(1.2, 2.2, len(sequence) - 1) * duration_scale
    starts = np.cumsum([0, *(durations + actor.rng.uniform(-0.1, 0.6, len(durations)))])
    starts -= actor.draw(-0.3, max(0, starts[-1] - 0.7 * actor.seconds))
    sequence[0](actor)
    for stance, start, duration in zip(sequence[1:], starts[:-1], durations, strict=True):
        stances.blend_into_stance(actor, stance, actor.ease(start, duration))
    actor.heading += actor.wobble(0.25, 0.15)
    stances.add_lying_motion(actor, np.full_like(actor.t, actor.draw(0, 0.4)))
