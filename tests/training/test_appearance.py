import shutil
import sys
from datetime import timedelta

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from media import create_sliding_square_images
from safetensors.torch import load_file

import nightmoves
from nightmoves.benchmarking.paper import TABLE_1
from nightmoves.core.errors import UsageError
from nightmoves.core.geometry import Region
from nightmoves.core.parallel import ignore_progress
from nightmoves.models.appearance.config import ClipTransform
from nightmoves.models.appearance.frames import ClipFrames, compute_optical_flows, resample_images
from nightmoves.models.appearance.transform import Crop, build_view
from nightmoves.nn import trainer
from nightmoves.nn.schedule import TrainingSchedule
from nightmoves.training.appearance.loader import ClipLoader
from nightmoves.training.recipes import get_recipe
from nightmoves.video.frames import iter_array_frames
from nightmoves.video.reader import read_frames
from nightmoves.video.source import VideoSource

SMALL_OPTIONS = {
    "arch": "squeezenet3d",
    "weights": "none",
    "size": 32,
    "batch_size": 4,
    "epochs": 3,
}


def read_weights(directory):
    return (directory / "weights.safetensors").read_bytes()


@given(st.integers(1, 400), st.integers(1, 3), st.integers(1, 3), st.floats(0, 1))
def test_views_lie_inside_the_clip_and_in_order(length, segments, interval, position):
    indices = ClipTransform(frames=5, interval=interval, segments=segments).get_frame_indices(
        length, position
    )
    assert len(indices) == 5 * segments
    assert 0 <= indices[0] <= indices[-1] < length
    assert (np.diff(indices) >= 0).all()


@pytest.mark.parametrize("fps", [10, 15, 25, 60])
def test_images_are_resampled_at_a_constant_rate(fps):
    frames = [
        np.full((8, 8, 3), round(index / fps * 100), np.uint8) for index in range(2 * fps + 1)
    ]
    times = [
        image[0, 0, 0] / 100
        for image in resample_images(iter_array_frames(frames, fps), ClipTransform())
    ]
    assert times == pytest.approx(np.arange(31) / 15, abs=1 / min(fps, 15))


@pytest.mark.parametrize("method", ["dis", "tvl1"])
@pytest.mark.parametrize("mirror", [False, True])
def test_flow_channels_have_the_direction_of_motion(method, mirror):
    images = create_sliding_square_images([0, 0.1, 0.2], speed=(30, -20))
    transform = ClipTransform(size=32, flow=method, flow_unit=1)
    clip_frames = ClipFrames(images, compute_optical_flows(images, transform))
    clip = build_view(
        clip_frames, transform, np.array([0, 1]), Crop(Region(0.25, 0.38, 0.15, 0.2), mirror)
    )
    assert np.median(clip[3:], axis=(1, 2, 3)) == pytest.approx([-3 if mirror else 3, -2], abs=0.4)


