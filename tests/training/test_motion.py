"""Fine-tuning a motion model on labelled clips."""

import logging
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from media import remux_video, truncate_file
from safetensors.numpy import load, load_file

import nightmoves
from nightmoves.core.errors import DatasetError, OutputExistsError, UsageError
from nightmoves.core.labels import ARID_LABELS
from nightmoves.core.log import collect_warnings
from nightmoves.core.parallel import ignore_progress
from nightmoves.models.directory import read_card, write_card
from nightmoves.simulation import Action
from nightmoves.training.motion import examples, fine_tuning, simulated_examples
from nightmoves.training.motion.config import FineTuningConfig
from nightmoves.training.motion.examples import Example
from nightmoves.training.motion.replay import read_replay, serialize_replay

pytestmark = pytest.mark.usefixtures("few_simulated_clips")


def perform_star_jump(actor):
    spread = np.sin(2 * np.pi * (actor.draw(0.7, 1) * actor.t + actor.draw(0, 1))) / 2 + 0.5
    actor.facing = actor.draw(-2, -1.1)
    for side, sign in enumerate((1, -1)):
        actor.arms[side, :, 1] = sign * 0.58 * np.sin(2.6 * spread)
        actor.arms[side, :, 2] = -0.58 * np.cos(2.6 * spread)
        actor.feet[side, :, 1] += sign * 0.3 * spread


def perform_bow(actor):
    actor.lean += actor.draw(0.9, 1.3) * actor.bump(actor.moment(1.5), 1.5)


STAR = Action("Star", perform_star_jump, view_metres=(2.2, 3.2))
BOW = Action("Bow", perform_bow)


def simulate_clips(action, directory, seed):
    options = {"clips": 6, "seed": seed, "size": (160, 120), "fps": 15}
    return nightmoves.simulate(directory, actions=[action], **options)


def count_predictions(label, videos, model):
    return sum(result.label == label for result in nightmoves.predict_all(videos, model=model))


def plan_training(clips, **options):
    """Prepare a run without fitting it, for tests that need no trained weights."""
    return fine_tuning.plan_fine_tuning(
        clips, [], nightmoves.TrainConfig(**options), ignore_progress
    )


@pytest.fixture(scope="module")
def star_directory(tmp_path_factory, small_fine_tuning_config):
    """Holds `model`, which was trained on the Star clips in `train`, and others in `test`."""
    directory = tmp_path_factory.mktemp("star")
    simulate_clips(STAR, directory / "train", seed=0)
    simulate_clips(STAR, directory / "test", seed=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fine_tuning, "FINE_TUNING", small_fine_tuning_config)
        nightmoves.train(directory / "train", directory / "model", epochs=12, batch_size=8)
    return directory


@pytest.fixture
def clips(clips_directory):
    return nightmoves.Data(clips_directory).list_clips("train")


def test_a_new_label_is_learnt_beside_the_built_in_ones(clips_directory, star_directory):
    model = nightmoves.Model(star_directory / "model")
    assert model.labels == (*ARID_LABELS, "Idle", "Fall", "Other", "Star")
    assert count_predictions("Star", star_directory / "test", model) >= 4
    assert nightmoves.evaluate(clips_directory, model=model).top1 >= 0.75
    assert nightmoves.evaluate(star_directory / "train", model=model).clips == 0
    assert sorted(path.name for path in star_directory.iterdir()) == ["model", "test", "train"]


def test_replay_keeps_an_earlier_label(star_directory, tmp_path, skip_graph_export):
    simulate_clips(BOW, tmp_path / "train", seed=0)
    options = {"weights": star_directory / "model", "epochs": 8, "batch_size": 8}
    nightmoves.train(tmp_path / "train", tmp_path / "model", **options)
    model = nightmoves.Model(tmp_path / "model", device="cpu")
    assert model.labels[-2:] == ("Star", "Bow")
    assert count_predictions("Star", star_directory / "test", model) >= 4
    replay = read_replay(model.directory, model.card)
    assert Counter(example.label for example in replay) == {"Star": 6, "Bow": 6}
    assert sum(example.keypoints[..., 2].any() for example in replay) >= 11


