"""Converting decoded planes for display: range, bit depth, rotation and pixel aspect ratio."""

import math
import re
import threading
from dataclasses import dataclass, field
from functools import cached_property

import av
import cv2
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, Interpolation, VideoReformatter

from nightmoves.core.arrays import Array, FloatArray, UInt8Array
from nightmoves.core.geometry import Box, Size
from nightmoves.video.frames import LUMA_WEIGHTS, letterbox_image, resize_to_float
from nightmoves.video.planes import (
    BT601,
    BT709,
    LIMITED_BLACK,
    LIMITED_WHITE,
    NEUTRAL_CHROMA,
    Planes,
)

# swscale's default conversion reads one level too dark, which matters in an image of ten levels.
ACCURATE_INTERPOLATION = (
    Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
)
_AREA_INTERPOLATION = (
    Interpolation.AREA | Interpolation.ACCURATE_RND
)  # five times as fast as OpenCV's
_MATRICES = {1: BT709, 2: BT601, 5: BT601, 6: BT601}  # 2 means unspecified
_EIGHT_BIT_YUV = re.compile(r"yuvj?4\d\dp")
_PLANAR_LUMA = re.compile(r"(yuv[ja]?4\d\dp|gray|nv\d\d)((?P<bits>9|1[0246])le)?")
_MAX_BUFFERED_PIXELS = 2048 * 1200  # a larger frame is shrunk before it is buffered


@dataclass(frozen=True)
class DisplayTransform:
    """Maps a stream's coded images to the displayed ones. The first frame fixes the size."""

    untilted_size: Size
    pixel_aspect: float = 1
    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False
    tilt_degrees: float = 0.0
    """The clockwise rotation that remains after the quarter turns. It adds black corners."""
    _local: threading.local = field(default_factory=threading.local, compare=False)

    @cached_property
    def size(self) -> Size:
        if not self.tilt_degrees:
            return self.untilted_size
        width, height = np.abs(self._get_tilt_matrix()) @ self.untilted_size
        return 2 * math.ceil(width / 2), 2 * math.ceil(height / 2)

    @property
    def reformatter(self) -> VideoReformatter:
        """One for each thread, because it is costly to create and not thread-safe."""
        return vars(self._local).setdefault("reformatter", VideoReformatter())

    @classmethod
    def from_frame(
        cls, frame: av.VideoFrame, pixel_aspect: float, rotate: float = 0.0
    ) -> DisplayTransform:
        """`rotate` is in degrees clockwise, and follows the rotation in the frame's metadata."""
        a, b, c, d = 1, 0, 0, 1
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
            a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        quarter_turns = round(rotate / 90)
        for _ in range(quarter_turns % 4):
            a, b, c, d = -b, a, -d, c
        tilt_degrees = rotate - 90 * quarter_turns
        width, height = max(1, round(frame.width * pixel_aspect)), frame.height
        if abs(b) > abs(a):
            return cls((height, width), pixel_aspect, True, c < 0, b < 0, tilt_degrees)
        return cls((width, height), pixel_aspect, False, a < 0, d < 0, tilt_degrees)

    def is_scale_only(self, plane: Array) -> bool:
        is_reoriented = self.transpose or self.flip_x or self.flip_y or self.tilt_degrees
        return not is_reoriented and plane.shape[1] * self.size[1] == plane.shape[0] * self.size[0]

    def average_plane(
        self, plane: Array, size: Size, box: Box | None, black: float = 0
    ) -> FloatArray:
        """The displayed `plane`, or its region `box`, resized to `size` by averaging."""
        if not self.is_scale_only(plane):
            plane = self.apply(plane.astype(np.float32), self.size if box else size, black)
        if box:
            scale = len(plane) / self.size[1]
            plane = Box(*(round(side * scale) for side in box)).crop_image(plane)
        return resize_to_float(plane, size)

    def compute_aspect_scale(self, plane: Array) -> float:
        """The plane's aspect ratio over that of the first frame."""
        width, height = self.untilted_size
        first_aspect = height / width if self.transpose else width / height
        return plane.shape[1] * self.pixel_aspect / plane.shape[0] / first_aspect

    def apply(
        self, plane: Array, size: Size, black: float = 0, aspect_scale: float | None = None
    ) -> Array:
        """`plane` upright at `size`, letterboxed if its shape differs from the first frame's.

        For a chroma plane, which may be subsampled in one axis, pass the luma's `aspect_scale`.
        """
        if size == plane.shape[1::-1] and self.is_scale_only(plane) and not aspect_scale:
            return plane
        scale = np.divide(size, self.size)
        width, height = (max(1, round(side)) for side in scale * self.untilted_size)
        width, height = (height, width) if self.transpose else (width, height)
        aspect_scale = aspect_scale or self.compute_aspect_scale(plane)
        image = letterbox_image(plane, (width, height), black, aspect_scale)
        if self.transpose:
            image = image.swapaxes(0, 1)
        image = np.ascontiguousarray(image[:: 1 - 2 * self.flip_y, :: 1 - 2 * self.flip_x])
        return self._tilt_image(image, size, black) if self.tilt_degrees else image

    def _get_tilt_matrix(self) -> Array:
        return cv2.getRotationMatrix2D((0, 0), -self.tilt_degrees, 1)[:, :2]

    def _tilt_image(self, image: Array, size: Size, black: float) -> Array:
        """Rotate about the centre in displayed pixels, because those of `size` may be oblong."""
        image_size = np.array(image.shape[1::-1])
        scale = np.divide(size, self.size)[:, None] * (self.untilted_size / image_size)
        matrix = self._get_tilt_matrix() * scale
        offset = (np.subtract(size, 1) - matrix @ (image_size - 1)) / 2
        affine = np.column_stack([matrix, offset])
        return cv2.warpAffine(image, affine, size, borderValue=(black,) * 4)


