"""Hand actions and their props."""

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.simulation.actions import moves
from nightmoves.simulation.actor import HAND_ANCHORS, SIDE_SIGNS, Actor, Prop
from nightmoves.simulation.geometry import X, Y, Z, make_vector


def wave(actor: Actor) -> None:
    actor.face_camera()
    moves.sample_seated_pose(actor, 0.12)
    start_time = actor.draw(-1.2, 0.2 * actor.seconds)
    stop_time = max(start_time + 1.1, actor.draw(0.25, 1.3) * actor.seconds)
    raise_weight = _sample_arm_raise(actor, start_time, stop_time)
    sweep = moves.sample_sinusoid(actor, 1.1, 2.8)
    height = actor.draw(0.0, 0.52)
    width = actor.draw(0.05, 0.22)
    for side in (0, 1) if actor.chance(0.15) else (actor.either_side(),):
        lateral_offset = SIDE_SIGNS[side] * (actor.draw(0.1, 0.3) + width * sweep)
        hand_offset = make_vector(
            actor.draw(0.08, 0.3), lateral_offset, height - 0.3 * width * sweep
        )
        # Raise the hand along an arc, so that it does not pass through the shoulder.
        hand_offset[:, X] += 0.9 * (1 - raise_weight)
        actor.reach(side, actor.shoulder(side) + hand_offset, raise_weight)
    actor.bank += actor.draw(0, 0.015) * sweep * raise_weight


def wave_briefly(actor: Actor) -> None:
    """Sweep a raised arm once or twice, and then lower it."""
    actor.face_camera()
    side, stop_time = actor.either_side(), actor.draw(0.25, 0.9)
    lower_weight = actor.ease(stop_time, actor.draw(0.3, 0.6))
    sweep = moves.sample_sinusoid(actor, 1.2, 2.6)
    raised_angle = actor.draw(2.3, 2.9) + actor.draw(0.1, 0.3) * sweep
    angle = raised_angle * (1 - lower_weight) + 0.1 * lower_weight
    arm_extension = (
        0.58
        - actor.draw(0, 0.2) * np.sin(np.pi * lower_weight)
        - actor.draw(0, 0.1) * (1 - lower_weight)
    )
    forward_offset = actor.draw(0.05, 0.3) * np.sin(angle)
    actor.arms[side] = make_vector(
        forward_offset,
        SIDE_SIGNS[side] * arm_extension * np.sin(angle),
        -arm_extension * np.cos(angle),
    )
    actor.bank += SIDE_SIGNS[side] * actor.draw(0, 0.1) * (1 - lower_weight)
    moves.add_secondary_motion(actor)


def drink(actor: Actor) -> None:
    actor.face_camera()
    moves.sample_seated_pose(actor, 0.4)
    side = actor.either_side()
    lift_seconds = actor.draw(0.6, 1.1)
    start_time = actor.draw(-0.25, 0.25 * actor.seconds)
    stop_time = max(start_time + lift_seconds + 0.3, actor.draw(0.55, 1.1) * actor.seconds)
    raise_weight, sip_weight = _compute_drink_weights(
        actor, start_time, stop_time, lift_seconds, tilt_seconds=0.7
    )
    actor.nod -= actor.draw(0.1, 0.6) * sip_weight
    actor.lean -= actor.draw(0, 0.1) * sip_weight
    hand_offset = make_vector(
        actor.draw(0.22, 0.4), SIDE_SIGNS[side] * actor.draw(0, 0.2), actor.draw(0, 0.3)
    )
    actor.reach(side, actor.hips + hand_offset)
    if actor.chance(0.3):
        actor.reach(1 - side, actor.hips + hand_offset * (1, -0.5, 1))
    actor.reach(
        side,
        actor.mouth() + make_vector(0.09, 0, actor.draw(0.03, 0.14) * sip_weight - 0.04),
        raise_weight,
    )
    cup_size = (0.07, 0.07, actor.draw(0.1, 0.26))
    actor.props.append(
        Prop(
            "capsule", cup_size, anchor=HAND_ANCHORS[side], tilt=-actor.draw(0.7, 1.8) * sip_weight
        )
    )


