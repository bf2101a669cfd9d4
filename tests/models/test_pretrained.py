"""Loaders are tested on files in the published key layouts, filled with seeded numbers.

The layouts and logits in `stored/networks` come from release 0.1. For C3D, ShuffleNet and
SqueezeNet its networks were given BGR minus the publishers' means, unlike in its own training.
"""

import json
import lzma
import pickle
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import seeded
import timm
import torch
from legacy_checkpoints import write_legacy_checkpoint

from nightmoves.benchmarking.paper import TABLE_1
from nightmoves.core.errors import ModelError, UsageError
from nightmoves.core.geometry import Region
from nightmoves.models.appearance.frames import ClipFrames
from nightmoves.models.appearance.networks.registry import get_architecture, list_architectures
from nightmoves.models.appearance.transform import Crop, build_view
from nightmoves.training.appearance import pretrained
from nightmoves.training.appearance.downloads import download_checkpoint, get_checkpoint_path
from nightmoves.training.appearance.pretrained import load_pretrained_network

STORED = Path(__file__).parents[1] / "stored/networks"
LAYOUTS = json.loads(lzma.decompress((STORED / "layouts.json.xz").read_bytes()))
LOGITS = json.loads((STORED / "logits.json").read_bytes())
SHUFFLENET = "kinetics_shufflenet_1.0x_G3_RGB_16_best.pth"

