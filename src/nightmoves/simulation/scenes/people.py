"""People who follow a script of consecutive steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.core.errors import UsageError
from nightmoves.simulation.actions import moves
from nightmoves.simulation.actor import HIP_HEIGHT, POSTURE_CONTROLS, Actor, Prop
from nightmoves.simulation.body import STATURE_RANGE, build_figure
from nightmoves.simulation.geometry import Solid, X, Y, Z, make_rotation, make_vector, rotate_points
from nightmoves.simulation.scenes.trajectory import GroundPoint
from nightmoves.simulation.world import Instance

RUN_SPEED_THRESHOLD = 2.0
"""Metres per second above which `WalkTo` uses a running gait."""
_BLEND_SECONDS = 0.4
"""Duration of the cross-fade between consecutive steps."""
_MIN_ANIMATION_FPS = 15
"""Scenes with a lower frame rate are animated at this rate, and then subsampled."""
_FIRST_FRAME = slice(1)
_LAST_FRAME = slice(-1, None)
_HIDDEN_POSITION = (0, 0, -100)
"""A position far below the ground, for props outside their step."""


@dataclass(frozen=True)
class Perform:
    """Run an action function, such as `fall` or an `Action.perform`, for `seconds`."""

    action: Callable[[Actor], None]
    seconds: float


@dataclass(frozen=True)
class WalkTo:
    """Turn towards the ground position `place`, walk to it and stop."""

    place: GroundPoint
    speed: float = 1.2
    """Metres per second. Above `RUN_SPEED_THRESHOLD` the person runs."""

    def __post_init__(self) -> None:
        if self.speed <= 0:
            raise UsageError(f"WalkTo speed must be above 0, got {self.speed}")


@dataclass(frozen=True)
class Stay:
    """Hold the previous step's final pose for `seconds`."""

    seconds: float


@dataclass(frozen=True)
class GetUp:
    """Stand up from a seat or from the floor."""

    seconds: float = 2.5


Step = Perform | WalkTo | Stay | GetUp


@dataclass(frozen=True)
class Person:
    """A person at `place` who runs `script` from `start` seconds, and is otherwise motionless."""

    place: GroundPoint
    script: Sequence[Step] = ()
    start: float = 0.0
    facing: float | None = None
    """Radians from the x axis. The default is towards an initial `WalkTo`, or else negative y."""
    detailed: bool = True
    """If false, use the simpler body model of the single-action clips."""

    def build_instances(
        self, rng: np.random.Generator, t: FloatArray, fps: float
    ) -> list[Instance]:
        fps = max(fps, _MIN_ANIMATION_FPS)
        match self.script or [Stay(0)]:
            case [Perform() as step]:
                actor, stature = _create_actor(step.seconds, fps, rng), None
                step.action(actor)
                actor.facing = self._get_initial_facing()
            case steps:
                # Sample the stature first, because walking distances are scaled by it.
                stature = rng.uniform(*STATURE_RANGE)
                actor = self._concatenate_steps(steps, stature, fps, rng)
        figure = build_figure(actor, stature, detailed=self.detailed)
        frame_indices = np.clip(np.rint((t - self.start) * fps).astype(int), 0, len(actor.t) - 1)
        translation = make_vector(*self.place, 0)

        def transform_solids(solids: list[Solid]) -> list[Solid]:
            return [
                replace(
                    solid,
                    centre=solid.centre[frame_indices] + translation,
                    rotation=solid.rotation[frame_indices],
                )
                for solid in solids
            ]

        person = Instance(
            transform_solids(figure.body), "person", figure.joints[frame_indices] + translation
        )
        return [person, Instance(transform_solids(figure.props))]

    def _get_initial_facing(self) -> float:
        if self.facing is not None:
            return self.facing
        if self.script and isinstance(walk := self.script[0], WalkTo):
            return float(np.arctan2(*np.subtract(walk.place, self.place)[::-1]))
        return -np.pi / 2

    def _concatenate_steps(
        self, steps: Sequence[Step], stature: float, fps: float, rng: np.random.Generator
    ) -> Actor:
        """Animate `steps` as one actor, starting each from the previous step's final state."""
        sequence = _create_actor(0, fps, rng)
        sequence.facing = self._get_initial_facing()
        sequence.heading[:] = 0
        for index, step in enumerate(steps):
            if isinstance(step, WalkTo):
                displacement = (
                    np.subtract(step.place, self.place) / stature - sequence.path()[-1, :Z]
                )
                bearing = (
                    np.arctan2(displacement[Y], displacement[X])
                    - sequence.facing
                    - sequence.heading[-1]
                )
                segment = _create_walk(
                    float(np.hypot(*displacement)), bearing, step.speed / stature, fps, rng
                )
            else:
                segment = _create_actor(step.seconds, fps, rng)
                if isinstance(step, Perform):
                    step.action(segment)
                elif isinstance(step, GetUp):
                    _perform_get_up(segment, sequence)
                else:
                    segment.blend(sequence, np.ones_like(segment.t), _LAST_FRAME)
                    segment.heading[:] = 0
            if not index and not isinstance(step, GetUp):
                sequence.blend(segment, np.ones(2), _FIRST_FRAME)
            _append_step(sequence, segment)
        return sequence


