import numpy as np
import pytest
import seeded
import torch
from safetensors.torch import load_file
from torch import nn

import nightmoves
from nightmoves.benchmarking.paper import TABLE_1
from nightmoves.core.errors import UsageError
from nightmoves.models.appearance.networks.registry import get_architecture
from nightmoves.models.appearance.networks.two_stream import TwoStream
from nightmoves.models.appearance.windows import extract_appearance_windows
from nightmoves.training.appearance.freezing import ActivationLoader, freeze_network
from nightmoves.training.appearance.pretrained import InitialNetwork
from nightmoves.training.recipes import get_recipe
from nightmoves.video.reader import read_frames
from nightmoves.video.source import VideoSource

LAYERS = {
    "vgg-ts": "backbone.features.23",
    "tsn": "backbone.features",
    "i3d": "Mixed_4f",
    "i3d-ts": "Mixed_5b",
    "c3d": "conv4b",
    "s3d": "features.12",
    "shufflenet3d": "layer2",
    "squeezenet3d": "features.11",
    "resnet3d-18": "layer4.0",
}


class Residual(nn.Module):
    def __init__(self, label_count):
        super().__init__()
        self.stem, self.branch = nn.Conv3d(3, 4, 1), nn.Conv3d(4, 4, 1)
        self.head = nn.Linear(4, label_count)

    def forward(self, clips):
        features = self.stem(clips)
        return self.head((features + self.branch(features)).mean((2, 3, 4)))


def build_initial_network(name):
    architecture = get_architecture(name)
    return InitialNetwork(architecture, architecture.build(3), architecture.transform, "weights.pt")


@pytest.fixture
def options(appearance_model_directory, tmp_path, monkeypatch):
    monkeypatch.setenv("NIGHTMOVES_CACHE", str(tmp_path / "cache"))
    weights = appearance_model_directory
    return {"arch": "squeezenet3d", "weights": weights, "freeze": "features.11", "epochs": 2}


@pytest.mark.parametrize("name", TABLE_1)
def test_each_network_of_the_paper_can_be_split(name):
    with torch.device("meta"):
        initial = build_initial_network(name)
        trunk, tail = freeze_network(initial, LAYERS.get(name, "layer3"))
    trunk_ids, tail_ids = ({*map(id, part.parameters())} for part in (trunk, tail))
    parameters = list(initial.network.parameters())
    assert trunk_ids == {id(parameter) for parameter in parameters if not parameter.requires_grad}
    assert tail_ids == {id(parameter) for parameter in parameters if parameter.requires_grad}


@pytest.mark.parametrize("name", ["i3d-ts", "tsn", "shufflenet3d"])
def test_the_tail_of_the_trunk_gives_the_networks_logits(name, skip_weight_initialization):
    initial = build_initial_network(name)
    trunk, tail = freeze_network(initial, LAYERS[name])
    network = seeded.fill_weights(initial.network)
    clips = seeded.make_noise("clips", (2, *initial.transform.shape[:2], 32, 32))
    with torch.no_grad():
        is_two_stream = isinstance(network, TwoStream)
        expected = network.compute_stream_logits(clips) if is_two_stream else [network(clips)]
        torch.testing.assert_close(tail(*trunk(clips)), expected)


@pytest.mark.parametrize("enhancer", [None, "lime", "auto"])
def test_cached_activations_are_those_of_prediction(clips_directory, options, enhancer):
    config = nightmoves.TrainConfig(**options, views=2, stride=2)
    initial = get_recipe(config.arch).load_initial_network(config, 3)
    trunk, _ = freeze_network(initial, config.freeze)
    path = min(clips_directory.glob("Walk/*"))
    load_activations = ActivationLoader(trunk, initial, enhancer, torch.device("cpu"))
    (plain,), (mirrored,) = load_activations(VideoSource.from_address(path))
    (window,) = extract_appearance_windows(read_frames(path), initial.transform, enhancer)
    views = torch.from_numpy(np.stack([window.inputs[-1], window.inputs[0, ..., ::-1]]))
    (expected,) = trunk.eval()(views)
    tolerance = 0.002 * float(expected.abs().max())  # float16
    assert np.concatenate([plain, mirrored]) == pytest.approx(expected.numpy(), abs=tolerance)


def test_only_the_layers_after_the_frozen_one_change(
    run_command, clips_directory, options, tmp_path
):
    flags = [f"--{name}={value}" for name, value in options.items()]
    assert run_command("train", clips_directory, *flags, "--out", tmp_path / "model").status == 0
    before, after = (
        load_file(directory / "weights.safetensors")
        for directory in (options["weights"], tmp_path / "model")
    )
    float_keys = [key for key in before if before[key].is_floating_point()]  # not batch counters
    changed_keys = [key for key in float_keys if not torch.equal(before[key], after[key])]
    changed_layers = {".".join(key.split(".")[:2]) for key in changed_keys}
    assert changed_layers == {"features.13", "features.14", "classifier.1"}
    assert nightmoves.Model(tmp_path / "model").card.training["freeze"] == "features.11"


def test_an_interrupted_run_computes_only_the_missing_activations(
    clips_directory, options, tmp_path, monkeypatch
):
    computed_names, compute = [], ActivationLoader._compute_activations

    def compute_until_limit(loader, video):
        if len(computed_names) == limit:
            raise KeyboardInterrupt
        computed_names.append(video.source.path.name)
        return compute(loader, video)

    monkeypatch.setattr(ActivationLoader, "_compute_activations", compute_until_limit)
    monkeypatch.setattr("nightmoves.core.parallel.get_core_count", lambda: 1)
    limit = 5
    with pytest.raises(KeyboardInterrupt):
        nightmoves.train(clips_directory, tmp_path / "resumed", **options, views=1)
    limit = None
    nightmoves.train(clips_directory, tmp_path / "resumed", **options, views=1)
    assert len(computed_names) == len(set(computed_names)) == 12
    nightmoves.train(clips_directory, tmp_path / "other-seed", **options, views=1, seed=1)
    assert len(computed_names) == 12


def test_other_weights_do_not_share_cached_activations(clips_directory, options):
    config = nightmoves.TrainConfig(**options, views=1)
    initial = get_recipe(config.arch).load_initial_network(config, 3)
    trunk, _ = freeze_network(initial, config.freeze)
    source, cpu = VideoSource.from_address(min(clips_directory.glob("Sit/*"))), torch.device("cpu")
    before = ActivationLoader(trunk, initial, None, cpu)(source)
    initial.network.features[0].weight.neg_()
    assert not np.allclose(ActivationLoader(trunk, initial, None, cpu)(source), before)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"freeze": "layer3"}, "no layer 'layer3'; choose from features, classifier"),
        ({"freeze": "features.99"}, r"choose from features\.0, features\.1,"),
        ({"freeze": "features.4.squeeze.x"}, r"choose from features\.4\.squeeze,"),
        ({"freeze": "classifier"}, "no parameter to train"),
        ({"weights": "none"}, "needs pretrained weights"),
        ({"arch": "motion", "weights": None}, "--freeze is for"),
        ({"arch": Residual, "weights": None, "size": 8, "freeze": "branch"}, "skip connection"),
    ],
)
def test_an_impossible_freeze_is_refused(clips_directory, options, tmp_path, changes, message):
    with pytest.raises(UsageError, match=message):
        nightmoves.train(clips_directory, tmp_path / "model", **options | changes)
