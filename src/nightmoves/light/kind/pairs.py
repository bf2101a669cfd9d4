"""KinD's training pairs, read from a directory or synthesised with the sensor model."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from skimage import data

from nightmoves.core.arrays import Array, UInt8Array
from nightmoves.core.errors import DatasetError
from nightmoves.core.labels import normalize_label
from nightmoves.core.parallel import ProgressCallback, map_in_order, report_progress
from nightmoves.light.sensor import Sensor, SensorSimulator, sample_log_uniform, to_linear
from nightmoves.video.files import IMAGE_SUFFIXES, walk_files
from nightmoves.video.frames import convert_to_rgb, resize_image
from nightmoves.video.images import read_image

type Pair = tuple[UInt8Array, UInt8Array]
"""A low-light image and the corresponding normal-light image."""

MIN_IMAGE_SIDE = 96
SYNTHETIC_PAIR_COUNT = 900
_SYNTHETIC_SIZE = (224, 168)
PHOTOGRAPHS = ("astronaut", "coffee", "chelsea", "rocket", "camera", "brick", "astronaut", "coffee")
"""Public-domain and CC0 samples of scikit-image. The two most varied are listed twice."""


def read_pairs(directory: Path, progress: ProgressCallback) -> list[Pair]:
    """Read equally named images from `low/` and `high/` (or `normal/`), as in the LOL dataset."""
    subdirectories = {normalize_label(path.name): path for path in directory.glob("*/")}
    low_directory = subdirectories.get("low")
    high_directory = subdirectories.get("high") or subdirectories.get("normal")
    if not low_directory or not high_directory:
        raise DatasetError(f"{directory} must contain the directories low and high")
    low_paths, high_paths = (
        {
            normalize_label(str(path.relative_to(root).with_suffix(""))): path
            for path in walk_files(root, IMAGE_SUFFIXES)
        }
        for root in (low_directory, high_directory)
    )
    if unpaired_names := sorted(low_paths.keys() ^ high_paths.keys()):
        raise DatasetError(
            f"{(low_paths | high_paths)[unpaired_names[0]]} has no paired image of the same name"
        )
    if not low_paths:
        raise DatasetError(f"{low_directory} contains no images")

    def read_pair(name: str) -> Pair:
        low_image = read_image(low_paths[name])[0]
        high_image = read_image(high_paths[name])[0]
        if low_image.shape != high_image.shape or min(low_image.shape[:2]) < MIN_IMAGE_SIDE:
            raise DatasetError(
                f"{low_paths[name]} and {high_paths[name]} must have the same size, at least "
                f"{MIN_IMAGE_SIDE} pixels per side; got {low_image.shape} and {high_image.shape}"
            )
        return low_image, high_image

    return list(
        report_progress(map_in_order(read_pair, low_paths), "Reading", len(low_paths), progress)
    )


def generate_pairs(
    render_image: Callable[[np.random.Generator, int], UInt8Array],
    seed: int,
    progress: ProgressCallback,
) -> list[Pair]:
    """Darken images with the sensor model: half from `render_image`, and half photograph crops."""
    photographs = [convert_to_rgb(getattr(data, name)()) for name in PHOTOGRAPHS]

    def make_pair(index: int) -> Pair:
        rng = np.random.default_rng([seed, index])
        if index % 2:
            high_image = resize_image(render_image(rng, index), _SYNTHETIC_SIZE)
        else:
            high_image = _sample_crop(photographs[rng.integers(len(photographs))], rng)
        return _simulate_low_light(high_image, rng), high_image

    return list(
        report_progress(
            map_in_order(make_pair, range(SYNTHETIC_PAIR_COUNT)),
            "Making pairs",
            SYNTHETIC_PAIR_COUNT,
            progress,
        )
    )


def _sample_crop(photograph: UInt8Array, rng: np.random.Generator) -> UInt8Array:
    height, width = photograph.shape[:2]
    zoom = sample_log_uniform(
        rng, 0.9, min(width / _SYNTHETIC_SIZE[0], height / _SYNTHETIC_SIZE[1])
    )
    crop_width = int(_SYNTHETIC_SIZE[0] * zoom)
    crop_height = int(_SYNTHETIC_SIZE[1] * zoom)
    top = rng.integers(height - crop_height + 1)
    left = rng.integers(width - crop_width + 1)
    crop = resize_image(
        photograph[top : top + crop_height, left : left + crop_width], _SYNTHETIC_SIZE
    )
    # Permute the channels and reduce saturation, because the photographs are mostly warm-toned.
    grey = crop.mean(2, keepdims=True)
    saturation = rng.uniform(0.3, 1)
    return np.rint(grey + saturation * (crop[..., rng.permutation(3)] - grey)).astype(np.uint8)


def _simulate_low_light(high_image: UInt8Array, rng: np.random.Generator) -> UInt8Array:
    radiance = to_linear(high_image)
    if rng.random() < 0.3:  # Deepen the shadows, as directional light does at night.
        radiance = radiance ** np.float32(rng.uniform(1, 2.2))
    low_image: Array = SensorSimulator(Sensor.from_rng(rng), rng).simulate_frame(radiance)
    # Add a highlight, which limits the gain of min-max normalisation.
    if rng.random() < 0.4:
        low_image[:2, :2] = min(255, round(int(low_image.max()) * sample_log_uniform(rng, 1, 6)))
    if rng.random() < 0.6:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(92, 101))]
        low_image = np.asarray(
            cv2.imdecode(cv2.imencode(".jpg", low_image, quality)[1], cv2.IMREAD_COLOR)
        )
    return low_image
