"""Infinite augmented datasets: mosaics for the detector, and crops for the pose network."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from nightmoves.core.arrays import Array, FloatArray, UInt8Array
from nightmoves.core.geometry import Box, Size, compute_box_area
from nightmoves.core.parallel import map_in_order
from nightmoves.light.sensor import sample_log_uniform
from nightmoves.nn.trainer import create_sample_rng
from nightmoves.tracking.detector import normalize_local_contrast
from nightmoves.tracking.pose import (
    CROP_MARGIN_FRACTION,
    KEYPOINT_COUNT,
    KEYPOINT_FLIP_INDICES,
    PoseCrop,
)
from nightmoves.training.people.annotations import ImageAnnotation, compute_longer_side
from nightmoves.training.people.degradation import degrade_image
from nightmoves.training.people.warping import (
    is_reflection,
    make_scale_shift,
    sample_homography,
    warp_boxes,
    warp_image,
    warp_points,
)
from nightmoves.video.frames import ArrayFrame
from nightmoves.video.images import read_image

MOSAIC_PIXELS = 192
MAX_BOXES = 40
"""Box arrays are padded to this length, so that samples can be batched."""

# Relative sampling weights of the image sources.
DETECTOR_SOURCE_WEIGHTS = {
    "coco": 0.50, "voc": 0.11, "hmdb": 0.11, "lying": 0.07, "simulated": 0.07, "cctv": 0.06,
    "animals": 0.05, "arid": 0.03, "pets": 0.09,
}  # fmt: skip
POSE_SOURCE_WEIGHTS = {"coco": 0.62, "simulated": 0.10}
_NEGATIVE_CROP_PROBABILITY = 0.09
"""Probability that a pose crop contains a distractor instead of a person."""
_MIN_VISIBLE_FRACTION = 0.35
"""People with less of their box inside a mosaic tile are ignored, except in close-ups."""
_MIN_PERSON_PIXELS = 14
"""Minimum longer side of a positive box in a mosaic. Smaller people are ignored."""


class ImageCache:
    """Annotated images, decoded once and kept in memory."""

    def __init__(self, directory: Path, annotations: Sequence[ImageAnnotation]) -> None:
        self.annotations = annotations
        self._channels = list(
            map_in_order(
                _read_channels, (directory / annotation.file for annotation in annotations)
            )
        )

    def get_luma(self, index: int) -> UInt8Array:
        return self._channels[index][0]

    def sample_channel(self, index: int, rng: np.random.Generator) -> UInt8Array:
        """Return luma, red, green or blue at random, to mimic differing spectral responses."""
        return self._channels[index][rng.integers(4)]


class MosaicDataset(Dataset[dict[str, Tensor]]):
    """Mosaics of one, two or four images, with zero-padded box arrays."""

    def __init__(self, images: ImageCache, seed: int) -> None:
        self._images = images
        self._seed = seed
        self._sampler = _SourceSampler(
            [annotation.source for annotation in images.annotations], DETECTOR_SOURCE_WEIGHTS
        )

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        rng = create_sample_rng(self._seed, index)
        mosaic = np.empty((MOSAIC_PIXELS, MOSAIC_PIXELS), np.uint8)
        people, ignored = [], []
        for tile in _sample_tile_layout(rng):
            tile.crop_image(mosaic)[:], person_boxes, ignored_boxes = self._sample_tile(
                tile[2:], rng
            )
            people.append(person_boxes + tile[:2] * 2)
            ignored.append(ignored_boxes + tile[:2] * 2)
        all_person_boxes = np.vstack(people)
        inputs = normalize_local_contrast(degrade_image(mosaic, rng))
        return {
            "inputs": torch.from_numpy(inputs)[None].half(),
            "people": _pad_boxes(all_person_boxes),
            "ignored": _pad_boxes(np.vstack([all_person_boxes[MAX_BOXES:], *ignored])),
        }

    def _sample_tile(
        self, size: Size, rng: np.random.Generator
    ) -> tuple[UInt8Array, FloatArray, FloatArray]:
        """Sample a warped view of `size`, and return it with its positive and ignored boxes."""
        index = self._sampler.sample_index(rng)
        image = self._images.sample_channel(index, rng)
        annotation = self._images.annotations[index]
        image_size = np.array(image.shape[::-1])
        scale = sample_log_uniform(rng, 0.5, 1.4) * (max(size) / MOSAIC_PIXELS) ** 0.5
        centre = rng.uniform(0, 1, 2) * image_size
        targets_person = len(annotation.people) and rng.random() < 0.8
        subjects = annotation.people if targets_person else annotation.distractors
        if len(subjects) and rng.random() < 0.7:
            subject = subjects[rng.integers(len(subjects))]
            # Scale half of these views to the subject, so that small people are represented.
            if rng.random() < 0.5:
                target_size = sample_log_uniform(rng, 0.14, 1.2) * max(size)
                scale = float(np.clip(target_size / compute_longer_side(subject), 0.35, 2))
            centre = (subject[:2] + subject[2:]) / 2 + rng.uniform(-0.4, 0.4, 2) * size / scale
        half_view = np.minimum(np.divide(size, 2 * scale) * 0.9, image_size / 2)
        distortion = sample_homography(
            rng, centre.clip(half_view, image_size - half_view), max(size) / scale / 2, 0.14
        )
        homography = make_scale_shift(scale, np.divide(size, 2)) @ distortion
        pixels = warp_image(image, homography, scale, size, int(rng.integers(160)))

        unclipped_boxes = warp_boxes(np.vstack([annotation.people, annotation.ignored]), homography)
        boxes = unclipped_boxes.clip(0, size * 2)
        visible_fraction = compute_box_area(boxes) / (compute_box_area(unclipped_boxes) + 1e-6)
        is_close_up = (compute_box_area(boxes) > 0.3 * np.prod(size)) & (visible_fraction > 0.2)
        is_positive = (visible_fraction > _MIN_VISIBLE_FRACTION) | is_close_up
        is_positive &= compute_longer_side(boxes) >= _MIN_PERSON_PIXELS
        is_positive[len(annotation.people) :] = False
        if is_positive.any() and rng.random() < 0.2:
            _add_occlusion(pixels, rng.choice(boxes[is_positive]), rng)
        return pixels, boxes[is_positive], boxes[~is_positive & (visible_fraction > 0)]


class PoseCropDataset(Dataset[dict[str, Tensor]]):
    """Person crops from jittered boxes, mixed with negative crops of distractors."""

    def __init__(self, images: ImageCache, seed: int) -> None:
        self._images = images
        self._seed = seed
        annotations = images.annotations
        self._people = [
            (index, box, keypoints)
            for index, annotation in enumerate(annotations)
            for box, keypoints in zip(annotation.people, annotation.keypoints, strict=True)
            if keypoints[:, 2].any() and compute_longer_side(box) >= 2 * _MIN_PERSON_PIXELS
        ]
        self._sampler = _SourceSampler(
            [annotations[i].source for i, *_ in self._people], POSE_SOURCE_WEIGHTS
        )
        self._distractor_indices = [
            i for i, annotation in enumerate(annotations) if len(annotation.distractors)
        ]

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        rng = create_sample_rng(self._seed, index)
        image_index, box, keypoints = self._sample_subject(rng)
        image = self._images.sample_channel(image_index, rng)
        side = float(compute_longer_side(box))
        scale = min(sample_log_uniform(rng, 36, 400), 120, 2 * side) / side
        centre = (box[:2] + box[2:]) / 2
        distortion = make_scale_shift(scale) @ sample_homography(rng, centre, side / 2, 0.25)
        if is_reflection(distortion):
            keypoints = keypoints[KEYPOINT_FLIP_INDICES]
        points = warp_points(keypoints[:, :2], distortion)
        detection, window = _sample_detection(
            warp_boxes(box[None], distortion)[0], _warp_image_bounds(image, distortion), rng
        )
        homography = make_scale_shift(1, (-window.x, -window.y)) @ distortion
        pixels = warp_image(image, homography, scale, window[2:], int(rng.integers(160)))
        points -= window[:2]
        points[((points < 0) | (points > window[2:])).any(1)] = np.nan
        if rng.random() < 0.2:
            _add_occlusion(pixels, np.array([0, 0, *window[2:]]), rng)
        frame = ArrayFrame(0, degrade_image(pixels, rng))
        crop = PoseCrop.from_box(
            frame, Box(detection.x - window.x, detection.y - window.y, *detection[2:])
        )
        return {
            "inputs": torch.from_numpy(crop.pixels)[None].half(),
            "keypoints": torch.from_numpy(
                np.c_[crop.to_crop_coordinates(points), keypoints[:, 2]]
            ).float(),
        }

    def _sample_subject(self, rng: np.random.Generator) -> tuple[int, FloatArray, FloatArray]:
        if not self._distractor_indices or rng.random() > _NEGATIVE_CROP_PROBABILITY:
            return self._people[self._sampler.sample_index(rng)]
        index = self._distractor_indices[rng.integers(len(self._distractor_indices))]
        distractors = self._images.annotations[index].distractors
        box = distractors[rng.choice(len(distractors))]
        return index, box, np.tile([np.nan, np.nan, 1], (KEYPOINT_COUNT, 1))


class _SourceSampler:
    """Samples items so that a source's probability follows its weight, not its item count."""

    def __init__(self, sources: Sequence[str], weights: Mapping[str, float]) -> None:
        counts = Counter(sources)
        self._cumulative_weights = np.cumsum(
            [weights.get(source, 0) / counts[source] for source in sources]
        )

    def sample_index(self, rng: np.random.Generator) -> int:
        return int(
            self._cumulative_weights.searchsorted(rng.random() * self._cumulative_weights[-1])
        )


