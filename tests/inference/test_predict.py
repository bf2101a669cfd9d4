import csv
import io
import json
import shutil
import tracemalloc
import zipfile
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from media import (
    create_sliding_square_images,
    create_texture,
    encode_video,
    gray_to_rgb,
    truncate_file,
)

import nightmoves
from nightmoves.core.errors import ModelError, UsageError
from nightmoves.core.geometry import Region
from nightmoves.core.runtime import BUNDLED_DIRECTORY
from nightmoves.inference.torch_backend import TorchBackend
from nightmoves.models.windows import Window
from nightmoves.simulation import ACTIONS, Action
from nightmoves.simulation.actions import everyday, falls, gait
from nightmoves.simulation.clips import ClipSpec
from nightmoves.video.frames import iter_array_frames
from nightmoves.video.reader import read_frames


@pytest.fixture(scope="module")
def model():
    return nightmoves.Model()


@pytest.fixture(scope="module")
def sit_images(clips_directory):
    """The first Sit clip, at 15 fps."""
    return np.stack([frame.rgb() for frame in read_frames(min(clips_directory.glob("Sit/*")))])


def test_bundled_models_know_all_their_labels(model):
    models = [model, nightmoves.Model("sim")]
    assert models[1].card.preprocessing == model.card.preprocessing  # so they can share windows
    correct_counts = np.zeros((len(models), len(ACTIONS)), int)
    for (column, action), index in product(enumerate(ACTIONS), range(5)):
        images = ClipSpec(action, 7, index).render_images((160, 120), 15, colour=False)
        windows = list(model.extract_windows(iter_array_frames(images, 15)))
        for row, recogniser in enumerate(models):
            label = recogniser.labels[recogniser.score_windows(windows).probabilities.argmax()]
            correct_counts[row, column] += label == action.label
    assert correct_counts.sum(1).min() >= 56
    assert correct_counts.min() >= 2


@pytest.mark.parametrize(
    ("has_pose", "has_motion", "expected_weight"),
    [
        (True, True, (0.9**2 + 0.001) * (1 + 100 * 0.6**8)),
        (True, False, 0.001 * (1 + 100 * 0.6**8)),
        (False, True, 0.9**2 + 0.001),
        (False, False, 0.9**2 + 0.001),
    ],
)
def test_the_window_weights_of_stored_models_are_fixed(has_pose, has_motion, expected_weight):
    """No card stores them, so a change would alter the scores of every stored model."""
    fake_model = nightmoves.Model()
    fake_model.labels = ("Idle", "Fall", "Walk")
    fake_model.compute_probabilities = lambda window: window.inputs
    keypoints = np.zeros(1) if has_pose else None
    idle = Window(np.array([1.0, 0, 0]), np.zeros(1), True, False, Region(), keypoints)
    fall = replace(idle, inputs=np.array([0.1, 0.6, 0.3]), has_motion=has_motion)
    total = 0.001 * idle.inputs + expected_weight * fall.inputs
    actual = fake_model.score_windows([idle, fall]).probabilities
    assert actual == pytest.approx(total / total.sum())


def test_json_lines_and_a_batch_continue_after_a_failure(run_command, clips_directory, tmp_path):
    (tmp_path / "bad.mp4").write_text("not a video")
    result = run_command(
        "predict",
        tmp_path / "bad.mp4",
        clips_directory / "Jump",
        "--json",
        "--classes",
        "jump, Sit",
    )
    bad, *good = result.json
    assert (result.status, set(bad), len(good)) == (1, {"video", "error"}, 4)
    assert result.err.count("\n") == 1
    for line in good:
        assert set(line) == {"video", "label", "score", "scores", "sure"}
        assert set(line["scores"]) == {"Jump", "Sit"}
        assert sum(line["scores"].values()) == pytest.approx(1)
        assert line["score"] == line["scores"][line["label"]] == max(line["scores"].values())


@pytest.mark.parametrize(
    "arguments", [["--classes", "Fly"], ["--model", "absent"], ["--device", "abacus"], ["--nope"]]
)
def test_wrong_usage_exits_with_2(run_command, clips_directory, arguments):
    assert run_command("predict", clips_directory, *arguments).status == 2


def test_every_sit_clip_is_recognised(clips_directory, model):
    predictions = nightmoves.predict_all(clips_directory / "Sit", model=model)
    results = [(prediction.label, prediction.sure) for prediction in predictions]
    assert results == [("Sit", True)] * 4


def test_arrays_of_every_kind_agree(sit_images, model):
    expected = nightmoves.predict(sit_images, model=model, fps=15)
    assert expected.label == "Sit"
    for frames, fps in (
        (sit_images / 255, 15),
        (sit_images.astype("u2") * 257, 15),
        (list(sit_images.repeat(2, 0)), 30),
    ):
        assert nightmoves.predict(frames, model=model, fps=fps).score == pytest.approx(
            expected.score, abs=0.02
        )


@pytest.mark.parametrize(
    "frames",
    [np.zeros((48, 64, 3), "u1"), np.full((2, 8, 8), 9.0), np.zeros((2, 3, 8, 8), "u1"), []],
)
def test_arrays_that_are_not_video_are_refused(frames, model):
    with pytest.raises(UsageError):
        nightmoves.predict(frames, model=model)


