"""Cropping and normalising the network's input."""

from dataclasses import dataclass

import cv2
import numpy as np

from nightmoves.core.arrays import Array, FloatArray
from nightmoves.core.geometry import Region
from nightmoves.models.appearance.config import ClipTransform
from nightmoves.models.appearance.frames import FLOW_ZERO, ClipFrames

# The ranges of the ARID authors' augmentation.
ZOOM_RANGE = (1.0, 288 / 224)
STRETCH_RANGE = (0.8, 1.25)
MAX_HLS_OFFSETS = np.array([15, 35, 25])

MIN_AREA_RESIZE_RATIO = 1.3
"""Bilinear interpolation aliases when it downscales by more than this."""


@dataclass(frozen=True)
class Crop:
    """A region of the frame, with its mirroring and colour offsets."""

    region: Region
    mirror: bool = False
    hls_offsets: Array | None = None

    @classmethod
    def from_centre(cls, transform: ClipTransform) -> Crop:
        fraction = transform.crop_share
        return cls(Region((1 - fraction) / 2, (1 - fraction) / 2, fraction, fraction))

    @classmethod
    def from_rng(cls, rng: np.random.Generator, *, colour_jitter: bool) -> Crop:
        zoom, stretch = rng.uniform(*ZOOM_RANGE), rng.uniform(*STRETCH_RANGE) ** 2
        width, height = rng.permutation([1 / zoom, min(stretch, 1 / stretch) / zoom])
        jitter = rng.integers(-MAX_HLS_OFFSETS, MAX_HLS_OFFSETS + 1) if colour_jitter else None
        left, top = rng.uniform(0, 1 - width), rng.uniform(0, 1 - height)
        return cls(Region(left, top, width, height), rng.random() < 0.5, jitter)

    def apply(self, image: Array, size: int) -> Array:
        height, width = image.shape[:2]
        left, top, width_fraction, height_fraction = self.region
        cropped = image[int(top * height) :, int(left * width) :]
        cropped = cropped[
            : max(1, round(height_fraction * height)), : max(1, round(width_fraction * width))
        ]
        is_downscaling = min(cropped.shape[:2]) > MIN_AREA_RESIZE_RATIO * size
        interpolation = cv2.INTER_AREA if is_downscaling else cv2.INTER_LINEAR
        return cv2.resize(cropped, (size, size), interpolation=interpolation)[
            :, :: 1 - 2 * self.mirror
        ]


def build_view(
    frames: ClipFrames, transform: ClipTransform, indices: Array, crop: Crop
) -> FloatArray:
    """Return (3 or 5, frames, size, size), normalised; in memory the channels come last."""
    size = transform.size
    rgb = np.stack([crop.apply(frames.images[index], size) for index in indices])
    if crop.hls_offsets is not None:
        hls = cv2.cvtColor(rgb.reshape(-1, size, 3), cv2.COLOR_RGB2HLS) + crop.hls_offsets
        hls = np.clip(hls, 0, (180, 255, 255)).astype(np.uint8)
        rgb = cv2.cvtColor(hls, cv2.COLOR_HLS2RGB).reshape(rgb.shape)
    lookup_table = (np.arange(256)[:, None, None] / 255 - transform.mean) / transform.deviation
    ordered = np.ascontiguousarray(rgb[..., ::-1] if transform.bgr else rgb)
    clip: Array = cv2.LUT(ordered.reshape(-1, size, 3), lookup_table.astype(np.float32)).reshape(
        rgb.shape
    )
    if flows := frames.flows:
        fields = [np.split(flows[min(index, len(flows) - 1)], 2) for index in indices]
        levels = np.stack([crop.apply(np.dstack(field), size) for field in fields])
        scale = transform.flow_bound / (FLOW_ZERO - 1) / transform.flow_unit
        flow = (levels.astype(np.float32) - FLOW_ZERO) * scale
        flow[..., 0] *= 1 - 2 * crop.mirror
        clip = np.concatenate([clip, flow], axis=-1)
    return clip.transpose(3, 0, 1, 2)
