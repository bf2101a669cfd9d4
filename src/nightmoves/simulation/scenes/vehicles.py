"""Cars and vans."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.core.errors import require_choice
from nightmoves.light.sensor import sample_log_uniform
from nightmoves.simulation import materials
from nightmoves.simulation.actor import SIDE_SIGNS
from nightmoves.simulation.geometry import Y, make_block, make_rotation
from nightmoves.simulation.scenes.trajectory import GroundPoint, Trajectory
from nightmoves.simulation.world import Instance

VehicleModel = Literal["car", "van"]
# Dimensions in metres. Pairs are (low, high) sampling ranges.
LENGTH_RANGES = {"car": (3.7, 4.8), "van": (4.7, 5.8)}
CABIN_HEIGHT_RANGES = {"car": (0.45, 0.62), "van": (0.95, 1.35)}
WIDTH_RANGE = (1.65, 1.95)
WHEEL_DIAMETER = 0.66
SILL_HEIGHT = 0.25
BONNET_HEIGHT = 0.9
_GLASS = materials.make_paint(0.015, 0.02, 0.025)
_TYRE = materials.make_paint(0.012, 0.012, 0.012)
_STEEL = materials.make_paint(0.5, 0.5, 0.5)


@dataclass(frozen=True)
class Vehicle:
    """A car or van that follows `path` at `speed` metres per second."""

    path: Sequence[GroundPoint]
    """Waypoints. The vehicle leaves the first at `start` seconds, and stops at the last."""
    model: VehicleModel = "car"
    speed: float = 4.0
    start: float = 0.0
    facing: float = 0.0
    """Heading of a parked vehicle, in radians from the x axis."""
    headlights: bool = True

    def __post_init__(self) -> None:
        require_choice("model", self.model, LENGTH_RANGES)

    def build_instances(
        self, rng: np.random.Generator, t: FloatArray, fps: float
    ) -> list[Instance]:
        length = rng.uniform(*LENGTH_RANGES[self.model])
        cabin_height = rng.uniform(*CABIN_HEIGHT_RANGES[self.model])
        width = rng.uniform(*WIDTH_RANGE)
        is_van = self.model == "van"
        paint = materials.make_paint(*sample_log_uniform(rng, 0.04, 0.7) * rng.uniform(0.5, 1.2, 3))
        lamp_intensity = sample_log_uniform(rng, 8, 40) if self.headlights else 0.6
        cabin_front = length / 2 - (1.3 if is_van else 1.6)
        cabin_back = -length / 2 + (0 if is_van else rng.uniform(0.5, 1.2))
        cabin_length = cabin_front - cabin_back
        cabin_centre = (cabin_front + cabin_back) / 2
        cabin_width = width - 0.14
        solids = [
            make_block(
                (length - 0.3, width, BONNET_HEIGHT - SILL_HEIGHT),
                (0, 0, (BONNET_HEIGHT + SILL_HEIGHT) / 2),
                paint,
            ),
            make_block((length, width - 0.1, 0.3), (0, 0, SILL_HEIGHT + 0.2), paint),
            make_block(
                (cabin_length, cabin_width, cabin_height),
                (cabin_centre, 0, BONNET_HEIGHT + cabin_height / 2),
                paint,
            ),
            make_block((0.02, 0.5, 0.12), (length / 2, 0, 0.45), _STEEL),
        ]
        # Windscreens are boxes rotated by 45°, half embedded in the body.
        for x in (cabin_front,) if is_van else (cabin_front, cabin_back):
            glass_side = (cabin_height - 0.04) * 2**0.5
            solids.append(
                make_block(
                    (glass_side, cabin_width - 0.1, glass_side),
                    (x, 0, BONNET_HEIGHT),
                    _GLASS,
                    make_rotation(Y, np.pi / 4),
                )
            )
        for x in (
            (cabin_front - 0.5,)
            if is_van
            else (cabin_centre - cabin_length / 4, cabin_centre + cabin_length / 4)
        ):
            size = (
                0.8 if is_van else cabin_length / 2 - 0.12,
                cabin_width + 0.02,
                min(cabin_height, 0.75) - 0.15,
            )
            solids.append(make_block(size, (x, 0, BONNET_HEIGHT + 0.04 + size[2] / 2), _GLASS))
        for end_sign, side_sign in product(SIDE_SIGNS, SIDE_SIGNS):
            hub = (
                end_sign * (length / 2 - 0.85),
                side_sign * (width / 2 - 0.03),
                WHEEL_DIAMETER / 2,
            )
            lamp_colour = (
                (lamp_intensity, lamp_intensity, 0.9 * lamp_intensity)
                if end_sign > 0
                else (lamp_intensity / 4, 0.03, 0.03)
            )
            lamp_position = (end_sign * (length / 2 - 0.14), side_sign * (width / 2 - 0.26), 0.74)
            solids += [
                make_block((WHEEL_DIAMETER, 0.3, WHEEL_DIAMETER), hub, _TYRE, shape="capsule"),
                make_block((0.45, 0.33, 0.45), hub, _STEEL, shape="capsule"),
                make_block(
                    (0.14, 0.38, 0.2),
                    lamp_position,
                    materials.make_paint(*lamp_colour),
                    shape="capsule",
                ),
            ]
        solids = [replace(solid, casts_shadow=True) for solid in solids]
        trajectory = Trajectory.from_path(
            self.path, self.facing, t - self.start, self.speed, length
        )
        return [Instance(trajectory.transform_solids(solids), "vehicle")]
