"""Single-action clips whose actor, background, camera and sensor derive from one seed."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, repeat

import numpy as np

from nightmoves.core.arrays import UInt8Array
from nightmoves.core.geometry import Size
from nightmoves.light.sensor import Sensor, SensorSimulator
from nightmoves.simulation.actions import Action
from nightmoves.simulation.actor import Actor
from nightmoves.simulation.body import build_figure
from nightmoves.simulation.ground_truth import SceneFrame, capture_frames
from nightmoves.simulation.render import render_world
from nightmoves.simulation.surroundings import build_world

_MIN_WHITE_LEVEL = 5
"""Lower bound on the sensor's `white_level` in a `dim` clip."""


@dataclass(frozen=True)
class ClipSpec:
    """The parameters that determine one clip. Rendering is deterministic."""

    action: Action
    seed: int
    index: int
    mounted: bool = False
    """Use the action's static camera, and pad both ends with repeated frames."""
    dim: bool = False
    """Divide the sensor's `white_level` by 3."""

    def create_rng(self, stream_name: str) -> np.random.Generator:
        """Create an independent random stream, so that sensor noise does not alter the scene."""
        stream_keys = [zlib.crc32(name.encode()) for name in (self.action.label, stream_name)]
        stream_keys += [1] * self.mounted
        return np.random.default_rng([self.seed, self.index, *stream_keys])

    def render_images(
        self, size: Size, fps: float, *, colour: bool = True, daylight: bool = False
    ) -> Iterator[UInt8Array]:
        """Yield the clip's uint8 images, without ground truth."""
        return (frame.picture for frame in self.frames(size, fps, colour=colour, daylight=daylight))

    def frames(
        self, size: Size, fps: float, *, colour: bool = True, daylight: bool = False
    ) -> Iterator[SceneFrame]:
        """Yield the clip's frames with their ground truth."""
        rng = self.create_rng("scene")
        t = np.arange(max(2, round(rng.uniform(*self.action.seconds) * fps))) / fps
        actor = Actor(t, rng)
        self.action.perform(actor)
        figure = build_figure(actor)
        if self.mounted:
            camera = self.action.mount(rng, figure, size[0] / size[1])
        else:
            camera = self.action.handheld(
                rng, t, figure, self.action.view_metres, size[0] / size[1]
            )
        world = build_world(rng, t, figure, camera)
        repeat_counts = np.ones(len(t), int)
        if self.mounted:
            repeat_counts[[0, -1]] += np.rint(
                np.maximum(rng.uniform(-0.3, 0.5, 2), 0) * fps
            ).astype(int)
        renderings = chain.from_iterable(
            map(repeat, render_world(world, size, colour=colour), repeat_counts, strict=True)
        )
        times = np.arange(repeat_counts.sum()) / fps
        return capture_frames(
            world, renderings, times, None if daylight else self._create_sensor_simulator()
        )

    def _create_sensor_simulator(self) -> SensorSimulator:
        rng = self.create_rng("sensor")
        sensor = Sensor.from_rng(rng)
        if self.dim:
            sensor = replace(sensor, white_level=max(sensor.white_level / 3, _MIN_WHITE_LEVEL))
        return SensorSimulator(sensor, rng)
