"""Initializing an appearance network from published weights."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import nn

from nightmoves.core.errors import ModelError, UsageError
from nightmoves.core.storage import StrPath
from nightmoves.models.appearance.config import ClipTransform
from nightmoves.models.appearance.networks.architecture import Architecture, PublishedCheckpoint
from nightmoves.models.appearance.networks.registry import get_architecture, list_architectures
from nightmoves.models.appearance.networks.two_stream import Snippets
from nightmoves.models.card import Card
from nightmoves.models.directory import (
    WEIGHTS_FILE,
    find_model_directory,
    read_card,
    verify_model_file,
)
from nightmoves.nn.weights import Tensors, load_state_strictly, read_tensors
from nightmoves.training.appearance.downloads import download_checkpoint, get_checkpoint_path
from nightmoves.training.config import NO_WEIGHTS

TIMM_PREFIX = "timm/"
MAX_UNTRAINED_DROPOUT = 0.5
"""The two-stream networks' higher dropout rates suit only pretrained features."""


@dataclass(frozen=True)
class InitialNetwork:
    architecture: Architecture
    network: nn.Module
    transform: ClipTransform
    """With the normalisation that the weights expect."""
    origin: str
    card: Card[ClipTransform] | None = None
    """The card of the stored model that provides the weights, if any."""
    revision: str | None = None
    """The digest of a custom network's code."""


def load_pretrained_network(name: str, label_count: int, weights: StrPath | None) -> InitialNetwork:
    """`weights` is None for the published ones, `none`, `timm/NAME`, a file, or a directory."""
    if (
        weights is not None
        and weights != NO_WEIGHTS
        and (directory := find_model_directory(weights))
    ):
        return _load_stored_network(name, label_count, directory)
    is_timm_name = (
        isinstance(weights, str) and weights.startswith(TIMM_PREFIX) and not Path(weights).exists()
    )
    timm_name = str(weights) if is_timm_name else None
    if timm_name and name == "tsn":
        return load_pretrained_network(
            f"tsn:{timm_name.removeprefix(TIMM_PREFIX)}", label_count, None
        )
    architecture = get_architecture(name)
    network = architecture.build(label_count)
    if weights == NO_WEIGHTS:
        for module in network.modules():
            if isinstance(module, nn.Dropout):
                module.p = min(module.p, MAX_UNTRAINED_DROPOUT)
        return InitialNetwork(architecture, network, architecture.transform, NO_WEIGHTS)
    if timm_name:
        return InitialNetwork(
            architecture,
            network,
            _load_inflated_weights(architecture, network, timm_name),
            f"{weights}, inflated",
        )
    sources = _resolve_sources(architecture, weights)
    for checkpoint, source in zip(architecture.checkpoints, sources, strict=True):
        tensors = (
            _load_timm_model(source).state_dict()
            if isinstance(source, str)
            else read_tensors(source)
        )
        submodule = network.get_submodule(checkpoint.submodule)
        if checkpoint.flow_stem and (key := f"{checkpoint.flow_stem}.weight") in tensors:
            channels = submodule.get_parameter(key).shape[1]
            tensors[key] = tensors[key].mean(1, keepdim=True).repeat_interleave(channels, dim=1)
        load_state_strictly(
            submodule, tensors, source, reinitialized_prefixes=checkpoint.reinitialized_prefixes
        )
    _enable_partial_batch_norm(network)
    names = (source if isinstance(source, str) else source.name for source in sources)
    return InitialNetwork(
        architecture, network, architecture.transform, " + ".join(dict.fromkeys(names))
    )


