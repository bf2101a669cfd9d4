from itertools import islice

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nightmoves.video.frames import ArrayFrame
from nightmoves.video.reader import VideoReader
from nightmoves.watching.blindness import BlindnessDetector

SHAPE = (96, 128)
FPS = 5
BLACK, COVERED = "the image is black", "the lens is covered or out of focus"


def draw_room(seed=0):
    """Overlapping rectangles, from 0 to 1."""
    random, image = np.random.default_rng(seed), np.zeros(SHAPE, np.float32)
    for _ in range(40):
        cv2.rectangle(image, random.integers(0, [128, 96, 50, 50]).tolist(), random.random(), -1)
    return image


def iter_noisy_images(levels, seconds, noise=1.0):
    random = np.random.default_rng(1)
    for _ in range(round(seconds * FPS)):
        yield np.clip(levels + random.normal(0, noise, SHAPE), 0, 255).round().astype(np.uint8)


def run_detector(*image_runs):
    """Return whether each frame was withheld, and the fault at the end."""
    detector, flags = BlindnessDetector(), []
    for index, image in enumerate(image for run in image_runs for image in run):
        detector.push(ArrayFrame(index / FPS, image), index / FPS)
        flags.append(detector.is_blind)
    return flags, detector.fault


@given(st.integers(0, 1000), st.floats(6, 250))
def test_a_room_is_not_blind_at_any_exposure(seed, peak_level):
    flags, _ = run_detector(iter_noisy_images(draw_room(seed) * peak_level, 1))
    assert not any(flags)


@pytest.mark.parametrize(
    ("levels", "noise", "cause"),
    [
        (0, 0, BLACK),
        (3, 2, BLACK),
        (60, 2, COVERED),
        (255, 0, COVERED),
        (cv2.GaussianBlur(draw_room(), (0, 0), 10) * 200, 1, COVERED),
    ],
)
def test_a_blank_image_is_withheld_within_a_second_and_then_reported(levels, noise, cause):
    def iter_images_with_clock():
        for index, image in enumerate(iter_noisy_images(levels, 7, noise)):
            yield cv2.putText(image, str(index), (2, 10), cv2.FONT_HERSHEY_PLAIN, 0.7, 255)

    flags, fault = run_detector(iter_noisy_images(draw_room() * 30, 2), iter_images_with_clock())
    assert all(flags[3 * FPS :])
    assert (fault.cause, 2 <= fault.since < 3) == (cause, True)


def test_a_brief_blank_is_no_outage_and_a_long_one_ends():
    room = list(iter_noisy_images(draw_room() * 30, 2))
    assert run_detector(room, iter_noisy_images(0, 3))[1] is None
    flags, fault = run_detector(room, iter_noisy_images(0, 9), room)
    assert (flags[-1], fault) == (False, None)


def test_a_repeated_image_is_frozen_but_one_that_changes_only_at_keyframes_is_not():
    first, second, third = iter_noisy_images(draw_room() * 30, 3 / FPS)
    assert run_detector([first] * 21 * FPS)[1].cause == "the image is frozen"
    assert not any(run_detector(*([image] * 12 * FPS for image in (first, second, third)))[0])


def test_real_dark_clips_are_not_blind(real_data_directory):
    for path in sorted((real_data_directory / "arid6/train").glob("*/*.mp4"))[::15]:
        detector = BlindnessDetector()
        with VideoReader(path) as reader:
            for frame in islice(reader, 30):
                detector.push(frame, frame.time)
        assert not detector.is_blind, path
