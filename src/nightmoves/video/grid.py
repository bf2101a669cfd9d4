"""Coarse grids of cells over a frame, on which changes are measured."""

from collections.abc import Sequence

import numpy as np

from nightmoves.core.arrays import Array
from nightmoves.core.geometry import Box, Size


def compute_grid_size(size: Size, row_count: int) -> Size:
    """The grid of square cells that has about `row_count` cells along the shorter side."""
    cell_pixels = max(1, round(min(size) / row_count))
    return max(1, size[0] // cell_pixels), max(1, size[1] // cell_pixels)


def create_cell_mask(grid_size: Size, size: Size, ignore: Sequence[Box]) -> Array:
    """0 for each cell that touches a box in `ignore`, and 1 elsewhere."""
    mask = np.ones(grid_size[::-1], np.uint8)
    for box in ignore:
        left, top, width, height = box / (np.array(size * 2) / (grid_size * 2))
        mask[int(top) : int(top + height + 1), int(left) : int(left + width + 1)] = 0
    return mask
