"""The layout of a random room or yard: camera, walls, furniture, light and free positions."""

from collections.abc import Sequence

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.light.sensor import sample_log_uniform
from nightmoves.simulation.camera import compute_focal_length
from nightmoves.simulation.geometry import X, Y, Z
from nightmoves.simulation.scenes.scene import Light, Viewpoint
from nightmoves.simulation.scenes.scenery import FURNITURE, Block, Furniture
from nightmoves.simulation.scenes.trajectory import GroundPoint
from nightmoves.simulation.surroundings import AMBIENT_FRACTION

# Pairs are (low, high) sampling ranges. Lengths are in metres.
VERTICAL_FOV_DEGREES = (35.0, 75.0)
BEARING_RADIANS = (-0.7, 0.7)
PITCH_DEGREES = (2.0, 12.0, 62.0)
"""Minimum, mode and maximum of a triangular distribution."""
INDOOR_DISTANCE_METRES = (2.4, 6.0)
"""Distance from the camera to its target."""
OUTDOOR_DISTANCE_METRES = (3.5, 16.0)
MAX_INDOOR_CAMERA_HEIGHT = 4.0
MAX_OUTDOOR_CAMERA_HEIGHT = 9.0
INDOOR_FURNITURE_COUNT = (3, 10)
OUTDOOR_FURNITURE_COUNT = (0, 7)
INFRARED_PROBABILITY = 0.35
"""Probability that the light is at the camera, like an infrared illuminator."""

_OUTDOOR_ONLY_FURNITURE = ("bollard", "fence")
_OUTDOOR_FURNITURE = (*_OUTDOOR_ONLY_FURNITURE, "bin", "bags", "pillar", "chair")
_INDOOR_FURNITURE = tuple(name for name in FURNITURE if name not in _OUTDOOR_ONLY_FURNITURE)
_LARGE_FURNITURE = ("sofa", "bed", "shelves", "cupboard", "pillar")
_GROUND_SAMPLE_COUNT = 600
_CANDIDATE_COUNT = 40
_SHADOW_PIXELS = 256


