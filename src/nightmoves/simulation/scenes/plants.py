"""Plants that sway in the wind. Models are built with a height of 1 m, and then scaled."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.core.errors import require_choice
from nightmoves.simulation import materials
from nightmoves.simulation.geometry import (
    X,
    Y,
    Z,
    make_block,
    make_capsule,
    make_rotation,
    make_vector,
    rotate_points,
    sample_smooth_noise,
)
from nightmoves.simulation.scenes.trajectory import GroundPoint, Trajectory
from nightmoves.simulation.world import Instance

Form = Literal["bush", "tree", "potted"]


class _PlantShape(NamedTuple):
    height_range: tuple[float, float]
    """In metres. The other lengths are fractions of the height."""
    fork_height: float
    """The height at which the branches start."""
    max_branch_angle: float
    """In radians from the vertical."""
    leaf_cluster_size: tuple[float, float, float]


_PLANT_SHAPES: dict[Form, _PlantShape] = {
    "bush": _PlantShape((0.7, 2.0), 0.05, 1.0, (0.26, 0.2, 0.32)),
    "tree": _PlantShape((2.5, 5.0), 0.42, 1.3, (0.2, 0.16, 0.16)),
    "potted": _PlantShape((0.7, 1.8), 0.22, 0.55, (0.03, 0.11, 0.26)),
}
_BRANCH_COUNT_RANGE = (7, 12)
_LEAF_CLUSTER_FRACTIONS = (0.45, 0.72, 1.0)
"""Positions of the leaf clusters, as fractions of a branch's length."""
_BARK = materials.make_paint(0.09, 0.06, 0.04)


@dataclass(frozen=True)
class Plant:
    place: GroundPoint
    form: Form = "bush"
    wind: float = 0.08
    """Standard deviation of the branches' sway, in radians."""

    def __post_init__(self) -> None:
        require_choice("form", self.form, _PLANT_SHAPES)

    def build_instances(
        self, rng: np.random.Generator, t: FloatArray, fps: float
    ) -> list[Instance]:
        shape = _PLANT_SHAPES[self.form]
        foliage = materials.sample_foliage(rng)
        height = rng.uniform(*shape.height_range)
        max_angle = shape.max_branch_angle * rng.uniform(0.5, 1)
        fork = make_vector(0, 0, shape.fork_height)
        gust = sample_smooth_noise(rng, t, self.wind, 0.4)
        solids = [make_capsule(0 * fork, fork, 0.025, _BARK)]
        if self.form == "potted":
            solids.append(
                make_block((0.2, 0.2, shape.fork_height), fork / 2, materials.sample_masonry(rng))
            )
        for _ in range(rng.integers(*_BRANCH_COUNT_RANGE)):
            flutter = sample_smooth_noise(rng, t, self.wind / 2, 1.2)
            sway = make_rotation(Y, gust) @ make_rotation(X, flutter)
            rotation = (
                sway
                @ make_rotation(Z, rng.uniform(0, 2 * np.pi))
                @ make_rotation(Y, max_angle * rng.random())
            )
            branch = rotate_points(
                rotation, (0, 0, (0.9 - shape.fork_height) * rng.uniform(0.6, 1))
            )
            solids.append(make_capsule(fork, fork + branch, 0.007, _BARK))
            for fraction in _LEAF_CLUSTER_FRACTIONS:
                centre = fork + fraction * branch + rng.normal(0, 0.03, 3)
                size = shape.leaf_cluster_size * rng.uniform(0.6, 1.3, 3)
                droop = make_rotation(Y, rng.random())
                solids.append(
                    make_block(
                        size, centre, foliage, rotation @ droop, "capsule", casts_shadow=True
                    )
                )
        return [
            Instance(
                Trajectory.from_position(self.place, 0, t).transform_solids(solids, height), "plant"
            )
        ]
