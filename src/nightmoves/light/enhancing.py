"""`enhance` and `enhance_files`."""

from dataclasses import asdict
from pathlib import Path

from nightmoves.core.arrays import Array, UInt8Array
from nightmoves.core.errors import Failure
from nightmoves.core.parallel import ProgressCallback, ignore_progress
from nightmoves.core.storage import StrPath
from nightmoves.light.enhancers import Enhancer, get_planes_if_large
from nightmoves.light.files import Conversion, convert_array, convert_files
from nightmoves.video.source import VideoSource
from nightmoves.video.writer import DEFAULT_CRF


def enhance(
    array: Array,
    method: str = "auto",
    *,
    gamma: float | None = None,
    weights: StrPath | None = None,
) -> UInt8Array:
    """Enhance an RGB or greyscale image, or a (frames, height, width[, 3]) video, to uint8."""
    enhancer = Enhancer(method, gamma, Path(weights) if weights else None)
    return convert_array(
        array, lambda frames, thread_count: enhancer.enhance_images(frames, thread_count)
    )


def enhance_files(
    source: StrPath,
    out: StrPath,
    method: str = "auto",
    *,
    gamma: float | None = None,
    weights: StrPath | None = None,
    ray: str | None = None,
    fps: float | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> list[Conversion | Failure]:
    """Enhance an image, a video or a directory. Repeating the call resumes a directory."""
    enhancer = Enhancer(method, gamma, Path(weights).resolve() if weights else None)
    enhancer.enhance_images([])  # Validate the weights before writing any output.
    return convert_files(
        VideoSource.from_address(source, fps),
        Path(out),
        lambda images, _, thread_count: enhancer.enhance_images(images, thread_count),
        asdict(enhancer),
        crf=DEFAULT_CRF,
        ray=ray,
        overwrite=overwrite,
        progress=progress,
        get_image=lambda frame: get_planes_if_large(frame, frame.size) or frame.to_deep_rgb(),
    )
