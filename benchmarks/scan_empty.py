"""`scan` on simulated empty nights, for false events and memory: scan_empty.py [MINUTES]"""

import math
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from analysis import find_events
from measure import NIGHTMOVES_EXECUTABLE, measure_command, print_row
from nights import Passage, concatenate_videos, list_encoders, render_passages, write_night_video

import nightmoves
from nightmoves.core.arrays import Array
from nightmoves.simulation.scenes import Scene, render_scene
from nightmoves.video.frames import iter_array_frames

FPS = 15
WIDTH = 640
HEIGHT = 360


def render_weather(minutes: float) -> Iterator[Array]:
    """Rain every other minute, an insect every 20 s, headlights every 45 s, and a clock."""
    rng = np.random.default_rng(0)
    empty_frames = render_scene(Scene([], 1), (WIDTH, HEIGHT), FPS, colour=False)
    background = np.mean([frame.picture for frame in empty_frames], axis=0, dtype="f")
    noise = cv2.GaussianBlur(rng.normal(0, 2.5, (4 * HEIGHT, WIDTH)).astype("f"), (0, 0), 0.7)
    beam_profile = np.exp(-(((np.arange(-2 * WIDTH, 2 * WIDTH)) / 70) ** 2), dtype="f")
    insect_position, insect_velocity = np.zeros(2), np.zeros(2)
    for index in range(round(minutes * 60 * FPS)):
        lit_background, seconds = background, index / FPS
        if (sweep_fraction := seconds % 45 / 3) < 1:
            lit_background = background * (
                1 + 1.5 * beam_profile[round(WIDTH * (0.7 + 1.6 * sweep_fraction)) :][:WIDTH]
            )
        image = cv2.add(lit_background, noise[rng.integers(3 * HEIGHT) :][:HEIGHT], dtype=cv2.CV_8U)
        if seconds // 60 % 2:
            raindrop_origins = rng.integers(0, (WIDTH, HEIGHT), (60, 1, 2))
            cv2.polylines(
                image, list((raindrop_origins + np.array([(0, 0), (4, 26)])).astype("i")), False, 55
            )
        if index % (20 * FPS) == 0:
            insect_position, insect_velocity = rng.uniform(0, (WIDTH, HEIGHT)), rng.normal(0, 14, 2)
        if seconds % 20 < 2.5:
            previous_position, insect_velocity = (
                insect_position,
                0.8 * insect_velocity + rng.normal(0, 9, 2),
            )
            insect_position = previous_position + insect_velocity
            cv2.line(
                image,
                previous_position.astype(int).tolist(),
                insect_position.astype(int).tolist(),
                160,
                3,
            )
        timestamp = f"02:{int(seconds) // 60 % 60:02}:{int(seconds) % 60:02}"
        yield cv2.putText(image, timestamp, (12, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 235, 2)


def count_false_events(minutes: float) -> None:
    model = nightmoves.Model()
    events = find_events(iter_array_frames(render_weather(minutes), FPS), model, model.labels)
    print_row(f"{minutes:g} minutes of empty night", dict(Counter(event.label for event in events)))


def measure_memory(directory: Path, minutes: float) -> None:
    """Peak memory for two video lengths, with one passage every 30 s."""
    images, encoder = (
        render_passages(30, [Passage(10, 4, 5)]),
        list_encoders(500)["H.264, constant"],
    )
    segment_path = write_night_video(directory / "part.mp4", images, (WIDTH, HEIGHT), encoder)
    for duration_minutes in (minutes / 10, minutes):
        path = concatenate_videos(
            directory / "long.mp4", [segment_path] * math.ceil(2 * duration_minutes)
        )
        print_row(
            f"Peak MB, {duration_minutes:g} minutes at 640×360",
            measure_command(NIGHTMOVES_EXECUTABLE, "scan", path).megabytes,
        )


if __name__ == "__main__":
    duration_minutes = float(sys.argv[1]) if sys.argv[1:] else 60
    count_false_events(duration_minutes)
    with tempfile.TemporaryDirectory() as temporary_name:
        measure_memory(Path(temporary_name), duration_minutes)
