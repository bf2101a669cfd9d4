"""Cutting a clip into the windows that an appearance network scores."""

from collections.abc import Iterable, Iterator

import numpy as np

from nightmoves.light.enhancers import enhance_images, is_stateless
from nightmoves.models.appearance.config import ClipTransform
from nightmoves.models.appearance.frames import JpegSequence, prepare_clip, resample_images
from nightmoves.models.appearance.transform import Crop, build_view
from nightmoves.models.windows import Window, iter_sliding_windows
from nightmoves.video.frames import Frame


def extract_appearance_windows(
    frames: Iterable[Frame], transform: ClipTransform, enhancer: str | None
) -> Iterator[Window]:
    """Yield consecutive centre-cropped windows of about `transform.window_seconds` each."""
    window_length = transform.window_seconds * transform.fps
    crop = Crop.from_centre(transform)
    # A stateful enhancer runs over the whole stream, so that its state spans the windows.
    is_lazy = enhancer is not None and is_stateless(enhancer)
    stream_enhancer = None if is_lazy else enhancer
    stream = enhance_images(resample_images(frames, transform), stream_enhancer)
    for start, images in iter_sliding_windows(stream, window_length, hop=window_length):
        clip = prepare_clip(
            JpegSequence.from_images(images, transform) if stream_enhancer else images,
            transform,
            enhancer if is_lazy else None,
        )
        views = transform.get_test_views(len(images))
        views.insert(0, views.pop(len(views) // 2))  # activation maps use the first view
        yield Window(
            inputs=np.stack([build_view(clip, transform, indices, crop) for indices in views]),
            times=(start + views[0]) / transform.fps,
            has_enough_frames=len(images) >= transform.fewest_frames,
            has_motion=any(not np.array_equal(images[0], image) for image in images[1:]),
            region=crop.region,
        )
