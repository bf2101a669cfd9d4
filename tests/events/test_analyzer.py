"""The real networks follow a simulated fall through outages and restarts."""

import msgspec
import numpy as np
import pytest
from fall_footage import FALL_SECONDS, FPS, get_empty_images, get_lying_images, render_fall

import nightmoves
from nightmoves.events.analyzer import Analyzer, VisitCheckpoint
from nightmoves.tracking import pipeline
from nightmoves.tracking.search import Detections
from nightmoves.video.frames import ArrayFrame


@pytest.fixture(scope="module")
def model():
    return nightmoves.Model()


def push_images(analyzer, images, start):
    frames = (ArrayFrame(start + index / FPS, image) for index, image in enumerate(images))
    return [update for frame in frames for update in analyzer.push(frame)]


def get_falls(updates, *, is_complete=True):
    return [u.event for u in updates if u.event.label == "Fall" and u.is_complete == is_complete]


@pytest.fixture(scope="module")
def fallen(model):
    """The open fall at the end of the footage, and the encoded checkpoints at that time."""
    analyzer = Analyzer(model)
    updates = push_images(analyzer, render_fall(), 0) + analyzer.suspend_tracks()
    assert not get_falls(updates)
    return get_falls(updates, is_complete=False)[-1], msgspec.json.encode(
        analyzer.get_checkpoints()
    )


@pytest.fixture
def restarted(model, fallen):
    return Analyzer(model, checkpoints=msgspec.json.decode(fallen[1], type=list[VisitCheckpoint]))


def test_down_goes_on_counting_through_gaps_between_frames(model, fallen):
    analyzer = Analyzer(model)
    updates = push_images(analyzer, render_fall(), 0)
    for start in (13, 75):
        updates += push_images(analyzer, get_lying_images(2), start)
    (fall,) = get_falls(updates + analyzer.finish())
    assert fall.start == fallen[0].start
    assert fall.down == pytest.approx(fallen[0].down + 77 - FALL_SECONDS, abs=0.2)
    assert max(u.event.end - u.event.start for u in updates) < FALL_SECONDS


@pytest.mark.parametrize("gain", [1, 1.6])
@pytest.mark.parametrize("resume_time", [8, 40_000])
def test_a_fall_continues_after_a_restart(restarted, fallen, resume_time, gain):
    images = [(image * gain).clip(0, 255).astype(image.dtype) for image in get_lying_images(5)]
    updates = push_images(restarted, images, resume_time)
    assert get_falls(updates, is_complete=False)[-1].down > resume_time - FALL_SECONDS + 3
    (fall,) = get_falls(updates + restarted.finish())
    assert (fall.start, fall.track) == (fallen[0].start, fallen[0].track)


def test_an_outage_does_not_count_as_down_if_the_person_has_gone(restarted, fallen):
    updates = push_images(restarted, get_empty_images(5), 60)
    assert [(update.event, update.is_complete) for update in updates] == [(fallen[0], True)]
    assert not restarted.is_tracking
    assert restarted.get_checkpoints() == []


def test_down_is_extrapolated_while_the_camera_is_silent_but_not_for_ever(restarted, fallen):
    (update,) = restarted.advance_outage(FALL_SECONDS + 30)
    assert update.event.down == pytest.approx(fallen[0].down + 30, abs=0.2)
    assert update.last_seen_time == pytest.approx(FALL_SECONDS, abs=0.2)
    assert restarted.advance_outage(4000) == []
    assert get_falls(restarted.finish()) == [fallen[0]]


def test_a_new_visitor_after_a_long_outage_is_a_new_visit(model):
    analyzer, walk = Analyzer(model), render_fall()[: 2 * FPS]
    first = push_images(analyzer, walk, 0) + analyzer.suspend_tracks()
    second = push_images(analyzer, walk[FPS:] + walk[:FPS:-1], 1000) + analyzer.finish()
    assert {u.event.track for u in first} == {1}
    assert {u.event.track for u in second} == {2}


def test_someone_who_lies_still_from_the_first_frame_is_a_lying_visitor(model, monkeypatch):
    detections = Detections(np.array([[138.0, 179, 287, 228]]), np.array([0.8]))
    monkeypatch.setattr(pipeline, "find_people", lambda *_: detections)
    analyzer = Analyzer(model)
    push_images(analyzer, get_lying_images(5), 0)
    (visitor,) = analyzer.get_visitors()
    assert (visitor.posture, visitor.keypoints.shape) == ("lying", (17, 3))
    assert visitor.posture_start_time < 1


def test_a_posture_and_its_start_outlast_a_restart(restarted):
    (before,) = restarted.get_visitors()
    push_images(restarted, get_lying_images(2), 1000)
    (after,) = restarted.get_visitors()
    assert before.posture == after.posture == "lying"
    assert 2 < before.posture_start_time == after.posture_start_time < 5