def _load_stored_network(name: str, label_count: int, directory: Path) -> InitialNetwork:
    """The head is reinitialized if `label_count` differs from the stored one."""
    card = read_card(directory)
    if name not in (card.architecture, card.architecture.partition(":")[0]):
        raise UsageError(
            f"{directory} is a {card.architecture} model, so it cannot initialize {name}"
        )
    architecture, path = (
        get_architecture(card.architecture),
        verify_model_file(directory, WEIGHTS_FILE, card),
    )
    network = architecture.build(label_count)
    with torch.device("meta"):
        stored_state = architecture.build(len(card.labels)).state_dict()
    head_keys = tuple(
        key
        for key, tensor in network.state_dict().items()
        if tensor.shape != stored_state[key].shape
    )
    load_state_strictly(network, read_tensors(path), path, reinitialized_prefixes=head_keys)
    _enable_partial_batch_norm(network)
    return InitialNetwork(architecture, network, card.preprocessing, directory.resolve().name, card)


def _enable_partial_batch_norm(network: nn.Module) -> None:
    for module in network.modules():
        if isinstance(module, Snippets):
            module.freeze_norms = True


def _resolve_sources(architecture: Architecture, weights: StrPath | None) -> list[Path | str]:
    """A file, or the name of a timm model, for each of the architecture's checkpoints."""
    if weights is None or Path(weights).is_dir():
        # A directory for a whole benchmark may lack the files that can be downloaded.
        known_files = (
            checkpoint.file
            for other in list_architectures().values()
            for checkpoint in other.checkpoints
        )
        if weights and not any(Path(weights, file).is_file() for file in known_files):
            raise UsageError(
                f"--weights: {weights} is not a model directory, and contains no published file "
                f"such as {architecture.checkpoints[0].file}"
            )
        return [
            _fetch_checkpoint(architecture, checkpoint, Path(weights) if weights else None)
            for checkpoint in architecture.checkpoints
        ]
    if not Path(weights).exists():
        raise UsageError(f"--weights: {weights} does not exist")
    if len(files := dict.fromkeys(checkpoint.file for checkpoint in architecture.checkpoints)) > 1:
        raise UsageError(
            f"{architecture.name} needs --weights to be a directory with {' and '.join(files)}"
        )
    return [Path(weights)] * len(architecture.checkpoints)


def _fetch_checkpoint(
    architecture: Architecture, checkpoint: PublishedCheckpoint, directory: Path | None
) -> Path | str:
    if checkpoint.file.startswith(TIMM_PREFIX):
        return checkpoint.file
    if directory and (directory / checkpoint.file).is_file():
        return directory / checkpoint.file
    if not checkpoint.is_direct_download and not get_checkpoint_path(checkpoint.file).is_file():
        raise UsageError(
            f"{architecture.name} has no direct download. Get {checkpoint.file} from "
            f"{checkpoint.url} and pass it with --weights, or pass --weights none to start "
            "from random weights"
        )
    return download_checkpoint(checkpoint.url + checkpoint.file, checkpoint.sha256)


def _load_timm_model(name: str) -> nn.Module:
    import timm

    try:
        return timm.create_model(name.removeprefix(TIMM_PREFIX), pretrained=True)
    except Exception as error:  # the hub's client raises many exception types
        raise ModelError(f"{name} cannot be loaded: {error}") from error


def _load_inflated_weights(
    architecture: Architecture, network: nn.Module, name: str
) -> ClipTransform:
    """Spread each 2-D kernel evenly over time, so that a still clip gives the image's features."""
    if architecture.from_2d is None:
        raise UsageError(
            f"timm weights can initialize tsn and the 3D ResNets, but not {architecture.name}"
        )
    model = _load_timm_model(name)
    state = network.state_dict()
    tensors: Tensors = architecture.from_2d(model.state_dict())
    for key, kernel in tensors.items():
        if kernel.ndim == 4 and key in state:
            depth = state[key].shape[2]
            tensors[key] = kernel[:, :, None].repeat_interleave(depth, dim=2) / depth
    load_state_strictly(
        network,
        tensors,
        name,
        reinitialized_prefixes=architecture.checkpoints[0].reinitialized_prefixes,
    )
    config: dict[str, tuple[float, float, float]] = model.pretrained_cfg  # type: ignore[assignment]
    return replace(architecture.transform, mean=config["mean"], deviation=config["std"])
