"""Footage whose events are known exactly, and an analyzer that reads them without any network.

A *flash* is a region whose grey level encodes a label. Run as a script, this file is the
`nightmoves` command with that analyzer.
"""

import math
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from media import encode_video

from nightmoves import Event
from nightmoves.cli import main
from nightmoves.core.geometry import Box
from nightmoves.events.event import EventUpdate
from nightmoves.scanning import pipeline
from nightmoves.tracking.visits import Visitor
from nightmoves.watching import blindness

FPS = 10
LEVELS = {"Walk": 80, "Run": 110, "Fall": 140, "Person": 170, "Motion": 200}
FULL_FRAME_BOX = Box(8, 4, 20, 40)
"""The box of a flash that fills the frame."""
_MIN_FLASH_LEVEL = 60
_FRAMES_PER_UPDATE = 3


def write_test_video(path, seconds, *flashes, background_level=10):
    """Each of `flashes` is (label, start, end), and fills the frame."""
    levels = np.full(round(seconds * FPS), background_level, np.uint8)
    for label, start, end in flashes:
        levels[round(start * FPS) : round(end * FPS)] = LEVELS[label]
    images = [np.full((48, 64, 3), level, np.uint8) for level in levels]
    return encode_video(path, images, fps=FPS, options={"g": "10"})


def draw_flash(label=None, x=8):
    """Return a dark 96×64 image, with a square flash if there is a `label`."""
    image = np.full((64, 96, 3), 10, np.uint8)
    if label:
        image[24:48, x : x + 24] = LEVELS[label]
    return image


def find_flash(frame):
    """Return the label and the box of the frame's flash, or two Nones."""
    luma = frame.luma(frame.size)
    mask = luma > _MIN_FLASH_LEVEL
    level = np.median(luma[mask]) if mask.any() else 0
    label = next((label for label, expected in LEVELS.items() if abs(level - expected) < 9), None)
    box = FULL_FRAME_BOX if mask.all() else Box(*cv2.boundingRect(mask.astype(np.uint8)))
    return label, label and box


def get_frame_label(frame):
    return find_flash(frame)[0]


class FakeAnalyzer:
    """Reports each run of frames with one flash as a visit with one event."""

    tracked_frame = None
    is_settled = True

    def __init__(self, control, *_, **__):
        self._control, self._frames, self._track_id = control, [], 0
        control.frame_times_by_call.append(times := [])
        self._times = times

    def __exit__(self, *_):
        pass

    @property
    def visit_track_ids(self):
        return [self._track_id] * bool(self._frames)

    def push(self, frame):
        if self._times and frame.time <= self._times[-1]:
            return []
        self._times.append(frame.time)
        if sum(map(len, self._control.frame_times_by_call)) == self._control.interrupt_after:
            raise KeyboardInterrupt
        label = get_frame_label(frame)
        updates = (
            self.finish() if self._frames and label != get_frame_label(self._frames[0]) else []
        )
        if label:
            self._track_id += not self._frames
            self._frames.append(frame)
            if len(self._frames) % _FRAMES_PER_UPDATE == 0:
                updates.append(self._create_update())
        return updates

    def finish(self):
        updates = [replace(self._create_update(), is_complete=True)] if self._frames else []
        self._frames = []
        return updates

    suspend_tracks = finish

    def advance_outage(self, time):
        return self.finish()

    def get_visitors(self):
        if not self._frames:
            return []
        label, box = find_flash(self._frames[-1])
        posture = "lying" if label == "Fall" else "upright"
        return [Visitor(self._track_id, box, posture, self._frames[0].time, np.zeros((17, 3)))]

    def get_checkpoints(self):
        return []

    def _create_update(self):
        label, box = find_flash(self._frames[0])
        times = round(self._frames[0].time, 3), round(self._frames[-1].time + 1 / FPS, 3)
        is_sure = label in ("Walk", "Fall")
        event = Event(None, *times, label, 0.9 if is_sure else 0.4, is_sure, self._track_id, box)
        return EventUpdate(self._control.edit_event(event), False, [], self._frames.copy())


def install_fake_analyzer(set_attribute):
    """Return its control: the frame times that each analyzer saw, and two hooks."""
    control = SimpleNamespace(frame_times_by_call=[], interrupt_after=None, edit_event=lambda e: e)
    set_attribute(pipeline, "Analyzer", partial(FakeAnalyzer, control))
    # The background of a flash is flat and has no noise, like that of a blind camera.
    sighted_config = blindness.BlindnessConfig(
        min_detail=0, max_noise_detail=0, max_defocused_detail=0, min_frozen_seconds=math.inf
    )
    set_attribute(blindness, "BLINDNESS_CONFIG", sighted_config)
    return control


@pytest.fixture
def fake_event_finder(monkeypatch, tmp_path):
    """Makes `scan` and `watch` find flashes, with `tmp_path` as the working directory."""
    monkeypatch.chdir(tmp_path)
    return install_fake_analyzer(monkeypatch.setattr)


if __name__ == "__main__":
    install_fake_analyzer(setattr)
    main()