def pour(actor: Actor) -> None:
    actor.face_camera()
    moves.sample_seated_pose(actor, 0.35)
    side = actor.either_side()
    tip_seconds = actor.draw(0.6, 1.4)
    start_time = actor.draw(-0.3, 0.3 * actor.seconds)
    stop_time = max(start_time + tip_seconds + 0.2, actor.draw(0.6, 1.3) * actor.seconds)
    tip_weight = actor.ease(start_time, tip_seconds) - actor.ease(stop_time, 0.7)
    actor.lean += actor.draw(0, 0.25) + actor.draw(0, 0.1) * tip_weight
    actor.bank += SIDE_SIGNS[side] * actor.draw(0, 0.1) * tip_weight
    actor.nod += actor.draw(0.2, 0.5)
    cup_position = actor.hips[0] + make_vector(actor.draw(0.3, 0.55), 0, actor.draw(0.0, 0.3))
    if on_table := actor.chance(0.6):
        moves.add_table(actor, cup_position[X] - 0.15, cup_position[Z] - 0.08)
    if not on_table or actor.chance(0.5):
        actor.reach(1 - side, cup_position - make_vector(0, SIDE_SIGNS[side] * 0.05, 0))
    jug_offset = make_vector(
        0, SIDE_SIGNS[side] * (0.25 - 0.13 * tip_weight), 0.03 + actor.draw(0.1, 0.26) * tip_weight
    )
    actor.reach(side, cup_position + jug_offset + actor.wobble(0.004, 1)[:, None])
    tilt = actor.draw(1.0, 2.0) * tip_weight * (0.8 + 0.2 * actor.t / actor.seconds)
    width = actor.draw(0.07, 0.13)
    jug_yaw = -SIDE_SIGNS[side] * actor.draw(0.6, 1.6)
    size = (width, width, actor.draw(0.18, 0.3))
    actor.props += [
        Prop("capsule", (0.08, 0.08, 0.12), cup_position),
        Prop("capsule", size, anchor=HAND_ANCHORS[side], tilt=tilt, yaw=jug_yaw),
    ]


def pick(actor: Actor) -> None:
    from_floor = actor.chance(0.7)
    descent_seconds = actor.draw(0.6, 1.1)
    ascent_seconds = actor.draw(0.7, 1.2)
    grasp_time = actor.draw(0.3, 0.6) * actor.seconds
    reach_weight = actor.ease(grasp_time - descent_seconds, descent_seconds)
    stoop_weight = reach_weight - actor.ease(grasp_time + actor.draw(0, 0.3), ascent_seconds)
    if from_floor:
        hip_drop = actor.draw(0.08, 0.5)
        moves.apply_crouch(actor, hip_drop * stoop_weight, lean=0)
        actor.lean += (1.65 - 1.5 * hip_drop) * stoop_weight
        box_position = make_vector(actor.draw(0.3, 0.5), actor.draw(-0.15, 0.15), 0.12)
    else:
        actor.face_camera()
        actor.lean += actor.draw(0.1, 0.55) * stoop_weight
        box_position = make_vector(
            actor.draw(0.5, 0.7), actor.draw(-0.2, 0.2), actor.draw(0.55, 1.45)
        )
        moves.add_table(actor, box_position[X] - 0.15, box_position[Z] - 0.12)
    actor.nod += 0.3 * stoop_weight
    size = actor.draw(0.08, 0.32)
    lift_weight = actor.ease(grasp_time + 0.1, ascent_seconds)[:, None]
    path = (
        box_position
        + (actor.hips + make_vector(0.3, 0, actor.draw(-0.1, 0.35)) - box_position) * lift_weight
    )
    for side in (0, 1) if size > 0.2 else (actor.either_side(),):
        grip = path + make_vector(0, SIDE_SIGNS[side] * size / 2, 0)
        actor.reach(side, grip, reach_weight)
    actor.props.append(Prop("box", (0.8 * size, size, 0.7 * size), path, "body"))


