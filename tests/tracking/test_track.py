"""`track`, with the bundled detector and pose network on simulated people."""

import inspect

import numpy as np
import pytest
import supervision

import nightmoves
from nightmoves.core.geometry import compute_box_iou
from nightmoves.simulation.scenes import Animal, Person, Scene, Stay, WalkTo, render_scene
from nightmoves.video.reader import read_frames
from nightmoves.video.writer import write_video

FPS = 10
SCENE = Scene(
    [
        Person((-3, -2), [WalkTo((0, -2)), Stay(9)]),
        Person((3, 0), [Stay(9)]),
        Animal([(-6, -3.5), (6, -3.5)], "dog", "trot"),
    ],
    seconds=4,
)


def record_scene(path, size):
    shots = list(render_scene(SCENE, size, FPS))
    write_video(path, ((shot.time, shot.picture) for shot in shots), FPS)
    return shots


@pytest.fixture(scope="module")
def yard(tmp_path_factory):
    path = tmp_path_factory.mktemp("track") / "yard.mp4"
    return path, record_scene(path, (640, 360))


def get_true_people(shots, time):
    return [subject for subject in shots[round(time * FPS)].objects if subject.kind == "person"]


@pytest.fixture(scope="module")
def tracked_frames(yard):
    return list(nightmoves.track(yard[0]))


def test_everyone_has_one_track_with_box_and_keypoints(yard, tracked_frames):
    frames, shots = tracked_frames, yard[1]
    assert len(frames) >= 5 * SCENE.seconds
    tracks, errors = set(), []
    for frame in frames:
        truths = get_true_people(shots, frame.time)
        boxes = np.array([person.box.xyxy for person in frame.people])
        overlaps = compute_box_iou(np.array([truth.box for truth in truths]), boxes)
        assert overlaps.shape == (2, 2)
        assert overlaps.max(1).min() > 0.4
        for truth, index in zip(truths, overlaps.argmax(1), strict=True):
            person = frame.people[index]
            tracks.add((truth.id, person.track))
            offsets = np.array(person.keypoints)[:, :2] - truth.joints[:, :2]
            errors += list(np.hypot(*offsets.T) / person.box.height)
    assert len(tracks) == 2
    assert np.median(errors) < 0.06


def test_a_substream_has_a_track_for_each_person(tmp_path):
    record_scene(path := tmp_path / "substream.mp4", (352, 288))
    assert len({p.track for frame in nightmoves.track(path) for p in frame.people}) == 2


def test_the_command_prints_json_and_draws(run_command, yard, tmp_path):
    result = run_command("track", yard[0], "--json", "--out", out := tmp_path / "drawn.mp4")
    assert result.status == 0
    assert {tuple(line) for line in result.json} == {("video", "time", "people")}
    person = result.json[-1]["people"][0]
    assert list(person) == ["track", "box", "score", "keypoints", "posture"]
    assert person["posture"] == "upright"
    assert np.shape(person["keypoints"]) == (17, 3)
    drawn, recorded = (next(read_frames(path)).rgb() for path in (out, yard[0]))
    assert drawn.mean() > 2 * recorded.mean()
    assert run_command("track", yard[0], "--out", out).status == 2


def test_a_batch_goes_on_past_a_bad_file(run_command, yard, tmp_path):
    (bad := tmp_path / "bad.mp4").write_text("no video")
    result = run_command("track", bad, yard[0])
    assert (result.status, result.out.count("person")) == (1, 2)
    assert "bad.mp4" in result.err


@pytest.mark.parametrize("count", [0, 2])
def test_people_become_supervision_detections(tracked_frames, count):
    people = tracked_frames[0].people[:count]
    detections = nightmoves.People(None, 0, people).to_supervision()
    assert isinstance(detections, supervision.Detections)
    assert len(detections) == count
    assert detections.xyxy.tolist() == [list(person.box.xyxy) for person in people]
    assert detections.tracker_id.tolist() == [person.track for person in people]
    assert detections[detections.confidence > 0].data["keypoints"].shape == (count, 17, 3)
    canvas = np.zeros((360, 640, 3), np.uint8)
    assert supervision.BoxAnnotator().annotate(canvas, detections).any() == bool(count)


def test_the_signature_of_to_supervision_can_be_inspected():
    assert "Detections" in str(inspect.signature(nightmoves.People.to_supervision))
