"""Sizes and rectangles."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from nightmoves.core.arrays import Array, FloatArray

type Size = tuple[int, int]
"""Width and height in pixels."""


class Box(NamedTuple):
    """A rectangle in displayed pixels."""

    x: int
    y: int
    width: int
    height: int

    def crop_image(self, image: Array) -> Array:
        return image[self.y : self.y + self.height, self.x : self.x + self.width]

    def compute_gap(self, other: Box) -> int:
        """Return the larger of the x and y gaps in pixels, which is negative on overlap."""
        horizontal_gap = max(self.x - other.x - other.width, other.x - self.x - self.width)
        return max(horizontal_gap, self.y - other.y - other.height, other.y - self.y - self.height)

    @property
    def xyxy(self) -> tuple[int, int, int, int]:
        return self.x, self.y, self.x + self.width, self.y + self.height

    @property
    def longer_side(self) -> int:
        return max(self.width, self.height)

    def compute_overlap_fraction(self, other: Box) -> float:
        """Return the fraction of this box's area that lies inside `other`."""
        left, top = max(self.x, other.x), max(self.y, other.y)
        right, bottom = map(min, self.xyxy[2:], other.xyxy[2:], strict=True)
        return max(right - left, 0) * max(bottom - top, 0) / max(self.width * self.height, 1)

    @classmethod
    def from_clipped_xyxy(cls, xyxy: Iterable[float], size: Size) -> Box:
        """Round `xyxy` and clip it to a frame of `size`, keeping at least one pixel."""
        left, top, right, bottom = map(round, xyxy)
        x, y = min(max(left, 0), size[0] - 1), min(max(top, 0), size[1] - 1)
        return cls(x, y, max(min(right, size[0]) - x, 1), max(min(bottom, size[1]) - y, 1))

    @classmethod
    def from_union(cls, boxes: Iterable[Box]) -> Box:
        lefts, tops, rights, bottoms = zip(*(box.xyxy for box in boxes), strict=True)
        return cls(min(lefts), min(tops), max(rights) - min(lefts), max(bottoms) - min(tops))


class Region(NamedTuple):
    """A rectangle in normalised coordinates; by default the whole frame."""

    left: float = 0.0
    top: float = 0.0
    width: float = 1.0
    height: float = 1.0

    @classmethod
    def from_box(cls, box: Box, size: Size) -> Region:
        return cls(*(value / extent for value, extent in zip(box, size * 2, strict=True)))


def compute_box_area(xyxy: FloatArray) -> FloatArray:
    """Return the areas (...) of boxes (..., 4) given as left, top, right and bottom."""
    return (xyxy[..., 2:] - xyxy[..., :2]).clip(0).prod(-1)


def compute_box_intersection(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the pairwise intersection areas (n, m) of xyxy boxes (n, 4) and (m, 4)."""
    top_left = np.maximum(first[:, None, :2], second[:, :2])
    return (np.minimum(first[:, None, 2:], second[:, 2:]) - top_left).clip(0).prod(-1)


def compute_box_iou(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the pairwise intersection over union (n, m) of xyxy boxes (n, 4) and (m, 4)."""
    intersection = compute_box_intersection(first, second)
    return intersection / (
        compute_box_area(first)[:, None] + compute_box_area(second) - intersection + 1e-9
    )
