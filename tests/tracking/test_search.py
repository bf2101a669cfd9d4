"""The windows in which the detector runs."""

import cv2
import numpy as np

from nightmoves.core.geometry import Box
from nightmoves.tracking.search import find_people
from nightmoves.video.frames import ArrayFrame

MIN_DETECTABLE_PIXELS = 40
PEOPLE = [Box(60 + 250 * (index % 5), 50 + 190 * (index // 5), 30, 90) for index in range(20)]


def detect_rectangles(luma):
    """Finds bright rectangles, unless they are too small."""
    stats = cv2.connectedComponentsWithStats((luma > 100).astype(np.uint8))[2][1:, :4]
    xywh = stats[stats[:, 3] >= MIN_DETECTABLE_PIXELS].astype(np.float32)
    return np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]]), np.full(len(xywh), 0.9, np.float32)


def count_detections(tracked_people):
    image = np.zeros((800, 1280), np.uint8)
    for box in PEOPLE:
        box.crop_image(image)[:] = 200
    return len(find_people(ArrayFrame(0, image), detect_rectangles, tracked_people, []).xyxy)


def test_small_people_are_found_in_zoomed_windows():
    assert count_detections([]) == 0
    assert count_detections(PEOPLE[:2]) == 2


def test_a_crowd_that_needs_too_many_windows_is_searched_whole():
    assert count_detections(PEOPLE[:5]) == len(PEOPLE)
