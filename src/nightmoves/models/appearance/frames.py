"""A clip in memory at a constant frame rate, with its optical flow."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from nightmoves.core.arrays import Array, FloatArray, UInt8Array
from nightmoves.core.extras import require_train_extra
from nightmoves.light.enhancers import enhance_images, is_stateless
from nightmoves.light.tone import SlidingToneMapper
from nightmoves.models.appearance.config import ClipTransform
from nightmoves.video.frames import Frame, get_tick_index, resize_image

FLOW_ZERO = 128  # the 8-bit level of zero displacement
_MIN_FLOW_SIDE = 32  # pixels; a smaller frame gets zero flow
_NO_CHROMA_SUBSAMPLING = (cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)


@dataclass(frozen=True)
class JpegSequence:
    """Concatenated JPEGs: small enough to cache, and decodable one at a time.

    Inference compresses the same images as training, so both get the same pixels.
    """

    data: UInt8Array
    offsets: Array

    @classmethod
    def from_images(cls, images: Iterable[UInt8Array], transform: ClipTransform) -> JpegSequence:
        options = [cv2.IMWRITE_JPEG_QUALITY, transform.jpeg_quality, *_NO_CHROMA_SUBSAMPLING]
        jpegs = [cv2.imencode(".jpg", image, options)[1] for image in images]
        return cls(np.concatenate(jpegs), np.cumsum([0, *map(len, jpegs)]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[UInt8Array]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> UInt8Array:
        jpeg = self.data[self.offsets[index] : self.offsets[index + 1]]
        image: Array | None = cv2.imdecode(jpeg, cv2.IMREAD_UNCHANGED)
        assert image is not None
        return image


class LazyEnhancedFrames:
    """Enhances a frame when it is first read, so that frames outside every view cost nothing."""

    def __init__(
        self, frames: Sequence[UInt8Array] | JpegSequence, enhancer: str, transform: ClipTransform
    ) -> None:
        self._frames, self._enhancer, self._transform = frames, enhancer, transform
        self._enhanced: dict[int, UInt8Array] = {}

    def __len__(self) -> int:
        return len(self._frames)

    def __getitem__(self, index: int) -> UInt8Array:
        if index not in self._enhanced:
            enhanced = enhance_images([self._frames[index]], self._enhancer)
            self._enhanced[index] = JpegSequence.from_images(enhanced, self._transform)[0]
        return self._enhanced[index]


type FrameSequence = Sequence[UInt8Array] | JpegSequence | LazyEnhancedFrames


@dataclass(frozen=True)
class ClipFrames:
    images: FrameSequence
    flows: JpegSequence | None
    """Each is the horizontal field above the vertical one, from its frame to the next."""


def prepare_clip(
    frames: Sequence[UInt8Array] | JpegSequence, transform: ClipTransform, enhancer: str | None
) -> ClipFrames:
    """Apply `enhancer` to the frames of a whole clip, and add the flow if `transform` needs it."""
    images: FrameSequence = frames
    if enhancer and is_stateless(enhancer):
        images = LazyEnhancedFrames(frames, enhancer, transform)
    elif enhancer:
        images = JpegSequence.from_images(enhance_images(frames, enhancer), transform)
    return ClipFrames(images, compute_optical_flows(images, transform) if transform.flow else None)


def resample_images(frames: Iterable[Frame], transform: ClipTransform) -> Iterator[UInt8Array]:
    """Yield the current image at each tick of `transform.fps`, downscaled to `short_side`."""
    next_tick, image, fps = 0, None, transform.fps
    for frame in frames:
        tick = get_tick_index(frame.time, fps)
        if image is not None:
            if tick < next_tick:
                continue
            yield from [image] * min(tick - next_tick, transform.longest_still_seconds * fps)
        width, height = frame.size
        scale = min(1, transform.short_side / min(width, height))
        image = resize_image(frame.rgb(), (round(width * scale), round(height * scale)))
        next_tick = tick + 1
        yield image


def compute_optical_flows(images: FrameSequence, transform: ClipTransform) -> JpegSequence:
    tone = SlidingToneMapper(transform.flow_tone)
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    dis.setFinestScale(1)

    def compute_flow_image(first: Array, second: Array) -> Array:
        tone.update_statistics(second)
        first_toned, second_toned = tone.apply_curve(first), tone.apply_curve(second)
        if min(first_toned.shape) < _MIN_FLOW_SIDE:
            flow = np.zeros((*first_toned.shape, 2), np.float32)
        elif transform.flow == "dis":
            flow = dis.calc(first_toned, second_toned, None)  # type: ignore[call-overload]
        else:
            flow = _compute_tvl1_flow(first_toned, second_toned)
        levels = np.vstack([flow[..., 0], flow[..., 1]]) * ((FLOW_ZERO - 1) / transform.flow_bound)
        return np.clip(np.rint(levels + FLOW_ZERO), 1, 255).astype(np.uint8)

    grey_images = (
        cv2.cvtColor(images[index].astype(np.float32), cv2.COLOR_RGB2GRAY)
        for index in ([0, 0] if len(images) == 1 else range(len(images)))
    )
    return JpegSequence.from_images(
        (compute_flow_image(*pair) for pair in pairwise(grey_images)), transform
    )


def _compute_tvl1_flow(first: UInt8Array, second: UInt8Array) -> FloatArray:
    require_train_extra("TV-L1 flow")
    from skimage.registration import optical_flow_tvl1

    vertical, horizontal = optical_flow_tvl1(first, second)
    return np.dstack([horizontal, vertical])
