"""Geometric augmentation by random homographies."""

import math

import cv2
import numpy as np

from nightmoves.core.arrays import Array, FloatArray, UInt8Array
from nightmoves.core.geometry import Size

_OUTLINE_ANGLES = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_UNIT_CIRCLE = np.stack([np.cos(_OUTLINE_ANGLES), np.sin(_OUTLINE_ANGLES)], 1)
_OUTLINE = np.sign(_UNIT_CIRCLE) * np.abs(_UNIT_CIRCLE) ** 0.8
"""A superellipse in the unit box. People rarely fill the corners, so it warps to a tighter box."""


def sample_homography(
    rng: np.random.Generator, centre: FloatArray, radius: float, lying_probability: float
) -> FloatArray:
    """Sample a homography that maps `centre` to the origin, with perspective scaled to `radius`.

    `lying_probability` is the probability of a rotation by about ±90°.
    """
    if rng.random() < lying_probability:
        degrees: float = rng.choice([-90, 90]) + rng.normal(0, 15 if rng.random() < 0.55 else 55)
    else:
        degrees = rng.normal(0, rng.choice([0, 5, 18], p=[0.4, 0.4, 0.2]))
    cos = math.cos(math.radians(degrees))
    sin = math.sin(math.radians(degrees))
    mirror = rng.choice([-1, 1])
    stretch = math.exp(rng.normal(0, 0.1))
    keystone = 0.0
    shear = 0.0
    # Simulate an elevated camera: foreshortening and keystone distortion.
    if rng.random() < 0.3:
        stretch = rng.uniform(0.65, 1)
        keystone = rng.uniform(0, 0.25) / radius
        shear = rng.normal(0, 0.12)
    camera = np.array([[mirror, shear, 0], [0, stretch, 0], [0, keystone, 1]])
    return (
        np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]) @ camera @ make_scale_shift(1, -centre)
    )


def make_scale_shift(scale: float, shift: Array | tuple[float, float] = (0, 0)) -> FloatArray:
    """Return the homography that scales by `scale` and then translates by `shift`."""
    return np.array([[scale, 0, shift[0]], [0, scale, shift[1]], [0, 0, 1]])


def is_reflection(homography: FloatArray) -> bool:
    return bool(np.linalg.det(homography) < 0)


def warp_points(points: FloatArray, homography: FloatArray) -> FloatArray:
    projected = points @ homography[:, :2].T + homography[:, 2]
    return projected[..., :2] / np.maximum(projected[..., 2:], 0.05)


def warp_boxes(xyxy: FloatArray, homography: FloatArray) -> FloatArray:
    top_left = xyxy[:, None, :2]
    bottom_right = xyxy[:, None, 2:]
    outline = warp_points(
        (top_left + bottom_right + (bottom_right - top_left) * _OUTLINE) / 2, homography
    )
    return np.hstack([outline.min(1), outline.max(1)])


def warp_image(
    image: UInt8Array, homography: FloatArray, scale: float, size: Size, fill: int
) -> UInt8Array:
    """Warp `image` to `size`, downsampling it first if the magnification `scale` would alias."""
    source: Array = image
    while scale < 0.55:
        source = cv2.resize(source, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        homography = homography @ make_scale_shift(2)
        scale = scale * 2
    # These coordinates have their origin at a pixel's corner, and OpenCV's at its centre.
    centred = make_scale_shift(1, (-0.5, -0.5)) @ homography @ make_scale_shift(1, (0.5, 0.5))
    warped: Array = cv2.warpPerspective(source, centred, size, borderValue=(fill,))
    return warped
