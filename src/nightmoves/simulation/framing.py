"""Hand-held cameras with a specific framing: panning shots and close-ups.

Each sampler is a `HandheldSampler`. Pairs are (low, high) sampling ranges.
"""

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.light.sensor import sample_log_uniform
from nightmoves.simulation.body import Figure
from nightmoves.simulation.camera import (
    HANDHELD_HEIGHT_METRES,
    MIN_DISTANCE_METRES,
    VERTICAL_FOV_DEGREES,
    Camera,
    add_camera_shake,
    compute_focal_length,
)
from nightmoves.simulation.geometry import (
    X,
    Y,
    Z,
    compute_norm,
    make_rotation,
    make_vector,
    sample_smooth_noise,
)
from nightmoves.simulation.skeleton import JOINTS

DOLLY_PROBABILITY = 0.35
"""The probability that a panning camera also moves along the actor's path."""
MIN_PANNING_DISTANCE_METRES = 1.4
CLOSE_UP_PITCH_DEGREES = (-5.0, 30.0)
_WRISTS = [JOINTS.index("left_wrist"), JOINTS.index("right_wrist")]


def draw_panning_camera(
    rng: np.random.Generator,
    t: FloatArray,
    figure: Figure,
    view_metres: tuple[float, float],
    aspect_ratio: float,
) -> Camera:
    """Sample a camera that keeps the figure near the image's centre while the background moves."""
    focal_length = compute_focal_length(rng.uniform(*VERTICAL_FOV_DEGREES))
    view_height = sample_log_uniform(rng, *view_metres) / min(aspect_ratio, 1) ** 0.5
    # A quadratic fit follows the path without the gait's oscillation or a jump's vertical motion.
    basis = np.vander(t, min(3, len(t)))
    path = basis @ np.linalg.lstsq(basis, figure.hips)[0]
    head_weight = np.clip(1.2 - 0.4 * view_height, 0.1, 0.7)
    path[:, Z] = (figure.hips + (figure.head - figure.hips) * head_weight)[:, Z].mean()
    centre = path.mean(0)
    dolly_gain = rng.uniform(0.5, 1) * (rng.random() < DOLLY_PROBABILITY)
    position = centre + (path - centre) * dolly_gain
    position[:, Y] -= max(
        view_height * focal_length, MIN_PANNING_DISTANCE_METRES - (path - position)[:, Y].min()
    )
    step_motion = dolly_gain * rng.uniform(0, 0.02) * np.sin(2 * np.pi * rng.uniform(1.4, 2.1) * t)
    position[:, Z] = rng.uniform(*HANDHELD_HEIGHT_METRES) + step_motion
    # The aiming error is in image heights, so it scales with the distance.
    error_x = rng.uniform(-0.18, 0.18) + sample_smooth_noise(rng, t, rng.uniform(0.01, 0.05), 0.25)
    error = make_vector(error_x * aspect_ratio, 0, rng.uniform(-0.08, 0.08))
    target = path + error * compute_norm(path - position) / focal_length
    return _aim_camera(rng, t, position, target, focal_length)


def draw_hands_camera(
    rng: np.random.Generator,
    t: FloatArray,
    figure: Figure,
    view_metres: tuple[float, float],
    aspect_ratio: float,
) -> Camera:
    """Sample a close-up of the hands, centred nearer to the hand that moves more."""
    wrists = figure.joints[:, _WRISTS]
    motion_weights = compute_norm(wrists.std(0))[:, 0] + 0.02
    subject = np.average(wrists.mean(0), axis=0, weights=motion_weights)
    return _draw_close_up_camera(rng, t, subject, view_metres, aspect_ratio)


def draw_upper_body_camera(
    rng: np.random.Generator,
    t: FloatArray,
    figure: Figure,
    view_metres: tuple[float, float],
    aspect_ratio: float,
) -> Camera:
    """Sample a close-up of the head and chest, offset towards the higher hand."""
    wrists = figure.joints[:, _WRISTS].mean(0)
    subject = 0.75 * figure.head.mean(0) + 0.25 * wrists[wrists[:, Z].argmax()]
    subject[Z] = figure.head[:, Z].mean() - rng.uniform(0.05, 0.2)
    return _draw_close_up_camera(rng, t, subject, view_metres, aspect_ratio)


def _draw_close_up_camera(
    rng: np.random.Generator,
    t: FloatArray,
    subject: FloatArray,
    view_metres: tuple[float, float],
    aspect_ratio: float,
) -> Camera:
    """Sample a camera that aims near the fixed (3,) point `subject`."""
    view_height = sample_log_uniform(rng, *view_metres) / min(aspect_ratio, 1) ** 0.5
    focal_length = compute_focal_length(rng.uniform(*VERTICAL_FOV_DEGREES))
    distance = max(view_height * focal_length, MIN_DISTANCE_METRES)
    pitch = np.radians(rng.uniform(*CLOSE_UP_PITCH_DEGREES))
    target = subject + make_vector(0 * t, 0, rng.uniform(-0.1, 0.1) * view_height)
    target[:, X] += rng.uniform(-0.15, 0.15) * view_height * aspect_ratio
    position = target + make_vector(0, -np.cos(pitch), np.sin(pitch)) * distance
    return _aim_camera(rng, t, position, target, distance / view_height)


def _aim_camera(
    rng: np.random.Generator,
    t: FloatArray,
    position: FloatArray,
    target: FloatArray,
    focal_length: float,
) -> Camera:
    """Create a camera at `position` that looks at `target`, with random roll and shake."""
    roll = make_rotation(Z, rng.normal(0, 0.04))
    rotation = Camera.from_target(position, target, focal_length).rotation @ roll
    return add_camera_shake(rng, t, Camera(position, rotation, focal_length))
