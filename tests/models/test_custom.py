"""Custom networks: in a file, by a module's name, as a module, and from transformers."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

import nightmoves
from nightmoves import UsageError
from nightmoves.inference.cam import compute_activations
from nightmoves.models.arch import get_arch_name, is_custom
from nightmoves.models.custom.occlusion import compute_occlusion_map
from nightmoves.models.directory import read_card, write_card
from nightmoves.training.custom.initialization import load_custom_network

NETWORK_SOURCE = """
from pathlib import Path
from torch import nn
from widths import WIDTH

Path(__file__).with_name("ran").touch()

class Net(nn.Module):
    preprocessing = {"frames": 4, "size": 32, "mean": [0.5] * 3, "std": [0.1] * 3}
    cam_layer = "features"

    def __init__(self, classes):
        super().__init__()
        self.features = nn.Conv3d(3, WIDTH, 3, (2, 4, 4), 1)
        self.head = nn.Linear(WIDTH * 2 * 8 * 8, classes)
        self.tied = self.head

    def forward(self, clips):
        return self.head(self.features(clips).relu().view(clips.size(0), -1))

def build(num_classes):
    return Net(num_classes)
"""


def build_linear_network(classes):
    return nn.Sequential(nn.AdaptiveAvgPool3d(2), nn.Flatten(), nn.Linear(24, classes))


@pytest.fixture(scope="module")
def custom_directory(clips_directory, tmp_path_factory):
    """A directory with `mine.py`, and the `model` that was trained from it."""
    directory = tmp_path_factory.mktemp("mine")
    (directory / "mine.py").write_text(NETWORK_SOURCE)
    (directory / "widths.py").write_text("WIDTH = 4")
    settings = {"epochs": 160, "learning_rate": 0.003, "enhance": "gic"}
    nightmoves.train(
        clips_directory, directory / "model", arch=f"{directory}/mine.py:build", **settings
    )
    return directory


@pytest.fixture
def skip_custom_export(monkeypatch):
    monkeypatch.setattr("nightmoves.models.custom.family.CustomFamily.write_graph", lambda *_: None)


def test_the_directory_works_in_every_command_without_the_code(
    run_command, clips_directory, custom_directory, tmp_path
):
    model, clip = custom_directory / "model", next(clips_directory.glob("Sit/*"))
    assert read_card(model).architecture == "custom:mine.py:build"
    assert read_card(model).preprocessing.shape == (3, 4, 32, 32)
    assert (
        run_command("evaluate", clips_directory, "--model", model, "--json").json[0]["seen"]["top1"]
        > 0.8
    )
    explained = run_command("explain", clip, "--model", model, "--out", tmp_path / "a.png")
    assert explained.out.startswith("mine.py:build mine")
    custom_scores, sim_scores = (
        nightmoves.predict(clip, model=name).scores for name in (model, "sim")
    )
    fused = nightmoves.predict(clip, model=nightmoves.Fusion([model, "sim"])).scores
    assert fused["Sit"] == pytest.approx((custom_scores["Sit"] + sim_scores["Sit"]) / 2, abs=0.1)


def test_the_directory_needs_no_pytorch(clips_directory, custom_directory, tmp_path):
    script = (
        "import sys; from nightmoves import *;"
        "explain(sys.argv[1], sys.argv[2], models=sys.argv[3]); assert 'torch' not in sys.modules"
    )
    arguments = [
        next(clips_directory.glob("Sit/*")),
        tmp_path / "a.png",
        custom_directory / "model",
    ]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)


def test_named_code_gives_the_graphs_scores_and_grad_cam(clips_directory, custom_directory):
    clip, named = next(clips_directory.glob("Sit/*")), f"{custom_directory}/mine.py:build"
    graph, code = (
        nightmoves.Model(custom_directory / "model"),
        nightmoves.Model(custom_directory / "model", arch=named),
    )
    occluded, cam = compute_activations(graph, clip), compute_activations(code, clip)
    assert cam.prediction.scores == pytest.approx(occluded.prediction.scores, abs=0.03)
    assert (occluded.maps[0].values.shape, cam.maps[0].values.shape) == ((7, 7), (8, 8))


@pytest.mark.parametrize("stored", ["custom:{}", "{}", "custom:hf:{}"])
@pytest.mark.parametrize("name", ["mine.py:build", "mine:build"])
def test_a_card_cannot_run_code(
    run_command, clips_directory, custom_directory, tmp_path, monkeypatch, stored, name
):
    monkeypatch.chdir(
        shutil.copytree(custom_directory, tmp_path / "a", ignore=shutil.ignore_patterns("ran"))
    )
    directory, clip = tmp_path / "a/model", next(clips_directory.glob("Sit/*"))
    (directory / "model.onnx").unlink()
    write_card(replace(read_card(directory), architecture=stored.format(name)), directory)
    for arguments in (
        ["predict", clip, "--model", directory],
        ["explain", clip, "--model", directory, "--device", "cpu", "--out", "a.png"],
        ["export", directory],
        ["train", clips_directory, "--weights", directory, "--arch", "c3d", "--out", "b"],
    ):
        assert run_command(*arguments).status == 2
    assert not (tmp_path / "a/ran").exists()


def test_a_module_name_and_earlier_weights(
    clips_directory, custom_directory, tmp_path, monkeypatch, skip_custom_export
):
    monkeypatch.chdir(custom_directory)
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    settings = {"arch": "mine:build", "weights": "model", "epochs": 1, "learning_rate": 1e-6}
    card = nightmoves.train(clips_directory, tmp_path / "more", **settings).card
    model = nightmoves.Model(tmp_path / "more", arch="mine:build")
    assert (card.enhancer, nightmoves.evaluate(clips_directory, model=model).seen.top1 > 0.8) == (
        "gic",
        True,
    )
    stored = load_custom_network("mine:build", 3, "model/weights.safetensors").network
    wider = load_custom_network("mine:build", 5, "model/weights.safetensors").network
    assert torch.equal(stored.features.weight, wider.features.weight)


def test_a_module_is_trained_as_a_copy(clips_directory, tmp_path, skip_custom_export):
    module = build_linear_network(3)
    before = module[2].weight.clone()
    nightmoves.train(clips_directory, tmp_path / "m", arch=module, size=16, epochs=2)
    assert torch.equal(module[2].weight, before)
    module.load_state_dict(load_file(tmp_path / "m/weights.safetensors"))
    assert not torch.equal(module[2].weight, before)


def test_a_network_that_onnx_cannot_express_keeps_its_training(clips_directory, tmp_path):
    class Branching(nn.Sequential):
        def forward(self, clips):
            return super().forward(clips if clips.detach().numpy().sum() > 0 else -clips)

    module = Branching(*build_linear_network(3))
    trained = nightmoves.train(clips_directory, tmp_path / "m", arch=module, size=16, epochs=1)
    assert "no ONNX graph" in trained.warnings["Branching"]
    with pytest.raises(UsageError, match="name it with --arch"):
        nightmoves.Model(tmp_path / "m")
    model = nightmoves.Model(tmp_path / "m", arch=module)
    assert compute_activations(model, next(clips_directory.glob("Sit/*"))).maps[0].values.max() == 1


def build_network_with(**attributes):
    return type("Network", (nn.Sequential,), attributes)(*build_linear_network(3))


@pytest.mark.parametrize(
    ("arch", "cause"),
    [
        ("absent.py:build", "does not exist"),
        ("absent.module:build", "cannot be imported"),
        ("json:build", "no function called 'build'"),
        ("mine.py", "FILE.py:build"),
        (lambda: None, "must take the number of classes"),
        (lambda classes: 3, "returned int"),
        (build_linear_network(5), r"shape \(2, 3\), not \(2, 5\)"),
        (nn.Conv2d(3, 3, 1), "fails on clips of shape"),
        (build_linear_network(3).requires_grad_(False), "no parameter to train"),
        (build_network_with(preprocessing={"sise": 3}), "'sise'; choose from"),
        (build_network_with(preprocessing={"std": (0, 1, 1)}), "not valid"),
        (build_network_with(cam_layer="x"), "none of its submodules"),
    ],
)
def test_a_network_that_cannot_work_is_refused_with_the_cause(
    clips_directory, tmp_path, arch, cause
):
    with pytest.raises(UsageError, match=cause):
        nightmoves.train(clips_directory, tmp_path / "m", arch=arch, size=16)
    assert not list(tmp_path.iterdir())


def test_names():
    assert [*map(is_custom, ("c3d", "tsn:resnet18", "a.b:c", "hf:a/b"))] == [
        False,
        False,
        True,
        True,
    ]
    assert [*map(get_arch_name, ("/a/b.py:c", "hf:a/b", build_linear_network))] == [
        "b.py:c",
        "hf:a/b",
        "build_linear_network",
    ]


@pytest.mark.parametrize(("row", "column"), [(0, 0), (2, 5), (6, 3)])
def test_occlusion_finds_what_a_network_reads(row, column):
    cell = np.s_[..., 4 * row : 4 * row + 4, 4 * column : 4 * column + 4]
    view = np.zeros((3, 2, 28, 28), np.float32)
    view[cell] = 1

    def compute_logits(views):
        return np.array([[0, 5 * views[cell].mean(), 0]])

    assert compute_occlusion_map(compute_logits, view, 1).argmax() == 7 * row + column
    assert compute_occlusion_map(compute_logits, view, 0).argmin() == 7 * row + column


TINY_CONFIG = {
    "image_size": 32, "num_frames": 4, "hidden_size": 16, "num_hidden_layers": 1,
    "num_attention_heads": 2, "intermediate_size": 16, "num_labels": 7,
}  # fmt: skip


def save_tiny_model(directory, model_type, processor, **options):
    transformers = pytest.importorskip("transformers")
    config = getattr(transformers, f"{model_type}Config")(**TINY_CONFIG)
    model = getattr(transformers, f"{model_type}ForVideoClassification")(config)
    model.save_pretrained(directory)
    sides = {"size": {"shortest_edge": 32}, "crop_size": {"height": 32, "width": 32}}
    processor = getattr(transformers, f"{processor}ImageProcessor")(**sides, **options)
    processor.save_pretrained(directory)
    return model, processor


def test_a_tiny_videomae_is_fine_tuned_and_runs_as_a_graph(run_command, clips_directory, tmp_path):
    saved_model, _ = save_tiny_model(tmp_path / "tiny", "VideoMAE", "VideoMAE")
    arch, out = f"hf:{tmp_path / 'tiny'}", tmp_path / "m"
    initial = load_custom_network(arch, 3, None).network.model
    assert torch.equal(*(next(model.base_model.parameters()) for model in (saved_model, initial)))
    assert (
        run_command("train", clips_directory, "--arch", arch, "--epochs", 2, "--out", out).status
        == 0
    )
    assert json.loads((out / "model.json").read_text())["architecture"] == "custom:hf:tiny"
    clip = next(clips_directory.glob("Sit/*"))
    (named,) = run_command("predict", clip, "--model", out, "--arch", arch, "--json").json
    assert (
        "must be 4"
        in run_command(
            "train", clips_directory, "--arch", arch, "--frames", 8, "--out", out / "b"
        ).err
    )
    shutil.rmtree(tmp_path / "tiny")
    assert nightmoves.predict(clip, model=out).scores == pytest.approx(named["scores"], abs=0.01)


@pytest.mark.parametrize(
    ("model_type", "processor", "options"),
    [
        ("VideoMAE", "VideoMAE", {"image_mean": [0.1, 0.2, 0.3], "image_std": [0.2, 0.3, 0.4]}),
        ("Timesformer", "VideoMAE", {"do_normalize": False}),
        ("Vivit", "Vivit", {}),
    ],
)
def test_the_normalisation_is_the_processors(tmp_path, model_type, processor, options):
    _, reference_processor = save_tiny_model(tmp_path, model_type, processor, **options)
    initial = load_custom_network(f"hf:{tmp_path}", 3, None)
    transform = initial.transform
    for level in (0, 200):
        frames = [np.full((32, 32, 3), level, np.uint8)] * 4
        expected = reference_processor(frames, return_tensors="pt")["pixel_values"][
            0, 0, :, 0, 0
        ].tolist()
        actual = (level / 255 - np.array(transform.mean)) / transform.deviation
        assert actual == pytest.approx(expected, abs=1e-4)
    assert initial.network(torch.zeros(2, *transform.shape)).shape == (2, 3)
