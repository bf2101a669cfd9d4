"""Sequential training of KinD's three networks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import Dataset

from nightmoves.core.arrays import FloatArray
from nightmoves.core.parallel import ProgressCallback
from nightmoves.light.kind import losses
from nightmoves.light.kind.enhancer import normalize_min_max
from nightmoves.light.kind.network import RATIO_RANGE, KindNetwork
from nightmoves.light.kind.pairs import MIN_IMAGE_SIDE, Pair
from nightmoves.nn.schedule import Hardware, TrainingSchedule
from nightmoves.nn.trainer import Batch, Stage, create_sample_rng, fit_stage
from nightmoves.video.frames import resize_image


@dataclass(frozen=True)
class StageConfig:
    step_fraction: float
    """The stage's step count, as a fraction of the `steps` argument of `fit_kind`."""
    learning_rate: float
    patch_size: int = 48
    """Side length in pixels, which must be a multiple of 16."""
    batch_size: int = 10


STAGE_CONFIGS = {
    "warm-up": StageConfig(step_fraction=1 / 3, learning_rate=1.5e-3),
    "decomposition": StageConfig(step_fraction=1 / 8, learning_rate=1e-4),
    "adjustment": StageConfig(step_fraction=1 / 3, learning_rate=2e-3),
    "restoration": StageConfig(step_fraction=1, learning_rate=1e-3, patch_size=64, batch_size=8),
}
_RETINEX_LOSS_WEIGHT = 5
"""Relative to KinD's own decomposition loss."""
_CALIBRATION_PAIR_COUNT = 100
"""The number of normal-light images whose mean illumination becomes the network's target."""


def fit_kind(
    pairs: list[Pair],
    widths: Sequence[int],
    steps: int,
    seed: int,
    device: str,
    directory: Path,
    progress: ProgressCallback,
) -> KindNetwork:
    """Train the restoration network for `steps` steps, and the other two for a fraction of that."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        kind = KindNetwork(widths)
    assert kind.restoration is not None

    @torch.no_grad()
    def decompose_batch(batch: Batch) -> tuple[losses.RetinexLayers, losses.RetinexLayers]:
        network = kind.decomposition.to(batch["low"].device)
        return network(batch["low"]), network(batch["high"])

    def compute_warm_up_loss(network: nn.Module, batch: Batch) -> Tensor:
        images = torch.cat([batch["low"][::2], batch["high"][1::2]])
        return losses.compute_retinex_loss(images, network(images))

    def compute_decomposition_loss(network: nn.Module, batch: Batch) -> Tensor:
        low, high = batch["low"], batch["high"]
        low_layers, high_layers = network(low), network(high)
        retinex_loss = losses.compute_retinex_loss(low, low_layers)
        retinex_loss = retinex_loss + losses.compute_retinex_loss(high, high_layers)
        paper_loss = losses.compute_decomposition_loss(low, high, low_layers, high_layers)
        return paper_loss + _RETINEX_LOSS_WEIGHT * retinex_loss

    def compute_adjustment_loss(network: nn.Module, batch: Batch) -> Tensor:
        (_, low), (_, high) = decompose_batch(batch)
        # One half of the batch trains brightening, and the other half dimming.
        half_batch = len(low) // 2
        source = torch.cat([low[:half_batch], high[half_batch:]])
        target = torch.cat([high[:half_batch], low[half_batch:]])
        dimming_ratio = (
            (low / (high + 1e-4)).mean((1, 2, 3), keepdim=True).clamp(min=1 / RATIO_RANGE[1])
        )
        ratio = torch.cat([1 / dimming_ratio[:half_batch], dimming_ratio[half_batch:]])
        return losses.compute_adjustment_loss(network(source, ratio), target)

    def compute_restoration_loss(network: nn.Module, batch: Batch) -> Tensor:
        low_layers, (reflectance, _) = decompose_batch(batch)
        return losses.compute_restoration_loss(network(*low_layers), reflectance)

    for name, network, loss_function in (
        ("warm-up", kind.decomposition, compute_warm_up_loss),
        ("decomposition", kind.decomposition, compute_decomposition_loss),
        ("adjustment", kind.adjustment, compute_adjustment_loss),
        ("restoration", kind.restoration, compute_restoration_loss),
    ):
        config = STAGE_CONFIGS[name]
        step_count = math.ceil(config.step_fraction * steps)
        schedule = TrainingSchedule(step_count, config.batch_size, config.learning_rate, seed)
        create_dataset = partial(PatchDataset, pairs, config.patch_size, seed)
        stage = Stage(name, schedule, create_dataset, loss_function)
        fit_stage(network, stage, Hardware(device=device), directory, progress)
    kind.cpu().eval()
    with torch.no_grad():
        high_images = np.stack(
            [
                resize_image(normalize_min_max(high), (MIN_IMAGE_SIDE,) * 2)
                for _, high in pairs[:_CALIBRATION_PAIR_COUNT]
            ]
        )
        kind.target_illumination = float(
            kind.decomposition(torch.from_numpy(high_images).permute(0, 3, 1, 2))[1].mean()
        )
    return kind


class PatchDataset(Dataset[dict[str, FloatArray]]):
    """Aligned random patches of image pairs, rotated, flipped and min-max normalised."""

    def __init__(self, pairs: list[Pair], patch_size: int, seed: int) -> None:
        self._pairs = pairs
        self._patch_size = patch_size
        self._seed = seed
        self._ranges = [
            [(int(pair_image.min()), max(int(np.ptp(pair_image)), 1)) for pair_image in pair]
            for pair in pairs
        ]

    def __getitem__(self, index: int) -> dict[str, FloatArray]:
        rng = create_sample_rng(self._seed, index)
        patch_size = self._patch_size
        pair_index = rng.integers(len(self._pairs))
        quarter_turns = int(rng.integers(4))
        flip_step = rng.choice([-1, 1])
        y, x = (
            rng.integers(size - patch_size + 1) for size in self._pairs[pair_index][0].shape[:2]
        )
        low, high = (
            (
                np.rot90(image[y : y + patch_size, x : x + patch_size], quarter_turns)[::flip_step]
                - np.float32(black)
            )
            / span
            for image, (black, span) in zip(
                self._pairs[pair_index], self._ranges[pair_index], strict=True
            )
        )
        return {"low": low.transpose(2, 0, 1), "high": high.transpose(2, 0, 1)}
