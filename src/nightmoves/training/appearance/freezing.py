"""`--freeze`: training the last layers on cached activations of the frozen ones."""

import copy
import hashlib
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import Dataset, get_worker_info

from nightmoves.core.arrays import Array
from nightmoves.core.errors import UsageError
from nightmoves.models.appearance.config import ClipTransform
from nightmoves.models.appearance.frames import prepare_clip
from nightmoves.models.appearance.networks.two_stream import TwoStream
from nightmoves.models.appearance.transform import Crop, build_view
from nightmoves.models.arch import CUSTOM_PREFIX
from nightmoves.nn.hardware import optimize_for_inference
from nightmoves.nn.partition import split_network
from nightmoves.nn.trainer import Batch
from nightmoves.training.appearance.dataset import get_sample_position, sum_cross_entropies
from nightmoves.training.appearance.loader import MemoryCache, read_training_frames
from nightmoves.training.appearance.pretrained import InitialNetwork
from nightmoves.training.config import NO_WEIGHTS
from nightmoves.training.loading import read_cached
from nightmoves.video.reader import VideoReader
from nightmoves.video.source import VideoSource

type Activations = list[Array]
"""The outputs of the frozen layers for one view: one array for each stream."""


class _StreamLogits(nn.Module):
    """Returns each stream's logits separately, because each has its own loss."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, clips: Tensor) -> Sequence[Tensor]:
        network = self.network
        return (
            network.compute_stream_logits(clips)
            if isinstance(network, TwoStream)
            else [network(clips)]
        )


def freeze_network(initial: InitialNetwork, layer: str) -> tuple[nn.Module, nn.Module]:
    """Freeze `layer` and all that precedes it, in every stream. Returns the trunk and the tail."""
    if initial.origin == NO_WEIGHTS:
        raise UsageError("--freeze needs pretrained weights, but these are random; pass --weights")
    network, name = initial.network, initial.architecture.name
    streams = ("rgb.", "flow.") if isinstance(network, TwoStream) else ("",)
    modules = dict(network.named_modules())
    if not layer or not all(stream + layer in modules for stream in streams):
        parent = layer
        while parent and not _has_children(modules.get(streams[0] + parent)):
            parent = parent.rpartition(".")[0]
        children = modules[(streams[0] + parent).rstrip(".")].named_children()
        choices = ", ".join(f"{parent}.{child}".lstrip(".") for child, _ in children)
        raise UsageError(f"--freeze: {name} has no layer {layer!r}; choose from {choices}")
    layers = [f"network.{stream}{layer}" for stream in streams]
    try:
        # Tracing records the value of `self.training`, so each part is traced in its own mode.
        trunk, _ = split_network(_StreamLogits(network).eval(), layers)
        _, tail = split_network(_StreamLogits(network).train(), layers)
    except Exception as error:  # tracing runs the network's code, which raises many types
        raise UsageError(f"--freeze: {name} cannot be split at {layer}: {error}") from error
    trunk.requires_grad_(False)
    if not any(parameter.requires_grad for parameter in tail.parameters()):
        raise UsageError(f"--freeze {layer} leaves no parameter to train; name an earlier layer")
    return trunk, tail


def _has_children(module: nn.Module | None) -> bool:
    return module is not None and any(True for _ in module.children())


class ActivationLoader:
    """A clip's activations for each of its views, computed once and stored in the disk cache.

    The views are those that a prediction averages, and every second one is mirrored.
    """

    def __init__(
        self, trunk: nn.Module, initial: InitialNetwork, enhancer: str | None, device: torch.device
    ) -> None:
        self._transform: ClipTransform = initial.transform
        self._enhancer, self._device = enhancer, device
        custom = initial.architecture.name.startswith(CUSTOM_PREFIX)
        self._layout = (
            torch.contiguous_format if custom or device.type == "mps" else torch.channels_last_3d
        )
        self._trunk = self._cpu_trunk = optimize_for_inference(trunk, torch.float32, custom=custom)
        if device.type != "cpu":
            self._trunk = copy.deepcopy(self._cpu_trunk).to(device)
        self._key = (_hash_trunk(trunk), initial.revision, self._transform, enhancer)
        self._memory_cache = MemoryCache[list[Activations]]()

    def __call__(self, source: VideoSource) -> list[Activations]:
        if views := self._memory_cache.get_value(source):
            return views
        views = read_cached(source, self._compute_activations, self._key, self._transform.fps)
        self._memory_cache.add_value(source, views, chain.from_iterable(views))
        return views

    def _compute_activations(self, video: VideoReader) -> list[Activations]:
        transform = self._transform
        frames = read_training_frames(video, transform)
        clip, region = (
            prepare_clip(frames, transform, self._enhancer),
            Crop.from_centre(transform).region,
        )
        # A forked DataLoader worker, which only computes evicted entries, cannot use CUDA.
        trunk, device = (
            (self._cpu_trunk, "cpu") if get_worker_info() else (self._trunk, self._device)
        )
        views = []
        for view_index in range(transform.views):
            indices = transform.get_frame_indices(len(frames), (view_index + 0.5) / transform.views)
            inputs = build_view(clip, transform, indices, Crop(region, mirror=view_index % 2 == 1))
            with torch.inference_mode():
                batch = torch.from_numpy(inputs)[None].contiguous(memory_format=self._layout)
                outputs = trunk(batch.to(device))
            views.append([_compress_activations(output) for output in outputs])
        return views


def _compress_activations(activations: Tensor) -> Array:
    """As float16, unless that overflows, which a network without batch norm can cause."""
    halved = activations.half()
    return (halved if halved.isfinite().all() else activations).cpu().numpy()


def _hash_trunk(trunk: nn.Module) -> str:
    """The SHA-256 of the names of its layers and of their weights."""
    digest = hashlib.sha256(str([name for name, _ in trunk.named_modules()]).encode())
    for tensor in trunk.state_dict().values():
        digest.update(tensor.float().numpy().tobytes())
    return digest.hexdigest()


class ActivationDataset(Dataset[dict[str, Any]]):
    """One view of each clip in each epoch; a clip's views take turns."""

    def __init__(
        self, clips: Sequence[tuple[VideoSource, int]], load: ActivationLoader, seed: int
    ) -> None:
        self._clips, self._load, self._seed = clips, load, seed

    def __getitem__(self, index: int) -> dict[str, Any]:
        epoch, clip_index = get_sample_position(self._seed, index, len(self._clips))
        source, label = self._clips[clip_index]
        views = self._load(source)
        activations = views[(epoch + clip_index) % len(views)]
        return {"activations": [array.astype(np.float32) for array in activations], "label": label}


def compute_tail_loss(_: nn.Module, batch: Batch, tail: nn.Module, smoothing: float) -> Tensor:
    """`tail` shares its modules with the network that the trainer passes."""
    # Each sample has its own batch axis, which an image network fills with the view's snippets.
    logits = tail(*(activations.flatten(0, 1) for activations in batch["activations"]))
    return sum_cross_entropies(logits, batch["label"], smoothing)
