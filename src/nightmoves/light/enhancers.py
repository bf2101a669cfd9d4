"""The enhancer registry. To add a method, write an RGB filter and list it in `_METHOD_SPECS`."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from itertools import starmap
from pathlib import Path
from typing import Any

from nightmoves.core.arrays import Array, UInt8Array
from nightmoves.core.errors import UsageError, require_choice
from nightmoves.core.geometry import Size
from nightmoves.core.parallel import map_in_order
from nightmoves.light.auto import AutoEnhancer
from nightmoves.light.bit_depth import BitDepthReducer
from nightmoves.light.curves import PAPER_GAMMA, correct_gamma, equalize_histogram, equalize_planes
from nightmoves.light.kind.enhancer import KindEnhancer
from nightmoves.video.display import DecodedFrame
from nightmoves.video.frames import ArrayFrame, Frame
from nightmoves.video.planes import MAX_RGB_PIXELS, FrameImage, Planes

type ImageFilter = Callable[[UInt8Array], UInt8Array]


@dataclass(frozen=True)
class Enhancer:
    """An enhancement method with its validated options."""

    method: str = "auto"
    gamma: float | None = None
    """For `gic`. The default is `PAPER_GAMMA`."""
    weights: Path | None = None
    """For `kind`: a directory written by `kind train` or `kind import`."""

    def __post_init__(self) -> None:
        require_choice("method", self.method, _METHOD_SPECS)
        if self.gamma is not None and self.method != "gic":
            raise UsageError(f"gamma requires method 'gic', got method {self.method!r}")
        if self.gamma is not None and not 0 < self.gamma < math.inf:
            raise UsageError(f"gamma must be finite and above 0, got {self.gamma}")
        if self.weights is not None and self.method != "kind":
            raise UsageError(f"weights requires method 'kind', got method {self.method!r}")

    def enhance_images[ImageT: FrameImage](
        self, images: Iterable[ImageT], workers: int = 1
    ) -> Iterator[ImageT]:
        """Enhance the frames of one video in order. Each is uint8 or uint16 RGB, or planes."""
        spec = _METHOD_SPECS[self.method]
        depth_reducer = BitDepthReducer()
        rgb_filter = spec.make_filter(self)
        get_planes_filter = cache(lambda: spec.make_planes_filter(rgb_filter))

        def reduce_depth(image: FrameImage) -> FrameImage:
            if spec.accepts_uint16 or isinstance(image, Planes):
                return image
            return depth_reducer(image)

        def enhance_image(image: FrameImage) -> Any:
            return get_planes_filter()(image) if isinstance(image, Planes) else rgb_filter(image)

        workers = workers if spec.parallel else 1
        return map_in_order(enhance_image, map(reduce_depth, images), workers=workers)


def _import_lazily(module: str) -> Any:
    """Import a `light` submodule on first use, because Numba and SciPy are slow to import."""
    return import_module(f"nightmoves.light.{module}")


def _wrap_rgb_filter(rgb_filter: ImageFilter) -> Callable[[Planes], Planes]:
    """Adapt `rgb_filter` to planes, by converting to RGB and back."""
    colour = _import_lazily("colour")
    return lambda planes: colour.to_planes(rgb_filter(colour.to_rgb(planes)), planes)


@dataclass(frozen=True)
class _MethodSpec:
    make_filter: Callable[[Enhancer], ImageFilter]
    parallel: bool
    """Whether frames run on several threads. This suits slow filters without state."""
    accepts_uint16: bool = False
    """Whether the filter takes 16-bit input, which is otherwise reduced to 8 bits."""
    make_planes_filter: Callable[[Any], Callable[[Planes], Planes]] = _wrap_rgb_filter
    """Creates the filter for planes from the RGB filter."""


_METHOD_SPECS = {
    "auto": _MethodSpec(
        lambda _: AutoEnhancer(),
        parallel=False,
        make_planes_filter=lambda _: _import_lazily("auto_planes").PlanarAutoEnhancer(),
    ),
    "gic": _MethodSpec(
        lambda enhancer: partial(correct_gamma, gamma=enhancer.gamma or PAPER_GAMMA),
        parallel=False,
        accepts_uint16=True,
        make_planes_filter=lambda rgb_filter: _import_lazily("colour").ColourTable(rgb_filter),
    ),
    "he": _MethodSpec(
        lambda _: equalize_histogram, parallel=False, make_planes_filter=lambda _: equalize_planes
    ),
    "lime": _MethodSpec(lambda _: _import_lazily("retinex").lime, parallel=True),
    "bimef": _MethodSpec(lambda _: _import_lazily("retinex").bimef, parallel=True),
    "kind": _MethodSpec(
        lambda enhancer: KindEnhancer(enhancer.weights),
        parallel=True,
        make_planes_filter=lambda kind: _wrap_rgb_filter(kind.enhance_video_frame),
    ),
}
ENHANCER_METHODS = tuple(_METHOD_SPECS)


def is_stateless(method: str) -> bool:
    """Return whether `method` is known to give each frame's output without earlier frames."""
    return _METHOD_SPECS[method].parallel


def get_planes_if_large(frame: Frame, size: Size) -> Planes | None:
    """Return the planes of `frame` at `size`, or None if it has none or is small.

    Small frames are processed as RGB, because importing Numba would cost more than it saves.
    """
    is_large = size[0] * size[1] > MAX_RGB_PIXELS
    return frame.to_planes(size) if is_large and isinstance(frame, DecodedFrame) else None


def map_timestamped[ImageT: FrameImage](
    timestamped_images: Iterable[tuple[float, ImageT]],
    transform: Callable[[Iterable[ImageT]], Iterable[ImageT]],
) -> Iterator[tuple[float, ImageT]]:
    """Apply `transform` to the images of (timestamp, image) pairs, keeping the timestamps."""
    timestamps: deque[float] = deque()

    def iterate_images() -> Iterator[ImageT]:
        for timestamp, image in timestamped_images:
            timestamps.append(timestamp)
            yield image

    for image in transform(iterate_images()):
        yield timestamps.popleft(), image


def apply_frame_filter(
    frames: Iterable[Frame], transform: Callable[[Iterable[Array]], Iterable[UInt8Array]]
) -> Iterator[ArrayFrame]:
    return starmap(
        ArrayFrame, map_timestamped(((frame.time, frame.rgb()) for frame in frames), transform)
    )


def create_frame_enhancer(method: str | None) -> Callable[[Frame], Frame]:
    """Return a function that enhances one video's frames in order, or the identity for None."""
    if method is None:
        return lambda frame: frame
    enhancer = Enhancer(method)
    enhance_rgb = _METHOD_SPECS[enhancer.method].make_filter(enhancer)
    return lambda frame: ArrayFrame(frame.time, enhance_rgb(frame.rgb()))


def enhance_frames(frames: Iterable[Frame], method: str | None) -> Iterable[Frame]:
    return frames if method is None else map(create_frame_enhancer(method), frames)


def enhance_images(images: Iterable[UInt8Array], method: str | None) -> Iterable[UInt8Array]:
    return images if method is None else Enhancer(method).enhance_images(images)
