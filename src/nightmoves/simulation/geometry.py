"""Vectors, rotations and the solids that scenes consist of, in metres and radians with z up."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from nightmoves.core.arrays import FloatArray

X, Y, Z = 0, 1, 2
type Vector3 = tuple[float, float, float]
Shape = Literal["box", "capsule"]


@dataclass(frozen=True)
class Material:
    colour: Vector3
    """RGB reflectance. Values above 1 represent a light source."""
    texture: int
    """Index into the texture bank."""
    tile_metres: float
    """Side length of one texture tile."""
    contrast: float


@dataclass(frozen=True)
class Solid:
    """A box, or a capsule along its local z axis, with a pose for each frame."""

    shape: Shape
    radii: Vector3
    """Half-extents of a box, or semi-axes of a capsule's end caps."""
    centre: FloatArray
    """(frames, 3)"""
    rotation: FloatArray
    """(frames, 3, 3), whose columns are the solid's local axes."""
    material: Material
    half_length: float = 0.0
    """Half the length of a capsule's cylindrical section."""
    casts_shadow: bool = False

    def apply_transform(
        self, rotation: FloatArray, translation: FloatArray, scale: float = 1.0
    ) -> Solid:
        """Rotate about the origin, then translate, then scale."""
        x, y, z = self.radii
        return replace(
            self,
            radii=(x * scale, y * scale, z * scale),
            half_length=self.half_length * scale,
            centre=(rotate_points(rotation, self.centre) + translation) * scale,
            rotation=rotation @ self.rotation,
        )


def make_vector(x: ArrayLike, y: ArrayLike, z: ArrayLike) -> FloatArray:
    """Broadcast scalars or per-frame arrays, and stack them to shape (..., 3)."""
    result = np.empty((*np.broadcast(x, y, z).shape, 3))
    result[..., X], result[..., Y], result[..., Z] = x, y, z
    return result


def make_rotation(axis: int, angle: ArrayLike) -> FloatArray:
    """Return (..., 3, 3) matrices that rotate anticlockwise by `angle` about `axis`."""
    first, second = (axis + 1) % 3, (axis + 2) % 3
    cos, sin = np.cos(angle), np.sin(angle)
    matrix = np.zeros((*np.shape(angle), 3, 3))
    matrix[..., axis, axis] = 1
    matrix[..., first, first] = matrix[..., second, second] = cos
    matrix[..., second, first] = sin
    matrix[..., first, second] = -sin
    return matrix


def rotate_points(matrix: FloatArray, points: ArrayLike) -> FloatArray:
    """Multiply (..., 3) `points` by the (..., 3, 3) `matrix`, with broadcasting."""
    return (matrix @ np.asarray(points)[..., None])[..., 0]


def compute_norm(vectors: FloatArray) -> FloatArray:
    """Return the (..., 1) Euclidean norms, plus an epsilon that makes division safe."""
    return np.sqrt((vectors * vectors).sum(-1, keepdims=True)) + 1e-9


def compute_perpendicular(hint: FloatArray, direction: FloatArray) -> FloatArray:
    """Return the unit vector closest to `hint` that is orthogonal to the unit `direction`."""
    rejection = hint - (hint * direction).sum(-1, keepdims=True) * direction
    return rejection / compute_norm(rejection)


def make_look_rotation(direction: FloatArray, y_hint: FloatArray) -> FloatArray:
    """Return the rotation whose z axis is `direction` and whose y axis is closest to `y_hint`."""
    z = direction / compute_norm(direction)
    y = compute_perpendicular(y_hint, z)
    x = y[..., [1, 2, 0]] * z[..., [2, 0, 1]] - y[..., [2, 0, 1]] * z[..., [1, 2, 0]]
    return np.stack([x, y, z], axis=-1)


def make_block(
    size: ArrayLike,
    centre: ArrayLike,
    material: Material,
    rotation: ArrayLike = ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    shape: Shape = "box",
    *,
    casts_shadow: bool = False,
) -> Solid:
    """Create a box of `size`, or its inscribed ellipsoid if `shape` is "capsule".

    The pose may lack the frame axis, which `Solid.apply_transform` adds by broadcasting.
    """
    x, y, z = (np.asarray(size) / 2).tolist()
    centre = np.asarray(centre, float)
    rotation = np.asarray(rotation, float)
    return Solid(shape, (x, y, z), centre, rotation, material, casts_shadow=casts_shadow)


def make_capsule(start: FloatArray, end: FloatArray, radius: float, material: Material) -> Solid:
    """Create a capsule from `start` to `end`, whose distance must be constant over the frames."""
    rotation = make_look_rotation(end - start, make_vector(0.05, 1, 0.02))
    half_length = compute_norm(end - start).flat[0] / 2
    return Solid(
        "capsule", (radius,) * 3, (start + end) / 2, rotation, material, float(half_length), True
    )


def solve_two_bone_ik(
    root: FloatArray,
    target: FloatArray,
    upper_length: float,
    lower_length: float,
    bend_hint: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    """Return the middle joint and end effector of a limb from `root` towards `target`."""
    direction = (target - root) / compute_norm(target - root)
    distance = np.clip(compute_norm(target - root), 0.1, upper_length + lower_length - 1e-3)
    axial_offset = (distance**2 + upper_length**2 - lower_length**2) / (2 * distance)
    lateral_offset = np.sqrt(np.maximum(upper_length**2 - axial_offset**2, 0))
    middle_joint = (
        root
        + axial_offset * direction
        + lateral_offset * compute_perpendicular(bend_hint, direction)
    )
    return middle_joint, root + distance * direction


def sample_smooth_noise(
    rng: np.random.Generator, t: FloatArray, std: float, frequency_hz: float
) -> FloatArray:
    """Sum four random sinusoids with mean `frequency_hz`, scaled to standard deviation `std`."""
    frequency_jitter, phase = rng.random((2, 4, 1))
    return (
        np.sin(2 * np.pi * (frequency_hz * (0.3 + 1.4 * frequency_jitter) * t + phase)).sum(0)
        * std
        / 2**0.5
    )


def apply_smoothstep(x: FloatArray) -> FloatArray:
    """Map `x` in [0, 1] to [0, 1] with zero slope at both ends."""
    return x * x * (3 - 2 * x)


def compute_smoothstep(t: FloatArray, start: float, seconds: float) -> FloatArray:
    """Return a smoothstep over `t` that rises from 0 at `start` to 1 at `start + seconds`."""
    return apply_smoothstep(np.clip((t - start) / seconds, 0, 1))
