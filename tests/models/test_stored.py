"""What users have stored must open in every later version. Never regenerate `stored/`."""

import json
import lzma
import math
import shutil
from dataclasses import asdict
from pathlib import Path

import msgspec
import numpy as np
import pytest
import seeded
import torch
from media import encode_video
from PIL import Image

import nightmoves
from nightmoves.datasets.arid import load_development_clips
from nightmoves.models.appearance.networks.registry import get_architecture
from nightmoves.models.directory import read_card, write_card
from nightmoves.models.migrations import upgrade_card_fields
from nightmoves.models.motion.network import MotionNetwork
from nightmoves.nn.weights import write_tensors
from nightmoves.training.motion.replay import read_replay

FORMAT_1, FORMAT_2 = (Path(__file__).parents[1] / f"stored/format{n}" for n in (1, 2))
EXPECTED = json.loads((FORMAT_1 / "expected.json").read_bytes())


@pytest.fixture
def clip(tmp_path):
    return encode_video(
        tmp_path / "clip.mkv", list(seeded.make_swaying_frames()), fps=15, codec="ffv1"
    )


def copy_motion_model(version, directory):
    """Both formats have the same weights and graph."""
    shutil.copytree(FORMAT_1 / "model", directory)
    return (
        shutil.copytree(FORMAT_2 / "model", directory, dirs_exist_ok=True)
        if version == 2
        else directory
    )


def flatten_json(value, path=""):
    if not isinstance(value, dict):
        return {path: json.loads(json.dumps(value))}
    return {
        k: v for key, part in value.items() for k, v in flatten_json(part, f"{path}/{key}").items()
    }


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("device", [None, "cpu"])
def test_a_motion_model_keeps_its_scores(tmp_path, clip, device, version):
    directory = copy_motion_model(version, tmp_path / "model")
    if device:  # without its graph, it runs on PyTorch
        (directory / "model.onnx").unlink()
    model = nightmoves.Model(directory, device=device)
    fields = np.sin(np.arange(2 * 20 * 2 * 30 * 40, dtype="f") / 97).reshape(2, 20, 2, 30, 40)
    assert model.backend.compute_logits(fields) == pytest.approx(
        np.array(EXPECTED["logits"]), abs=1e-4
    )
    # OpenCV's flow may round differently on another processor.
    scores = nightmoves.predict(clip, model=model).scores
    assert scores == pytest.approx(EXPECTED["scores"], abs=0.01)
    assert model.trained_on.clips_per_label == {"Jump": 3, "Sit": 3, "Wave": 3}


def test_a_model_with_a_pose_stream_keeps_its_logits(tmp_path):
    directory = shutil.copytree(FORMAT_2 / "pose", tmp_path / "pose")
    write_tensors(
        seeded.fill_weights(MotionNetwork(3, pose=True)), directory / "weights.safetensors"
    )
    model = nightmoves.Model(directory, device="cpu")
    flow = np.sin(np.arange(2 * 20 * 2 * 30 * 40, dtype="f") / 97).reshape(2, 20, 2, 30, 40)
    keypoints = np.abs(np.sin(np.arange(2 * 10 * 19 * 3, dtype="f") / 7)).reshape(2, 10, 19, 3)
    expected = np.array(json.loads((directory / "logits.json").read_bytes()))
    assert model.backend.compute_logits(flow, keypoints) == pytest.approx(expected, abs=1e-4)
    stored = json.loads((directory / "model.json").read_bytes())["preprocessing"]
    assert (
        flatten_json(stored).items()
        <= flatten_json(msgspec.to_builtins(model.card.preprocessing)).items()
    )


@pytest.mark.parametrize("arch", ["shufflenet3d", "tsn"])
def test_an_appearance_model_of_format_1_keeps_its_scores(tmp_path, clip, monkeypatch, arch):
    monkeypatch.setattr("nightmoves.nn.hardware.choose_dtype", lambda device: torch.float32)
    directory = shutil.copytree(FORMAT_1 / arch, tmp_path / arch)
    write_tensors(
        seeded.fill_weights(get_architecture(arch).build(3)), directory / "weights.safetensors"
    )
    scores, expected = (
        nightmoves.predict(clip, model=directory).scores,
        json.loads((directory / "scores.json").read_bytes()),
    )
    assert [math.log(scores[x] / expected[x]) for x in expected] == pytest.approx([0] * 3, abs=0.02)


