"""Classifying a posture, and smoothing it over time."""

import numpy as np
import pytest

from nightmoves.core.geometry import Box
from nightmoves.tracking.posture import POSTURES, PostureConfig, PostureFilter
from nightmoves.tracking.posture_classifier import classify_posture

PROBABILITIES = {
    "u": (0.9, 0.05, 0.05),
    "s": (0.1, 0.8, 0.1),
    "l": (0, 0.1, 0.9),
    "-": (0, 0, 0.02),
}


def filter_estimates(estimates, rate):
    posture_filter = PostureFilter(0, None, PostureConfig())
    for index, estimate in enumerate(estimates):
        posture_filter.update(index / rate, np.array(PROBABILITIES[estimate]))
    return posture_filter.posture, posture_filter.start_time


@pytest.mark.parametrize("rate", [1, 5])
@pytest.mark.parametrize(
    ("estimates", "posture", "start_index"),
    [
        ("l", "lying", 0),
        ("uuul", "upright", 0),
        ("uuluuluul", "upright", 0),
        ("uuusllll", "lying", 4),
        ("lllssssssss", "sitting", 3),
        ("uu--------", "upright", 0),
    ],
)
def test_a_posture_changes_on_sustained_evidence_and_starts_with_it(
    estimates, posture, start_index, rate
):
    assert filter_estimates(estimates, rate) == (posture, start_index / rate)


def create_keypoints(shoulders, hips, knees, ankles, confidence=0.8):
    """The head is at the shoulders, and the arms are at the hips."""
    points = [shoulders] * 7 + [hips] * 6 + [knees] * 2 + [ankles] * 2
    return np.column_stack([points, np.full(17, confidence)])


STANDING = (64, 25), (64, 65), (64, 90), (64, 115)
SEATED = (50, 25), (50, 70), (80, 72), (80, 110)
LEVEL = (20, 64), (60, 64), (85, 64), (110, 64)


@pytest.mark.parametrize(
    ("estimates", "size", "posture"),
    [
        ([create_keypoints(*STANDING)], (30, 100), "upright"),
        ([create_keypoints(*SEATED)], (60, 90), "sitting"),
        ([create_keypoints(*LEVEL, 0.5), create_keypoints(*LEVEL)], (100, 30), "lying"),
        ([create_keypoints(*STANDING, 0.3), create_keypoints(*STANDING[::-1])], (50, 100), "lying"),
    ],
    ids=["standing", "seated", "across the view", "head towards a high camera"],
)
def test_keypoints_and_box_give_the_posture(estimates, size, posture):
    probabilities = classify_posture(estimates, Box(0, 0, *size))
    assert POSTURES[probabilities.argmax()] == posture
    assert probabilities.sum() == pytest.approx(1)


def test_a_box_without_a_person_gives_no_evidence():
    assert not classify_posture([create_keypoints(*LEVEL, 0.1)], Box(0, 0, 100, 30)).any()
