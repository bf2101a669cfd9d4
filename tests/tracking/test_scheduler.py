import pytest

from nightmoves.core.geometry import Box
from nightmoves.tracking.scheduler import DetectionScheduler

DIGIT, DOOR = Box(420, 12, 40, 50), Box(900, 500, 40, 50)


def count_detections(get_changes, has_tracklets=False):
    """In the last 10 of 20 seconds at 15 frames a second."""
    scheduler = DetectionScheduler((1920, 1080), always_detect=False)
    due = [
        scheduler.is_due(n / 15, get_changes(n), has_tracklets=has_tracklets) for n in range(300)
    ]
    return sum(due[150:])


def get_blink_boxes(index, box=DIGIT):
    return [box] * (index % 15 < 2)


def test_a_clock_leaves_the_detector_at_its_rate_for_an_empty_scene():
    assert count_detections(get_blink_boxes) == count_detections(lambda index: []) == 1


@pytest.mark.parametrize(
    "other",
    [
        lambda index: [DOOR] * (index == 195),
        lambda index: [DIGIT] * (195 <= index < 204),
        lambda index: get_blink_boxes(index, Box(400, 0, 100, 300)),
    ],
    ids=["elsewhere, during a tick", "for longer than a tick", "as large as a person"],
)
def test_any_other_change_triggers_it(other):
    assert count_detections(lambda index: get_blink_boxes(index) + other(index)) >= 3


def test_no_change_is_overlooked_while_someone_may_be_there():
    assert count_detections(get_blink_boxes, has_tracklets=True) >= 35
