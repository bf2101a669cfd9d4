"""YUV planes, which pass from decoder to encoder without a conversion to RGB."""

from dataclasses import dataclass

import av
import numpy as np
from av.video.reformatter import ColorRange

from nightmoves.core.arrays import Array, UInt8Array
from nightmoves.core.geometry import Size

# The codes of the colour matrices in a stream's header.
BT709 = 1
BT601 = 6
# The levels of 8-bit limited-range video.
LIMITED_BLACK = 16
LIMITED_WHITE = 235
NEUTRAL_CHROMA = 128
_LIMITED_CHROMA_RANGE = 224
MAX_RGB_PIXELS = 640 * 480
"""Up to this size, an image is cheap enough to handle as RGB."""


@dataclass(frozen=True)
class Planes:
    """8-bit YCbCr 4:2:0, with even sides."""

    data: UInt8Array
    """(height × 3/2, width): luma, then Cb, then Cr, which is the layout I420."""
    matrix: int = BT601
    full_range: bool = False

    def create_empty(self) -> Planes:
        """Uninitialised planes of the same size and matrix, in limited range."""
        return Planes(np.empty_like(self.data), self.matrix)

    @property
    def size(self) -> Size:
        return self.data.shape[1], len(self.data) * 2 // 3

    @property
    def luma(self) -> UInt8Array:
        return self.data[: self.size[1]]

    @property
    def chroma(self) -> UInt8Array:
        """Cb and Cr, (2, height / 2, width / 2)."""
        width, height = self.size
        return self.data[height:].reshape(2, height // 2, width // 2)

    @property
    def black(self) -> int:
        return 0 if self.full_range else LIMITED_BLACK

    @property
    def luma_step(self) -> float:
        """The size of one coded luma level on a scale of 0 to 255."""
        return 1.0 if self.full_range else 255 / (LIMITED_WHITE - LIMITED_BLACK)

    @property
    def chroma_step(self) -> float:
        return 1.0 if self.full_range else 255 / _LIMITED_CHROMA_RANGE

    def to_av_frame(self) -> av.VideoFrame:
        frame = av.VideoFrame.from_numpy_buffer(self.data, "yuv420p")
        frame.colorspace = self.matrix
        frame.color_range = ColorRange.JPEG if self.full_range else ColorRange.MPEG
        return frame


FrameImage = Array | Planes
"""An array is RGB."""
