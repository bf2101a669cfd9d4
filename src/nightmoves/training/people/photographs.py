"""A reader for the photograph datasets, whose annotations are in COCO's format."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.tracking.pose import KEYPOINT_COUNT
from nightmoves.training.people.annotations import ImageAnnotation

_HELD_OUT_INTERVAL = 8
_UNLABELLED_WEIGHT = 0.3
"""Loss weight of unlabelled joints, which are usually out of view but sometimes only occluded."""


def read_photographs(directory: Path, *, held_out: bool = False) -> list[ImageAnnotation]:
    """Read the training split, or with `held_out` an eighth of the COCO and person-free images."""
    coco = json.loads((directory / "people.json").read_text("utf-8"))
    rows_by_image = defaultdict(list)
    for row in coco["annotations"]:
        rows_by_image[row["image_id"]].append(row)
    return [
        _parse_annotation(image["file_name"], rows_by_image[image["id"]])
        for image in coco["images"]
        if held_out == _is_held_out(image, is_empty=not rows_by_image[image["id"]])
    ]


def _is_held_out(image: dict[str, Any], *, is_empty: bool) -> bool:
    return image["id"] % _HELD_OUT_INTERVAL == 0 and (
        is_empty or image["file_name"].startswith("coco")
    )


def _parse_annotation(file: str, rows: list[dict[str, Any]]) -> ImageAnnotation:
    boxes = np.array([row["bbox"] for row in rows], np.float32).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    keypoints = np.array([_parse_keypoints(row) for row in rows], np.float32).reshape(
        -1, KEYPOINT_COUNT, 3
    )
    is_individual = np.array([not row["iscrowd"] for row in rows], bool)
    return ImageAnnotation(
        file, boxes[is_individual], keypoints[is_individual], boxes[~is_individual]
    )


def _parse_keypoints(row: dict[str, Any]) -> FloatArray:
    if not row.get("num_keypoints"):
        return np.zeros((KEYPOINT_COUNT, 3))
    keypoints = np.reshape(row["keypoints"], (KEYPOINT_COUNT, 3))
    return np.where(
        keypoints[:, 2:] > 0,
        keypoints.clip(max=(1e9, 1e9, 1)),
        (np.nan, np.nan, _UNLABELLED_WEIGHT),
    )
