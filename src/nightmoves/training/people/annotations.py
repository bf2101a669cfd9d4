"""Annotations of the training images, and their JSON format."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.core.geometry import compute_box_area, compute_box_intersection
from nightmoves.core.storage import write_text_atomically
from nightmoves.tracking.pose import KEYPOINT_COUNT

_FIELD_SHAPES = {
    "people": (4,),
    "keypoints": (KEYPOINT_COUNT, 3),
    "ignored": (4,),
    "distractors": (4,),
}


_MAX_BACKGROUND_OVERLAP = 0.15
"""The fraction of a distractor's area that may overlap people."""
_MIN_BACKGROUND_PIXELS = 16
"""Minimum longer side of a distractor."""


def make_empty_boxes() -> FloatArray:
    return np.zeros((0, 4), np.float32)


def make_unlabelled_keypoints(person_count: int) -> FloatArray:
    return np.zeros((person_count, KEYPOINT_COUNT, 3), np.float32)


@dataclass(frozen=True)
class ImageAnnotation:
    """The labels of one image. Boxes are (n, 4) xyxy arrays in pixels."""

    file: str
    """The path `source/name`, relative to the image directory."""
    people: FloatArray
    keypoints: FloatArray
    """(people, 17, 3): x, y and a loss weight. NaN coordinates mark a joint as out of view."""
    ignored: FloatArray = field(default_factory=make_empty_boxes)
    """Crowds and uncertain people. Detections in these boxes do not contribute to the loss."""
    distractors: FloatArray = field(default_factory=make_empty_boxes)
    """Hard negatives: objects that resemble people."""

    @property
    def source(self) -> str:
        return self.file.split("/")[0]


def write_annotations(annotations: Iterable[ImageAnnotation], path: Path) -> None:
    rows = [
        {"file": annotation.file}
        | {
            name: getattr(annotation, name).astype(float).round(2).tolist()
            for name in _FIELD_SHAPES
        }
        for annotation in annotations
    ]
    write_text_atomically(path, json.dumps(rows))


def read_annotations(path: Path) -> list[ImageAnnotation]:
    return [
        ImageAnnotation(
            row["file"],
            *(
                np.array(row[name], np.float32).reshape(-1, *shape)
                for name, shape in _FIELD_SHAPES.items()
            ),
        )
        for row in json.loads(path.read_text("utf-8"))
    ]


def compute_longer_side(xyxy: FloatArray) -> FloatArray:
    return (xyxy[..., 2:] - xyxy[..., :2]).max(-1)


def select_background_boxes(boxes: FloatArray, annotation: ImageAnnotation) -> FloatArray:
    """Return the `boxes` that are large enough and barely overlap any annotated person."""
    people = np.vstack([annotation.people, annotation.ignored])
    overlap_area = compute_box_intersection(boxes, people).sum(1)
    return boxes[
        (overlap_area < _MAX_BACKGROUND_OVERLAP * compute_box_area(boxes))
        & (compute_longer_side(boxes) >= _MIN_BACKGROUND_PIXELS)
    ]
