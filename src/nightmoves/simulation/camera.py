"""The pinhole camera, and random hand-held and mounted camera trajectories."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.light.sensor import sample_log_uniform
from nightmoves.simulation.body import Figure
from nightmoves.simulation.geometry import (
    X,
    Y,
    Z,
    compute_norm,
    make_look_rotation,
    make_rotation,
    make_vector,
    sample_smooth_noise,
)

# Pairs are (low, high) sampling ranges. FOV is the vertical field of view.
VERTICAL_FOV_DEGREES = (34.0, 62.0)
HANDHELD_HEIGHT_METRES = (0.7, 1.7)
MOUNTED_HEIGHT_METRES = (2.2, 4.0)
SHAKE_RADIANS = (0.0006, 0.014)
"""Standard deviation of hand-held camera shake."""
SHAKE_PROBABILITY = 0.8
DOORWAY_FOV_DEGREES = (32.0, 60.0)
DOORWAY_HEIGHT_METRES = (1.9, 3.0)
MIN_DISTANCE_METRES = 0.85
"""Minimum distance along y from a hand-held camera to the actor."""
CROP_FOV_DEGREES = (12.0, 55.0)
CROP_HEIGHT_METRES = (1.7, 3.4)
"""Vertical extent of a mounted camera's image at the actor's distance."""
MOUNTED_PITCH_DEGREES = (5.0, 50.0)


@dataclass(frozen=True)
class Camera:
    """A pinhole camera with a pose for each frame."""

    position: FloatArray
    """(frames, 3)"""
    rotation: FloatArray
    """(frames, 3, 3), whose columns are the image's right, down and forward axes."""
    focal_length: float
    """In image heights."""

    @classmethod
    def from_target(cls, position: FloatArray, target: FloatArray, focal_length: float) -> Camera:
        """Create an upright camera at `position` that looks at `target`."""
        position, target = np.broadcast_arrays(position, target)
        return cls(
            position, make_look_rotation(target - position, make_vector(0, 0, -1)), focal_length
        )

    def project_points(
        self, points: FloatArray, frame_index: int, size: Sequence[float]
    ) -> tuple[FloatArray, FloatArray]:
        """Project (n, 3) world points to (n, 2) pixel coordinates and (n,) depths."""
        camera_points = (points - self.position[frame_index]) @ self.rotation[frame_index]
        pixels = (
            camera_points[:, :Z]
            / np.maximum(camera_points[:, Z:], 1e-4)
            * self.focal_length
            * size[1]
        )
        return pixels + np.array(size) / 2, camera_points[:, Z]


type CameraSampler = Callable[[np.random.Generator, Figure, float], Camera]
"""Samples a static camera, given a generator, the figure and the image's aspect ratio."""
type HandheldSampler = Callable[
    [np.random.Generator, FloatArray, Figure, tuple[float, float], float], Camera
]
"""Samples a hand-held camera, given the arguments of `draw_handheld_camera`."""


def compute_focal_length[Angle: (float, FloatArray)](fov_degrees: Angle) -> Angle:
    """Convert a vertical field of view to a focal length in image heights."""
    return 0.5 / np.tan(np.radians(fov_degrees) / 2)


def draw_handheld_camera(
    rng: np.random.Generator,
    t: FloatArray,
    figure: Figure,
    view_metres: tuple[float, float],
    aspect_ratio: float,
) -> Camera:
    """Sample a camera on the figure's negative y side, with optional panning and shake.

    `view_metres` is the range of the image's vertical extent at the figure's distance.
    """
    focal_length = compute_focal_length(rng.uniform(*VERTICAL_FOV_DEGREES))
    view_height = sample_log_uniform(rng, *view_metres) / min(aspect_ratio, 1) ** 0.5
    # Aim at the upper body in close views, and at the hips in wide views.
    head_weight = np.clip(1.35 - 0.65 * view_height, 0, 0.75) + rng.normal(0, 0.12)
    subject = figure.hips + (figure.head - figure.hips) * head_weight
    subject_centre = subject.mean(0)
    displacement = subject[-1] - subject[0]
    is_moving = float(compute_norm(displacement[:2])[0]) > 1.0

    mounted = view_height > 2.2 and rng.random() < 0.15
    position = make_vector(
        0 * t + subject_centre[X], subject_centre[Y] - view_height * focal_length, 0
    )
    position[:, Z] = rng.uniform(*(MOUNTED_HEIGHT_METRES if mounted else HANDHELD_HEIGHT_METRES))
    if not mounted and rng.random() < (0.3 if is_moving else 0.06):
        position += _sample_operator_path(rng, t, displacement)
    position[:, Y] -= max(0, MIN_DISTANCE_METRES - (figure.hips - position)[:, Y].min())

    offset = make_vector(rng.normal(0, 0.15 * aspect_ratio), 0, rng.normal(0, 0.09)) * view_height
    head_room = rng.uniform(0.25, 0.47) * view_height
    offset[Z] = max(offset[Z], figure.head[:, Z].mean() - head_room - subject_centre[Z])
    screen_x = (
        (subject - subject_centre - offset)[:, X]
        / (subject - position)[:, Y]
        * focal_length
        / aspect_ratio
    )
    leaves_view = np.mean(np.abs(screen_x) > 0.5) > 0.3
    target = np.broadcast_to(subject_centre + offset, subject.shape)
    if leaves_view or (not mounted and rng.random() < 0.3):
        pan_gain = rng.uniform(0.75 if leaves_view else 0.3, 1)
        tracking_gain = make_vector(pan_gain, pan_gain, rng.uniform(0, 0.8))
        smoothed_path = _smooth_path(subject, t, rng.uniform(0.15, 0.5))
        target = subject_centre + (smoothed_path - subject_centre) * tracking_gain
        target += offset * (0.6 if leaves_view else 1)

    roll = make_rotation(Z, rng.normal(0, 0.04))
    rotation = Camera.from_target(position, target, focal_length).rotation @ roll
    camera = Camera(position, rotation, focal_length)
    return camera if mounted else add_camera_shake(rng, t, camera)