@dataclass(frozen=True)
class DecodedFrame:
    time: float
    av_frame: av.VideoFrame
    display: DisplayTransform
    _lock: threading.Lock = field(default_factory=threading.Lock, compare=False, repr=False)
    """PyAV rewrites a frame's format and tags while it converts it. Another thread that used the
    frame meanwhile would get wrong colours, or abort the process."""

    @property
    def size(self) -> Size:
        return self.display.size

    def rgb(self) -> UInt8Array:
        with self._lock:
            frame = self.av_frame
            if (
                frame.format.name == "yuv420p"
                and frame.color_range != ColorRange.JPEG
                and _MATRICES.get(frame.colorspace) == BT601
                and not (frame.width % 2 or frame.height % 2)
            ):  # the common case, which OpenCV converts as exactly and three times as fast
                rgb: Array = cv2.cvtColor(frame.to_ndarray(), cv2.COLOR_YUV2RGB_I420)
            else:
                rgb = self._convert_to_rgb()
        return self.display.apply(rgb, self.size)

    def to_deep_rgb(self) -> Array:
        """Like `rgb`, but uint16 if the video has more than 8 bits."""
        with self._lock:
            padding_bits = 16 - max(component.bits for component in self.av_frame.format.components)
            if 0 <= padding_bits < 8:
                return (
                    self.display.apply(self._convert_to_rgb("rgb48le"), self.size)
                    >> padding_bits
                    << padding_bits
                )
        return self.rgb()

    def to_planes(self, size: Size) -> Planes | None:
        """As displayed at `size`. None unless both sides are even and the video is 8-bit YUV."""
        frame, chroma_size = self.av_frame, (size[0] // 2, size[1] // 2)
        with self._lock:
            matrix, full_range = _MATRICES.get(frame.colorspace), _has_full_range(frame)
            if (
                not (matrix and _EIGHT_BIT_YUV.fullmatch(frame.format.name))
                or (size[0] | size[1]) % 2
            ):
                return None
            if size[0] < frame.width and self.display.is_scale_only(_view_samples(frame.planes[0])):
                frame = frame.reformat(*size, interpolation=_AREA_INTERPOLATION, threads=1)
            luma, *chroma = map(_view_samples, frame.planes)
        planes = Planes(np.empty((3 * chroma_size[1], size[0]), np.uint8), matrix, full_range)
        aspect_scale = self.display.compute_aspect_scale(luma)
        planes.luma[:] = self.display.apply(luma, size, planes.black)
        for target, plane in zip(planes.chroma, chroma, strict=True):
            target[:] = self.display.apply(plane, chroma_size, NEUTRAL_CHROMA, aspect_scale)
        return planes

    def luma(self, size: Size, box: Box | None = None) -> FloatArray:
        with self._lock:
            frame = self.av_frame
            if frame.format.is_rgb or frame.format.has_palette:
                return self.display.average_plane(self._convert_to_rgb() @ LUMA_WEIGHTS, size, box)
            if not _PLANAR_LUMA.fullmatch(frame.format.name):
                frame = self.display.reformatter.reformat(frame, format="yuv422p", threads=1)
            planar = _PLANAR_LUMA.fullmatch(frame.format.name)
            assert planar is not None
            bits = int(planar["bits"] or 8)
            levels = _view_samples(frame.planes[0], np.uint8 if bits == 8 else np.uint16)
            full_range = _has_full_range(frame)
        black, white = 0, 2**bits - 1
        if not full_range:
            black, white = LIMITED_BLACK << bits - 8, LIMITED_WHITE << bits - 8
        luma = self.display.average_plane(levels, size, box, black)
        return (luma - black) * (255 / (white - black))

    def copy_for_buffering(self) -> DecodedFrame:
        """Beyond about 1080p, the planes are shrunk; the displayed size stays."""
        frame = self.av_frame
        factor = math.ceil(math.sqrt(frame.width * frame.height / _MAX_BUFFERED_PIXELS))
        if factor == 1:
            return self
        width, height = max(1, frame.width // factor), max(1, frame.height // factor)
        with self._lock:
            smaller = self.display.reformatter.reformat(
                frame, width, height, interpolation="AREA", threads=1
            )
        return DecodedFrame(self.time, smaller, self.display)

    def _convert_to_rgb(self, pixel_format: str = "rgb24") -> Array:
        return self.display.reformatter.reformat(
            self.av_frame,
            format=pixel_format,
            interpolation=ACCURATE_INTERPOLATION,
            src_color_range=self.av_frame.color_range,
            dst_color_range=ColorRange.JPEG,
            threads=1,
        ).to_ndarray()


def _view_samples(plane: VideoPlane, dtype: type[np.integer] = np.uint8) -> Array:
    return np.frombuffer(memoryview(plane), dtype).reshape(plane.height, -1)[:, : plane.width]


def _has_full_range(frame: av.VideoFrame) -> bool:
    return frame.color_range == ColorRange.JPEG or (
        frame.color_range != ColorRange.MPEG and frame.format.name.startswith(("yuvj", "gray"))
    )