@pytest.mark.xfail(
    reason="no person is found in 1 of the 6 dark Star clips, so it has no keypoints",
    raises=AssertionError,
    strict=True,
)
def test_every_replayed_clip_has_keypoints(star_directory):
    directory = star_directory / "model"
    replay = read_replay(directory, read_card(directory))
    assert all(example.keypoints[..., 2].any() for example in replay)


@pytest.mark.slow
def test_two_labels_are_learnt_one_after_the_other(tmp_path, monkeypatch, skip_graph_export):
    """A bow resembles several built-in actions, and a shorter run does not learn it."""
    monkeypatch.setattr(fine_tuning, "FINE_TUNING", FineTuningConfig(simulated_clip_count=4))
    weights = "sim"
    for action, epochs in ((STAR, 63), (BOW, 130)):
        directory = tmp_path / action.label
        simulate_clips(action, directory / "train", seed=0)
        result = nightmoves.train(
            directory / "train", directory / "model", weights=weights, epochs=epochs
        )
        weights = result.folder
    model = nightmoves.Model(weights, device="cpu")
    for action in (STAR, BOW):
        videos = simulate_clips(action, tmp_path / action.label / "test", seed=1)
        assert count_predictions(action.label, videos, model) >= 4


def test_a_label_without_replay_is_dropped_only_on_request(clips, star_directory, tmp_path):
    without_replay = shutil.copytree(star_directory / "model", tmp_path / "shared")
    write_card(replace(read_card(without_replay), checksums={}), without_replay)
    with pytest.raises(UsageError, match="knows Star, but keeps no examples"):
        plan_training(clips, weights=without_replay)
    for weights, kept_labels in ((without_replay, ()), (star_directory / "model", ("Star",))):
        with collect_warnings() as warnings:
            plan = plan_training(clips, weights=weights, only_my_labels=True)
        assert plan.card.labels == ("Jump", "Sit", *kept_labels, "Walk")
        assert bool(warnings) != bool(kept_labels)
        assert bool(plan.replay) == bool(kept_labels)


def test_a_copied_model_has_its_replay_sample_only_on_the_same_machine(
    star_directory, tmp_path, monkeypatch
):
    directory = shutil.copytree(star_directory / "model", tmp_path / "shared")
    assert [path.name for path in directory.rglob("*.safetensors")] == ["weights.safetensors"]
    card = write_card(read_card(directory), directory)  # as `export` does
    assert len(read_replay(directory, card)) == 6
    monkeypatch.setenv("NIGHTMOVES_REPLAY", str(tmp_path / "other"))
    with collect_warnings() as warnings:
        assert read_replay(directory, card) == []
    [message] = warnings.values()
    assert f"{card.checksums['replay.safetensors']}.safetensors is missing" in message


def test_the_replay_sample_is_bounded_and_contains_the_motion():
    flows = np.zeros((30, 200, 2, 8, 8), np.float16)
    flows[:, 150:160] = np.arange(1, 31).reshape(-1, 1, 1, 1, 1)
    stored = load(serialize_replay([Example("Star", flow) for flow in flows], ["Star"])).values()
    assert [(len(flow), flow.any((1, 2, 3)).sum()) for flow in stored] == [(45, 10)] * 12


@pytest.mark.parametrize("batch_size", [2, 4, 32])
@pytest.mark.parametrize("classes", [["Sit"], ["Sit", "Jump", "Walk"]])
def test_an_epoch_is_one_pass_over_the_real_clips(clips, monkeypatch, batch_size, classes):
    config = FineTuningConfig(simulated_clip_count=1, performances_per_clip=1)
    monkeypatch.setattr(fine_tuning, "FINE_TUNING", config)
    selected_clips = [clip for clip in clips if clip.label in classes]
    (stage,) = plan_training(selected_clips, epochs=5, batch_size=batch_size).stages
    dataset = stage.dataset()
    indices = range(stage.schedule.steps * batch_size)
    real_count = sum(dataset[index]["adjustment"].any() for index in indices)
    assert real_count == 5 * len(selected_clips)


