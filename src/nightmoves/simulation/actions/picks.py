"""Taking an item from a shelf, a table or a bag."""

from dataclasses import dataclass

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.simulation.actions import moves
from nightmoves.simulation.actor import LEFT, RIGHT, SIDE_SIGNS, Actor, Prop
from nightmoves.simulation.geometry import X, Z, make_vector

SHELF_HEIGHT = (0.3, 1.8)
"""(low, high) sampling range in metres."""


@dataclass(frozen=True)
class _PickPhases:
    """Per-frame progress (0 to 1) of reaching for the item, and of retrieving it."""

    reach: FloatArray
    retrieve: FloatArray

    @classmethod
    def from_actor(cls, actor: Actor) -> _PickPhases:
        grasp_time = actor.draw(0.15, 0.5) * actor.seconds
        reach_seconds = actor.draw(0.5, 1.1)
        retrieve_time = grasp_time + actor.draw(0, 0.2) * actor.seconds
        return cls(
            actor.ease(grasp_time - reach_seconds, reach_seconds),
            actor.ease(retrieve_time, actor.draw(0.5, 1.3)),
        )

    @property
    def extension(self) -> FloatArray:
        """1 while the hand is at the item's initial position, and 0 before and after."""
        return self.reach - self.retrieve


def pick_at_any_height(actor: Actor) -> None:
    """Take an item from a shelf, crouching for a low one and stretching for a high one."""
    # Face sideways or away from the camera, so that the shelves do not occlude the actor.
    actor.facing = np.pi / 2 + SIDE_SIGNS[actor.either_side()] * actor.draw(0.6, 2.0)
    phases = _PickPhases.from_actor(actor)
    height = actor.draw(*SHELF_HEIGHT)
    stoop, stretch = max(1.1 - height, 0), max(height - 1.45, 0)
    moves.apply_crouch(actor, actor.draw(0.3, 0.65) * stoop * phases.extension, lean=0)
    actor.lean += (actor.draw(0.05, 0.25) + 1.1 * stoop) * phases.extension
    actor.nod += (actor.draw(0, 0.3) - 1.8 * stretch) * phases.extension
    actor.hips[:, Z] += 0.15 * stretch * phases.extension
    actor.feet[..., Z] += 0.15 * stretch * phases.extension
    position = make_vector(actor.draw(0.5, 0.65) - 0.5 * stretch, actor.draw(-0.2, 0.2), height)
    _take_item(actor, phases, position, _sample_hand_sides(actor), lift=actor.draw(0, 0.08))
    width, spacing = actor.draw(0.6, 1.2), actor.draw(0.35, 0.5)
    actor.props.append(Prop("box", (0.03, width, 2.0), (position[X] + 0.3, 0, 1.0)))
    actor.props += [
        Prop("box", (0.35, width, 0.03), (position[X] + 0.12, 0, shelf_height))
        for shelf_height in np.arange((height - 0.1) % spacing, 2.0, spacing)
    ]


def pick_from_table(actor: Actor) -> None:
    """Lift an item from a table or from a box on it, while standing or seated."""
    actor.face_camera()
    is_seated = actor.chance(0.25)
    moves.sample_seated_pose(actor, is_seated)
    phases = _PickPhases.from_actor(actor)
    height = actor.draw(0.66, 0.78) if is_seated else actor.draw(*moves.TABLE_HEIGHT)
    distance = actor.draw(0.38, 0.62)
    lean = 0.9 * (distance - 0.3) + (not is_seated) * (1 - height)
    actor.lean += lean * (1 - actor.draw(0.4, 1) * (1 - phases.extension))
    actor.nod += actor.draw(0.1, 0.5)
    position = make_vector(actor.hips[0, X] + distance, actor.draw(-0.3, 0.3), height + 0.11)
    _take_item(actor, phases, position, _sample_hand_sides(actor), lift=actor.draw(0.05, 0.25))
    moves.add_table(actor, position[X] - 0.18, height)
    if actor.chance(0.35):
        actor.props.append(Prop("box", (0.3, 0.38, actor.draw(0.16, 0.3)), position))


def pick_from_bag(actor: Actor) -> None:
    """Hold a bag in one hand, search it with the other, and lift an item out."""
    actor.face_camera()
    moves.sample_seated_pose(actor, 0.15)
    phases = _PickPhases.from_actor(actor)
    side = actor.either_side()
    sign = SIDE_SIGNS[side]
    actor.lean += actor.draw(0, 0.12) + actor.draw(0, 0.2) * phases.extension
    actor.nod += actor.draw(0.3, 0.7) * (1 - actor.draw(0, 0.8) * phases.retrieve)
    actor.twist -= sign * actor.draw(0, 0.25) * phases.extension
    opening = actor.hips + make_vector(
        actor.draw(0.22, 0.36), -sign * actor.draw(-0.05, 0.2), actor.draw(0.05, 0.3)
    )
    opening[:, Z] += actor.wobble(0.012, 0.8)
    bag_size = (actor.draw(0.12, 0.22), actor.draw(0.25, 0.4), actor.draw(0.25, 0.42))
    actor.props.append(Prop("box", bag_size, opening - (0, 0, bag_size[Z] / 2), "body"))
    actor.reach(1 - side, opening - (0, sign * bag_size[1] / 2, 0))
    actor.reach(
        side, opening + make_vector(0, sign * 0.1, actor.draw(0.05, 0.2)), actor.draw(0.4, 1)
    )
    search_offset = np.stack([actor.wobble(0.02, 1.5) for _ in range(3)], axis=-1)
    position = opening + search_offset - (0, 0, actor.draw(0.08, 0.16))
    _take_item(actor, phases, position, (side,), lift=actor.draw(0.1, 0.25), min_hold_height=0.3)
    actor.elbows[side] = actor.draw(0.3, 1)


def _sample_hand_sides(actor: Actor) -> tuple[int, ...]:
    return (LEFT, RIGHT) if actor.chance(0.35) else (actor.either_side(),)


def _take_item(
    actor: Actor,
    phases: _PickPhases,
    position: FloatArray,
    sides: tuple[int, ...],
    lift: float,
    min_hold_height: float = 0.15,
) -> None:
    """Move an item from `position` to the chest with the hands on `sides`.

    `lift` is the height of the path's arc, and `min_hold_height` is relative to the hips.
    """
    width = actor.draw(0.18, 0.35) if len(sides) == 2 else actor.draw(0.06, 0.22)
    hold_position = actor.hips + make_vector(
        actor.draw(0.25, 0.42), actor.draw(-0.1, 0.1), actor.draw(min_hold_height, 0.55)
    )
    path = position + (hold_position - position) * phases.retrieve[:, None]
    path[:, Z] += lift * np.sin(np.pi * phases.retrieve)
    for side in sides:
        approach_height = 2 * lift * (1 - phases.reach)
        grip = path + make_vector(0, SIDE_SIGNS[side] * width / 2, approach_height)
        actor.reach(side, grip, phases.reach)
    size = (actor.draw(0.03, 0.18), width, actor.draw(0.06, 0.24))
    tilt = actor.draw(-0.8, 0.8) * phases.retrieve
    actor.props.append(Prop("box", size, path, "body", tilt, material_index=1))
