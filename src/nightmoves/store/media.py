"""The images and videos that are kept of an event."""

import re
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path

from nightmoves.core.arrays import UInt8Array
from nightmoves.core.labels import is_generic_label
from nightmoves.core.storage import compute_digest
from nightmoves.events.event import Event, EventUpdate, Trajectory
from nightmoves.light.enhancers import Enhancer, get_planes_if_large, map_timestamped
from nightmoves.store import Store
from nightmoves.store.deletions import MEDIA_DIRECTORY
from nightmoves.store.events import Media
from nightmoves.video.frames import Frame, fit_even_size, resize_image, sample_frames
from nightmoves.video.images import write_image
from nightmoves.video.ring_buffer import MAX_IMAGE_SIDE
from nightmoves.video.writer import DARK_CRF, tee_to_video, write_video

LEAD_SECONDS = 3.0
"""An excerpt starts this long before its event."""
TAIL_SECONDS = 1.0
"""An excerpt ends this long after its event."""
_ACTION_FPS = 15
_GENERIC_FPS = 7.5
"""For excerpts of `Person` and `Motion`."""
_MAX_EXCERPT_FRAMES = 900
_EXCERPT_CRF = 24
_MIN_PATH_INTERVAL_SECONDS = 0.25
_MAX_PATH_POINTS = 100
_THUMBNAIL_FRAME_COUNT = 6
"""The enhancer averages this many frames to remove noise."""
_MAX_CAMERA_NAME_LENGTH = 40


def write_clip(directory: Path, event: Event, crops: Sequence[Frame]) -> Media:
    """Write the crops that the model saw, as recorded, for training."""
    if not crops:
        return Media()
    name = f"{_build_stem(event)}-clip.mp4"
    images = ((crop.time - crops[0].time, crop.rgb()) for crop in crops)
    write_video(directory / name, images, _ACTION_FPS, crf=DARK_CRF)
    return Media(clip=name)


def write_thumbnail(directory: Path, event: Event, update: EventUpdate, media: Media) -> Media:
    """Return `media` with a thumbnail, and with the path of the box that the player draws."""
    crop = update.view.crop if update.view else None
    if not (crops := update.crops or (crop and [crop.image])):
        return media
    name = f"{_build_stem(event)}.jpg"
    write_image(directory / name, render_thumbnail(crops))
    return replace(media, thumbnail=name, path=_simplify_trajectory(update.trajectory))


def write_excerpt(directory: Path, event: Event, frames: Iterable[Frame], media: Media) -> Media:
    """Return `media` with `frames` written twice: brightened, and as recorded."""
    fps = min(
        _GENERIC_FPS if is_generic_label(event.label) else _ACTION_FPS,
        _MAX_EXCERPT_FRAMES / max(event.end - event.start, 1),
    )
    sampled_frames = sample_frames(frames, fps)
    if (first := next(sampled_frames, None)) is None:
        return media
    stem, size = _build_stem(event), fit_even_size(first.size, MAX_IMAGE_SIDE)
    original, excerpt = f"{stem}-original.mp4", f"{stem}.mp4"
    images = (
        (
            frame.time - first.time,
            get_planes_if_large(frame, size) or resize_image(frame.rgb(), size),
        )
        for frame in chain([first], sampled_frames)
    )
    with closing(tee_to_video(directory / original, images, fps, crf=_EXCERPT_CRF)) as originals:
        brightened = map_timestamped(originals, Enhancer().enhance_images)
        write_video(directory / excerpt, brightened, fps, crf=_EXCERPT_CRF)
    return replace(media, excerpt=excerpt, original=original, start=round(first.time, 3))


def render_thumbnail(crops: Sequence[Frame]) -> UInt8Array:
    """Return the middle crop, brightened."""
    leading_crops = crops[: len(crops) // 2 + 1][-_THUMBNAIL_FRAME_COUNT:]
    *_, thumbnail = Enhancer().enhance_images(crop.rgb() for crop in leading_crops)
    return thumbnail


def get_still_name(camera: str) -> str:
    return f"{MEDIA_DIRECTORY}/camera-{compute_digest(camera)}.jpg"


def write_still(store: Store, camera: str, frame: Frame) -> None:
    """Write the brightened view of `camera`, on which zones are drawn."""
    write_image(store.directory / get_still_name(camera), render_still(frame))


def render_still(frame: Frame) -> UInt8Array:
    """Return the whole frame, shrunk and brightened."""
    image = resize_image(frame.rgb(), fit_even_size(frame.size, MAX_IMAGE_SIDE))
    return next(Enhancer().enhance_images([image]))


def _simplify_trajectory(trajectory: Trajectory) -> list[tuple[float, int, int, int, int]]:
    """Keep the first and last points, and enough between them for a box to follow the person."""
    points = trajectory[:1]
    for point in trajectory[1:]:
        duration = trajectory[-1][0] - trajectory[0][0]
        min_interval = max(_MIN_PATH_INTERVAL_SECONDS, duration / _MAX_PATH_POINTS)
        if point[0] - points[-1][0] >= min_interval or point is trajectory[-1]:
            points.append(point)
    return [(round(time, 2), *box) for time, box in points]


def _build_stem(event: Event) -> str:
    """It names the camera and the time, because a page on disk cannot rename a download."""
    minutes, seconds = divmod(int(event.start), 60)
    naive_clock = (event.clock or "")[: len("YYYY-MM-DDTHH:MM:SS")]
    time_text = naive_clock.replace("T", "_") or f"{minutes}m{seconds:02}s"
    camera = (event.camera or "event")[:_MAX_CAMERA_NAME_LENGTH]
    prefix = re.sub(r"[^\w-]+", "-", f"{camera}_{time_text}")
    return f"{MEDIA_DIRECTORY}/{prefix}_{event.id}"
