import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nightmoves.core.errors import UsageError
from nightmoves.simulation.actions.posture import sit
from nightmoves.simulation.scenes import (
    Animal,
    Furniture,
    GetUp,
    Perform,
    Person,
    Plant,
    Scene,
    Stay,
    Vehicle,
    Viewpoint,
    WalkTo,
    draw_scene,
    fall,
    lie_down,
    render_scene,
)

FPS = 15
SHOULDERS = [5, 6]
HIPS = [11, 12]
ANKLES = [15, 16]
seeds = st.integers(0, 2**32 - 1)
positions = st.tuples(st.floats(-4, 4), st.floats(-4, 4))
directions = st.sampled_from(["forwards", "backwards", "sideways"])


def build_subject(subject, seconds, seed=0):
    return subject.build_instances(np.random.default_rng(seed), np.arange(seconds * FPS) / FPS, FPS)


def compute_joints(person, seconds, seed):
    return build_subject(person, seconds, seed)[0].joints


def render_video(scene, **options):
    return np.stack([frame.picture for frame in render_scene(scene, (64, 36), 2, **options)])


@given(seeds)
def test_scene_is_deterministic(seed):
    first, repeated, other = (
        render_video(draw_scene(s, seconds=1)) for s in (seed, seed, seed + 1)
    )
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, other)


@given(seeds)
def test_frame_at_time_matches_video_frame(seed):
    scene = draw_scene(seed, seconds=2)
    video = render_video(scene, daylight=True)
    single_frame = render_video(scene, daylight=True, times=[1.5])
    assert np.abs(video[3].astype(int) - single_frame[0]).mean() < 0.1


@pytest.mark.parametrize("kind", ["person", "animal", "vehicle", "plant"])
def test_random_scene_has_only_requested_kinds(kind):
    names = {"person": "people", "animal": "animals", "vehicle": "vehicles", "plant": "plants"}
    counts = {name: int(name == names[kind]) for name in names.values()}
    scenes = [draw_scene(seed, seconds=2, **counts) for seed in range(12)]
    kinds = [
        annotation.kind
        for s in scenes
        for annotation in next(render_scene(s, (160, 90), times=[1])).objects
    ]
    assert set(kinds) == {kind}
    assert len(kinds) >= 10


@given(seeds, st.lists(positions, min_size=2, max_size=4), st.floats(0.8, 3.5))
def test_walk_is_continuous_and_ends_at_target(seed, path, speed):
    person = Person(path[0], [WalkTo(position, speed) for position in path[1:]])
    hips = compute_joints(person, 55, seed)[:, HIPS, :2].mean(1)
    assert np.linalg.norm(hips[-1] - path[-1]) < 0.15
    assert np.linalg.norm(np.diff(hips, axis=0), axis=1).max() * FPS < speed + 1


@given(seeds, st.sampled_from([fall, lie_down]), directions)
def test_descent_stay_and_get_up_sequence(seed, action, direction):
    script = [Perform(partial(action, direction=direction), 3), Stay(2), GetUp(2)]
    joints = compute_joints(Person((0, 0), script, facing=0), 8, seed)
    lying = joints[4 * FPS]
    assert np.allclose(lying, joints[5 * FPS])
    assert -0.06 < lying[:, 2].min() < 0.1
    assert lying[[0, *SHOULDERS, *HIPS], 2].max() < 0.6
    x, y, _ = lying[SHOULDERS].mean(0) - lying[ANKLES].mean(0)
    assert {"forwards": x, "backwards": -x, "sideways": abs(y)}[direction] > 0.8
    assert min(joints[0, 0, 2], joints[-1, 0, 2]) > 1.3


@given(seeds, directions)
def test_fall_is_faster_than_lie_down(seed, direction):
    def compute_peak_drop_speed(action):
        person = Person((0, 0), [Perform(partial(action, direction=direction), 4)])
        return -np.diff(compute_joints(person, 4, seed)[:, SHOULDERS, 2].mean(1)).min() * FPS

    assert compute_peak_drop_speed(fall) > compute_peak_drop_speed(lie_down)


