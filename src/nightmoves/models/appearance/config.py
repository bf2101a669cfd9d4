"""The sampling, size and normalisation of an appearance network's input."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from nightmoves.core.arrays import Array, PositiveInt
from nightmoves.light.tone import ToneConfig

FlowMethod = Literal["dis", "tvl1"]
type Triple = tuple[float, float, float]
Positive = Annotated[float, Meta(gt=0)]


@dataclass(frozen=True)
class ClipTransform:
    """All preprocessing of an appearance model. The field names are keys of its card."""

    frames: PositiveInt = 16
    interval: PositiveInt = 1
    """A snippet is `frames` frames, this far apart at `fps`."""
    segments: PositiveInt = 1
    """The clip is cut into this many parts, and a view holds one snippet of each."""
    fps: PositiveInt = 15
    """15 with an interval of 1 is the paper's every second frame at 30 fps."""
    size: PositiveInt = 224
    """The side of the square input. The frame is made square first."""
    crop_share: float = 224 / 256
    """The fraction of each side in the centre crop."""
    short_side: PositiveInt = 288
    """Larger frames are downscaled to this when they are read."""
    mean: Triple = (0.485, 0.456, 0.406)
    deviation: tuple[Positive, Positive, Positive] = (0.229, 0.224, 0.225)
    """For values from 0 to 1, in the order of the network's channels."""
    bgr: bool = False
    flow: FlowMethod | None = None
    """If set, two channels of optical flow follow the three of colour."""
    flow_unit: float = 15.0
    """The displacement, in pixels per frame, that is normalised to 1."""
    views: PositiveInt = 3
    """How many evenly spaced views a prediction averages."""
    window_seconds: PositiveInt = 5
    """A longer clip is scored in windows of this length."""
    fewest_frames: int = 8
    """A window with fewer frames cannot show an action."""
    longest_still_seconds: int = 2
    """A longer gap between frames counts as this long."""
    jpeg_quality: PositiveInt = 95
    """Enhanced frames and flow pass through JPEG, in which training caches them."""
    flow_bound: float = 15.0
    """Flow is quantised to 8 bits over this many pixels either way, as the ARID authors do."""
    flow_tone: ToneConfig = field(default_factory=lambda: ToneConfig(frames=30))

    @property
    def shape(self) -> tuple[int, int, int, int]:
        """Channels, frames, rows and columns of a view."""
        return 5 if self.flow else 3, self.frames * self.segments, self.size, self.size

    def get_frame_indices(self, frame_count: int, position: float | Array) -> Array:
        """Return a view's frames. `position`, from 0 to 1, locates each snippet in its segment."""
        segment_length = frame_count / self.segments
        span = (self.frames - 1) * self.interval
        # A clip that is too short is spread over the snippet, so that its motion is kept.
        offsets = np.linspace(0, min(span, max(segment_length - 1, 0)), self.frames)
        starts = np.arange(self.segments) * segment_length + position * max(
            segment_length - 1 - span, 0
        )
        return np.minimum(np.rint(starts[:, None] + offsets), frame_count - 1).astype(int).ravel()

    def get_test_views(self, frame_count: int) -> list[Array]:
        """The distinct views that a prediction averages."""
        positions = (np.arange(self.views) + 0.5) / self.views
        return list(
            np.unique(
                [self.get_frame_indices(frame_count, position) for position in positions], axis=0
            )
        )
