"""Finding the rotation that a camera needs."""

import numpy as np
import pytest

from nightmoves.tracking.orientation import OrientationConfig, OrientationMonitor


def find_rotation(clockwise_tilts, speed=1.0, confidence=0.8):
    monitor = OrientationMonitor(OrientationConfig())
    for tilt in np.radians(clockwise_tilts):
        keypoints = np.full((17, 3), (100, 100, confidence))
        keypoints[5:7, :2] += 30 * np.sin(tilt), -30 * np.cos(tilt)
        monitor.add_person(keypoints, speed)
    return monitor.find_rotation()


@pytest.mark.parametrize(
    ("tilt", "rotation"), [(-84, 90), (97, 270), (180, 180), (-35, 35), (15, None)]
)
def test_the_rotation_undoes_the_tilt_of_people_who_walk(tilt, rotation):
    assert find_rotation(tilt + np.tile([-8, 8], 10)) == rotation


def test_falling_lying_and_unclear_people_suggest_no_rotation():
    assert find_rotation([0] * 8 + [30, 60] + [90] * 8) is None
    assert find_rotation([90] * 8) is None
    assert find_rotation([90] * 50, speed=0.05) is None
    assert find_rotation([90] * 50, confidence=0.1) is None
