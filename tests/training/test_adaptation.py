import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import create_texture, encode_video, gray_to_rgb
from safetensors.numpy import load_file, save_file

import nightmoves
from nightmoves.models.directory import read_card, resolve_model_directory, write_card
from nightmoves.training.motion import fine_tuning
from nightmoves.training.motion.adaptation import correct_label_prior
from nightmoves.training.motion.config import FineTuningConfig

SHORT_SCHEDULE = replace(fine_tuning.ADAPTATION_SCHEDULE, steps=40)


@pytest.fixture(autouse=True)
def short_runs(monkeypatch, few_simulated_clips, skip_graph_export):
    monkeypatch.setattr(fine_tuning, "ADAPTATION_SCHEDULE", SHORT_SCHEDULE)


@given(st.floats(0.05, 0.95))
def test_label_priors_are_estimated_not_assumed(fraction):
    rng = np.random.default_rng(0)
    signs = np.where(np.arange(4000) < fraction * 4000, 1, -1)
    first = 1 / (1 + np.exp(-2 * rng.normal(signs, 1)))  # exact, if the two were equally common
    probabilities = np.stack([0.98 * first, 0.98 * (1 - first), np.full(4000, 0.02)], axis=1)
    assert correct_label_prior(probabilities).mean(0) == pytest.approx(
        [fraction, 1 - fraction, 0], abs=0.04
    )


def write_biased_model(label, directory):
    """Copy `sim` with a bias against `label`, which adaptation can then remove.

    The graph is omitted, because it lacks the bias.
    """
    shutil.copytree(
        resolve_model_directory("sim"), directory, ignore=shutil.ignore_patterns("*.onnx")
    )
    card, weights = read_card(directory), load_file(directory / "weights.safetensors")
    for head in ("classifier.bias", "pose.classifier.bias"):
        weights[head][card.labels.index(label)] -= 2
    save_file(weights, directory / "weights.safetensors")
    write_card(card, directory)
    return directory


def test_footage_of_one_action_adapts_a_model_that_still_knows_the_others(
    run_command, clips_directory, tmp_path, monkeypatch
):
    monkeypatch.setattr(fine_tuning, "FINE_TUNING", FineTuningConfig(simulated_clip_count=4))
    out, initial = tmp_path / "model", write_biased_model("Sit", tmp_path / "start")
    result = run_command(
        "train", "--unlabelled", clips_directory / "Sit", "--weights", initial, "--out", out
    )
    assert result.status == 0
    assert "4 unlabelled windows" in result.out
    adapted, initial_model = (
        nightmoves.Model(directory, device="cpu") for directory in (out, initial)
    )
    assert (adapted.labels, adapted.trained_on.clips_per_label) == (initial_model.labels, {})

    def compute_mean_score(model, label):
        return np.mean(
            [p.scores[label] for p in nightmoves.predict_all(clips_directory / label, model=model)]
        )

    gains = {
        label: compute_mean_score(adapted, label) - compute_mean_score(initial_model, label)
        for label in ("Sit", "Jump", "Walk")
    }
    assert gains["Sit"] > 0.1
    assert min(gains.values()) > -0.1
    evaluation = nightmoves.evaluate(clips_directory, model=adapted)
    assert (evaluation.clips, evaluation.seen.clips, evaluation.seen.top1) == (8, 4, 1)
    assert evaluation.top1 >= 0.75


def test_names_of_unlabelled_files_do_not_affect_the_weights(clips_directory, tmp_path):
    def train_weights(name):
        shutil.copytree(clips_directory / "Sit", tmp_path / name / name)
        for index, clip in enumerate(sorted((tmp_path / name / name).iterdir())):
            clip.rename(clip.with_name(f"{name}_1_{index}.mp4"))
        nightmoves.train(None, tmp_path / name / "m", unlabelled=tmp_path / name / name, epochs=4)
        return (tmp_path / name / "m/weights.safetensors").read_bytes()

    assert train_weights("Sit") == train_weights("Jump")


def test_labelled_clips_and_footage_together(clips_directory, tmp_path):
    shutil.copytree(clips_directory / "Jump", tmp_path / "data/Hop")
    (tmp_path / "broken.mp4").touch()
    footage = [clips_directory / "Walk", tmp_path / "broken.mp4"]
    trained = nightmoves.train(tmp_path / "data", tmp_path / "m", unlabelled=footage, epochs=1)
    assert (trained.card.labels[-1], trained.card.trained_on.clips_per_label) == ("Hop", {"Hop": 4})
    assert len(trained.card.trained_on.fingerprints) == 8
    assert [failure.video for failure in trained.failed] == [str(tmp_path / "broken.mp4")]


def test_requests_without_usable_data_are_rejected(run_command, clips_directory, tmp_path):
    still = encode_video(tmp_path / "still.mp4", [gray_to_rgb(create_texture(120, 160))] * 30)
    for arguments, cause in {
        (): "name labelled clips, or footage",
        ("--unlabelled", still): "nothing moves",
        ("--unlabelled", clips_directory, "--weights", "none"): "needs labelled clips",
        ("--unlabelled", clips_directory, "--arch", "c3d"): "is for the motion network",
    }.items():
        result = run_command("train", *arguments, "--out", tmp_path / "model")
        assert result.status == 2
        assert cause in result.err
    assert not (tmp_path / "model").exists()
