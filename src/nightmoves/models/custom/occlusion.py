"""Occlusion sensitivity (Zeiler and Fergus 2014), which needs only a network's logits."""

from collections.abc import Callable
from itertools import product

import numpy as np

from nightmoves.core.arrays import FloatArray

GRID_SIZE = 7  # cells along each side of the map
OCCLUDER_SIZE = 2  # cells along each side of the occluding square


def compute_occlusion_map(
    compute_logits: Callable[[FloatArray], FloatArray], view: FloatArray, label_index: int
) -> FloatArray:
    """(1, GRID_SIZE, GRID_SIZE): the mean drop in the label's log-odds when a cell is occluded.

    The occluder has the mean colour of `view`, and covers the same cells in every frame.
    """

    def compute_log_odds(inputs: FloatArray) -> float:
        logits = compute_logits(inputs[None])[0].astype(np.float64)
        return logits[label_index] - np.logaddexp.reduce(np.delete(logits, label_index))

    baseline = compute_log_odds(view)
    mean_colour = view.mean((1, 2, 3), keepdims=True)
    edges = np.linspace(0, view.shape[-1], GRID_SIZE + 1).round().astype(int)
    drops, counts = np.zeros((2, GRID_SIZE, GRID_SIZE), np.float32)
    for top, left in product(range(GRID_SIZE - OCCLUDER_SIZE + 1), repeat=2):
        bottom, right = top + OCCLUDER_SIZE, left + OCCLUDER_SIZE
        occluded = view.copy()
        occluded[..., edges[top] : edges[bottom], edges[left] : edges[right]] = mean_colour
        drops[top:bottom, left:right] += baseline - compute_log_odds(occluded)
        counts[top:bottom, left:right] += 1
    return (drops / counts)[None]
