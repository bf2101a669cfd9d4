"""Static scene elements: ground, walls and furniture."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.core.errors import require_choice
from nightmoves.simulation import materials
from nightmoves.simulation.geometry import Shape, Vector3, make_block
from nightmoves.simulation.scenes.trajectory import GroundPoint, Trajectory
from nightmoves.simulation.world import Instance


@dataclass(frozen=True)
class Block:
    """An axis-aligned box, such as a floor, a wall, a door or a window."""

    size: Vector3
    centre: Vector3
    colour: Vector3 | None = None
    """RGB reflectance, with values above 1 for a light source. It is sampled if None."""

    def build_instances(
        self, rng: np.random.Generator, t: FloatArray, fps: float
    ) -> list[Instance]:
        material = materials.sample_masonry(rng)
        if self.colour:
            material = replace(material, colour=self.colour, contrast=0.3)
        solid = make_block(self.size, self.centre, material)
        return [Instance(Trajectory.from_position((0, 0), 0, t).transform_solids([solid]))]


YARD = (
    Block((80, 80, 1), (0, 0, -0.5), (0.3, 0.3, 0.28)),
    Block((80, 0.4, 10), (0, 5, 5), (0.45, 0.36, 0.3)),
    Block((1.2, 0.2, 2.2), (-3, 4.8, 1.1), (0.08, 0.12, 0.2)),
    Block((1.4, 0.2, 0.9), (2.5, 4.8, 1.9), (2.5, 2.0, 1.1)),
)
"""Open ground in front of a house, whose wall, door and lit window are at y = 5."""


class _Part(NamedTuple):
    size: Vector3
    centre: Vector3
    shape: Shape = "box"
    optional: bool = False
    """Whether the part (such as a cushion) has a random material and size, and may be omitted."""


def _make_legs(x: float, y: float, height: float) -> list[_Part]:
    return [_Part((0.05, 0.05, height), (i, j, height / 2)) for i in (-x, x) for j in (-y, y)]


def _make_pole(height: float) -> list[_Part]:
    return [
        _Part((0.05, 0.05, height), (0, 0, height / 2)),
        _Part((0.35, 0.35, 0.04), (0, 0, 0.02)),
    ]


_SHELF_HEIGHTS = (0.05, 0.5, 0.95, 1.4, 1.85)
FURNITURE: dict[str, list[_Part]] = {
    "chair": [
        *_make_legs(0.2, 0.2, 0.45),
        _Part((0.46, 0.46, 0.06), (0, 0, 0.45)),
        _Part((0.05, 0.44, 0.5), (-0.21, 0, 0.72)),
        _Part((0.2, 0.55, 0.7), (-0.23, 0, 0.68), "capsule", optional=True),
    ],
    "table": [
        *_make_legs(0.35, 0.6, 0.72),
        _Part((0.8, 1.3, 0.05), (0, 0, 0.74)),
        _Part((0.06, 0.5, 0.36), (-0.1, 0.2, 0.95), optional=True),
        _Part((0.16, 0.16, 0.3), (0.1, -0.35, 0.9), "capsule", optional=True),
    ],
    "sofa": [
        _Part((0.85, 1.9, 0.42), (0, 0, 0.21)),
        _Part((0.22, 1.9, 0.85), (-0.36, 0, 0.43)),
        *(_Part((0.87, 0.2, 0.62), (0, y, 0.31)) for y in (-0.95, 0.95)),
        *(_Part((0.25, 0.5, 0.45), (-0.15, y, 0.62), "capsule", True) for y in (-0.55, 0, 0.55)),
    ],
    "bed": [
        _Part((2.0, 1.4, 0.5), (0, 0, 0.25)),
        _Part((0.08, 1.45, 1.0), (-1.0, 0, 0.5)),
        *(_Part((0.4, 0.6, 0.2), (-0.72, y, 0.55), "capsule", True) for y in (-0.35, 0.35)),
        _Part((1.5, 1.1, 0.35), (0.25, 0, 0.5), "capsule", optional=True),
    ],
    "shelves": [
        *(_Part((0.35, 0.04, 1.87), (0, y, 0.93)) for y in (-0.5, 0.5)),
        *(_Part((0.35, 1.0, 0.04), (0, 0, z)) for z in _SHELF_HEIGHTS),
        *(
            _Part((0.22, 0.22, 0.3), (0, y, z + 0.15), optional=True)
            for z in _SHELF_HEIGHTS[:-1]
            for y in (-0.3, 0, 0.3)
        ),
    ],
    "coat stand": [
        *_make_pole(1.8),
        _Part((0.25, 0.46, 1.0), (0.1, 0, 1.15), "capsule", optional=True),
        _Part((0.3, 0.3, 1.2), (-0.1, 0.1, 1.05), "capsule", optional=True),
        _Part((0.14, 0.14, 0.7), (0.1, -0.24, 1.15), "capsule", optional=True),
        _Part((0.26, 0.26, 0.16), (0, 0, 1.8), "capsule", optional=True),
    ],
    "floor lamp": [*_make_pole(1.5), _Part((0.36, 0.36, 0.34), (0, 0, 1.58), "capsule")],
    "cupboard": [
        _Part((0.55, 0.9, 1.8), (0, 0, 0.9)),
        _Part((0.4, 0.5, 0.3), (0, 0, 1.92), optional=True),
    ],
    "bags": [_Part((0.5, 0.6, 0.55), (0, y, 0.2), "capsule", y != 0) for y in (-0.45, 0, 0.45)],
    "bin": [_Part((0.55, 0.5, 0.95), (0, 0, 0.48)), _Part((0.62, 0.56, 0.08), (0, 0, 1.0))],
    "bollard": [_Part((0.2, 0.2, 1.0), (0, 0, 0.5)), _Part((0.26,) * 3, (0, 0, 1.1), "capsule")],
    "pillar": [_Part((0.7, 0.7, 4.0), (0, 0, 2.0))],
    "fence": [
        *(_Part((0.04, 0.1, 1.15), (0, y / 4, 0.57)) for y in range(-6, 7)),
        *(_Part((0.06, 3.1, 0.08), (0, 0, z)) for z in (0.3, 0.95)),
    ],
}
_SCALE_RANGE = (0.9, 1.15)
_OPTIONAL_PART_SCALE_RANGE = (0.7, 1.2)
_OPTIONAL_PART_DROP_PROBABILITY = 0.3


@dataclass(frozen=True)
class Furniture:
    name: str
    """A key of `FURNITURE`, such as "sofa", "coat stand" or "pillar"."""
    place: GroundPoint
    facing: float = -np.pi / 2

    def __post_init__(self) -> None:
        require_choice("furniture", self.name, FURNITURE)

    def build_instances(
        self, rng: np.random.Generator, t: FloatArray, fps: float
    ) -> list[Instance]:
        material, solids = materials.sample_masonry(rng), []
        for size, centre, shape, optional in FURNITURE[self.name]:
            if not optional:
                solids.append(make_block(size, centre, material, shape=shape))
            elif rng.random() > _OPTIONAL_PART_DROP_PROBABILITY:
                scaled_size = size * rng.uniform(*_OPTIONAL_PART_SCALE_RANGE, 3)
                solids.append(
                    make_block(scaled_size, centre, materials.sample_cloth(rng), shape=shape)
                )
        trajectory = Trajectory.from_position(self.place, self.facing, t)
        return [Instance(trajectory.transform_solids(solids, rng.uniform(*_SCALE_RANGE)))]