class Site:
    """A sampled layout, with walls at y = `back_wall_y` and, indoors, at x = ±`side_wall_x`."""

    def __init__(self, rng: np.random.Generator, indoors: bool, aspect_ratio: float) -> None:
        self.rng = rng
        self.indoors = indoors
        distance = sample_log_uniform(
            rng, *(INDOOR_DISTANCE_METRES if indoors else OUTDOOR_DISTANCE_METRES)
        )
        pitch = np.radians(rng.triangular(*PITCH_DEGREES))
        height = min(
            0.9 + distance * np.sin(pitch),
            MAX_INDOOR_CAMERA_HEIGHT if indoors else MAX_OUTDOOR_CAMERA_HEIGHT,
        )
        bearing = rng.uniform(*BEARING_RADIANS)
        ground_distance = distance * np.cos(pitch)
        camera_position = (
            ground_distance * np.sin(bearing),
            -ground_distance * np.cos(bearing),
            height,
        )
        self.viewpoint = Viewpoint(
            camera_position, focal=compute_focal_length(rng.uniform(*VERTICAL_FOV_DEGREES))
        )
        self.back_wall_y = 1 + distance * rng.uniform(0.25, 1.2)
        self.side_wall_x = (
            abs(camera_position[X]) + 1 + distance * (rng.uniform(0.15, 0.8) if indoors else 1.2)
        )
        low = (0.5 - self.side_wall_x, camera_position[Y], 0.6)
        high = (self.side_wall_x - 0.5, self.back_wall_y - 0.5, 0.6)
        points = rng.uniform(low, high, (_GROUND_SAMPLE_COUNT, 3))
        pixels, depth = self.viewpoint.to_camera(1).project_points(points, 0, (aspect_ratio, 1))
        off_centre = np.abs(pixels / (aspect_ratio, 1) - 0.5).max(1)
        in_view = (depth > 1.2) & (off_centre < 0.52)
        # Rank near, central points first, because most visible ground is distant or off-centre.
        order = np.argsort(
            (rng.exponential(size=len(in_view)) * depth * (0.1 + off_centre))[in_view]
        )
        self._ground_points: FloatArray = points[in_view][order, :Z]
        self._occupied_circles = np.array([(camera_position[X], camera_position[Y], 0.4)])

    def choose_option[T](self, options: Sequence[T]) -> T:
        return options[int(self.rng.integers(len(options)))]

    def sample_free_position(
        self, radius: float, *, start: GroundPoint | None = None, far: bool = False
    ) -> GroundPoint:
        """Sample a visible position with a clearance of `radius`, or else the largest available.

        With `start`, the path from `start` must be clear too; without it, the position is marked as
        occupied. `far` selects among distant and off-centre positions.
        """
        points = (
            self._ground_points[-_CANDIDATE_COUNT:]
            if far
            else self._ground_points[:_CANDIDATE_COUNT]
        )
        points = self.rng.permutation(points)
        path_points = (
            points[None] if start is None else np.linspace(start + 0 * points, points, 8)[2:]
        )
        clearances = (
            np.linalg.norm(path_points[..., None, :] - self._occupied_circles[:, :Z], axis=-1)
            - self._occupied_circles[:, Z]
        )
        x, y = points[np.minimum(clearances.min((0, 2)), radius).argmax()].tolist()
        if start is None:
            self._occupied_circles = np.vstack([self._occupied_circles, (x, y, radius)])
        return x, y

    def sample_walls(self) -> list[Block]:
        rng = self.rng
        wall_height = 8.0 if self.indoors else self.choose_option((1.2, 2.2, 8.0, 8.0))
        walls = [
            Block((200, 200, 1), (0, 0, -0.5)),
            Block((200, 0.2, wall_height), (0, self.back_wall_y, wall_height / 2)),
        ]
        if self.indoors:
            walls += [
                Block((0.2, 40, wall_height), (x, 0, wall_height / 2))
                for x in (-self.side_wall_x, self.side_wall_x)
            ]
        # Doors, wall panels and windows.
        for _ in range(rng.integers(6) if wall_height > 2.2 else 0):
            width, height, centre_z = self.choose_option(
                ((0.9, 2.1, 1.05), (*rng.uniform(0.4, 1.4, 2), 1.7))
            )
            intensity = sample_log_uniform(rng, 1, 8)
            colour = (intensity, 0.9 * intensity, 0.7 * intensity) if rng.random() < 0.25 else None
            centre = (rng.uniform(-self.side_wall_x, self.side_wall_x), self.back_wall_y, centre_z)
            walls.append(Block((width, rng.uniform(0.24, 0.3), height), centre, colour))
        return walls

    def sample_furniture(self) -> list[Furniture]:
        pieces = []
        count = self.rng.integers(
            *(INDOOR_FURNITURE_COUNT if self.indoors else OUTDOOR_FURNITURE_COUNT)
        )
        for _ in range(count):
            name = self.choose_option(_INDOOR_FURNITURE if self.indoors else _OUTDOOR_FURNITURE)
            radius, far_probability = (0.9, 0.9) if name in _LARGE_FURNITURE else (0.4, 0.5)
            position = self.sample_free_position(radius, far=self.rng.random() < far_probability)
            facing = self.choose_option((-np.pi / 2, -np.pi / 2, 0, np.pi))
            facing += self.rng.normal(0, 0.15)
            pieces.append(Furniture(name, position, facing))
        return pieces

    def sample_light(self) -> Light:
        """Sample an overhead lamp, or an infrared illuminator at the camera."""
        x, y, z = self.viewpoint.position
        if self.rng.random() < INFRARED_PROBABILITY:
            z += 0.15
        else:
            low = (-self.side_wall_x, y, 2.4)
            high = (self.side_wall_x, self.back_wall_y / 3, 7)
            x, y, z = self.rng.uniform(low, high).tolist()
        ambient = self.rng.uniform(*AMBIENT_FRACTION)
        return Light(Viewpoint((x, y, z), focal=0.4), ambient, _SHADOW_PIXELS)