def _read_channels(path: Path) -> UInt8Array:
    rgb, _ = read_image(path)
    return np.stack([cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), *cv2.split(rgb)])


def _sample_tile_layout(rng: np.random.Generator) -> list[Box]:
    side = MOSAIC_PIXELS
    x, y = rng.integers(side * 3 // 10, side * 7 // 10, 2).tolist()
    columns = [(0, x), (x, side - x)] if rng.random() < 0.45 else [(0, side)]
    rows = [(0, y), (y, side - y)] if rng.random() < 0.35 else [(0, side)]
    return [Box(left, top, width, height) for left, width in columns for top, height in rows]


def _pad_boxes(boxes: FloatArray) -> Tensor:
    padded = np.zeros((MAX_BOXES, 4), np.float32)
    padded[: len(boxes)] = boxes[:MAX_BOXES]
    return torch.from_numpy(padded)


def _add_occlusion(pixels: UInt8Array, xyxy: FloatArray, rng: np.random.Generator) -> None:
    """Cover part of the box `xyxy` with a flipped patch from a random position, in place."""
    extent = xyxy[2:] - xyxy[:2]
    size = (extent * rng.uniform(0.15, 0.5, 2)).astype(int)
    corner = (xyxy[:2] + rng.random(2) * (extent - size)).astype(int)
    source = (rng.random(2) * (pixels.shape[::-1] - size)).astype(int)
    Box(*corner, *size).crop_image(pixels)[:] = Box(*source, *size).crop_image(pixels)[::-1]


def _warp_image_bounds(image: UInt8Array, homography: FloatArray) -> FloatArray:
    height, width = image.shape
    corners = warp_points(np.array([[0, 0], [width, 0], [0, height], [width, height]]), homography)
    return np.concatenate([corners.min(0), corners.max(0)])


def _sample_detection(
    person_xyxy: FloatArray, image_xyxy: FloatArray, rng: np.random.Generator
) -> tuple[Box, Box]:
    """Return a jittered detection of the person, and the image region that its crop covers."""
    extent = np.tile(person_xyxy[2:] - person_xyxy[:2], 2)
    # Truncate the person at an image edge, most often the bottom one.
    if rng.random() < 0.2:
        edge = rng.choice(4, p=[0.13, 0.14, 0.13, 0.6])
        inset_fraction = rng.uniform(0.1, 0.6 if edge == 3 else 0.35) * (1 if edge < 2 else -1)
        image_xyxy[edge] = person_xyxy[edge] + inset_fraction * extent[edge]
    box = person_xyxy + rng.normal(0, rng.choice([0.025, 0.06, 0.11]), 4) * extent
    box = box.clip(np.tile(image_xyxy[:2], 2), np.tile(image_xyxy[2:], 2))
    window = box + CROP_MARGIN_FRACTION * compute_longer_side(box) * np.array([-1, -1, 1, 1])
    window = window.clip(np.tile(image_xyxy[:2], 2), np.tile(image_xyxy[2:], 2))
    return _round_to_even_box(box, 4), _round_to_even_box(window, 16)


def _round_to_even_box(xyxy: Array, min_side: int) -> Box:
    size = np.maximum(np.round((xyxy[2:] - xyxy[:2]) / 2) * 2, min_side)
    return Box(*xyxy[:2].round().astype(int).tolist(), *size.astype(int).tolist())
