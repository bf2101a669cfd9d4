"""Random backgrounds, lighting and exposure changes for single-action clips."""

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.light.sensor import sample_log_uniform
from nightmoves.simulation import materials
from nightmoves.simulation.body import Figure
from nightmoves.simulation.camera import Camera
from nightmoves.simulation.geometry import (
    Material,
    Solid,
    X,
    Y,
    Z,
    compute_smoothstep,
    make_rotation,
    make_vector,
    sample_smooth_noise,
)
from nightmoves.simulation.world import Instance, World

# (low, high) sampling ranges.
BACK_WALL_METRES = (0.6, 14.0)
"""Distance of the back wall behind the actor's path."""
CLUTTER_BOX_COUNT = (0, 12)
AMBIENT_FRACTION = (0.12, 0.8)
FLICKER_AMPLITUDE = (0.01, 0.12)
EXPOSURE_STEP = (0.6, 1.7)
"""Gain of a sudden exposure change."""


def build_world(rng: np.random.Generator, t: FloatArray, figure: Figure, camera: Camera) -> World:
    """Add a random background, light and exposure curve to `figure` and `camera`."""
    subject_centre = figure.hips.mean(0)
    bearing = rng.normal(-np.pi / 2, 1.1)
    distance = rng.uniform(3, 10)
    lamp_position = (
        subject_centre
        + make_vector(np.cos(bearing), np.sin(bearing), rng.uniform(0.05, 0.7)) * distance
    )
    person_instances = [Instance(figure.body, "person", figure.joints)] if figure.body else []
    props = Instance(figure.props, "vehicle" if figure.vehicle_length else None)
    return World(
        instances=[*person_instances, props, Instance(_sample_background(rng, figure, camera))],
        camera=camera,
        lamp=Camera.from_target(lamp_position, figure.hips, focal_length=distance / 3),
        ambient=rng.uniform(*AMBIENT_FRACTION),
        exposure=_sample_exposure(rng, t),
    )


def _sample_exposure(rng: np.random.Generator, t: FloatArray) -> FloatArray:
    """Sample a per-frame gain with optional flicker and an optional step."""
    exposure = np.ones_like(t)
    if rng.random() < 0.15:
        exposure += sample_smooth_noise(
            rng, t, sample_log_uniform(rng, *FLICKER_AMPLITUDE), rng.uniform(1, 7)
        )
    if rng.random() < 0.2:
        step = compute_smoothstep(t, rng.uniform(0, t[-1]), sample_log_uniform(rng, 0.03, 1.2))
        exposure *= sample_log_uniform(rng, *EXPOSURE_STEP) ** step
    return exposure


def _sample_background(rng: np.random.Generator, figure: Figure, camera: Camera) -> list[Solid]:
    frame_count = len(figure.hips)
    occupied_points = np.concatenate([figure.hips, camera.position])
    low, high = occupied_points.min(0), occupied_points.max(0)
    subject_centre = figure.hips.mean(0)
    camera_centre = camera.position.mean(0)
    solids: list[Solid] = []

    def add_box(centre: FloatArray, size: FloatArray, material: Material, yaw: float = 0.0) -> None:
        x, y, z = (size / 2).tolist()
        rotation = np.broadcast_to(make_rotation(Z, yaw), (frame_count, 3, 3))
        solids.append(
            Solid("box", (x, y, z), np.broadcast_to(centre, (frame_count, 3)), rotation, material)
        )

    add_box(
        make_vector(0, 0, -0.5),
        make_vector(120, 120, 1),
        materials.sample_masonry(rng),
        rng.uniform(0, np.pi),
    )
    back_wall_y = high[Y] + sample_log_uniform(rng, *BACK_WALL_METRES)
    height = rng.choice([1.2, 3.0, 12.0, 12.0])
    wall_yaw = np.clip(rng.normal(0, 0.25), *np.array([-1, 1]) * 0.4 / (high[X] - low[X] + 0.5))
    add_box(
        make_vector(subject_centre[X], back_wall_y + 0.3, height / 2),
        make_vector(80, 0.3, height),
        materials.sample_masonry(rng),
        wall_yaw,
    )
    for edge, sign in ((low[X], -1), (high[X], 1)):
        if rng.random() < 0.3:  # side wall or parapet
            height = rng.choice([1.1, 3.0, 8.0])
            centre = make_vector(edge + sign * rng.uniform(0.7, 2.5), 0, height / 2)
            add_box(centre, make_vector(0.2, 60, height), materials.sample_masonry(rng))

    def sample_position(y: float) -> FloatArray:
        return make_vector(subject_centre[X] + rng.normal(0, 0.5) * (y - camera_centre[Y]), y, 0)

    for _ in range(rng.integers(*CLUTTER_BOX_COUNT)):
        size = make_vector(
            sample_log_uniform(rng, 0.1, 1.6),
            rng.uniform(0.1, 0.7),
            sample_log_uniform(rng, 0.4, 3),
        )
        centre = sample_position(rng.uniform(figure.hips[:, Y].min(), back_wall_y))
        centre[Z] = size[Z] / 2
        clearance = np.hypot(*(figure.hips - centre)[:, :2].T).min() - size[X] / 2
        if clearance > 0.6:
            add_box(centre, size, materials.sample_masonry(rng), rng.normal(0, 0.4))
    # Lamps and lit windows.
    for _ in range(rng.integers(1, 5) if rng.random() < 0.45 else 0):
        size = make_vector(
            sample_log_uniform(rng, 0.08, 1.5), 0.1, sample_log_uniform(rng, 0.08, 0.8)
        )
        add_box(
            sample_position(back_wall_y - 0.1) + make_vector(0, 0, rng.uniform(1.3, 4)),
            size,
            materials.sample_lamp(rng),
        )
    # A foreground box that occludes the legs.
    if rng.random() < 0.15 and figure.hips[:, Y].min() - camera_centre[Y] > 1.6:
        size = make_vector(rng.uniform(0.5, 2.5), 0.4, rng.uniform(0.4, 0.8))
        centre = sample_position(float(figure.hips[:, Y].min()) - 0.7)
        centre[Z] = size[Z] / 2
        add_box(centre, size, materials.sample_masonry(rng))
    return solids
