"""What passes the gate, and how tracks are cut. Nothing here looks like a person."""

import tracemalloc

import av
import cv2
import numpy as np
import pytest
from media import create_texture

from nightmoves.core.geometry import Box
from nightmoves.tracking import pipeline
from nightmoves.tracking.pipeline import track_frames
from nightmoves.tracking.search import Detections
from nightmoves.tracking.tubelets import TubeletBuilder, TubeletConfig
from nightmoves.video.frames import iter_array_frames
from nightmoves.video.reader import read_frames

BACKGROUND = create_texture(360, 640) / 12 + 6
NOISE = np.random.default_rng(0).standard_normal((4 * 360, 640), np.float32)


@pytest.fixture
def no_detections(monkeypatch):
    """Saves running the detector, in tests of the gate and the buffers."""
    detections = Detections(np.empty((0, 4)), np.empty(0))
    monkeypatch.setattr(pipeline, "find_people", lambda *_: detections)


def generate_night(seconds, paint=lambda image, index: None):
    rng = np.random.default_rng(0)
    for index in range(15 * seconds):
        image = BACKGROUND.copy()
        paint(image, index)
        yield (image + NOISE[rng.integers(3 * 360) :][:360]).clip(0, 255).astype(np.uint8)


def iter_tubelets(frames, ignore=()):
    builder = TubeletBuilder(TubeletConfig(), 288)
    for tracked in track_frames(frames, ignore):
        yield from builder.push(tracked)
    yield from builder.finish()


def list_tubelets(images, ignore=()):
    return list(iter_tubelets(iter_array_frames(images, 15), ignore))


def draw_two_movers(image, index):
    for top, left, start in ((40, 30, 15), (260, 400, 30)):
        x = left + 4 * min(max(index - start, 0), 30)
        image[top : top + 48, x : x + 16] = 40


def add_flicker(image, index):
    image *= 1 + 0.2 * (index % 3)


def add_exposure_step(image, index):
    image *= 1 + (index > 20)


def add_compression_pulse(image, index):
    image += (index % 15 < 2) * create_texture(360, 640, seed=index // 15) / 100


def draw_clock(image, index):
    text = np.zeros(image.shape, np.uint8)
    image[cv2.putText(text, f"23:15:{index // 15:02}", (20, 40), 0, 1, 255, 2) > 0] = 235


def draw_rain(image, index):
    for x, y in np.random.default_rng(index).integers(0, (640, 330), (80, 2)):
        image[y : y + 30, x] += 25


@pytest.mark.parametrize(
    "nuisance", [add_flicker, add_exposure_step, add_compression_pulse, draw_clock, draw_rain]
)
@pytest.mark.usefixtures("no_detections")
def test_a_nuisance_makes_no_visit_and_hides_none(nuisance):
    assert not list_tubelets(generate_night(4, nuisance))
    both = list_tubelets(
        generate_night(5, lambda *frame: (draw_two_movers(*frame), nuisance(*frame)))
    )
    assert len({tubelet.track for tubelet in both}) == 2


def test_each_mover_gets_its_track_times_and_box():
    first, second = list_tubelets(generate_night(6, draw_two_movers))
    assert (first.start, first.end, second.start, second.end) == pytest.approx(
        (1, 3, 2, 4), abs=0.25
    )
    assert first.box == pytest.approx((30, 40, 136, 48), abs=10)
    assert Box.from_union([first.box, first.crop]) == first.crop
    (remaining,) = list_tubelets(generate_night(6, draw_two_movers), [Box(0, 0, 320, 180)])
    assert remaining.box == second.box


@pytest.mark.usefixtures("no_detections")
def test_memory_does_not_grow_while_something_keeps_moving():
    def draw_pacing_block(image, index):
        x = 40 + abs(6 * index % 1000 - 500)
        image[100:160, x : x + 24] = 40

    def measure_peak_memory(seconds):
        tracemalloc.start()
        frames = iter_array_frames(generate_night(seconds, draw_pacing_block), 15)
        count = sum(1 for _ in iter_tubelets(frames))
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return count, used

    (few, short), (many, long) = measure_peak_memory(8), measure_peak_memory(24)
    assert many > 3 * few > 0
    assert long < 1.2 * short


@pytest.mark.parametrize(
    ("codec", "options"),
    [("libx264", {}), ("libx264", {"b": "96k"}), ("mpeg4", {"qmin": "5", "qmax": "5"})],
)
@pytest.mark.usefixtures("no_detections")
def test_compression_makes_no_visit_and_leaves_boxes_on_the_movers(codec, options, tmp_path):
    with av.open(str(path := tmp_path / "room.mkv"), "w") as container:
        stream = container.add_stream(codec, 15, options | {"g": "15"}, width=640, height=360)
        for image in generate_night(7, lambda image, index: draw_two_movers(image, index - 45)):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "gray")))
        container.mux(stream.encode())
    tubelets = list(iter_tubelets(read_frames(path)))
    assert {tubelet.track for tubelet in tubelets} == {1, 2}
    assert min(tubelet.start for tubelet in tubelets) > 3.7
    assert max(tubelet.box.height for tubelet in tubelets) < 90
