"""KinD (Zhang et al. 2019) inference on ONNX Runtime."""

from functools import lru_cache
from pathlib import Path

import cv2
import msgspec
import numpy as np
from onnxruntime import InferenceSession

from nightmoves.core.arrays import Array, FloatArray, UInt8Array
from nightmoves.core.errors import ModelError
from nightmoves.core.runtime import BUNDLED_DIRECTORY, SESSION_LOAD_ERRORS, create_session
from nightmoves.core.storage import verify_checksum

BUNDLED_KIND_DIRECTORY = BUNDLED_DIRECTORY / "kind"
KIND_GRAPH = "kind.onnx"
KIND_CARD = "kind.json"
SIZE_MULTIPLE = 16
"""The graph's input height and width must be multiples of this."""
_TILE_SIZE = 768
_TILE_MARGIN = 64
"""Pixels of context around each tile, which prevent seams."""
_OVERVIEW_SIDE = 96
"""Side length of the thumbnail from which all tiles get the same exposure ratio."""
_MAX_FULL_SIZE_PIXELS = 1280 * 720
"""Video frames with more pixels are enhanced at half size."""
_GUIDED_FILTER_WINDOW = (5, 5)
_GUIDED_FILTER_EPSILON = 1e-4


def normalize_min_max(rgb: UInt8Array) -> FloatArray:
    """Scale `rgb` linearly to the range 0 to 1, which is KinD's input normalisation."""
    low, high = int(rgb.min()), int(rgb.max())
    return (rgb - np.float32(low)) / np.float32(max(high - low, 0.255))


class KindEnhancer:
    """Runs a KinD graph on RGB images, in tiles to bound memory use."""

    def __init__(self, directory: Path | None = None, threads: int = 1) -> None:
        graph_path = (directory or BUNDLED_KIND_DIRECTORY) / KIND_GRAPH
        try:
            self._session = _load_session(
                graph_path.absolute(), graph_path.stat().st_mtime_ns, threads
            )
        except (OSError, msgspec.DecodeError, *SESSION_LOAD_ERRORS) as error:
            raise ModelError(
                f"{graph_path.parent} is not a readable KinD directory: {error}"
            ) from error

    def __call__(self, rgb: UInt8Array) -> Array:
        return self._run_tiled(normalize_min_max(rgb)).astype(np.uint8)

    def enhance_video_frame(self, rgb: UInt8Array) -> Array:
        """Enhance a frame, at half size with detail transfer if it is larger than 720p."""
        height, width = rgb.shape[:2]
        if width * height <= _MAX_FULL_SIZE_PIXELS:
            return self(rgb)
        image = normalize_min_max(rgb)
        half_image = cv2.resize(image, (width // 2, height // 2), interpolation=cv2.INTER_AREA)
        return (
            _upsample_with_detail(self._run_tiled(half_image), half_image, image)
            .clip(0, 255)
            .astype(np.uint8)
        )

    def _run_tiled(self, image: Array) -> FloatArray:
        height, width = image.shape[:2]
        overview = cv2.resize(image, (_OVERVIEW_SIDE,) * 2, interpolation=cv2.INTER_AREA)
        result = np.empty_like(image)
        for top in range(0, height, _TILE_SIZE):
            for left in range(0, width, _TILE_SIZE):
                top_margin = min(top, _TILE_MARGIN)
                left_margin = min(left, _TILE_MARGIN)
                tile = image[
                    top - top_margin : top + _TILE_SIZE + _TILE_MARGIN,
                    left - left_margin : left + _TILE_SIZE + _TILE_MARGIN,
                ]
                output_tile = result[top : top + _TILE_SIZE, left : left + _TILE_SIZE]
                enhanced = self._run_tile(tile, overview)[top_margin:, left_margin:]
                output_tile[:] = enhanced[: output_tile.shape[0], : output_tile.shape[1]]
        return result

    def _run_tile(self, tile: Array, overview: Array) -> Array:
        bottom, right = (-side % SIZE_MULTIPLE for side in tile.shape[:2])
        padded = cv2.copyMakeBorder(tile, 0, bottom, 0, right, cv2.BORDER_REFLECT)
        inputs = {"picture": padded, "overview": overview}
        batches = {name: value.transpose(2, 0, 1)[None] for name, value in inputs.items()}
        return (self._session.run(["enhanced"], batches)[0][0] * 255).transpose(1, 2, 0)


def _upsample_with_detail(enhanced: Array, half_image: Array, image: Array) -> Array:
    """Upsample `enhanced`, and add the high frequencies of `image` that `half_image` lacks.

    They are scaled by the slope of a guided filter (He et al. 2013) from input to output luma. The
    slope is small where the networks removed noise, so little noise is reintroduced.
    """
    input_luma, enhanced_luma, full_luma = (
        cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) for rgb in (half_image, enhanced, image)
    )

    def compute_covariance(a: Array, b: Array) -> Array:
        mean_ab, mean_a, mean_b = (cv2.blur(x, _GUIDED_FILTER_WINDOW) for x in (a * b, a, b))
        return mean_ab - mean_a * mean_b

    def upsample_plane(plane: Array) -> Array:
        return cv2.resize(plane, full_luma.shape[::-1], interpolation=cv2.INTER_CUBIC)

    variance = compute_covariance(input_luma, input_luma)
    slope = compute_covariance(input_luma, enhanced_luma) / (variance + _GUIDED_FILTER_EPSILON)
    return (
        upsample_plane(enhanced)
        + (upsample_plane(slope) * (full_luma - upsample_plane(input_luma)))[..., None]
    )


class _Card(msgspec.Struct):
    checksums: dict[str, str] = {}
    """Absent from the cards of the earliest release."""


@lru_cache(maxsize=4)
def _load_session(graph_path: Path, mtime_ns: int, threads: int) -> InferenceSession:
    """Verify and load the graph. `mtime_ns` only invalidates the cache."""
    card = msgspec.json.decode(graph_path.with_name(KIND_CARD).read_bytes(), type=_Card)
    return create_session(verify_checksum(graph_path, card.checksums), threads)
