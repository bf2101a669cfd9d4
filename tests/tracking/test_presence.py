"""When a track ends and when it stays, on drawn scenes with scripted networks."""

import cv2
import numpy as np
import pytest
from media import create_texture

from nightmoves.core.geometry import Box
from nightmoves.tracking import pipeline
from nightmoves.tracking.pose import Pose, PoseEstimator
from nightmoves.tracking.posture import POSTURES
from nightmoves.tracking.search import Detections
from nightmoves.tracking.tubelets import TubeletBuilder, TubeletConfig
from nightmoves.video.frames import ArrayFrame

FPS = 10
WIDTH = 240
HEIGHT = 180
WALL = 30 + 0.15 * create_texture(HEIGHT, 2 * WIDTH)
BODY = 70 + 0.3 * create_texture(HEIGHT, WIDTH, seed=1)
DOOR = Box(150, 30, 50, 120)
LYING = Box(60, 120, 100, 30)


def get_standing_box(x):
    return Box(round(x), 40, 36, 100)


def draw_scene(person=None, wall=WALL[:, :WIDTH]):
    image = wall.copy()
    if person:
        region = person.crop_image(image)
        region[:] = BODY[: region.shape[0], : region.shape[1]]
    return image


@pytest.fixture
def track_script(monkeypatch):
    """The script maps a time to an image, and to the box in which the networks see a person."""

    def track(script, seconds):
        box, rng = None, np.random.default_rng(0)

        def find_people(*_):
            xyxy = np.array([box.xyxy] if box else [], float).reshape(-1, 4)
            return Detections(xyxy, np.full(len(xyxy), 0.8))

        def estimate_pose(_self, _frame, crop):
            confidence = 0.9 * bool(box and box.compute_overlap_fraction(crop) > 0.5)
            posture = np.equal(POSTURES, "lying" if crop.width > crop.height else "upright")
            return Pose(np.full((17, 3), confidence), confidence * posture)

        def render_frames():
            nonlocal box
            for time in np.arange(seconds * FPS) / FPS:
                image, box = script(time)
                noisy = image + rng.standard_normal(image.shape, np.float32)
                yield ArrayFrame(float(time), noisy.clip(0, 255).astype(np.uint8))

        monkeypatch.setattr(pipeline, "find_people", find_people)
        monkeypatch.setattr(PoseEstimator, "estimate_pose", estimate_pose)
        return list(pipeline.track_frames(render_frames()))

    return track


def get_visit_ends(tracked_frames):
    """Return the last time at which each person is observed."""
    return {
        track.track_id: tracked.frame.time
        for tracked in tracked_frames
        for track in tracked.tracks
        if track.track_id and track.kind == "person" and track.is_observed
    }


def test_someone_in_view_from_the_start_leaves_no_track_on_the_wall(track_script):
    def script(time):
        box = get_standing_box(190 + 40 * max(time - 1, 0)) if time < 2.2 else None
        if time > 7:
            box = get_standing_box(230 - 40 * (time - 7))
        return draw_scene(box), box if time < 1.7 or time > 7 else None

    ends = get_visit_ends(track_script(script, 9))
    assert ends == {1: pytest.approx(2.2, abs=0.6), 2: pytest.approx(9, abs=0.2)}


def test_a_track_does_not_stay_on_the_door_that_someone_closed(track_script):
    def script(time):
        box = get_standing_box(min(80 * time - 40, DOOR.x)) if 0.5 < time < 3.5 else None
        image = draw_scene(box)
        DOOR.crop_image(image)[:, : round(np.interp(time, (2.6, 3.5), (0, DOOR.width)))] = 140
        return image, box if time < 3 else None

    assert get_visit_ends(track_script(script, 14)) == {1: pytest.approx(8, abs=1.2)}


@pytest.mark.parametrize(
    "relight",
    [
        lambda image: image,
        lambda image: 0.02 * image,
        lambda image: 25 * np.sqrt(image) * np.linspace(0.2, 1, WIDTH),
    ],
    ids=["steady", "lights off", "infrared"],
)
def test_someone_who_lies_still_stays_until_they_go_though_no_network_sees_them(
    track_script, relight
):
    def script(time):
        box = LYING._replace(x=round(LYING.x + 120 * max(time - 20, 0))) if time < 21.4 else None
        image = draw_scene(box)
        return relight(image) if 6 < time < 16 else image, box if time < 4 else None

    assert get_visit_ends(track_script(script, 27)) == {1: pytest.approx(21.4, abs=1)}


def test_a_walk_that_only_the_detector_sees_is_a_moving_visit(track_script):
    def script(time):
        image, box = np.full((HEIGHT, WIDTH), 5.0), get_standing_box(20 + 50 * time)
        box.crop_image(image)[:] -= 1
        return image, box

    tracked_frames = track_script(script, 3)
    assert not any(tracked.has_changes for tracked in tracked_frames)
    assert [(t.track_id, t.is_moving) for t in tracked_frames[-1].tracks] == [(1, True)]


@pytest.mark.parametrize("speed", [0, 60])
def test_a_pan_moves_only_someone_who_walks(track_script, speed):
    def script(time):
        offset = np.interp(time, (2, 4), (0, 110))
        matrix = np.array([[1, 0, -offset], [0, 1, 0]])
        x = np.interp(time, (0, 1, 2, 4), (100, 150, 150, 150 + 2 * speed))
        box = get_standing_box(x - offset)
        return draw_scene(box, cv2.warpAffine(WALL, matrix, (WIDTH, HEIGHT))), box

    builder = TubeletBuilder(TubeletConfig(), 0)
    tubelets = [t for tracked in track_script(script, 6) for t in builder.push(tracked)]
    tubelets += builder.finish()
    assert {(tubelet.track, tubelet.kind) for tubelet in tubelets} == {(1, "person")}
    assert any(t.is_moving and t.start < 3 < t.end for t in tubelets) == bool(speed)