def pick_from_shelf(actor: Actor) -> None:
    actor.facing = np.pi * actor.either_side() + actor.draw(-0.7, 0.7)
    grasp_time = actor.draw(0.05, 0.5) * actor.seconds
    retract_seconds = actor.draw(0.7, 1.4)
    reach_weight = actor.ease(grasp_time - 0.8, 0.8)
    retract_weight = actor.ease(grasp_time + 0.1, retract_seconds)
    actor.lean += actor.draw(0.05, 0.35) * (reach_weight - retract_weight)
    actor.nod += actor.draw(-0.2, 0.4) * (reach_weight - retract_weight)
    size = actor.draw(0.08, 0.3)
    shelf_position = make_vector(
        actor.draw(0.5, 0.68), actor.draw(-0.15, 0.15), actor.draw(1.0, 1.6)
    )
    path = (
        shelf_position
        + make_vector(-actor.draw(0.15, 0.35), 0, actor.draw(-0.2, 0.1)) * retract_weight[:, None]
    )
    for side in (0, 1) if actor.chance(0.5) else (actor.either_side(),):
        actor.reach(side, path + make_vector(0, SIDE_SIGNS[side] * size / 2, 0), reach_weight)
    actor.props += [
        Prop("box", (size, size, size * actor.draw(0.1, 0.8)), path),
        Prop("box", (0.4, 0.8, 0.9), shelf_position + make_vector(0.3, 0, -0.4)),
    ]


def push(actor: Actor) -> None:
    speed = actor.draw(0.2, 0.9)
    actor.speed += speed * (1 + actor.wobble(0.15, 0.7)) * moves.sample_speed_envelope(actor)
    moves.apply_walk_stride(actor, (0.5 + 0.35 * speed) * actor.draw(0.85, 1.15))
    lean = actor.draw(0.2, 0.85)
    height = actor.draw(*moves.TABLE_HEIGHT)
    actor.lean += lean + actor.wobble(0.04, 0.5)
    actor.hips += make_vector(0.2 * lean, 0, -0.09 * lean)
    grip_x = 0.35 + 0.65 * lean
    for side, sign in enumerate(SIDE_SIGNS):
        actor.reach(side, make_vector(grip_x, sign * 0.22, height + 0.04))
    if actor.chance(0.4):
        moves.add_table(actor, grip_x, height, "body")
    else:  # cart
        size = (actor.draw(0.4, 1.0), actor.draw(0.45, 0.8), height * actor.draw(0.6, 1.2))
        actor.props += [
            Prop("box", size, (grip_x + 0.05 + size[X] / 2, 0, 0.1 + size[Z] / 2), "body"),
            Prop("box", (0.04, size[Y], 0.04), (grip_x, 0, height), "body"),
        ]


def wave_casually(actor: Actor) -> None:
    """Wave with a random split between shoulder and elbow motion, sometimes while walking."""
    actor.face_camera()
    if actor.chance(0.12):
        actor.speed += (speed := actor.draw(0.3, 1.0))
        moves.apply_walk_gait(actor, speed)
    else:
        moves.sample_seated_pose(actor, 0.2)
    start_time = actor.draw(-1.2, 0.25 * actor.seconds)
    stop_time = max(start_time + 1.1, 0.4, actor.draw(0.2, 1.4) * actor.seconds)
    raise_weight = _sample_arm_raise(actor, start_time, stop_time)
    sweep = moves.sample_sinusoid(actor, 0.9, 2.6)
    shoulder_angle = actor.draw(0.3, 2.6)
    swing = actor.draw(0.2, 0.7) * sweep
    upper_arm_angle = (shoulder_angle + actor.draw(0, 0.4) * swing) * raise_weight + 0.1
    forearm_angle = (actor.draw(2.7, 3.2) + swing) * raise_weight + 0.1
    for side in (0, 1) if actor.chance(0.15) else (actor.either_side(),):
        forward_offset = actor.draw(0.05, 0.25) * raise_weight + 0.2 * np.sin(np.pi * raise_weight)
        lateral_offset, downward_offset = (
            0.28 * (component(upper_arm_angle) + component(forearm_angle))
            for component in (np.sin, np.cos)
        )
        actor.arms[side] = make_vector(
            forward_offset, SIDE_SIGNS[side] * lateral_offset, -downward_offset
        )
        actor.elbows[side] = 0.5
    moves.add_secondary_motion(actor)


