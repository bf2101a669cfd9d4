"""A simulated fall, for tests that run the real networks."""

from functools import cache, partial

from nightmoves.simulation.scenes import (
    Perform,
    Person,
    Scene,
    Stay,
    Viewpoint,
    WalkTo,
    fall,
    render_scene,
)

FPS = 15
_FRAME_SIZE = (400, 300)
_CAMERA = Viewpoint((0.3, -4.2, 2.3), (0, 0, 0.7), 1.2)
ENTRY_SECONDS = 0.5
FALL_SECONDS = 7
"""The length of the footage. The person has landed after about four seconds."""


@cache
def render_fall():
    """Return images in which the scene is empty, and then someone walks in, falls and lies."""
    steps = [WalkTo((-0.4, 0)), Perform(partial(fall, direction="forwards"), 2), Stay(6)]
    scene = Scene([Person((-2.8, 0.6), steps, start=ENTRY_SECONDS)], FALL_SECONDS, camera=_CAMERA)
    return [frame.picture for frame in render_scene(scene, _FRAME_SIZE, FPS)]


def repeat_images(images, seconds):
    """Loop `images`, so that a still scene keeps its sensor noise."""
    return [images[index % len(images)] for index in range(round(seconds * FPS))]


def get_lying_images(seconds):
    return repeat_images(render_fall()[-FPS:], seconds)


def get_empty_images(seconds):
    return repeat_images(render_fall()[: round(ENTRY_SECONDS * FPS) - 1], seconds)
