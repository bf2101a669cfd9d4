import re
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nightmoves
from nightmoves.core.labels import ARID_LABELS
from nightmoves.light.sensor import Sensor, SensorSimulator
from nightmoves.simulation import ACTIONS, Action, Actor, training_clips
from nightmoves.simulation.actions import VARIANTS, Variant, everyday, gait
from nightmoves.simulation.body import build_figure
from nightmoves.simulation.clips import ClipSpec
from nightmoves.simulation.skeleton import Skeleton

ACTIONS_BY_LABEL = {action.label: action for action in ACTIONS}
seeds = st.integers(0, 2**32 - 1)


def build_action_figure(label, seed):
    actor = Actor(np.arange(45) / 15, np.random.default_rng(seed))
    ACTIONS_BY_LABEL[label].perform(actor)
    return build_figure(actor)


def test_actions_are_arid_labels_plus_idle_fall_and_other():
    assert tuple(ACTIONS_BY_LABEL) == (*ARID_LABELS, "Idle", "Fall", "Other")


@given(st.sampled_from(ACTIONS), seeds)
def test_clip_is_deterministic_and_not_blank(action, seed):
    first, repeated, other = (
        np.stack(list(ClipSpec(action, seed, i).render_images((48, 36), 5))) for i in (0, 0, 1)
    )
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first[0], other[0])
    assert (
        np.stack(list(ClipSpec(action, seed, 0).render_images((48, 36), 5, daylight=True))).std()
        > 1
    )


@given(seeds)
def test_body_motion_matches_label(seed):
    assert np.diff(build_action_figure("Sit", seed).hips[[0, -1], 2]) < -0.2
    assert np.diff(build_action_figure("Stand", seed).hips[[0, -1], 2]) > 0.2
    lowest_part = np.min(
        [solid.centre[:, 2] for solid in build_action_figure("Jump", seed).body], axis=0
    )
    assert np.ptp(lowest_part) > 0.05
    for label, min_distance, max_distance in (
        ("Walk", 0.7, 5.5),
        ("Run", 1.6, 12),
        ("Turn", 0, 0.6),
    ):
        assert (
            min_distance
            <= np.linalg.norm(np.diff(build_action_figure(label, seed).hips[[0, -1], :2], axis=0))
            <= max_distance
        )


def compute_head_heights(perform, seed):
    actor = Actor(np.arange(54) / 15, np.random.default_rng(seed))
    perform(actor)
    return Skeleton.from_actor(actor).joints[:, 3:5, 2].mean(1)


def test_falls_are_faster_than_deliberate_descents():
    def compute_drops_and_speeds(perform):
        heights = np.array([compute_head_heights(perform, seed) for seed in range(100)])
        return heights[:, 0] - heights[:, -1], (heights[:, :-5] - heights[:, 5:]).max(1) * 3

    drops, fall_speeds = compute_drops_and_speeds(ACTIONS_BY_LABEL["Fall"].perform)
    assert drops.min() > 0.15
    assert np.quantile(fall_speeds, 0.15) > np.quantile(
        compute_drops_and_speeds(everyday.not_a_fall)[1], 0.97
    )


@pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: variant.name)
def test_variant_subject_is_visible(variant):
    spec = ClipSpec(variant.action, 1, 0, mounted=callable(variant.camera))
    kinds = {annotation.kind for frame in spec.frames((64, 48), 5) for annotation in frame.objects}
    assert kinds == {"vehicle" if variant.perform.__name__ == "drive" else "person"}


def test_adding_variant_keeps_other_training_clips(monkeypatch):
    before = training_clips.list_varied_clips(ACTIONS_BY_LABEL, 1)
    assert len({spec.seed for spec in before}) == len(before)
    added = Variant("Walk", gait.walk_in, (1.0, 2.0), (2.0, 3.0))
    monkeypatch.setattr(training_clips, "VARIANTS", (added, *VARIANTS))
    assert set(before) < set(training_clips.list_varied_clips(ACTIONS_BY_LABEL, 1))


def test_variant_names_that_seed_bundled_models_are_unchanged():
    """Renaming a variant's function or camera would change its training clips."""
    names = "\n".join(variant.name for variant in VARIANTS[:32])
    assert zlib.crc32(names.encode()) == 1864300165


def test_shot_noise_scales_with_square_root_of_radiance():
    sensor = Sensor(200, 300, 0.01, 0, 0.1, 0)

    def measure_noise(radiance):
        frame = SensorSimulator(sensor, np.random.default_rng(0)).simulate_frame(
            np.full((200, 200), radiance, "f")
        )
        return ((frame / 200) ** 2.2 * 300).std()

    assert [measure_noise(0.1), measure_noise(0.9)] == pytest.approx([30**0.5, 270**0.5], rel=0.06)


def test_simulate_writes_dark_class_directories_and_resumes(run_command, tmp_path):
    arguments = ("simulate", "--out", tmp_path, "--classes", "wave,Idle", "--size", "64x48")
    assert run_command(*arguments, "--clips", 1).status == 0
    first = next(tmp_path.glob("Wave/*.mp4"))
    mtime_ns = first.stat().st_mtime_ns
    assert run_command(*arguments, "--clips", 2).status == 0
    assert first.stat().st_mtime_ns == mtime_ns
    assert nightmoves.check_dataset(tmp_path).per_class == {"Idle": 2, "Wave": 2}
    assert nightmoves.stats(tmp_path).rows[0].histograms.mean[3] < 0.25
    assert run_command(*arguments, "--daylight").status == 2


def test_simulate_accepts_custom_action(tmp_path):
    def bow(actor):
        actor.lean += 1.2 * actor.bump(0.2, 1.0)

    paths = nightmoves.simulate(tmp_path, clips=1, actions=[Action("Bow", bow)], size=(64, 48))
    assert [path.parent.name for path in paths] == ["Bow"]


@pytest.mark.parametrize(
    ("name", "value"), [("clips", 0), ("seed", -1), ("fps", 1), ("size", (8, 64))]
)
def test_invalid_simulate_argument_is_named_with_its_value(tmp_path, name, value):
    with pytest.raises(nightmoves.UsageError, match=f"{name} .*got {re.escape(str(value))}"):
        nightmoves.simulate(tmp_path, **{name: value})
