"""Ground trajectories of scene elements: stationary, or along a polyline."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.simulation.geometry import Solid, X, Y, Z, make_rotation, make_vector

type GroundPoint = tuple[float, float]
"""x and y on the ground plane, in metres."""


@dataclass(frozen=True)
class Trajectory:
    """An object's position and heading at each frame."""

    position: FloatArray
    """(frames, 3)"""
    heading: FloatArray
    """(frames,): radians from the x axis."""
    distance: FloatArray
    """(frames,): metres travelled since the start."""
    speed_fraction: FloatArray
    """(frames,): from 0 at rest to 1 at full speed."""

    @classmethod
    def from_position(cls, position: GroundPoint, facing: float, t: FloatArray) -> Trajectory:
        return cls(make_vector(*position, 0 * t), facing + 0 * t, 0 * t, 0 * t)

    @classmethod
    def from_path(
        cls,
        path: Sequence[GroundPoint],
        facing: float,
        t: FloatArray,
        speed: float,
        body_length: float,
    ) -> Trajectory:
        """Follow `path` at `speed` metres per second, starting at `t` = 0.

        The heading is that of a chord of `body_length` metres, which smooths it at the corners.
        """
        points = np.array(path, float)
        cumulative_distances = np.append(0, np.hypot(*np.diff(points, axis=0).T).cumsum())
        if not cumulative_distances[-1] or not speed:
            return cls.from_position(path[0], facing, t)

        def interpolate_position(distances: FloatArray) -> FloatArray:
            x, y = (
                np.interp(distances, cumulative_distances, coordinate) for coordinate in points.T
            )
            return make_vector(x, y, 0)

        distance = np.clip(speed * t, 0, cumulative_distances[-1])
        front = interpolate_position(distance + body_length / 2)
        rear = interpolate_position(distance - body_length / 2)
        direction = front - rear
        speed_fraction = np.minimum(
            np.minimum(distance, cumulative_distances[-1] - distance) / (0.3 * body_length), 1
        )
        return cls(
            interpolate_position(distance),
            np.arctan2(direction[:, Y], direction[:, X]),
            distance,
            speed_fraction,
        )

    def transform_solids(self, solids: Iterable[Solid], scale: float = 1.0) -> list[Solid]:
        """Transform `solids` from model coordinates (x forward) to world coordinates."""
        rotation = make_rotation(Z, self.heading)
        translation = self.position / scale
        return [solid.apply_transform(rotation, translation, scale) for solid in solids]
