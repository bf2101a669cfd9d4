"""Export of simulated clips' ground truth as PNG images and COCO annotations."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import numpy as np
from PIL import Image

from nightmoves.core.arrays import Array
from nightmoves.core.storage import write_atomically, write_text_atomically
from nightmoves.report.tables import write_csv
from nightmoves.simulation.ground_truth import OUTSIDE, Annotation
from nightmoves.simulation.samples import SimulatedClip
from nightmoves.simulation.skeleton import JOINTS
from nightmoves.simulation.world import ObjectKind

CLIP_ANNOTATIONS_FILE = "clip.json"
"""Holds one clip's annotations, so that an interrupted export can resume."""
_CATEGORY_IDS = {kind: category_id for category_id, kind in enumerate(get_args(ObjectKind), 1)}
_SKELETON_EDGES = (
    (16, 14), (14, 12), (17, 15), (15, 13), (12, 13), (6, 12), (7, 13), (6, 7), (6, 8), (7, 9),
    (8, 10), (9, 11), (2, 3), (1, 2), (1, 3), (2, 4), (3, 5), (4, 6), (5, 7),
)  # fmt: skip
"""COCO's pairs of connected keypoints, as 1-based indices."""
_MAX_DEPTH_MILLIMETRES = 2**16 - 1
"""The limit of a 16-bit PNG. Greater depths are written as 0."""


def write_clip(clip: SimulatedClip, video_path: Path, directory: Path) -> None:
    """Write the images, depth maps and annotations of `clip` to a subdirectory of `directory`."""
    images = []
    with write_atomically(directory / clip.name) as temporary_path:
        for index, frame in enumerate(clip.frames):
            millimetres = np.rint(frame.depth * 1000)
            depth = np.where(millimetres > _MAX_DEPTH_MILLIMETRES, 0, millimetres).astype(np.uint16)
            layers: dict[str, Array] = {
                "frames": frame.picture,
                "daylight": frame.daylight,
                "depth": depth,
            }
            file_names = {layer_name: f"{layer_name}/{index:04}.png" for layer_name in layers}
            for layer_name, layer in layers.items():
                (temporary_path / layer_name).mkdir(parents=True, exist_ok=True)
                Image.fromarray(layer).save(
                    temporary_path / file_names[layer_name], compress_level=1
                )
            images.append(
                {
                    "file_name": f"{clip.name}/{file_names['frames']}",
                    "daylight_file_name": f"{clip.name}/{file_names['daylight']}",
                    "depth_file_name": f"{clip.name}/{file_names['depth']}",
                    "width": depth.shape[1],
                    "height": depth.shape[0],
                    "frame_id": index,
                    "annotations": [
                        _to_coco_annotation(annotation, frame.mask) for annotation in frame.objects
                    ],
                }
            )
        start, end = (round(time, 3) for time in clip.action_times)
        video_name = video_path.relative_to(directory.parent).as_posix()
        video_info = {
            "file_name": video_name,
            "fps": clip.fps,
            "label": clip.label,
            "start": start,
            "end": end,
        }
        (temporary_path / CLIP_ANNOTATIONS_FILE).write_text(
            json.dumps({"video": video_info, "images": images})
        )


def write_annotations(directory: Path, clip_files: Sequence[Path]) -> None:
    """Merge `clip_files` into `directory/annotations.json` and `directory/../actions.csv`."""
    videos: list[dict[str, Any]] = []
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for path in clip_files:
        clip = json.loads(path.read_bytes())
        videos.append({"id": len(videos) + 1, **clip["video"]})
        for image in clip["images"]:
            for annotation in image.pop("annotations"):
                annotations.append(
                    {"id": len(annotations) + 1, "image_id": len(images) + 1, **annotation}
                )
            images.append({"id": len(images) + 1, "video_id": len(videos), **image})
    categories = [
        {"id": category_id, "name": kind, "supercategory": kind}
        | ({"keypoints": JOINTS, "skeleton": _SKELETON_EDGES} if kind == "person" else {})
        for kind, category_id in _CATEGORY_IDS.items()
    ]
    info = {"description": "Simulated by Nightmoves"}
    sections = {"videos": videos, "images": images, "annotations": annotations}
    coco = {"info": info, "licenses": [], "categories": categories, **sections}
    write_text_atomically(directory / "annotations.json", json.dumps(coco))
    action_rows = (
        [video[key] for key in ("file_name", "start", "end", "label")] for video in videos
    )
    write_csv(directory.parent / "actions.csv", [["video", "start", "end", "label"], *action_rows])


def _to_coco_annotation(annotation: Annotation, mask: Array) -> dict[str, Any]:
    object_mask = mask == annotation.id
    left, top, right, bottom = annotation.box
    joints = np.zeros((len(JOINTS), 3)) if annotation.joints is None else annotation.joints
    in_image = joints[:, 2] != OUTSIDE
    keypoints = (joints * in_image[:, None]).astype(float).round(2).tolist()
    return {
        "category_id": _CATEGORY_IDS[annotation.kind],
        "track_id": annotation.id,
        "bbox": [left, top, right - left, bottom - top],
        "area": int(object_mask.sum()),
        "iscrowd": 0,
        "segmentation": {"size": object_mask.shape, "counts": _encode_run_lengths(object_mask)},
        "keypoints": [value for x, y, visibility in keypoints for value in (x, y, int(visibility))],
        "num_keypoints": int(in_image.sum()),
        "visible": round(annotation.visible, 3),
    }


def _encode_run_lengths(mask: Array) -> list[int]:
    """Encode `mask` in COCO's uncompressed RLE: column-major, starting with background."""
    changes = np.flatnonzero(np.diff(mask.ravel("F"), prepend=False))
    return np.diff(changes, prepend=0, append=mask.size).tolist()
