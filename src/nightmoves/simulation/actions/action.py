"""The records that pair a label with an animation and a camera."""

from collections.abc import Callable
from dataclasses import dataclass

from nightmoves.simulation.actor import Actor
from nightmoves.simulation.camera import (
    CameraSampler,
    HandheldSampler,
    draw_handheld_camera,
    draw_mounted_camera,
)

WHOLE_BODY_VIEW_METRES = (1.05, 3.6)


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
    handheld: HandheldSampler = draw_handheld_camera
    """Samples the camera of the other clips."""


@dataclass(frozen=True)
class Variant:
    """An alternative animation of a built-in label, used only in training clips."""

    label: str
    perform: Callable[[Actor], None]
    seconds: tuple[float, float]
    camera: tuple[float, float] | CameraSampler
    """The `view_metres` of a hand-held camera, or the sampler of a mounted one."""
    handheld: HandheldSampler = draw_handheld_camera
    """Samples the hand-held camera, if `camera` is a range."""

    @property
    def name(self) -> str:
        """The source of the seed: renaming `perform` or `camera` changes the training clips."""
        if callable(self.camera):
            camera = self.camera.__name__
        else:
            camera = (
                "hand-held" if self.handheld is draw_handheld_camera else self.handheld.__name__
            )
        return f"{self.label} {self.perform.__name__} {camera}"

    @property
    def action(self) -> Action:
        if callable(self.camera):
            return Action(self.label, self.perform, self.seconds, mount=self.camera)
        return Action(self.label, self.perform, self.seconds, self.camera, handheld=self.handheld)