def drink_casually(actor: Actor) -> None:
    """Drink from a bottle, with preparatory hand movements and a change of heading."""
    actor.face_camera()
    moves.sample_seated_pose(actor, 0.5)
    side = actor.either_side()
    lift_seconds = actor.draw(0.45, 1.0)
    start_time = actor.draw(-0.3, 0.42 * actor.seconds)
    stop_time = max(start_time + lift_seconds + 0.5, actor.draw(0.65, 1.15) * actor.seconds)
    raise_weight, sip_weight = _compute_drink_weights(
        actor, start_time, stop_time, lift_seconds, tilt_seconds=0.8
    )
    actor.nod += actor.draw(0, 0.4) * (1 - raise_weight) - actor.draw(0.1, 0.6) * sip_weight
    actor.lean += actor.draw(0, 0.2) * (1 - raise_weight) - actor.draw(0, 0.12) * sip_weight
    actor.look += actor.draw(-0.5, 0.5) * raise_weight
    actor.heading += actor.rng.normal(0, 0.25) * actor.ease(start_time, 1.5)
    hand_position = moves.sample_waypoint_path(
        actor, (0.2, -0.05, 0.0), (0.45, 0.25, 0.32), 0.6, 0.7
    )
    actor.reach(side, moves.transform_trunk_point(actor, side, hand_position))
    if actor.chance(0.5):
        support_weight = 1 - raise_weight * actor.chance(0.7)
        actor.reach(
            1 - side,
            moves.transform_trunk_point(actor, side, hand_position - (0, 0.07, 0)),
            support_weight,
        )
    bottle_length = actor.draw(0.1, 0.28)
    forward_offset = actor.draw(0.4, 0.7) * bottle_length + 0.03
    upward_offset = actor.draw(0.1, 0.7) * bottle_length * sip_weight - 0.06
    actor.reach(
        side,
        actor.mouth()
        + make_vector(forward_offset, SIDE_SIGNS[side] * actor.draw(0, 0.1), upward_offset),
        raise_weight,
    )
    actor.elbows[side] = actor.draw(0, 0.8)
    tilt = -actor.draw(0.7, 1.8) * sip_weight
    actor.props.append(
        Prop("capsule", (0.07, 0.07, bottle_length), anchor=HAND_ANCHORS[side], tilt=tilt)
    )


def pour_at_arms_length(actor: Actor) -> None:
    """Bring both hands together, and then tilt one container slowly above the other."""
    actor.face_camera()
    moves.sample_seated_pose(actor, 0.55)
    side = actor.either_side()
    start_time = actor.draw(-0.4, 0.35 * actor.seconds)
    stop_time = actor.draw(0.75, 1.4) * actor.seconds
    tip_weight = actor.ease(start_time, actor.draw(0.6, 1.8)) - actor.ease(stop_time, 0.7)
    actor.lean += actor.draw(0, 0.4) + actor.draw(-0.1, 0.12) * tip_weight
    actor.bank -= SIDE_SIGNS[side] * actor.draw(-0.15, 0.05) * tip_weight
    actor.nod += actor.draw(0.1, 0.5)
    cup_offset = make_vector(actor.draw(0.35, 0.7), actor.draw(-0.2, 0.2), actor.draw(0.1, 0.4))
    cup_position = actor.hips[0] + cup_offset
    moves.add_table(actor, cup_position[X] - 0.3, cup_position[Z] - 0.08)
    approach_offset = moves.sample_waypoint_path(
        actor, (-0.1, -0.1, -0.05), (0.1, 0.1, 0.12), 0.3, 0.6
    )
    approach_offset *= 1 - tip_weight[:, None]
    if actor.chance(0.7):
        actor.reach(
            1 - side, cup_position - make_vector(0, SIDE_SIGNS[side] * 0.06, 0) + approach_offset
        )
    jug_offset = make_vector(
        0, SIDE_SIGNS[side] * (0.22 - 0.1 * tip_weight), 0.03 + actor.draw(0.08, 0.24) * tip_weight
    )
    actor.reach(side, cup_position + jug_offset + approach_offset)
    actor.elbows[side] = actor.draw(0.2, 1)
    tilt = actor.draw(1.2, 2.1) * tip_weight
    size = (0.07, 0.07, actor.draw(0.12, 0.28))
    jug_yaw = -SIDE_SIGNS[side] * actor.draw(0.6, 1.6)
    actor.props += [
        Prop("capsule", (0.07, 0.07, 0.12), cup_position),
        Prop("capsule", size, anchor=HAND_ANCHORS[side], tilt=tilt, yaw=jug_yaw),
    ]