def _create_actor(seconds: float, fps: float, rng: np.random.Generator) -> Actor:
    return Actor(np.arange(max(2, round(seconds * fps))) / fps, rng)


def _create_walk(
    distance: float, bearing: float, speed: float, fps: float, rng: np.random.Generator
) -> Actor:
    angle = (bearing + np.pi) % (2 * np.pi) - np.pi
    turn_seconds, ramp_seconds = 0.3 * abs(angle), 0.5
    actor = _create_actor(
        turn_seconds + max(distance / speed, ramp_seconds) + ramp_seconds + 2 / fps, fps, rng
    )
    braking_time = actor.seconds - ramp_seconds
    speed_envelope = actor.ease(turn_seconds, ramp_seconds) - actor.ease(braking_time, ramp_seconds)
    actor.heading = angle * actor.ease(0, turn_seconds + 0.15)
    actor.speed += speed_envelope * distance / actor.travelled(speed_envelope)[-1]
    moves.add_foot_shuffle(actor, actor.bump(0, turn_seconds + 0.15) * min(abs(angle), 1))
    if speed > RUN_SPEED_THRESHOLD:
        moves.apply_run_gait(actor, 1.1 + 0.12 * speed, speed_envelope)
    else:
        moves.apply_walk_gait(actor, speed)
    return actor


def _perform_get_up(actor: Actor, previous: Actor) -> None:
    """Blend from the final pose of `previous` through a crouch to standing."""
    seconds = actor.seconds
    initial_hip_height = previous.hips[-1, Z]
    is_lying = abs(previous.pitch[-1]) + abs(previous.roll[-1]) > 1
    crouch_weight = 1 - actor.ease(0.55 * seconds, 0.45 * seconds)
    moves.apply_crouch(
        actor,
        (0.48 if is_lying else max(HIP_HEIGHT - initial_hip_height, 0)) * crouch_weight,
        lean=1.8,
    )
    moves.move_hands_to_lap(actor, crouch_weight)
    tilt_weight = 1 - actor.ease(0.25 * seconds, 0.4 * seconds)
    actor.pitch += previous.pitch[-1] * tilt_weight
    actor.roll += previous.roll[-1] * tilt_weight
    actor.lean -= np.maximum(actor.pitch, 0)
    actor.bank -= 0.5 * actor.roll
    actor.hips[:, X] *= 1 - is_lying * tilt_weight
    actor.blend(previous, 1 - actor.ease(0, 0.4 * seconds), _LAST_FRAME)


def _append_step(sequence: Actor, segment: Actor) -> None:
    """Append the controls and props of `segment` to `sequence`, in place."""
    segment.blend(sequence, 1 - segment.ease(0, _BLEND_SECONDS), _LAST_FRAME)
    heading_offset = sequence.heading[-1] - segment.heading[0]
    segment.heading = segment.heading + heading_offset
    origin = rotate_points(make_rotation(Z, -sequence.facing), sequence.path()[-1])
    sequence_length = len(sequence.t)
    segment_length = len(segment.t)
    sequence.props = [
        _pad_prop(prop, sequence_length, (0, segment_length)) for prop in sequence.props
    ]
    for prop in segment.props:
        if prop.anchor == "ground":
            position = rotate_points(make_rotation(Z, heading_offset), prop.at) + origin
            prop = replace(prop, at=position, yaw=np.add(prop.yaw, heading_offset))
        sequence.props.append(_pad_prop(prop, segment_length, (sequence_length, 0)))
    for control in (*POSTURE_CONTROLS, "heading", "speed"):
        pair = getattr(sequence, control), getattr(segment, control)
        setattr(sequence, control, np.concatenate(pair, axis=-min(pair[0].ndim, 2)))
    sequence.t = np.arange(sequence_length + segment_length) * sequence.t[1]


def _pad_prop(prop: Prop, frame_count: int, padding: tuple[int, int]) -> Prop:
    """Extend `prop` by `padding` frames before and after its own `frame_count` frames.

    Props anchored to the ground stay visible in the added frames, and the others are hidden.
    """
    indices = np.arange(-padding[0], frame_count + padding[1])
    clamped_indices = np.clip(indices, 0, frame_count - 1)
    positions = np.broadcast_to(prop.at, (frame_count, 3))[clamped_indices].astype(float)
    if prop.anchor != "ground":
        positions[indices != clamped_indices] = _HIDDEN_POSITION
    tilt, yaw = (
        np.broadcast_to(angle, frame_count)[clamped_indices] for angle in (prop.tilt, prop.yaw)
    )
    return replace(prop, at=positions, tilt=tilt, yaw=yaw)
