"""Selection of training frames from ARID and HMDB51 clips."""

import zlib
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from nightmoves.core.arrays import UInt8Array
from nightmoves.video.reader import VideoReader

ARID_TRAINING_GROUPS = (1, 2, 3, 4, 5, 8)
"""All other groups are held out."""
HMDB_TRAINING_CLASSES = ("fall_floor", "run", "walk")
HMDB_SPLIT_CLASSES = ("hit", "shoot_gun")
"""Half of the source films of these classes are held out, to measure false action labels."""
FRAMES_PER_CLIP = 5


def parse_arid_group(clip_path: Path) -> int:
    return int(clip_path.stem.split("_")[1])


def parse_film_name(clip_path: Path) -> str:
    return clip_path.stem.split(f"_{clip_path.parent.name}_")[0]


def is_training_film(clip_path: Path) -> bool:
    action = clip_path.parent.name
    film = parse_film_name(clip_path)
    in_training_half = action in HMDB_SPLIT_CLASSES and zlib.crc32(film.encode()) % 2 == 0
    return in_training_half or action in HMDB_TRAINING_CLASSES


def read_arid_frames(data_directory: Path) -> Iterator[UInt8Array]:
    for clip_path in sorted(data_directory.glob("arid6/train/*/*.mp4")):
        if parse_arid_group(clip_path) in ARID_TRAINING_GROUPS:
            yield from map(_to_brightened_grey, _sample_frames_uniformly(clip_path))


def read_hmdb_frames(data_directory: Path) -> Iterator[UInt8Array]:
    for clip_path in filter(is_training_film, sorted(data_directory.glob("hmdb/*/*.mp4"))):
        yield from _sample_frames_uniformly(clip_path)


def _sample_frames_uniformly(clip_path: Path) -> list[UInt8Array]:
    with VideoReader(clip_path) as video:
        frames = [frame.copy_for_buffering() for frame in video]
    positions = np.linspace(0.05, 0.97, FRAMES_PER_CLIP) * len(frames)
    return [frames[int(position)].rgb() for position in positions]


def _to_brightened_grey(rgb: UInt8Array) -> UInt8Array:
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    white = max(float(np.percentile(grey, 99.5)), 1)
    levels = 255 * np.minimum(grey / white, 1) ** 0.75
    return np.dstack([levels.round().astype(np.uint8)] * 3)