@pytest.mark.parametrize("name", ["model", "tsn"])
def test_a_card_of_format_1_takes_no_value_from_the_defaults(name):
    """So that the defaults can change without changing a stored model."""
    stored = json.loads((FORMAT_1 / name / "model.json").read_bytes())
    card = read_card(FORMAT_1 / name)
    actual = flatten_json(msgspec.to_builtins(card.preprocessing))
    assert actual.items() <= flatten_json(upgrade_card_fields(stored, 1)["preprocessing"]).items()
    pinned = json.loads((FORMAT_2 / name / "model.json").read_bytes())["preprocessing"]
    assert flatten_json(pinned).items() <= actual.items()
    assert read_card(FORMAT_2 / name).preprocessing == card.preprocessing


def test_format_1_groups_of_arid_clips_get_their_prefix():
    stored = json.loads((FORMAT_1 / "model/model.json").read_bytes())
    fingerprints = [min(load_development_clips().fingerprints)]
    stored["trained_on"] = {"groups": ["run_1"], "fingerprints": fingerprints}
    assert upgrade_card_fields(stored, 1)["trained_on"]["groups"] == ("arid/run_1",)


@pytest.mark.parametrize("name", ["model", "pose", "tsn"])
def test_a_card_is_written_under_its_stored_keys(tmp_path, name):
    write_card(read_card(FORMAT_2 / name), tmp_path)
    expected, actual = (
        json.loads((directory / "model.json").read_bytes())["preprocessing"]
        for directory in (FORMAT_2 / name, tmp_path)
    )
    assert flatten_json(expected).items() <= flatten_json(actual).items()


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_model_can_be_trained_further(
    clips_directory, tmp_path, version, few_simulated_clips, skip_graph_export
):
    weights = copy_motion_model(version, tmp_path / "old")
    trained = nightmoves.train(clips_directory, tmp_path / "model", weights=weights, epochs=1)
    assert trained.card.labels == ("Jump", "Sit", "Wave", "Walk")


def test_the_replay_sample_of_format_2_is_read(tmp_path):
    directory = copy_motion_model(2, tmp_path / "model")
    replay = read_replay(directory, read_card(directory))
    assert [(example.label, example.flow.shape, example.flow.max()) for example in replay] == [
        ("Jump", (4, 2, 8, 8), 0.5),
        ("Wave", (4, 2, 8, 8), 1.5),
    ]


def test_a_kind_directory_of_format_1_enhances_as_it_did(tmp_path):
    directory = shutil.copytree(FORMAT_1 / "kind", tmp_path / "kind")
    (directory / "kind.onnx").write_bytes(
        lzma.decompress((directory / "kind.onnx.xz").read_bytes())
    )
    result = nightmoves.enhance(seeded.make_images(1, 16)[0] // 8, "kind", weights=directory)
    assert np.abs(result - np.asarray(Image.open(directory / "enhanced.png"), int)).max() <= 1


def test_a_benchmark_of_format_1_resumes(clips_directory, tmp_path):
    data = shutil.copytree(clips_directory, tmp_path / "data")
    shutil.copytree(FORMAT_1 / "benchmark/lists", data / "lists")
    out = shutil.copytree(FORMAT_1 / "benchmark/out", tmp_path / "out")
    job = out / ".nightmoves-job.json"
    job.write_text(job.read_text().replace('"DATA"', json.dumps(str(data.resolve()))))
    stored = [json.loads(path.read_bytes()) for path in sorted(out.rglob("result.json"))]
    small = {"archs": ["squeezenet3d"], "weights": "none", "size": 32, "epochs": 1, "views": 1}
    (line,) = nightmoves.benchmark(data, out, **small).lines
    assert [run.split for run in line.runs] == [1, 2, 3]
    added = {"repeat": 0, "groups": None, "listed_clips": None, "predictions_file": None}
    assert [asdict(run) | {"format_version": 1} for run in line.runs[1:]] == [
        each | added for each in stored
    ]
    assert line.interval is None
