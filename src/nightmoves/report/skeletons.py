"""Drawing a person's box, track ID and skeleton on an RGB image, or on a blank one."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import cv2
import numpy as np

from nightmoves.core.arrays import FloatArray, UInt8Array
from nightmoves.core.geometry import Box, Size

# Polylines of COCO keypoint indices: the face, arms and shoulders, legs and hips, and both flanks.
_POLYLINES = ((3, 1, 0, 2, 4), (9, 7, 5, 6, 8, 10), (15, 13, 11, 12, 14, 16), (5, 11), (6, 12))
_TRACK_COLOURS = ((255, 196, 60), (86, 180, 233), (0, 200, 140), (240, 120, 170), (240, 240, 90))
_MIN_DRAWN_CONFIDENCE = 0.3
_IMAGE_ROWS_PER_LINE_PIXEL = 300
_FACE_KEYPOINT_COUNT = 5
_BLANK_IMAGE_SIDE = 640
"""The longer side, in pixels."""
_BLANK_COLOUR = (28, 32, 40)
_FALLEN_COLOUR = (255, 85, 75)
_THIN_LINE_PIXELS = 2
_LIMB_THICKNESS_FRACTION = 0.025
"""Of the box's longer side."""
_HEAD_RADIUS_FRACTION = 0.07
"""Of the box's longer side."""

type Colour = tuple[int, int, int]
type Keypoint = tuple[float, float, float]
type Pixel = tuple[int, int]


def draw_person(image: UInt8Array, track_id: int, box: Box, keypoints: Sequence[Keypoint]) -> None:
    colour = _TRACK_COLOURS[(track_id - 1) % len(_TRACK_COLOURS)]
    thickness = max(1, round(len(image) / _IMAGE_ROWS_PER_LINE_PIXEL))
    cv2.rectangle(image, box, colour, thickness)
    origin = box.x + 2 * thickness, max(box.y - 3 * thickness, 14 * thickness)
    font = cv2.FONT_HERSHEY_SIMPLEX
    cv2.putText(image, str(track_id), origin, font, thickness / 2, colour, thickness)
    for _, endpoints in _iter_visible_limbs(keypoints):
        cv2.line(image, *endpoints, colour, thickness, cv2.LINE_AA)


def render_skeleton(
    frame_size: Size, box: Box, keypoints: FloatArray | None, *, caption: str | None = None
) -> UInt8Array:
    """Draw `box` and `keypoints` (17, 3) on a blank image with the frame's aspect ratio.

    With a `caption` such as "Fallen" it is red. A foreshortened body's keypoints may not show that.
    """
    scale = _BLANK_IMAGE_SIDE / max(frame_size)
    width, height = (max(1, round(side * scale)) for side in frame_size)
    image = np.full((height, width, 3), _BLANK_COLOUR, np.uint8)
    box = Box.from_clipped_xyxy((value * scale for value in box.xyxy), (width, height))
    colour = _FALLEN_COLOUR if caption else _TRACK_COLOURS[0]
    cv2.rectangle(image, box, colour, _THIN_LINE_PIXELS)
    if caption:
        _draw_caption(image, caption, box, colour)
    if keypoints is not None:
        _draw_figure(image, keypoints * (scale, scale, 1), box.longer_side, colour)
    return image


def draw_limbs(
    image: UInt8Array, keypoints: Sequence[Keypoint], importance: Sequence[float]
) -> None:
    """Draw a limb thin and white for an `importance` of 0, and thick and magenta for 1."""
    for joints, endpoints in _iter_visible_limbs(keypoints):
        weight = importance[max(joints)]  # the higher index is the distal joint
        colour = 255, round(255 * (1 - weight)), 255
        cv2.line(image, *endpoints, colour, 1 + round(2 * weight), cv2.LINE_AA)


def _draw_caption(image: UInt8Array, text: str, box: Box, colour: Colour) -> None:
    """Write `text` above `box`, or as near to that as fits in `image`."""
    font = cv2.FONT_HERSHEY_SIMPLEX
    (width, height), baseline = cv2.getTextSize(text, font, 1, _THIN_LINE_PIXELS)
    origin = min(box.x, image.shape[1] - width), max(box.y - baseline, height)
    cv2.putText(image, text, origin, font, 1, colour, _THIN_LINE_PIXELS, cv2.LINE_AA)


def _draw_figure(image: UInt8Array, keypoints: FloatArray, length: int, colour: Colour) -> None:
    """Draw a body of `length` pixels. A head without any limb is unreliable, and omitted."""
    limbs = _iter_visible_limbs(keypoints.tolist())
    body_limbs = [endpoints for joints, endpoints in limbs if min(joints) >= _FACE_KEYPOINT_COUNT]
    thickness = max(_THIN_LINE_PIXELS, round(_LIMB_THICKNESS_FRACTION * length))
    for endpoints in body_limbs:
        cv2.line(image, *endpoints, colour, thickness, cv2.LINE_AA)
    face = keypoints[:_FACE_KEYPOINT_COUNT]
    if body_limbs and len(visible_face := face[face[:, 2] >= _MIN_DRAWN_CONFIDENCE]):
        x, y, _ = map(round, visible_face.mean(0))
        radius = round(_HEAD_RADIUS_FRACTION * length)
        cv2.circle(image, (x, y), radius, colour, cv2.FILLED, cv2.LINE_AA)


def _iter_visible_limbs(
    keypoints: Sequence[Keypoint],
) -> Iterator[tuple[tuple[int, int], tuple[Pixel, Pixel]]]:
    for joints in (pair for polyline in _POLYLINES for pair in pairwise(polyline)):
        ends = [keypoints[joint] for joint in joints]
        if all(confidence >= _MIN_DRAWN_CONFIDENCE for *_, confidence in ends):
            start, end = ((round(x), round(y)) for x, y, _ in ends)
            yield joints, (start, end)