@given(seeds, positions)
def test_seat_is_static_at_sitting_position(seed, position):
    person, props = build_subject(
        Person((5, 5), [WalkTo(position, 1.5), Perform(sit, 2)]), 14, seed
    )
    seat = props.solids[0].centre
    assert np.allclose(seat[0], seat[-1])
    assert np.linalg.norm((person.joints[-1, HIPS].mean(0) - seat[-1])[:2]) < 0.3


def test_crossing_people_keep_ids():
    people = [Person((-2, 0), [WalkTo((2, 0))]), Person((2, 0.7), [WalkTo((-2, 0.7))])]
    scene = Scene(people, 4.5, camera=Viewpoint((0, -6, 1.6)))
    frames = [
        {annotation.id: annotation for annotation in f.objects}
        for f in render_scene(scene, (192, 108), 10)
    ]
    assert frames[0][1].box[0] < frames[0][2].box[0]
    assert frames[-1][1].box[0] > frames[-1][2].box[0]
    assert min(frame[1].visible for frame in frames) > 0.9
    assert min(frame[2].visible for frame in frames) < 0.6


@pytest.mark.parametrize("species", ["dog", "cat", "fox", "raccoon"])
@pytest.mark.parametrize("activity", ["walk", "trot", "sniff"])
def test_paws_alternate_stance_and_swing(species, activity):
    t = 2 + np.arange(200) / 100
    (animal,) = Animal([(0, 0), (30, 0)], species, activity).build_instances(
        np.random.default_rng(0), t, 100
    )
    ends = [s.centre + s.half_length * s.rotation[..., 2] for s in animal.solids]
    paws = sorted(ends, key=lambda end: end[:, 2].mean())[:4]
    body_step = np.diff(animal.solids[0].centre[:, 0]).mean()
    for paw in paws:
        steps = np.diff(paw[:, 0]) / body_step
        assert np.mean(np.abs(steps) < 0.3) > 0.3
        assert steps.max() > 2


def test_vehicle_follows_path_and_plant_sways():
    (van,) = build_subject(Vehicle([(0, 0), (8, 0), (8, 6)], "van", speed=4), 5)
    chassis = van.solids[0]
    assert chassis.centre[[FPS, -1], :2] == pytest.approx(np.array([(4, 0), (8, 6)]))
    assert chassis.rotation[-1, :, 0] == pytest.approx([0, 1, 0])
    for wind, min_sway, max_sway in ((0, 0, 1e-9), (0.1, 0.05, 1)):
        (bush,) = build_subject(Plant((0, 0), wind=wind), 5)
        assert min_sway <= max(np.ptp(solid.centre[:, 0]) for solid in bush.solids) < max_sway


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: Furniture("piano", (0, 0)), "'piano'.*sofa"),
        (lambda: WalkTo((0, 0), speed=0), "speed"),
        (lambda: render_scene(Scene([], 1), (64, 36), 0), "fps"),
    ],
)
def test_invalid_argument_is_named_in_error(invalid_call, message):
    with pytest.raises(UsageError, match=message):
        invalid_call()


def test_documented_examples_print_documented_output(capsys):
    documentation = (Path(__file__).parents[2] / "docs" / "simulator.md").read_text("utf-8")
    examples = re.findall(r"```python\n([^`]*)```\s+```text\n([^`]*)```", documentation)
    assert examples
    for code, expected_output in examples:
        exec(code, {})
        assert capsys.readouterr().out == expected_output


@pytest.mark.parametrize(
    ("subject", "name"),
    [(Animal, "species"), (Animal, "activity"), (Vehicle, "model"), (Plant, "form")],
)
def test_an_unknown_kind_of_subject_is_a_usage_error(subject, name):
    with pytest.raises(ValueError, match=f"unknown {name} 'dragon'; choose from"):
        subject([(0, 0)], **{name: "dragon"})
