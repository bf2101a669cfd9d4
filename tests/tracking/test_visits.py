"""The tracker and the visits, with the simulator's true boxes instead of the detector's."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nightmoves.simulation.scenes import (
    YARD,
    Animal,
    Furniture,
    Perform,
    Person,
    Plant,
    Scene,
    Stay,
    Vehicle,
    WalkTo,
    fall,
    render_scene,
)
from nightmoves.tracking import pipeline
from nightmoves.tracking.search import Detections
from nightmoves.video.frames import ArrayFrame


def find_visits(
    scene, *, fps=15, size=(320, 180), get_confidence=lambda time, subject: 0.8, poster=None, seed=0
):
    """Each visit's kind, the subjects under its box, and its first and last time."""
    rng, visits, shot = np.random.default_rng(seed), {}, None

    def render_frames():
        nonlocal shot
        for shot in render_scene(scene, size, fps, colour=False):
            yield ArrayFrame(shot.time, shot.picture)

    def find_people(*_):
        people = [
            subject
            for subject in shot.objects
            if subject.kind == "person" and subject.visible > 0.5
        ]
        rows = [(*subject.box, get_confidence(shot.time, subject)) for subject in people] + [
            poster
        ] * bool(poster)
        rows = np.array([row for row in rows if row[4]], float).reshape(-1, 5)
        jitter = rng.normal(0, 0.03, (len(rows), 4)) * (rows[:, 3:4] - rows[:, 1:2])
        return Detections(rows[:, :4] + jitter, rows[:, 4])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pipeline, "find_people", find_people)
        for tracked in pipeline.track_frames(render_frames()):
            for track in (
                track for track in tracked.tracks if track.track_id and track.is_observed
            ):
                ids = track.box.crop_image(shot.mask)
                visit = visits.setdefault(track.track_id, {"subject_ids": [], "start": shot.time})
                visit |= {"kind": track.kind, "end": shot.time}
                visit["subject_ids"] += (
                    [int(np.bincount(ids[ids > 0]).argmax())] if ids.any() else []
                )
    return list(visits.values())


@settings(max_examples=4)
@given(st.integers(0, 1000), st.sampled_from([5, 15]), st.floats(0.2, 1))
def test_two_people_who_cross_keep_their_track_ids(seed, fps, apart):
    people = [Person((-3, 0), [WalkTo((3, 0))]), Person((3, apart), [WalkTo((-3, apart))])]
    first, second = find_visits(Scene(people, 5, seed=seed), fps=fps, seed=seed)
    assert (first["subject_ids"][0], second["subject_ids"][0]) == (
        first["subject_ids"][-1],
        second["subject_ids"][-1],
    )
    assert first["subject_ids"][-1] != second["subject_ids"][-1]


def test_someone_who_passes_behind_a_pillar_is_one_visit():
    scene = Scene([Person((-3, 0), [WalkTo((3, 0))])], 5, [*YARD, Furniture("pillar", (0, -1))])
    (visit,) = find_visits(scene, get_confidence=lambda time, subject: 0.8 * (not 2 < time < 3.4))
    assert visit["end"] > 4.5


def test_someone_who_lies_still_stays_though_the_detector_loses_them():
    scene = Scene([Person((-3, 0), [WalkTo((0, 0)), Perform(fall, 2), Stay(30)])], 25)
    (visit,) = find_visits(scene, fps=8, get_confidence=lambda time, subject: 0.8 * (time < 6))
    assert (visit["kind"], visit["end"]) == ("person", pytest.approx(25, abs=1.2))


def test_a_visit_ends_when_the_person_has_left():
    (visit,) = find_visits(Scene([Person((3, 0), [WalkTo((9, 0))])], 9), fps=8)
    assert visit["end"] < 4.5


@pytest.mark.parametrize("fps", [1, 2])
def test_a_walker_is_one_visit_at_a_frame_or_two_a_second(fps):
    (visit,) = find_visits(Scene([Person((-5, 0), [WalkTo((5, 0))])], 8), fps=fps)
    assert visit["kind"] == "person"


@pytest.mark.parametrize("until", [2.5, 99])
def test_someone_whom_the_detector_misses_is_motion_until_it_sees_them(until):
    scene = Scene([Person((-3, 0), [WalkTo((3, 0))])], 5)
    (visit,) = find_visits(scene, get_confidence=lambda time, subject: 0.8 * (time > until))
    assert visit["kind"] == ("motion" if until == 99 else "person")
    assert visit["start"] < 2


@pytest.mark.parametrize(
    "subject", [Animal([(-6, -1), (6, -1)], "dog", "trot"), Vehicle([(-9, 0), (9, 0)], speed=4)]
)
def test_what_passes_a_shape_that_never_moved_does_not_make_it_a_visit(subject):
    (visit,) = find_visits(Scene([subject], 5), poster=(170, 65, 190, 120, 0.9))
    assert visit["kind"] == "motion"


@pytest.mark.parametrize("kind", ["bush", "tree"])
def test_a_plant_in_the_wind_is_no_visit(kind):
    assert not find_visits(Scene([Plant((0, -2), kind, wind=1)], 8))


@pytest.mark.parametrize("speed", [4, 7])
def test_a_sprinter_is_one_visit(speed):
    (visit,) = find_visits(Scene([Person((-7, -2), [WalkTo((7, -2), speed)])], 14 / speed))
    assert visit["kind"] == "person"
    assert visit["end"] - visit["start"] > 4 / speed
