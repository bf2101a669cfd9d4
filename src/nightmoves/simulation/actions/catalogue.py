"""The registry of built-in actions and their variants. Pairs are (low, high) sampling ranges."""

from collections.abc import Callable
from dataclasses import dataclass

from nightmoves.core.labels import FALL, IDLE, OTHER
from nightmoves.simulation.actions import everyday, falls, gait, hands, idle, posture
from nightmoves.simulation.actor import Actor
from nightmoves.simulation.camera import (
    CameraSampler,
    draw_doorway_camera,
    draw_mounted_camera,
    draw_overhead_camera,
)

WHOLE_BODY_VIEW_METRES = (1.05, 3.6)
UPPER_BODY_VIEW_METRES = (0.65, 2.3)


@dataclass(frozen=True)
class Action:
    """A label, and the function that animates an `Actor` to perform it."""

    label: str
    perform: Callable[[Actor], None]
    seconds: tuple[float, float] = (1.4, 3.2)
    """Range of the clip's duration."""
    view_metres: tuple[float, float] = WHOLE_BODY_VIEW_METRES
    """Range of a hand-held camera's vertical extent at the actor's distance."""
    mount: CameraSampler = draw_mounted_camera
    """Samples the camera of clips with `ClipSpec.mounted`."""


@dataclass(frozen=True)
class Variant:
    """An alternative animation of a built-in label, used only in training clips."""

    label: str
    perform: Callable[[Actor], None]
    seconds: tuple[float, float]
    camera: tuple[float, float] | CameraSampler
    """The `view_metres` of a hand-held camera, or the sampler of a mounted one."""

    @property
    def name(self) -> str:
        """The source of the seed: renaming `perform` or `camera` changes the training clips."""
        camera = self.camera.__name__ if callable(self.camera) else "hand-held"
        return f"{self.label} {self.perform.__name__} {camera}"

    @property
    def action(self) -> Action:
        if callable(self.camera):
            return Action(self.label, self.perform, self.seconds, mount=self.camera)
        return Action(self.label, self.perform, self.seconds, self.camera)


ACTIONS = (
    Action("Drink", hands.drink, (2.0, 3.6), UPPER_BODY_VIEW_METRES),
    Action("Jump", posture.jump, (1.2, 3.0)),
    Action("Pick", hands.pick, (1.6, 3.2), (0.9, 3.2)),
    Action("Pour", hands.pour, (1.8, 3.6), UPPER_BODY_VIEW_METRES),
    Action("Push", hands.push),
    Action("Run", gait.run, (1.2, 2.9), (1.1, 10.0)),
    Action("Sit", posture.sit, (1.6, 3.2)),
    Action("Stand", posture.stand, (1.6, 3.2)),
    Action("Turn", posture.turn, (1.0, 2.8)),
    Action("Walk", gait.walk, (1.4, 3.2), (1.05, 8.0)),
    Action("Wave", hands.wave, (1.2, 3.0), (0.9, 3.4)),
    Action(IDLE, idle.idle, (1.0, 3.6), (1.0, 6.0)),
    Action(FALL, falls.any_fall, (1.8, 3.6), (1.5, 5.0)),
    Action(OTHER, everyday.perform_other_action, (1.4, 3.6), (0.8, 4.5)),
)

VARIANTS = (
    Variant("Jump", posture.leap, (1.4, 2.8), (1.8, 3.4)),
    Variant("Pick", hands.pick_from_shelf, (1.5, 2.8), (0.65, 1.7)),
    Variant("Run", gait.run_along_the_view, (1.6, 2.9), (3.5, 10.0)),
    Variant("Run", gait.run_along_the_view, (1.0, 1.8), draw_doorway_camera),
    Variant("Turn", posture.glance_back, (1.2, 2.4), (0.9, 2.2)),
    Variant("Walk", gait.walk_along_the_view, (1.8, 3.2), (2.2, 8.5)),
    Variant("Walk", gait.arrive_or_leave, (2.0, 3.4), draw_mounted_camera),
    Variant("Walk", gait.walk_along_the_view, (1.6, 2.6), draw_doorway_camera),
    Variant("Walk", gait.walk_in, (1.8, 3.2), draw_doorway_camera),
    Variant("Wave", hands.wave_briefly, (1.2, 2.2), (1.3, 3.0)),
    Variant(IDLE, idle.wait, (1.4, 3.2), draw_mounted_camera),
    Variant(IDLE, idle.drive, (1.4, 3.2), draw_mounted_camera),
    Variant(IDLE, idle.drive, (1.4, 3.2), draw_overhead_camera),
    Variant("Drink", hands.drink_casually, (2.0, 3.8), (0.6, 2.6)),
    Variant("Pick", hands.pick_up_casually, (1.6, 3.2), (0.9, 3.0)),
    Variant("Pour", hands.pour_at_arms_length, (1.8, 3.6), (0.5, 1.8)),
    Variant("Push", hands.shove, (1.4, 3.0), (0.9, 3.0)),
    Variant("Wave", hands.wave_casually, (1.2, 3.0), (0.7, 5.0)),
    Variant("Run", gait.jog, (1.2, 2.9), (0.8, 4.0)),
    Variant("Walk", gait.stroll, (1.4, 3.4), (0.7, 4.0)),
    Variant("Sit", posture.take_a_seat, (1.8, 3.4), (1.0, 3.2)),
    Variant("Stand", posture.leave_a_seat, (1.6, 3.2), (0.8, 3.2)),
    Variant("Turn", posture.turn_casually, (1.0, 2.6), (0.8, 3.0)),
    Variant(FALL, falls.any_fall, (1.8, 3.6), (1.1, 3.0)),
    Variant(FALL, falls.any_fall, (1.8, 3.6), draw_mounted_camera),
    Variant(OTHER, everyday.busy_hands, (1.4, 3.6), (0.7, 3.0)),
    Variant(OTHER, everyday.busy_hands, (1.4, 3.6), draw_mounted_camera),
    Variant(OTHER, everyday.not_a_fall, (1.8, 3.6), (1.5, 4.5)),
    Variant(OTHER, everyday.not_a_fall, (1.8, 3.6), draw_mounted_camera),
    Variant(OTHER, everyday.exertion, (1.4, 3.4), (0.8, 3.6)),
    Variant(OTHER, everyday.climb, (1.6, 3.4), (1.0, 3.6)),
    Variant(OTHER, everyday.improvise, (1.4, 3.4), (0.7, 3.6)),
)
