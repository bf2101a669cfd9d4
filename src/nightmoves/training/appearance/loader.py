"""Reading whole clips for training."""

from collections.abc import Iterable
from itertools import islice

from nightmoves.core.arrays import Array, UInt8Array
from nightmoves.core.errors import MediaError
from nightmoves.light.enhancers import enhance_images
from nightmoves.models.appearance.config import ClipTransform
from nightmoves.models.appearance.frames import (
    ClipFrames,
    JpegSequence,
    compute_optical_flows,
    resample_images,
)
from nightmoves.training.loading import read_cached
from nightmoves.video.reader import VideoReader
from nightmoves.video.source import VideoSource

MAX_CLIP_SECONDS = 120
MEMORY_CACHE_BYTES = 2 * 2**30


class MemoryCache[Value]:
    """Keeps the first values that fit. Training reads clips cyclically, which defeats LRU."""

    def __init__(self, max_bytes: int = MEMORY_CACHE_BYTES) -> None:
        self._values: dict[VideoSource, Value] = {}
        self._free_bytes = max_bytes

    def get_value(self, source: VideoSource) -> Value | None:
        return self._values.get(source)

    def add_value(self, source: VideoSource, value: Value, arrays: Iterable[Array]) -> None:
        """`arrays` are those of `value`, and determine its size."""
        if (byte_count := sum(array.nbytes for array in arrays)) < self._free_bytes:
            self._values[source] = value
            self._free_bytes -= byte_count


class ClipLoader:
    """Reads a clip's frames. Enhanced frames and flow are computed once, into the disk cache."""

    def __init__(
        self,
        transform: ClipTransform,
        enhancer: str | None,
        memory_bytes: int = MEMORY_CACHE_BYTES,
    ) -> None:
        self._transform, self._enhancer = transform, enhancer
        self._memory_cache = MemoryCache[ClipFrames](memory_bytes)

    def __call__(self, source: VideoSource) -> ClipFrames:
        if clip := self._memory_cache.get_value(source):
            return clip
        transform, fps = self._transform, self._transform.fps
        key = (fps, transform.short_side, transform.jpeg_quality, self._enhancer)
        images: list[UInt8Array] | JpegSequence
        if self._enhancer:
            images = read_cached(source, self._read_enhanced_frames, key, fps)
            arrays = [images.data]
        else:
            with VideoReader(source, needed_fps=fps) as video:
                images = read_training_frames(video, transform)
            arrays = list(images)
        flows = None
        if transform.flow:
            flow_key = (*key, transform.flow, transform.flow_bound, transform.flow_tone)
            flows = read_cached(
                source, lambda _: compute_optical_flows(images, transform), flow_key, fps
            )
            arrays.append(flows.data)
        clip = ClipFrames(images, flows)
        self._memory_cache.add_value(source, clip, arrays)
        return clip

    def _read_enhanced_frames(self, video: VideoReader) -> JpegSequence:
        images = enhance_images(read_training_frames(video, self._transform), self._enhancer)
        return JpegSequence.from_images(images, self._transform)


def read_training_frames(video: VideoReader, transform: ClipTransform) -> list[UInt8Array]:
    max_frames = MAX_CLIP_SECONDS * transform.fps
    frames = list(islice(resample_images(video, transform), max_frames + 1))
    if len(frames) > max_frames:
        raise MediaError(
            video.source, f"longer than {MAX_CLIP_SECONDS} s; cut it up with `dataset build`"
        )
    return frames