def test_one_action_in_a_long_still_clip_decides_the_label(sit_images, model):
    padded = [*[sit_images[0]] * 150, *sit_images, *[sit_images[-1]] * 150]
    assert nightmoves.predict(padded, model=model, fps=15).label == "Sit"


def test_other_is_never_sure(model):
    specs = [ClipSpec(Action("Other", everyday.exercise_on_floor), 7, index) for index in range(4)]
    clips = (spec.render_images((160, 120), 15, colour=False) for spec in specs)
    predictions = [nightmoves.predict(clip, model=model, fps=15) for clip in clips]
    confident = [
        prediction
        for prediction in predictions
        if prediction.label == "Other" and prediction.score > 0.7
    ]
    assert confident
    assert not any(prediction.sure for prediction in confident)


def test_a_fall_decides_a_clip_that_is_mostly_something_else(model):
    walk, fall = (
        list(ClipSpec(action, 7, 0).render_images((160, 120), 15, colour=False))
        for action in (Action("Walk", gait.walk), Action("Fall", falls.crumple, (2.5, 3), (2, 3)))
    )
    assert nightmoves.predict(walk, model=model, fps=15).label == "Walk"
    assert nightmoves.predict(walk * 5 + fall, model=model, fps=15).label == "Fall"


@pytest.mark.parametrize(
    "image", [np.zeros((48, 64)), np.full((48, 64), 255), create_texture(48, 64)]
)
def test_nothing_moving_is_idle(image, model):
    frames = [image.astype(np.uint8)] * 60
    assert nightmoves.predict(frames, model=model).label == "Idle"
    assert not nightmoves.predict(frames, model=model, classes=["Walk"]).sure


@pytest.mark.parametrize("count", [1, 2, 5])
def test_too_few_frames_give_an_unsure_prediction(tmp_path, count, model):
    path = encode_video(tmp_path / "a.mp4", create_sliding_square_images(np.arange(count) / 30))
    assert not nightmoves.predict(path, model=model).sure


def test_a_cut_off_file_is_predicted_with_a_warning(run_command, tmp_path):
    path = truncate_file(
        encode_video(
            tmp_path / "a.mkv", [gray_to_rgb(create_texture(120, 160, n)) for n in range(60)]
        ),
        0.6,
    )
    result = run_command("predict", path)
    assert result.status == 0
    assert "cut off" in result.err


def test_memory_does_not_grow_with_length(model):
    def measure_peak_memory(count):
        tracemalloc.start()
        nightmoves.predict((np.zeros((30, 40), "u1") for _ in range(count)), model=model, fps=15)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert measure_peak_memory(1500) < 1.3 * measure_peak_memory(150)


@pytest.mark.parametrize("shape", [(2, 1, 2, 8, 8), (2, 32, 2, 30, 40), (1, 57, 2, 46, 26)])
def test_onnx_and_pytorch_agree(shape, model):
    inputs = np.random.default_rng(0).normal(0, 0.3, shape).astype(np.float32)
    onnx, torch = model.backend, TorchBackend(model.directory, model.card, model.family, "cpu")
    points = np.random.default_rng(0).random((shape[0], (shape[1] + 1) // 2, 19, 3), np.float32)
    window = Window(inputs, np.zeros(1), True, True, Region(), points)
    assert (
        np.abs(onnx.compute_logits(inputs, points) - torch.compute_logits(inputs, points)).max()
        < 1e-4
    )
    assert np.abs(onnx.compute_cam(window, 3) - torch.compute_cam(window, 3)).max() < 1e-4


def test_damaged_and_newer_models_are_refused(tmp_path):
    directory = shutil.copytree(BUNDLED_DIRECTORY / "sim", tmp_path / "m")
    card = json.loads((directory / "model.json").read_text())
    truncate_file(directory / "model.onnx", 0.5)
    with pytest.raises(ModelError, match="damaged"):
        nightmoves.Model(directory)
    (directory / "model.json").write_text(json.dumps(card | {"format_version": 3}))
    with pytest.raises(ModelError, match="newer Nightmoves"):
        nightmoves.Model(directory)


def test_names_cannot_control_the_terminal(run_command, clips_directory, tmp_path):
    shutil.copy(next(clips_directory.glob("Sit/*")), tmp_path / "[red]\x1b[2J.mp4")
    assert "[red]\\x1b[2J.mp4" in run_command("predict", tmp_path).out


@pytest.mark.parametrize(
    ("track", "member", "columns"), [("2.1", "track1_pred.csv", 3), ("2.2", "arid_pred.csv", 4)]
)
def test_ug2_submission(run_command, sit_images, tmp_path, track, member, columns):
    encode_video(tmp_path / "clips" / "17.mp4", sit_images, fps=15)
    (tmp_path / "list.csv").write_text("VideoID,Video\n0,17.mp4\n")
    out = tmp_path / "entry.zip"
    result = run_command(
        "predict", "--list", tmp_path / "list.csv", "--submission", out, "--track", track
    )
    assert result.status == 0
    with zipfile.ZipFile(out) as archive:
        header, row = csv.reader(io.StringIO(archive.read(member).decode()))
    assert header == ["VideoID", "Video", "ClassID", "Probability"][:columns]
    assert row[:3] == ["17", "17.mp4", "6"]