def add_camera_shake(rng: np.random.Generator, t: FloatArray, camera: Camera) -> Camera:
    """Return `camera` with hand-held drift and tremor, with `SHAKE_PROBABILITY`."""
    if rng.random() >= SHAKE_PROBABILITY:
        return camera
    shake_amplitude = sample_log_uniform(rng, *SHAKE_RADIANS)
    rotation = camera.rotation
    for axis in (X, Y, Z):
        drift = sample_smooth_noise(rng, t, shake_amplitude, 0.45)
        tremor = sample_smooth_noise(rng, t, shake_amplitude / 5, 2.5)
        rotation = rotation @ make_rotation(axis, drift + tremor)
    offset = np.stack([sample_smooth_noise(rng, t, shake_amplitude, 0.4) for _ in range(3)], -1)
    return Camera(camera.position + offset, rotation, camera.focal_length)


def draw_mounted_camera(rng: np.random.Generator, figure: Figure, aspect_ratio: float) -> Camera:
    """Sample a static, elevated camera whose framing matches the crops of `scan`."""
    focal_length = compute_focal_length(sample_log_uniform(rng, *CROP_FOV_DEGREES))
    path_extent = np.ptp(figure.hips, axis=0)
    view_height = max(
        sample_log_uniform(rng, *CROP_HEIGHT_METRES),
        (path_extent[X] + 0.8) / aspect_ratio * rng.uniform(0.55, 1.2),
    )
    view_height = max(view_height, figure.vehicle_length * rng.uniform(0.9, 2.5))
    pitch = np.radians(rng.uniform(*MOUNTED_PITCH_DEGREES))
    target = figure.hips[rng.integers(len(figure.hips))] * 0.6 + figure.hips.mean(0) * 0.4
    target = target + make_vector(rng.normal(0, 0.08), 0, rng.normal(0, 0.05)) * view_height
    position = target + make_vector(0, -np.cos(pitch), np.sin(pitch)) * view_height * focal_length
    return Camera.from_target(position + 0 * figure.hips, target, focal_length)


def draw_doorway_camera(rng: np.random.Generator, figure: Figure, aspect_ratio: float) -> Camera:
    """Sample a static camera above the path's near end, which is at the image's bottom edge."""
    focal_length = compute_focal_length(rng.uniform(*DOORWAY_FOV_DEGREES))
    near, far = figure.hips[figure.hips[:, Y].argsort()[[0, -1]]]
    setback = max(rng.uniform(0.5, 1.6), 2.2 - (far - near)[Y])
    position = make_vector(
        near[X] + rng.normal(0, 0.3), near[Y] - setback, rng.uniform(*DOORWAY_HEIGHT_METRES)
    )
    target = far + make_vector(rng.normal(0, 0.2 * aspect_ratio), rng.uniform(-0.5, 0.6), 0)
    return Camera.from_target(position + 0 * figure.hips, target, focal_length)


def draw_overhead_camera(rng: np.random.Generator, figure: Figure, aspect_ratio: float) -> Camera:
    """Sample a static camera pitched steeply down, so that a vehicle fills most of the image."""
    focal_length = compute_focal_length(rng.uniform(*VERTICAL_FOV_DEGREES))
    distance = figure.vehicle_length * sample_log_uniform(rng, 0.5, 1.7) * focal_length + 1
    pitch = np.radians(rng.uniform(45, 87))
    path_point = figure.hips[rng.integers(len(figure.hips))]
    target = path_point + rng.normal(0, 0.8, 3) * (aspect_ratio, 1, 0)
    position = target + make_vector(0, -np.cos(pitch), np.sin(pitch)) * distance
    return Camera.from_target(position + 0 * figure.hips, target, focal_length)


def _sample_operator_path(
    rng: np.random.Generator, t: FloatArray, actor_displacement: FloatArray
) -> FloatArray:
    """Sample the (frames, 3) offsets of a camera carried roughly parallel to the actor."""
    displacement = actor_displacement * rng.uniform(0.2, 1.0) + rng.normal(0, 0.25, 3)
    path = (t / t[-1] - 0.5)[:, None] * displacement * (1, 1, 0)
    path[:, Z] += rng.uniform(0, 0.015) * np.sin(2 * np.pi * rng.uniform(1.4, 2.1) * t)
    return path


def _smooth_path(path: FloatArray, t: FloatArray, seconds: float) -> FloatArray:
    """Apply a Gaussian filter with a sigma of `seconds` and a delay of half of that."""
    weights = np.exp(-0.5 * ((t[:, None] - seconds / 2 - t) / seconds) ** 2)
    return weights @ path / weights.sum(1, keepdims=True)