def test_a_damaged_clip_is_reported_on_every_run(
    clips_directory, tmp_path, caplog, skip_graph_export
):
    path = tmp_path / "data/Sit/cut.mkv"
    path.parent.mkdir(parents=True)
    truncate_file(remux_video(min(clips_directory.glob("Sit/*")), path), 0.7)
    plan_training(nightmoves.Data(tmp_path / "data").list_clips("train"))
    caplog.clear()
    warnings = nightmoves.train(tmp_path / "data", tmp_path / "model", epochs=1).warnings
    assert list(warnings) == [str(path)]
    assert ("nightmoves", logging.WARNING, f"{path}: {warnings[str(path)]}") in caplog.record_tuples


def test_the_seed_and_averaging_decide_the_weights_and_the_cache_is_used(
    clips_directory, tmp_path, monkeypatch, skip_graph_export
):
    def train_weights(name, seed):
        nightmoves.train(clips_directory, tmp_path / name, epochs=1, batch_size=8, seed=seed)
        return tmp_path / name / "weights.safetensors"

    first = train_weights("first", seed=3)
    monkeypatch.setattr(examples, "extract_clip_views", None)
    monkeypatch.setattr(simulated_examples, "simulate_flow", None)
    assert train_weights("same", seed=3).read_bytes() == first.read_bytes()
    assert train_weights("other", seed=4).read_bytes() != first.read_bytes()

    config = replace(fine_tuning.FINE_TUNING, averaging=0)
    monkeypatch.setattr(fine_tuning, "FINE_TUNING", config)
    initial_path = nightmoves.Model("sim").directory / "weights.safetensors"
    initial, unaveraged, averaged = (
        load_file(path)["classifier.weight"]
        for path in (initial_path, train_weights("unaveraged", seed=3), first)
    )
    assert abs(unaveraged - initial).max() > 1e-4
    assert averaged == pytest.approx((initial + unaveraged) / 2, abs=1e-6)


def test_only_my_labels_with_an_unreadable_clip(
    run_command, clips_directory, tmp_path, skip_graph_export
):
    shutil.copytree(clips_directory / "Jump", tmp_path / "data/jump")
    shutil.copytree(clips_directory / "Sit", tmp_path / "data/Slump")
    (tmp_path / "data/jump/bad.mp4").touch()
    options = "--only-my-labels", "--epochs", 1, "--weights", "default"
    result = run_command("train", tmp_path / "data", "--out", tmp_path / "model", *options)
    assert result.status == 1
    assert "bad.mp4: the file is empty" in result.err
    card = read_card(tmp_path / "model")
    assert card.labels == ("Jump", "Slump")
    assert set(card.trained_on.groups) > set(nightmoves.Model("default").card.trained_on.groups)


def test_available_only_trains_on_the_listed_clips_that_exist(
    run_command, clips, tmp_path, skip_graph_export
):
    lines = [f"{clip.path} {clip.label}" for clip in clips] + ["absent.mp4 Sit", "gone.mp4 Wave"]
    (tmp_path / "list.txt").write_text("\n".join(lines))
    arguments = "train", tmp_path / "list.txt", "--out", tmp_path / "model", "--epochs", 1
    assert "no clip of Wave can be read" in run_command(*arguments).err
    result = run_command(*arguments, "--available-only", "--only-my-labels")
    assert result.status == 0, result.err
    assert "trained on 12 of the 14 listed clips. Labels: Jump, Sit, Walk" in result.out


def test_only_a_model_directory_is_ever_replaced(clips_directory, tmp_path):
    (tmp_path / "thesis.txt").write_text("years of work")
    for overwrite in (False, True):
        with pytest.raises(OutputExistsError):
            nightmoves.train(clips_directory, tmp_path, overwrite=overwrite)
    assert (tmp_path / "thesis.txt").exists()


def test_a_class_without_a_readable_clip_is_rejected(tmp_path):
    (tmp_path / "data/Star").mkdir(parents=True)
    (tmp_path / "data/Star/a.mp4").touch()
    with pytest.raises(DatasetError, match="no clip of Star can be read"):
        nightmoves.train(tmp_path / "data", tmp_path / "model")