def test_the_papers_schedule():
    schedule = TrainingSchedule(
        steps=7150, batch_size=16, learning_rate=1e-3, seed=0, optimiser="paper"
    )
    factors = [
        schedule.compute_rate_factor(samples // 16)
        for samples in (0, 19_000, 21_000, 41_000, 81_000)
    ]
    assert factors == pytest.approx([0.5, 1, 0.1, 0.01, 0.001])


def test_training_and_inference_see_the_same_enhanced_pixels(
    clips_directory, tmp_path, monkeypatch
):
    card = nightmoves.train(
        clips_directory, tmp_path / "m", **SMALL_OPTIONS, enhance="he", views=1, preset="paper"
    ).card
    assert (card.enhancer, card.training["optimiser"]) == ("he", "paper")
    monkeypatch.setattr(
        "nightmoves.training.appearance.loader.enhance_images", None
    )  # the frames must come from the cache
    clip, transform = next(clips_directory.glob("Sit/*")), card.preprocessing
    clip_frames = ClipLoader(transform, "he")(VideoSource.from_address(clip))
    training_view = build_view(
        clip_frames,
        transform,
        transform.get_frame_indices(len(clip_frames.images), 0.5),
        Crop.from_centre(transform),
    )
    model = nightmoves.Model(tmp_path / "m")
    (window,) = model.extract_windows(read_frames(clip))
    assert np.array_equal(window.inputs[0], training_view)


def test_an_interrupted_run_resumes_to_the_same_weights(clips_directory, tmp_path, monkeypatch):
    def interrupt_training(stage, done, total):
        if stage == "Training" and done == 6:
            raise KeyboardInterrupt

    nightmoves.train(clips_directory, tmp_path / "uninterrupted", **SMALL_OPTIONS)
    monkeypatch.setattr(trainer, "CHECKPOINT_INTERVAL", timedelta(microseconds=1))
    with pytest.raises(KeyboardInterrupt):
        nightmoves.train(
            clips_directory, tmp_path / "resumed", **SMALL_OPTIONS, progress=interrupt_training
        )
    assert not (tmp_path / "resumed").exists()
    steps = []
    nightmoves.train(
        clips_directory,
        tmp_path / "resumed",
        **SMALL_OPTIONS,
        progress=lambda *step: steps.append(step),
    )
    assert [done for stage, done, _ in steps if stage == "Training"] == [6, 7, 8, 9]
    assert read_weights(tmp_path / "resumed") == read_weights(tmp_path / "uninterrupted")
    assert list((tmp_path / "resumed/logs/training").glob("*/metrics.csv"))
    assert list((tmp_path / "resumed/logs/training/tensorboard").glob("events.*"))


def test_two_processes_train_one_model_from_a_notebook_in_one_slurm_task(
    clips_directory, tmp_path, monkeypatch
):
    """Lightning's launcher would run the caller's script again, which here is pytest."""
    monkeypatch.setattr(
        "lightning.pytorch.trainer.connectors.accelerator_connector._IS_INTERACTIVE", True
    )
    monkeypatch.setattr(sys, "argv", ["no-such-script.py"])
    for name, value in {"NTASKS": 1, "PROCID": 0, "LOCALID": 0, "NODEID": 0}.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    steps = []
    trained = nightmoves.train(
        clips_directory,
        tmp_path / "m",
        **SMALL_OPTIONS,
        device="cpu",
        devices=2,
        progress=lambda *s: steps.append(s),
    )
    assert trained.is_main_process
    assert [done for stage, done, _ in steps if stage == "Training"] == list(range(1, 10))
    assert nightmoves.evaluate(clips_directory, model=tmp_path / "m").seen.clips == 12
    assert [path.name for path in tmp_path.iterdir()] == ["m"]


def test_an_exported_model_gives_the_same_scores_without_pytorch(
    clips_directory, appearance_model_directory, tmp_path
):
    shutil.copytree(appearance_model_directory, tmp_path / "m")
    clip = next(clips_directory.glob("Sit/*"))
    before = nightmoves.predict(clip, model=tmp_path / "m")
    nightmoves.export(tmp_path / "m")
    model = nightmoves.Model(tmp_path / "m")
    assert type(model.backend).__name__ == "OnnxBackend"
    assert nightmoves.predict(clip, model=model).scores == pytest.approx(before.scores, abs=0.03)


@pytest.mark.parametrize(
    "settings",
    [
        {"arch": "lenet"},
        {"size": 64},
        SMALL_OPTIONS | {"size": 8},
        SMALL_OPTIONS | {"epochs": 0},
        SMALL_OPTIONS | {"devices": 3},
    ],
)
def test_impossible_settings_are_refused(clips_directory, tmp_path, settings):
    with pytest.raises(UsageError):
        nightmoves.train(clips_directory, tmp_path / "m", **settings)


@pytest.mark.slow
@pytest.mark.parametrize("arch", TABLE_1)
def test_each_network_fits_a_dozen_real_clips(real_data_directory, tmp_path, arch):
    groups = ("Jump_8", "Run_11", "Sit_10", "Stand_5", "Turn_1", "Walk_14")
    clips = [
        clip
        for g in groups
        for clip in sorted(real_data_directory.glob(f"arid6/train/*/{g}_*"))[:2]
    ]
    (tmp_path / "dozen.txt").write_text("\n".join(f"{clip} {clip.parent.name}" for clip in clips))
    settings = {"arch": arch, "weights": "none", "size": 32, "batch_size": 12, "epochs": 80}
    if arch in (
        "vgg-ts",
        "c3d",
    ):  # without batch norm, a random start needs enhancement and more epochs
        settings |= {"enhance": "gic", "epochs": 180}
    nightmoves.train(tmp_path / "dozen.txt", tmp_path / "model", **settings)
    metrics = nightmoves.evaluate(tmp_path / "dozen.txt", model=tmp_path / "model").seen
    assert (metrics.clips, metrics.top1) == (12, 1)


def test_a_model_directory_is_trained_further_and_never_ignored(
    clips_directory, appearance_model_directory, tmp_path
):
    def train_model(data, **options):
        defaults = SMALL_OPTIONS | {
            "weights": appearance_model_directory,
            "epochs": 1,
            "learning_rate": 1e-9,
        }
        return nightmoves.train(data, tmp_path / "m", **defaults | options, overwrite=True).card

    card, before = train_model(clips_directory), nightmoves.Model(appearance_model_directory).card
    assert (card.initial_weights, card.preprocessing) == ("look", before.preprocessing)
    old, new = (
        load_file(f / "weights.safetensors") for f in (appearance_model_directory, tmp_path / "m")
    )
    for key in ("features.0.weight", "classifier.1.weight"):
        assert torch.allclose(old[key], new[key], atol=1e-6)
    for weights in (appearance_model_directory, appearance_model_directory / "weights.safetensors"):
        with pytest.raises(
            UsageError, match="is a squeezenet3d model, so it cannot initialize resnet3d"
        ):
            train_model(clips_directory, arch="resnet3d-18", weights=weights)
    subset_directory = shutil.copytree(
        clips_directory, tmp_path / "fewer", ignore=shutil.ignore_patterns("Walk")
    )
    with pytest.raises(UsageError, match="Walk"):
        train_model(subset_directory)
    assert train_model(subset_directory, only_my_labels=True).labels == ("Jump", "Sit")


def test_the_papers_protocol_trains_vggs_classifier_five_times_faster(clips_directory):
    config = nightmoves.TrainConfig(arch="vgg-ts", weights="none", preset="paper")
    with torch.device("meta"):
        plan = get_recipe(config.arch).plan_training(
            nightmoves.Data(clips_directory).list_clips("train")[::4], [], config, ignore_progress
        )
    module = trainer._TrainingModule(
        plan.network, plan.stages[0], ignore_progress, torch.device("cpu")
    )
    groups = module.configure_optimizers()["optimizer"].param_groups
    assert [(group["initial_lr"], len(group["params"])) for group in groups] == [
        (0.001, 56),
        (0.005, 8),
    ]