# Keys and shapes as the publishers' model definitions give them.
PUBLISHED = {
    "resnext3d-101": {
        "conv1.weight": (64, 3, 7, 7, 7),
        "layer3.22.conv2.weight": (512, 16, 3, 3, 3),
        "layer1.0.downsample.1.running_var": (256,),
    },
    "resnet3d-50": {
        "layer4.2.bn3.bias": (2048,),
        "layer2.0.downsample.0.weight": (512, 256, 1, 1, 1),
    },
    "p3d-199": {
        "conv1_custom.weight": (64, 3, 1, 7, 7),
        "layer3.35.conv3.weight": (256, 256, 3, 1, 1),
        "layer4.0.conv_normal.weight": (512, 512, 3, 3),
    },
    "shufflenet3d": {
        "conv1.0.weight": (24, 3, 3, 3, 3),
        "layer1.0.conv3.weight": (216, 20, 1, 1, 1),
    },
    "squeezenet3d": {"features.4.squeeze.bias": (16,), "features.14.expand3x3_bn.weight": (256,)},
    "i3d": {
        "Conv3d_1a_7x7.conv3d.weight": (64, 3, 7, 7, 7),
        "Mixed_5c.b3b.bn.running_mean": (128,),
    },
    "c3d": {"conv5b.bias": (512,), "fc6.weight": (4096, 8192)},
    "s3d": {"features.5.branch1.1.0.0.weight": (128, 96, 1, 3, 3)},
    "resnet3d-18": {"stem.0.weight": (64, 3, 3, 7, 7), "layer4.1.conv2.1.bias": (512,)},
}


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A mock of every download host, which records its `requests` and serves its `content`."""

    def serve_download(url, path, checksum):
        hub.requests.append((url, checksum))
        torch.save(hub.content, path)

    hub = SimpleNamespace(requests=[], content={})
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(torch.hub, "download_url_to_file", serve_download)
    return hub


def make_published_state(file):
    return {key: seeded.make_weight_tensor(key, shape) for key, shape in LAYOUTS[file].items()}


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_stored_layouts_are_the_publishers(name):
    layout = LAYOUTS[get_architecture(name).checkpoints[0].file]
    assert {key: tuple(layout[key]) for key in PUBLISHED[name]} == PUBLISHED[name]


@pytest.mark.parametrize("name", TABLE_1)
def test_published_weights_give_the_pinned_logits(
    name, tmp_path, monkeypatch, skip_weight_initialization
):
    checkpoints = get_architecture(name).checkpoints
    for checkpoint in checkpoints:
        (tmp_path / checkpoint.file).touch()
    monkeypatch.setattr(pretrained, "read_tensors", lambda path: make_published_state(path.name))
    initial = load_pretrained_network(name, 5, str(tmp_path))
    heads = tuple(
        f"{checkpoint.submodule}.{head}".lstrip(".")
        for checkpoint in checkpoints
        for head in checkpoint.reinitialized_prefixes
    )
    network, transform = (
        seeded.fill_weights(initial.network, heads, "fresh"),
        replace(initial.transform, size=64),
    )
    frames = transform.shape[1]
    clip_frames = ClipFrames(list(seeded.make_images(frames, 64)), None)
    clip = torch.from_numpy(build_view(clip_frames, transform, np.arange(frames), Crop(Region())))
    if transform.flow:
        clip = torch.cat([clip, seeded.make_noise("flow", (2, frames, 64, 64))])
    with torch.no_grad():
        logits = network(clip[None])[0].numpy()
    assert logits == pytest.approx(LOGITS[name], abs=1e-4 * np.abs(LOGITS[name]).max())
    assert initial.origin == " + ".join(
        dict.fromkeys(checkpoint.file for checkpoint in checkpoints)
    )


@pytest.mark.parametrize("name", list_architectures())
def test_every_architecture_loads_its_files_in_the_legacy_format(name, tmp_path, monkeypatch):
    """Each tensor is one broadcast value and the network is on the meta device, to save memory."""
    architecture, expected_states, loaded_states = get_architecture(name), [], []
    for checkpoint in architecture.checkpoints:
        if not (shapes := LAYOUTS.get(checkpoint.file)):  # torchvision defines the layout
            with torch.device("meta"):
                shapes = {key: t.shape for key, t in architecture.build(400).state_dict().items()}
        values = torch.arange(float(len(shapes)))
        state = {key: values[index].expand(shapes[key]) for index, key in enumerate(shapes)}
        write_legacy_checkpoint(state, tmp_path / checkpoint.file, python2=False)
        skipped_prefixes = checkpoint.reinitialized_prefixes
        expected_states.append(
            {
                key: index
                for index, key in enumerate(shapes)
                if not key.startswith(skipped_prefixes) and "num_batches" not in key
            }
        )
    monkeypatch.setattr(torch.nn.Module, "load_state_dict", lambda _, s: loaded_states.append(s))
    with torch.device("meta"):
        load_pretrained_network(name, 5, str(tmp_path))
    assert expected_states == [
        {key: t[(0,) * t.ndim].item() for key, t in state.items() if not t.is_meta}
        for state in loaded_states
    ]


def test_a_checkpoint_of_a_parallel_training_run_is_unwrapped(tmp_path):
    state = make_published_state(SHUFFLENET)
    wrapped = {"epoch": 200, "state_dict": {f"module.{key}": value for key, value in state.items()}}
    write_legacy_checkpoint(wrapped, tmp_path / SHUFFLENET)
    loaded = load_pretrained_network("shufflenet3d", 11, str(tmp_path)).network.state_dict()
    assert [len(loaded[key]) for key in state if not torch.equal(state[key], loaded[key])] == [
        11,
        11,
    ]


def test_the_flow_stream_starts_from_the_mean_colour_kernel(tmp_path, skip_weight_initialization):
    state = make_published_state("bn_inception-52deb4733.pth")
    torch.save(state, tmp_path / "w.pth")
    network = load_pretrained_network("tsn", 6, str(tmp_path / "w.pth")).network.train()
    stem = network.flow.backbone.conv1_7x7_s2.weight
    assert torch.equal(
        stem, state["conv1_7x7_s2.weight"].mean(1, keepdim=True).expand(-1, 10, -1, -1)
    )
    assert network.rgb.backbone.conv1_7x7_s2_bn.training
    assert not network.rgb.backbone.inception_3a_1x1_bn.training


def test_two_stream_i3d_needs_a_file_for_each_stream(tmp_path, skip_weight_initialization):
    (tmp_path / "rgb_imagenet.pt").touch()
    with pytest.raises(UsageError, match="a directory with"):
        load_pretrained_network("i3d-ts", 6, str(tmp_path / "rgb_imagenet.pt"))


def test_a_directory_without_published_files_starts_no_download(tmp_path, hub):
    (tmp_path / "mine.pth").touch()
    with pytest.raises(UsageError, match=r"no published file such as s3d-d76dad2f\.pth"):
        load_pretrained_network("s3d", 6, str(tmp_path))


def test_a_download_is_the_default(hub):
    hub.content = make_published_state("s3d-d76dad2f.pth")
    assert load_pretrained_network("s3d", 6, None).origin == "s3d-d76dad2f.pth"
    assert hub.requests == [("https://download.pytorch.org/models/s3d-d76dad2f.pth", "d76dad2f")]


def test_every_download_has_a_checksum_where_one_is_known(hub):
    for architecture in list_architectures().values():
        for checkpoint in filter(
            lambda checkpoint: checkpoint.is_direct_download, architecture.checkpoints
        ):
            pretrained._fetch_checkpoint(architecture, checkpoint, None)
    unverified_files = {
        url.rpartition("/")[2] for url, checksum in hub.requests if len(checksum or "") < 8
    }
    assert (len(hub.requests), unverified_files) == (13, {"c3d.pickle"})


def test_a_failed_or_altered_download_is_an_error_and_is_not_kept(tmp_path):
    with pytest.raises(ModelError, match="--weights none"):
        download_checkpoint((tmp_path / "a.pt").as_uri())
    (tmp_path / "a.pt").write_bytes(b"altered")
    with pytest.raises(ModelError, match="invalid hash"):
        download_checkpoint((tmp_path / "a.pt").as_uri(), sha256(b"original").hexdigest())
    assert not get_checkpoint_path("a.pt").exists()
    assert download_checkpoint(
        (tmp_path / "a.pt").as_uri(), sha256(b"altered").hexdigest()
    ).exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: state.pop("layer2.3.bn1.weight"), "1 missing"),
        (lambda state: state.update(extra=torch.ones(1)), "1 unexpected"),
        (lambda state: state.update({"conv1.0.weight": torch.ones(1)}), "1 with a different shape"),
        (lambda state: state.update(code=pickle.Pickler), "not a file of plain tensors"),
    ],
)
def test_a_mismatch_is_an_error(tmp_path, change, message):
    state = make_published_state(SHUFFLENET)
    change(state)
    torch.save(state, tmp_path / "w.pth")
    with pytest.raises(ModelError, match=message):
        load_pretrained_network("shufflenet3d", 6, str(tmp_path / "w.pth"))


@pytest.mark.parametrize(
    ("name", "address"),
    [("squeezenet3d", "kinetics_squeezenet.*drive.google"), ("tsn", "bn_inc.*lip6")],
)
def test_without_a_direct_download_the_error_gives_the_address(
    name, address, hub, skip_weight_initialization
):
    with pytest.raises(UsageError, match=f"{address}.*--weights none"):
        load_pretrained_network(name, 6, None)


@pytest.fixture
def random_timm(monkeypatch, skip_weight_initialization):
    models = {}
    monkeypatch.setattr(
        pretrained,
        "_load_timm_model",
        lambda name: models.setdefault(name, seeded.fill_weights(timm.create_model(name[5:]))),
    )
    return models


@pytest.mark.parametrize(
    ("name", "timm_name"), [("resnet3d-18", "resnet18"), ("resnet3d-50", "resnet50")]
)
def test_an_inflated_block_gives_timms_features_for_a_static_clip(random_timm, name, timm_name):
    initial = load_pretrained_network(name, 6, f"timm/{timm_name}.a1_in1k")
    source, image = random_timm[f"timm/{timm_name}.a1_in1k"], torch.randn(1, 64, 8, 8)
    clip = image[:, :, None].expand(-1, -1, 11, -1, -1)
    assert torch.allclose(
        initial.network.eval().layer1(clip)[:, :, 5], source.layer1(image), atol=1e-4
    )
    assert initial.transform.mean == (0.485, 0.456, 0.406)


def test_tsn_takes_a_timm_backbone(random_timm):
    initial = load_pretrained_network("tsn", 6, "timm/resnet18.a1_in1k")
    assert initial.architecture.name == "tsn:resnet18.a1_in1k"
    expected = random_timm["timm/resnet18.a1_in1k"].layer2[0].conv1.weight
    assert torch.equal(initial.network.flow.backbone.model.layer2[0].conv1.weight, expected)
