"""Pose accuracy on held-out COCO people, lit and dark: keypoints.py DATA [GRAPH]

The metric is PCK: the fraction of labelled limb joints within 0.1 of the box's longer side.
"""

import sys
import time
from pathlib import Path

import cv2
import numpy as np

from nightmoves.core.arrays import FloatArray, UInt8Array
from nightmoves.core.geometry import Box
from nightmoves.tracking.pose import POSE_GRAPH_PATH, PoseEstimator
from nightmoves.training.people.annotations import compute_longer_side
from nightmoves.training.people.photographs import read_photographs
from nightmoves.video.frames import ArrayFrame
from nightmoves.video.images import read_image

LIMBS = slice(5, None)
MIN_KEYPOINT_COUNT = 7
MIN_BOX_PIXELS = 45
CONDITIONS = ("lit", "dark", "dark, lying")


def darken_image(grey: UInt8Array, rng: np.random.Generator) -> UInt8Array:
    levels = (grey / 255) ** 1.5 * rng.uniform(12, 40) + rng.normal(0, 1.2, grey.shape)
    return levels.round().clip(0, 255).astype(np.uint8)


def estimate_keypoints(
    pose: PoseEstimator, grey: UInt8Array, xyxy: FloatArray, *, lying: bool = False
) -> FloatArray:
    """Estimate the keypoints in `xyxy`. With `lying`, the image is rotated by 90° first."""
    left, top, right, bottom = xyxy.round().astype(int).tolist()
    if not lying:
        return pose(ArrayFrame(0, grey), [Box(left, top, right - left, bottom - top)])[0]
    width = grey.shape[1]
    rotated_xyxy = np.array([top, width - right, bottom, width - left])
    x, y, confidence = estimate_keypoints(
        pose, np.ascontiguousarray(np.rot90(grey)), rotated_xyxy
    ).T
    return np.c_[width - y, x, confidence]


def main(data_directory: Path, graph: Path = POSE_GRAPH_PATH) -> None:
    pose, rng = PoseEstimator(graph), np.random.default_rng(0)
    hits: dict[str, list[bool]] = {condition: [] for condition in CONDITIONS}
    confidences: dict[str, list[float]] = {condition: [] for condition in (*CONDITIONS, "animals")}
    seconds: dict[str, list[float]] = {condition: [] for condition in CONDITIONS}
    for photograph in read_photographs(data_directory / "people", held_out=True):
        lit = cv2.cvtColor(
            read_image(data_directory / "people" / photograph.file)[0], cv2.COLOR_RGB2GRAY
        )
        if photograph.source == "animals":
            image_xyxy = np.array([0, 0, *lit.shape[::-1]])
            confidences["animals"].append(estimate_keypoints(pose, lit, image_xyxy)[:, 2].mean())
        for box, truth in zip(photograph.people, photograph.keypoints, strict=True):
            labelled = truth[:, 2] == 1
            if labelled.sum() < MIN_KEYPOINT_COUNT or compute_longer_side(box) < MIN_BOX_PIXELS:
                continue
            dark = darken_image(np.asarray(lit), rng)
            for condition in CONDITIONS:
                start_time = time.thread_time()
                keypoints = estimate_keypoints(
                    pose, lit if condition == "lit" else dark, box, lying="lying" in condition
                )
                seconds[condition].append(time.thread_time() - start_time)
                errors = np.linalg.norm(keypoints[:, :2] - truth[:, :2], axis=1)
                hits[condition] += list(
                    (errors < 0.1 * compute_longer_side(box))[LIMBS][labelled[LIMBS]]
                )
                confidences[condition].append(keypoints[:, 2].mean())
    for condition, is_correct in hits.items():
        print(
            f"{condition}: {np.mean(is_correct):.1%}, {sum(is_correct)} of {len(is_correct)} joints"
        )
        print(f"{condition}: {1000 * np.median(seconds[condition]):.2f} ms a crop")
    for condition, means in confidences.items():
        percentiles = ", ".join(f"{value:.2f}" for value in np.percentile(means, [5, 50, 95]))
        print(f"{condition}: mean confidence of {len(means)} boxes at 5, 50 and 95%: {percentiles}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:])) if len(sys.argv) > 1 else sys.exit(__doc__)
