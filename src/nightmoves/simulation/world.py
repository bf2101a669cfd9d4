"""The renderer's input: instances, a camera and a light, each with a pose for every frame."""

from dataclasses import dataclass
from typing import Literal

from nightmoves.core.arrays import FloatArray
from nightmoves.simulation.camera import Camera
from nightmoves.simulation.geometry import Solid

ObjectKind = Literal["person", "animal", "vehicle", "plant"]
COARSE_SHADOW_PIXELS = 56
"""Default side length of the shadow map."""


@dataclass(frozen=True)
class Instance:
    """The solids of one object."""

    solids: list[Solid]
    kind: ObjectKind | None = None
    """None for scenery and props, which have no ground truth."""
    joints: FloatArray | None = None
    """(frames, 17, 3) for a person."""


@dataclass(frozen=True)
class World:
    instances: list[Instance]
    camera: Camera
    lamp: Camera
    """The point light, as the camera from which the shadow map is rendered."""
    ambient: float
    """The fraction of the illumination that is non-directional."""
    exposure: FloatArray
    """(frames,): a gain that models flicker and auto-exposure steps."""
    shadow_pixels: int = COARSE_SHADOW_PIXELS

    @property
    def solids(self) -> list[Solid]:
        return [solid for instance in self.instances for solid in instance.solids]
