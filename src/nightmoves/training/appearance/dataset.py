"""The training dataset and loss of the appearance networks."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import Dataset

from nightmoves.models.appearance.config import ClipTransform
from nightmoves.models.appearance.networks.two_stream import TwoStream
from nightmoves.models.appearance.transform import Crop, build_view
from nightmoves.nn.trainer import Batch, create_sample_rng
from nightmoves.training.appearance.loader import ClipLoader
from nightmoves.video.source import VideoSource


class AppearanceDataset(Dataset[dict[str, Any]]):
    """Random views of the clips, which are shuffled in each epoch."""

    def __init__(
        self,
        clips: Sequence[tuple[VideoSource, int]],
        load_clip: ClipLoader,
        transform: ClipTransform,
        seed: int,
        *,
        colour_jitter: bool,
    ) -> None:
        self._clips, self._load_clip, self._transform = clips, load_clip, transform
        self._seed, self._colour_jitter = seed, colour_jitter

    def __getitem__(self, index: int) -> dict[str, Any]:
        _, clip_index = get_sample_position(self._seed, index, len(self._clips))
        source, label = self._clips[clip_index]
        rng, clip = create_sample_rng(self._seed, index), self._load_clip(source)
        indices = self._transform.get_frame_indices(
            len(clip.images), rng.random(self._transform.segments)
        )
        crop = Crop.from_rng(rng, colour_jitter=self._colour_jitter)
        return {"clip": build_view(clip, self._transform, indices, crop), "label": label}


def compute_cross_entropy(
    network: nn.Module, batch: Batch, smoothing: float, layout: torch.memory_format
) -> Tensor:
    """Each stream of a two-stream network has a loss of its own."""
    clips = batch["clip"]
    clips = clips.contiguous(memory_format=torch.contiguous_format if clips.is_mps else layout)
    streams = (
        network.compute_stream_logits(clips) if isinstance(network, TwoStream) else [network(clips)]
    )
    return sum_cross_entropies(streams, batch["label"], smoothing)


def sum_cross_entropies(
    stream_logits: Sequence[Tensor], labels: Tensor, smoothing: float
) -> Tensor:
    losses = [
        functional.cross_entropy(logits.float(), labels, label_smoothing=smoothing)
        for logits in stream_logits
    ]
    return torch.stack(losses).sum()


def get_sample_position(seed: int, sample_index: int, clip_count: int) -> tuple[int, int]:
    """The epoch of a sample, and the index of its clip in that epoch's shuffled order."""
    epoch, position = divmod(sample_index, clip_count)
    return epoch, _shuffle_indices(seed, epoch, clip_count)[position]


@lru_cache(maxsize=4)
def _shuffle_indices(seed: int, epoch: int, clip_count: int) -> list[int]:
    return np.random.default_rng([seed, epoch, clip_count]).permutation(clip_count).tolist()
