"""Scene descriptions, and `render_scene`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.core.errors import UsageError
from nightmoves.core.geometry import Size
from nightmoves.light.sensor import Sensor, SensorSimulator
from nightmoves.simulation.camera import Camera
from nightmoves.simulation.geometry import Vector3
from nightmoves.simulation.ground_truth import SceneFrame, capture_frames
from nightmoves.simulation.render import render_world
from nightmoves.simulation.scenes.scenery import YARD
from nightmoves.simulation.world import COARSE_SHADOW_PIXELS, Instance, World

NIGHT_SENSOR = Sensor(
    white_level=45,
    white_electrons=900,
    read_electrons=1.5,
    black_level=3,
    smoothing_pixels=0.7,
    shutter_trail=0.1,
    colour_gains=(0.95, 1.0, 1.1),
)


class SceneElement(Protocol):
    def build_instances(
        self, rng: np.random.Generator, t: FloatArray, fps: float
    ) -> list[Instance]:
        """Build the instances at times `t`. The draws from `rng` must not depend on `t`."""


@dataclass(frozen=True)
class Viewpoint:
    """A static camera at `position` that looks at `target`."""

    position: Vector3 = (0, -9.0, 3.5)
    target: Vector3 = (0, 0, 0.9)
    focal: float = 1.3
    """Focal length in image heights."""

    def to_camera(self, frame_count: int) -> Camera:
        position = np.tile(np.array(self.position, float), (frame_count, 1))
        return Camera.from_target(position, np.array(self.target, float), self.focal)


@dataclass(frozen=True)
class Light:
    lamp: Viewpoint = Viewpoint((-3, -5, 6), focal=0.6)
    """A point light that illuminates all solids, and casts shadows within its field of view."""
    ambient: float = 0.45
    """The fraction of the illumination that is non-directional."""
    shadow_pixels: int = COARSE_SHADOW_PIXELS
    """Side length of the shadow map."""


@dataclass(frozen=True)
class Scene:
    """A scene in metres. For the default camera, x points right, y away from it, and z up."""

    subjects: Sequence[SceneElement]
    """People, animals, vehicles and plants. Their IDs count from 1, in this order."""
    seconds: float
    scenery: Sequence[SceneElement] = YARD
    camera: Viewpoint = Viewpoint()
    light: Light = Light()
    sensor: Sensor = NIGHT_SENSOR
    seed: int = 0
    """Seeds all unspecified properties, such as clothes, textures and sensor noise."""


def render_scene(
    scene: Scene,
    size: Size,
    fps: float = 15,
    *,
    colour: bool = True,
    daylight: bool = False,
    times: Sequence[float] | None = None,
) -> Iterator[SceneFrame]:
    """Yield every frame of `scene`, or only the frames at `times`, in seconds."""
    if fps <= 0 or min(size) < 1:
        raise UsageError(f"fps and both sides of size must be above 0, got fps={fps}, size={size}")
    rng = np.random.default_rng(scene.seed)
    frame_times = np.arange(max(1, round(scene.seconds * fps))) / fps
    t = frame_times if times is None else np.array(times, float)
    elements = (*scene.scenery, *scene.subjects)
    light = scene.light
    world = World(
        [instance for element in elements for instance in element.build_instances(rng, t, fps)],
        scene.camera.to_camera(len(t)),
        light.lamp.to_camera(len(t)),
        light.ambient,
        np.ones_like(t),
        light.shadow_pixels,
    )
    sensor_simulator = None if daylight else SensorSimulator(scene.sensor, rng)
    return capture_frames(world, render_world(world, size, colour=colour), t, sensor_simulator)
