"""Conversion between YCbCr 4:2:0 planes and RGB, faster than FFmpeg's accurate mode."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nightmoves.core.arrays import Array, UInt8Array
from nightmoves.core.jit import compile_kernel
from nightmoves.light.scalars import F, round_to_uint8
from nightmoves.video.planes import BT601, BT709, NEUTRAL_CHROMA, Planes

_LUMA_COEFFICIENTS = {BT601: (0.299, 0.114), BT709: (0.2126, 0.0722)}
"""The red and blue luma coefficients (Kr, Kb) of each colour matrix."""


def to_rgb(planes: Planes) -> UInt8Array:
    """Convert `planes` to RGB, with nearest-neighbour chroma upsampling."""
    rgb = np.empty((*planes.luma.shape, 3), np.uint8)
    _decode_planes(
        planes.luma, planes.chroma, _compute_decoding_matrix(planes), rgb.reshape(len(rgb), -1)
    )
    return rgb


def to_planes(rgb: UInt8Array, template: Planes) -> Planes:
    """Convert `rgb` to limited-range planes with the size and colour matrix of `template`."""
    result = template.create_empty()
    _encode_planes(
        rgb.reshape(len(rgb), -1), _compute_encoding_matrix(result), result.luma, result.chroma
    )
    return result


class ColourTable:
    """Applies a pointwise RGB filter to planes through a 3D lookup table.

    The 64 MB table has one page for each Cb value. Pages are filled on demand, and dark video needs
    only a few of them.
    """

    def __init__(self, pointwise_filter: Callable[[UInt8Array], UInt8Array]) -> None:
        self._pointwise_filter = pointwise_filter
        self._encoding = (0, False)

    def __call__(self, planes: Planes) -> Planes:
        if self._encoding != (planes.matrix, planes.full_range):
            self._encoding = (planes.matrix, planes.full_range)
            self._filled_pages = set[int]()
            self._table = np.empty((256, 256, 256), np.uint32)
        for cb in {
            *range(planes.chroma[0].min(), int(planes.chroma[0].max()) + 1)
        } - self._filled_pages:
            self._table[cb] = self._compute_page(cb, planes)
            self._filled_pages.add(cb)
        result = planes.create_empty()
        _apply_table(planes.luma, planes.chroma, self._table.ravel(), result.luma, result.chroma)
        return result

    def _compute_page(self, cb: int, template: Planes) -> Array:
        """Compute the entries for `cb`, indexed by Cr and Y.

        An entry packs Y in 8 bits, then Cb and Cr in 12 bits each, so that four can be summed.
        """
        ramps = replace(template, data=np.empty((768, 512), np.uint8))
        levels = np.arange(256)
        ramps.luma[:] = levels.repeat(2)
        ramps.chroma[0] = cb
        ramps.chroma[1] = levels[:, None]
        result = to_planes(self._pointwise_filter(to_rgb(ramps)), ramps)
        new_cb, new_cr = result.chroma.astype(np.uint32)
        return result.luma[::2, ::2] | new_cb << 8 | new_cr << 20


def _compute_encoding_matrix(planes: Planes) -> Array:
    """Return the 3×4 affine matrix from (R, G, B, 1) to (Y, Cb, Cr)."""
    red_weight, blue_weight = _LUMA_COEFFICIENTS[planes.matrix]
    luma = np.array([red_weight, 1 - red_weight - blue_weight, blue_weight])
    cb, cr = ((0, 0, 1) - luma) / (2 - 2 * blue_weight), ((1, 0, 0) - luma) / (2 - 2 * red_weight)
    weights = [luma / planes.luma_step, cb / planes.chroma_step, cr / planes.chroma_step]
    return np.column_stack([np.array(weights), (planes.black, NEUTRAL_CHROMA, NEUTRAL_CHROMA)])


def _compute_decoding_matrix(planes: Planes) -> Array:
    return np.linalg.inv(np.vstack([_compute_encoding_matrix(planes), (0, 0, 0, 1)]))[:3]


@compile_kernel
def _unpack_row(row: Array) -> tuple[F, F, F, F]:
    return F(row[0]), F(row[1]), F(row[2]), F(row[3])


@compile_kernel
def _apply_affine(weights: tuple[F, F, F, F], first: F, second: F, third: F) -> F:
    return weights[0] * first + weights[1] * second + weights[2] * third + weights[3]


@compile_kernel
def _decode_planes(luma: Array, chroma: Array, matrix: Array, rgb: Array) -> None:
    red = _unpack_row(matrix[0])
    green = _unpack_row(matrix[1])
    blue = _unpack_row(matrix[2])
    for y in range(len(luma)):
        row = luma[y]
        cb = chroma[0, y // 2]
        cr = chroma[1, y // 2]
        out = rgb[y]
        for i in range(len(cb)):
            for x in (2 * i, 2 * i + 1):
                grey, u, v = F(row[x]), F(cb[i]), F(cr[i])
                out[3 * x] = round_to_uint8(_apply_affine(red, grey, u, v))
                out[3 * x + 1] = round_to_uint8(_apply_affine(green, grey, u, v))
                out[3 * x + 2] = round_to_uint8(_apply_affine(blue, grey, u, v))


@compile_kernel
def _encode_planes(rgb: Array, matrix: Array, luma: Array, chroma: Array) -> None:
    to_y = _unpack_row(matrix[0])
    to_cb = _unpack_row(matrix[1])
    to_cr = _unpack_row(matrix[2])
    full_size_chroma = np.empty((2, 2, luma.shape[1]), F)
    for y in range(len(luma)):
        row = rgb[y]
        out = luma[y]
        cb = full_size_chroma[0, y % 2]
        cr = full_size_chroma[1, y % 2]
        for i in range(len(out)):
            r, g, b = F(row[3 * i]), F(row[3 * i + 1]), F(row[3 * i + 2])
            out[i] = round_to_uint8(_apply_affine(to_y, r, g, b))
            cb[i] = _apply_affine(to_cb, r, g, b)
            cr[i] = _apply_affine(to_cr, r, g, b)
        for plane in range(2 * (y % 2)):
            upper = full_size_chroma[plane, 0]
            lower = full_size_chroma[plane, 1]
            out = chroma[plane, y // 2]
            for i in range(len(out)):
                total = upper[2 * i] + upper[2 * i + 1] + lower[2 * i] + lower[2 * i + 1]
                out[i] = round_to_uint8(total * F(0.25))


@compile_kernel
def _apply_table(
    luma: Array, chroma: Array, table: Array, new_luma: Array, new_chroma: Array
) -> None:
    """Map each 2×2 block through `table`, and average its four chroma results."""
    for y in range(len(luma) // 2):
        upper = luma[2 * y]
        lower = luma[2 * y + 1]
        cb = chroma[0, y]
        cr = chroma[1, y]
        new_upper, new_lower = new_luma[2 * y], new_luma[2 * y + 1]
        new_cb, new_cr = new_chroma[0, y], new_chroma[1, y]
        for i in range(len(cb)):
            row = cb[i] << 16 | cr[i] << 8
            left = 2 * i
            right = 2 * i + 1
            a, b = table[row | upper[left]], table[row | upper[right]]
            c, d = table[row | lower[left]], table[row | lower[right]]
            new_upper[left] = a
            new_upper[right] = b
            new_lower[left] = c
            new_lower[right] = d
            sums = (a >> 8) + (b >> 8) + (c >> 8) + (d >> 8) + (2 << 12 | 2)
            new_cb[i], new_cr[i] = sums >> 2, sums >> 14
