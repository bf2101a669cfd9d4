"""The person detector network."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np

from nightmoves.core.arrays import Array, FloatArray
from nightmoves.core.runtime import BUNDLED_DIRECTORY, CPU_PROVIDER, Provider, get_shared_session
from nightmoves.tracking.normalization import standardize_log_luma

DETECTOR_GRAPH_PATH = BUNDLED_DIRECTORY / "detector" / "model.onnx"
MIN_CONFIDENCE = 0.1
NMS_IOU = 0.55
"""Of two boxes that overlap more, non-maximum suppression keeps one."""
STRIDE = 32
"""The network's input has sides that are multiples of this."""
# The network was trained with these three values.
_CELL_PIXELS = 8
_WINDOW_CELLS = 11
_MIN_CONTRAST = 0.04


class PersonDetector:
    """Works best on images whose shorter side is 144 to 320 pixels. It is thread-safe."""

    def __init__(
        self, graph: Path = DETECTOR_GRAPH_PATH, provider: Provider = CPU_PROVIDER
    ) -> None:
        self._get_session = partial(get_shared_session, graph, provider)  # loaded on first use

    def __call__(self, luma: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Boxes (n, 4) as xyxy and their confidences (n,), the most confident first."""
        height, width = luma.shape
        padding = (0, -height % STRIDE), (0, -width % STRIDE)
        inputs = np.pad(normalize_local_contrast(luma), padding)[None, None]
        (xyxy,), (confidence,) = self._get_session().run(None, {"inputs": inputs})
        xyxy = xyxy.clip(0, np.array([width, height] * 2, np.float32))
        xywh = np.hstack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]])
        indices = np.flatnonzero((confidence > MIN_CONFIDENCE) & (xywh[:, 2:] >= 1).all(1))
        keep = cv2.dnn.NMSBoxes(xywh[indices].tolist(), confidence[indices], 0, NMS_IOU)
        indices = indices[np.asarray(keep, int)]
        return xyxy[indices], confidence[indices]


def normalize_local_contrast(luma: Array) -> FloatArray:
    """Log luma, standardised within a local window, so that a lamp affects only its vicinity."""
    return standardize_log_luma(luma, _compute_local_mean, _MIN_CONTRAST)


def _compute_local_mean(image: Array) -> Array:
    height, width = image.shape
    grid_size = -(-width // _CELL_PIXELS), -(-height // _CELL_PIXELS)
    cells = cv2.resize(image, grid_size, interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.blur(cells, (_WINDOW_CELLS, _WINDOW_CELLS)), (width, height))
