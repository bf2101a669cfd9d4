import json
from dataclasses import replace
from datetime import timedelta

import numpy as np
import oracles
import pytest
import torch
from PIL import Image
from skimage import data
from skimage.metrics import structural_similarity

import nightmoves
from nightmoves.core.errors import DatasetError, ModelError
from nightmoves.core.storage import compute_file_digest
from nightmoves.light.kind import checkpoints as official
from nightmoves.light.kind import losses
from nightmoves.light.kind.enhancer import normalize_min_max
from nightmoves.light.kind.network import OFFICIAL_WIDTHS, KindNetwork
from nightmoves.light.kind.training import STAGE_CONFIGS
from nightmoves.video.frames import resize_image


def to_batch(image):
    return torch.from_numpy(image).permute(2, 0, 1)[None].float()


def write_checkpoints(kind_network, directory):
    """Write TensorFlow's layout: tensors sorted by name, biases first, kernels as HWIO."""
    for name, network in (
        (official.DECOMPOSITION_DIRECTORY, kind_network.decomposition),
        (official.ADJUSTMENT_DIRECTORY, kind_network.adjustment),
        (official.RESTORATION_DIRECTORY, kind_network.restoration),
    ):
        tensors = {
            key.replace(".bias", "/biases").replace(".weight", "/weights"): value.numpy()
            for key, value in network.state_dict().items()
        }
        stored = [t.transpose(2, 3, 1, 0) if t.ndim == 4 else t for _, t in sorted(tensors.items())]
        (directory / name).mkdir(parents=True)
        (directory / name / official.DATA_FILE).write_bytes(b"".join(t.tobytes() for t in stored))


def test_parameter_counts_match_official_networks():
    kind_network = KindNetwork(OFFICIAL_WIDTHS)
    parts = (kind_network.decomposition, kind_network.adjustment, kind_network.restoration)
    assert [sum(p.numel() for p in part.parameters()) for part in parts] == [
        235_876,
        19_393,
        7_760_739,
    ]


def test_imported_weights_match_torch_network(tmp_path):
    torch.manual_seed(0)
    kind_network = KindNetwork(OFFICIAL_WIDTHS).eval()
    dark = data.coffee()[:48, :80] // 6
    write_checkpoints(kind_network, tmp_path / "checkpoint")
    assert nightmoves.import_kind(tmp_path, tmp_path / "weights")
    with torch.no_grad():
        expected = kind_network(
            to_batch(normalize_min_max(dark)),
            to_batch(resize_image(normalize_min_max(dark), (96, 96))),
        )
    result = nightmoves.enhance(dark, "kind", weights=tmp_path / "weights")
    assert np.abs(result - 255 * expected[0].permute(1, 2, 0).numpy()).max() < 1.01
    card = json.loads((tmp_path / "weights/kind.json").read_bytes())
    assert card["checksums"] == {"kind.onnx": compute_file_digest(tmp_path / "weights/kind.onnx")}

    (tmp_path / "checkpoint" / official.ADJUSTMENT_DIRECTORY / official.DATA_FILE).write_bytes(
        b"1234"
    )
    with pytest.raises(ModelError, match="has 4 bytes"):
        nightmoves.import_kind(tmp_path, tmp_path / "other")


def test_ssim_matches_scikit_image():
    first = data.astronaut()[:64, :64] / 255
    second = data.coffee()[:64, :64] / 255
    expected = structural_similarity(
        first,
        second,
        channel_axis=2,
        data_range=1,
        gaussian_weights=True,
        use_sample_covariance=False,
    )
    assert losses.compute_ssim(to_batch(first), to_batch(second)) == pytest.approx(
        expected, abs=1e-3
    )


def test_losses_are_zero_at_targets():
    reflectance = to_batch(data.coffee()[:32, :32] / 255)
    ones = torch.ones(1, 1, 32, 32)
    layers = (reflectance, 0.2 * ones), (reflectance, ones)
    assert losses.compute_decomposition_loss(0.2 * reflectance, reflectance, *layers) == 0
    assert losses.compute_decomposition_loss(0.2 * reflectance, reflectance, *layers[::-1]) > 0.1
    assert losses.compute_restoration_loss(reflectance**1.2, reflectance) == pytest.approx(
        0, abs=1e-4
    )


@pytest.fixture
def small_batches(monkeypatch):
    """Train on two 48-pixel patches per step, which is about four times faster."""
    for name, config in STAGE_CONFIGS.items():
        monkeypatch.setitem(STAGE_CONFIGS, name, replace(config, patch_size=48, batch_size=2))


def write_pair(directory):
    high_image = data.chelsea()[::3, ::3]
    for side, image in (("low", high_image // 10), ("high", high_image)):
        (directory / side).mkdir(parents=True)
        Image.fromarray(image).save(directory / side / "1.png")
    return high_image


@pytest.mark.usefixtures("small_batches")
def test_training_on_pair_directory(run_command, tmp_path):
    high_image = write_pair(tmp_path / "pairs")
    assert (
        run_command(
            "kind", "train", tmp_path / "pairs", "--out", tmp_path / "w", "--steps", 180
        ).status
        == 0
    )
    result = nightmoves.enhance(high_image // 10, "kind", weights=tmp_path / "w")
    assert oracles.compute_psnr(result, 255 * normalize_min_max(high_image)) > 19

    Image.fromarray(high_image).save(tmp_path / "pairs/low/2.png")
    with pytest.raises(DatasetError, match=r"2\.png has no paired image"):
        nightmoves.train_kind(tmp_path / "pairs", tmp_path / "other")


@pytest.mark.usefixtures("small_batches")
def test_interrupted_training_resumes_to_identical_weights(tmp_path, monkeypatch):
    def interrupt_training(stage, done, total):
        if (stage, done) == ("Restoration", 3):
            raise KeyboardInterrupt

    def run_training(**options):
        nightmoves.train_kind(tmp_path / "pairs", tmp_path / "w", steps=4, **options)

    write_pair(tmp_path / "pairs")
    results, steps = [], []
    monkeypatch.setattr(
        "nightmoves.training.kind.write_kind", lambda kind_network, *_: results.append(kind_network)
    )
    run_training()
    monkeypatch.setattr("nightmoves.nn.trainer.CHECKPOINT_INTERVAL", timedelta(microseconds=1))
    with pytest.raises(KeyboardInterrupt):
        run_training(progress=interrupt_training)
    run_training(progress=lambda *step: steps.append(step[:2]))
    assert [done for stage, done in steps if stage == "Restoration"] == [3, 4]
    assert ("Warm-up", 1) not in steps
    torch.testing.assert_close(
        *(kind_network.state_dict() for kind_network in results), rtol=0, atol=0
    )
    assert [path.name for path in tmp_path.iterdir()] == ["pairs"]