def pick_up_casually(actor: Actor) -> None:
    """Pick something up from the floor at one side, after a step or while seated."""
    descent_seconds = actor.draw(0.6, 1.3)
    ascent_seconds = actor.draw(0.6, 1.3)
    grasp_time = actor.draw(0.25, 0.62) * actor.seconds
    side = actor.either_side()
    start_time = grasp_time - descent_seconds
    rise_time = grasp_time + actor.draw(0, 0.5)
    stoop_weight = actor.ease(start_time, descent_seconds) - actor.ease(rise_time, ascent_seconds)
    if actor.chance(0.25):
        moves.sample_seated_pose(actor, 1)
        actor.lean += actor.draw(0.8, 1.35) * stoop_weight
    else:
        actor.speed += actor.draw(0, 0.7) * (1 - actor.ease(start_time - 0.3, 0.7))
        moves.apply_walk_gait(actor, 0.5)
        moves.apply_crouch(actor, (hip_drop := actor.draw(0.03, 0.58)) * stoop_weight, lean=0)
        actor.lean += (actor.draw(1.2, 1.8) - 1.4 * hip_drop) * stoop_weight
        actor.feet[1 - side, :, X] -= actor.draw(0, 0.35) * stoop_weight
    actor.bank -= SIDE_SIGNS[side] * actor.draw(0, 0.35) * stoop_weight
    turn_progress = actor.ease(start_time, descent_seconds + ascent_seconds)
    actor.heading += actor.rng.normal(0, 0.3) * turn_progress
    actor.reach(
        side,
        make_vector(actor.draw(0.15, 0.5), SIDE_SIGNS[side] * actor.draw(0, 0.4), 0.1),
        stoop_weight,
    )
    hold_weight = actor.ease(grasp_time + 0.3, ascent_seconds) * actor.draw(0, 1)
    for hand_side in (0, 1) if actor.chance(0.4) else (side,):
        actor.reach(
            hand_side, moves.transform_trunk_point(actor, hand_side, (0.28, 0.08, 0.2)), hold_weight
        )


def shove(actor: Actor) -> None:
    """Push a low or tall box with gradually increasing lean and speed."""
    if actor.chance(0.4):
        actor.facing = np.pi / 2 + actor.draw(-1.3, 1.3)
    effort = actor.ease(actor.draw(-0.6, 0.25 * actor.seconds), actor.draw(0.6, 1.6))
    actor.speed += (speed := actor.draw(0.15, 0.9)) * effort * (1 + actor.wobble(0.2, 0.7))
    moves.apply_walk_stride(actor, (0.45 + 0.35 * speed) * actor.draw(0.85, 1.15))
    is_tall = actor.chance(0.3)
    lean = actor.draw(0.1, 0.35) + actor.draw(0.05, 0.3 if is_tall else 0.6) * effort
    actor.lean += lean
    actor.hips += make_vector(0.25 * lean, 0, -0.1 * lean)
    height = actor.draw(1.05, 1.4) if is_tall else actor.draw(*moves.TABLE_HEIGHT)
    grip_x = actor.draw(0.25, 0.45) + 0.65 * lean
    for side, sign in enumerate(SIDE_SIGNS):
        actor.reach(side, make_vector(grip_x, sign * actor.draw(0.15, 0.35), height + 0.04))
    size = (actor.draw(0.4, 1.0), actor.draw(0.5, 1.4), height + 0.3 * is_tall)
    actor.props.append(Prop("box", size, make_vector(grip_x + size[X] / 2, 0, size[Z] / 2), "body"))


def _sample_arm_raise(actor: Actor, start_time: float, stop_time: float) -> FloatArray:
    """Sample a weight that rises to 1 after `start_time`, and returns to 0 after `stop_time`."""
    rise = actor.ease(start_time, actor.draw(0.3, 0.6))
    return rise - actor.ease(stop_time, actor.draw(0.35, 0.7))


def _compute_drink_weights(
    actor: Actor, start_time: float, stop_time: float, lift_seconds: float, tilt_seconds: float
) -> tuple[FloatArray, FloatArray]:
    """Return the weights (0 to 1) of raising a container to the mouth, and of tilting it."""
    raise_weight = actor.ease(start_time, lift_seconds) - actor.ease(stop_time, lift_seconds)
    tilt_progress = actor.ease(start_time + 0.7 * lift_seconds, tilt_seconds)
    return raise_weight, tilt_progress * (1 - actor.ease(stop_time - 0.3, 0.6))
