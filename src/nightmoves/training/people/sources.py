"""Collection of training images into one directory, with their annotations."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from nightmoves.core.arrays import UInt8Array
from nightmoves.core.geometry import compute_box_iou
from nightmoves.simulation.ground_truth import OUTSIDE, SceneFrame
from nightmoves.simulation.scenes import draw_scene, render_scene
from nightmoves.training.people.annotations import (
    ImageAnnotation,
    make_unlabelled_keypoints,
    select_background_boxes,
)
from nightmoves.training.people.detr import DetrDetections
from nightmoves.training.people.photographs import read_photographs
from nightmoves.video.images import read_image

type Labeller = Callable[[UInt8Array], DetrDetections]

FIRST_SCENE_SEED = 1_000_000
"""Distinct from the seeds of tests and benchmarks, as is `FIRST_ANIMAL_SCENE_SEED`."""
FIRST_ANIMAL_SCENE_SEED = 1_500_000
_SCENE_SIZE = (416, 234)
_MIN_LABEL_CONFIDENCE = 0.9
_MIN_UNLABELLED_PERSON_CONFIDENCE = {"animals": 0.9, "lying": 0.8, "voc": 0.8}
"""For sources with unlabelled people, the confidence above which a detection is accepted."""
_MIN_DISTRACTOR_CONFIDENCE = 0.7
_MIN_BOX_REPLACEMENT_IOU = 0.4
"""Overlap above which a confident detection replaces a box of the `lying` source."""
_MIN_MATCH_IOU = 0.5
"""Overlap from which a detection counts as an annotated person."""
_NMS_IOU = 0.6
_MIN_VISIBLE_FRACTION = 0.25
"""Simulated people with less of their silhouette visible are ignored."""
_WEBP_QUALITY = 80


def import_photographs(
    source_directory: Path, directory: Path, labeller: Labeller
) -> Iterator[ImageAnnotation]:
    for annotation in read_photographs(source_directory):
        (copy_path := directory / annotation.file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source_directory / annotation.file, copy_path)
        if annotation.source in _MIN_UNLABELLED_PERSON_CONFIDENCE:
            annotation = merge_detections(annotation, labeller(read_image(copy_path)[0]))
        yield annotation


def merge_detections(annotation: ImageAnnotation, detections: DetrDetections) -> ImageAnnotation:
    """Add unlabelled detected people to `ignored`, and other detected objects to `distractors`."""
    min_confidence = _MIN_UNLABELLED_PERSON_CONFIDENCE.get(annotation.source, 0.5)
    is_candidate = detections.is_person & (detections.confidence > min_confidence)
    people = annotation.people
    detected_people = detections.xyxy[is_candidate]
    # Many boxes of this source are loose or exclude the head.
    if annotation.source == "lying" and len(detected_people):
        is_confident = detections.confidence[is_candidate] > _MIN_LABEL_CONFIDENCE
        overlap = compute_box_iou(people, detected_people) * is_confident
        people = np.where(
            overlap.max(1, keepdims=True) > _MIN_BOX_REPLACEMENT_IOU,
            detected_people[overlap.argmax(1)],
            people,
        )
    best_iou = compute_box_iou(detected_people, people).max(1, initial=0)
    unlabelled_people = detected_people[best_iou < _MIN_MATCH_IOU]
    annotation = replace(
        annotation, people=people, ignored=np.vstack([annotation.ignored, unlabelled_people])
    )
    objects = detections.xyxy[
        ~detections.is_person & (detections.confidence > _MIN_DISTRACTOR_CONFIDENCE)
    ]
    return replace(annotation, distractors=select_background_boxes(objects, annotation))


def label_frames(
    source: str, frames: Iterable[UInt8Array], directory: Path, labeller: Labeller
) -> Iterator[ImageAnnotation]:
    for index, rgb in enumerate(frames):
        file = _write_image(rgb, directory, source, index)
        detections = labeller(read_image(directory / file)[0])
        is_confident = detections.is_person & (detections.confidence > _MIN_LABEL_CONFIDENCE)
        boxes = detections.xyxy[is_confident]
        confidence = detections.confidence[is_confident]
        is_duplicate = (
            (compute_box_iou(boxes, boxes) > _NMS_IOU) & (confidence > confidence[:, None])
        ).any(1)
        # Skip frames without detections, which are more often misses than empty scenes.
        if len(people := boxes[~is_duplicate]):
            yield merge_detections(
                ImageAnnotation(file, people, make_unlabelled_keypoints(len(people))), detections
            )


def render_scenes(scene_count: int, directory: Path) -> Iterator[ImageAnnotation]:
    for index in range(scene_count):
        scene = draw_scene(FIRST_SCENE_SEED + index)
        time = np.random.default_rng(index).uniform(0.2, 1) * scene.seconds
        (frame,) = render_scene(scene, _SCENE_SIZE, daylight=True, times=[time])
        yield _convert_ground_truth(
            _write_image(frame.picture, directory, "simulated", index), frame
        )


def render_animal_scenes(scene_count: int, directory: Path) -> Iterator[ImageAnnotation]:
    """Render scenes of animals without people, as hard negatives for the detector."""
    for index in range(scene_count):
        scene = draw_scene(FIRST_ANIMAL_SCENE_SEED + index, people=0, animals=3)
        (frame,) = render_scene(scene, _SCENE_SIZE, daylight=True, times=[scene.seconds / 2])
        yield _convert_ground_truth(_write_image(frame.picture, directory, "pets", index), frame)


def _convert_ground_truth(file: str, frame: SceneFrame) -> ImageAnnotation:
    people = []
    keypoints = []
    occluded_people = []
    other_objects = []
    for scene_object in frame.objects:
        if scene_object.joints is None:
            other_objects.append(scene_object.box)
        elif scene_object.visible < _MIN_VISIBLE_FRACTION:
            occluded_people.append(scene_object.box)
        else:
            people.append(scene_object.box)
            points = np.where(
                scene_object.joints[:, 2:] == OUTSIDE, np.nan, scene_object.joints[:, :2]
            )
            keypoints.append(np.c_[points, np.ones(len(points))])
    keypoint_array = np.reshape(keypoints, make_unlabelled_keypoints(len(people)).shape)
    annotation = ImageAnnotation(
        file, np.reshape(people, (-1, 4)), keypoint_array, np.reshape(occluded_people, (-1, 4))
    )
    return replace(
        annotation,
        distractors=select_background_boxes(np.reshape(other_objects, (-1, 4)), annotation),
    )


def _write_image(rgb: UInt8Array, directory: Path, source: str, index: int) -> str:
    file = f"{source}/{index:05}.webp"
    (directory / source).mkdir(parents=True, exist_ok=True)
    cv2.imencode(".webp", rgb[..., ::-1], [cv2.IMWRITE_WEBP_QUALITY, _WEBP_QUALITY])[1].tofile(
        directory / file
    )
    return file
