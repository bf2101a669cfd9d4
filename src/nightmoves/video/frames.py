"""Frames, whose pixels are converted on demand, and resizing and conversion of images."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from nightmoves.core.arrays import Array, FloatArray, UInt8Array
from nightmoves.core.errors import UsageError
from nightmoves.core.geometry import Box, Size
from nightmoves.video.source import check_fps

LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)
_TICK_TOLERANCE = 0.25  # of a tick; it absorbs rounded timestamps
_ASPECT_TOLERANCE = 0.02  # a smaller difference in aspect ratio is stretched, not letterboxed
_UINT16_PER_UINT8 = 257


class Frame(Protocol):
    @property
    def time(self) -> float:
        """Seconds since the first frame."""

    @property
    def size(self) -> Size:
        """The displayed size: upright, with square pixels."""

    def rgb(self) -> UInt8Array:
        """The image as (height, width, 3)."""

    def luma(self, size: Size, box: Box | None = None) -> FloatArray:
        """Brightness of the frame or a part of it, from 0 to 255, averaged to `size`, unrounded."""

    def copy_for_buffering(self) -> Frame:
        """The same frame, in a form that is safe and cheap to hold for a few seconds."""


def get_tick_index(time: float, rate: float) -> int:
    """The index of the interval of 1 / `rate` seconds that contains `time`."""
    return math.floor(time * rate + _TICK_TOLERANCE)


def resize_image(image: Array, size: Size) -> Array:
    """Average when shrinking, interpolate when enlarging."""
    height, width = image.shape[:2]
    if (width, height) == size:
        return image
    shrinks = size[0] <= width and size[1] <= height
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def resize_to_float(levels: Array, size: Size) -> FloatArray:
    """Like `resize_image`, in float32. Summing whole rows first is two or three times as fast."""
    count, (rows, remainder) = size[1], divmod(len(levels), size[1])
    if levels.dtype != np.uint8 or rows < (3 if remainder else 2) or levels.shape[1] < size[0]:
        return resize_image(levels.astype(np.float32), size)
    starts, fractions = np.divmod(np.arange(count + 1) * len(levels), count)
    sums: Array = np.zeros((count, *levels.shape[1:]), np.float32)
    for row in range(rows):
        cv2.accumulate(levels[starts[:-1] + row] if remainder else levels[row::rows], sums)
    if remainder:  # some sums take one row more, and each shares its last row with the next
        longer = np.flatnonzero(np.diff(starts) > rows)
        sums[longer] += levels[starts[longer] + rows]
        shared = (levels[starts[1:-1]].T * (fractions[1:-1] / count).astype(np.float32)).T
        sums[:-1] += shared
        sums[1:] -= shared
    return resize_image(sums, size) / (len(levels) / count)


def sample_frames(frames: Iterable[Frame], rate: float) -> Iterator[Frame]:
    """The first frame of each tick."""
    last_tick = -1
    for frame in frames:
        if (tick := get_tick_index(frame.time, rate)) > last_tick:
            last_tick = tick
            yield frame


def fit_even_size(size: Size, max_side: int) -> Size:
    """`size` shrunk to at most `max_side`, with the even sides that 4:2:0 video needs."""
    scale = min(1.0, max_side / max(size))
    width, height = (max(2, round(side * scale / 2) * 2) for side in size)
    return width, height


def letterbox_image(
    image: Array, size: Size, black: float = 0, aspect_scale: float | None = None
) -> Array:
    """`image` fitted into `size` with bars. `aspect_scale` is its aspect ratio over `size`'s."""
    width, height = size
    aspect_scale = aspect_scale or image.shape[1] / image.shape[0] * height / width
    if abs(aspect_scale - 1) < _ASPECT_TOLERANCE:
        return resize_image(image, size)
    w, h = max(1, round(width * min(1, aspect_scale))), max(1, round(height / max(1, aspect_scale)))
    canvas = np.full((height, width, *image.shape[2:]), black, image.dtype)
    canvas[(height - h) // 2 :, (width - w) // 2 :][:h, :w] = resize_image(image, (w, h))
    return canvas


def convert_to_rgb(image: Array) -> UInt8Array:
    """An 8-bit RGB view or copy of a grey or RGB array: uint8, uint16, or floats in [0, 1]."""
    levels = _scale_to_255(image)
    if levels.dtype != np.uint8:
        levels = np.rint(levels).astype(np.uint8)
    return np.ascontiguousarray(levels if levels.ndim == 3 else np.dstack([levels] * 3))


def convert_to_deep_rgb(image: Array) -> Array:
    """Like `convert_to_rgb`, except that an image of more than 8 bits becomes uint16."""
    if image.dtype == np.uint8:
        return convert_to_rgb(image)
    levels = np.rint(_scale_to_255(image) * _UINT16_PER_UINT8).astype(np.uint16)
    return levels if levels.ndim == 3 else np.dstack([levels] * 3)


def _scale_to_255(image: Array) -> Array:
    """(height, width) or (height, width, 3) on a scale of 0 to 255."""
    if image.ndim == 3 and image.shape[2] == 1:
        image = image[..., 0]
    if image.ndim < 2 or image.shape[2:] not in ((), (3,)) or not image.size:
        raise UsageError(
            f"an image must have the shape (height, width) or (height, width, 3), not {image.shape}"
        )
    if image.dtype == np.uint8:
        return image
    if image.dtype == np.uint16:
        return image.astype(np.float32) / _UINT16_PER_UINT8
    if image.dtype.kind == "f" and image.min() >= 0 and image.max() <= 1:
        return image.astype(np.float32) * 255
    raise UsageError(
        f"an image must be uint8, uint16 or floats in [0, 1], not {image.dtype} "
        f"from {image.min()} to {image.max()}"
    )


@dataclass(frozen=True)
class ArrayFrame:
    time: float
    image: Array

    @property
    def size(self) -> Size:
        return self.image.shape[1], self.image.shape[0]

    def rgb(self) -> UInt8Array:
        return convert_to_rgb(self.image)

    def luma(self, size: Size, box: Box | None = None) -> FloatArray:
        small = resize_to_float(
            _scale_to_255(box.crop_image(self.image) if box else self.image), size
        )
        return small @ LUMA_WEIGHTS if small.ndim == 3 else small

    def copy_for_buffering(self) -> ArrayFrame:
        return ArrayFrame(self.time, self.image.copy())  # the caller may reuse its array


def iter_array_frames(images: Iterable[Array], fps: float) -> Iterator[ArrayFrame]:
    """Frames from grey or RGB images that were captured `fps` times a second."""
    check_fps(fps)
    if isinstance(images, np.ndarray) and images.ndim == 3 and images.shape[2] == 3:
        raise UsageError(f"{images.shape} is one image; pass (frames, height, width, 3)")
    for index, image in enumerate(images):
        image = np.asarray(image)
        if index == 0:
            shape = _scale_to_255(image).shape[:2]
        elif image.shape[:2] != shape:
            raise UsageError(f"frame {index} is {image.shape[:2]}, but the first was {shape}")
        yield ArrayFrame(index / fps, image)
