"""Reading a custom network's optional attributes into an `Architecture`."""

from dataclasses import replace
from functools import partial
from typing import Any

import msgspec
from torch import nn

from nightmoves.core.errors import UsageError
from nightmoves.models.appearance.config import ClipTransform
from nightmoves.models.appearance.networks.architecture import (
    ANY_FRAMES,
    Architecture,
    make_singleton_range,
)
from nightmoves.models.arch import CUSTOM_PREFIX, Arch, get_arch_name
from nightmoves.models.custom.code import build_custom_network
from nightmoves.models.custom.huggingface import VideoClassifier

_PREPROCESSING_KEYS = (
    "frames", "size", "mean", "std", "bgr", "fps", "interval", "segments", "views",
)  # fmt: skip
_INPUT_SIZES = range(8, 1025)  # pixels
_TRANSFORMER_LEARNING_RATE = 5e-5


def describe_custom_network(arch: Arch, network: nn.Module) -> Architecture:
    """Read the network's optional attributes `preprocessing`, `cam_layer` and `as_volume`."""
    name = get_arch_name(arch)
    cam_layer = getattr(network, "cam_layer", None)
    if cam_layer is not None and cam_layer not in dict(network.named_modules()):
        raise UsageError(f"the cam_layer of {name}, {cam_layer!r}, is none of its submodules")
    transform = _parse_transform(name, getattr(network, "preprocessing", {}))
    architecture = Architecture(
        CUSTOM_PREFIX + name,
        name,
        partial(build_custom_network, arch),
        transform,
        checkpoints=(),
        cam_layers=(cam_layer,) if cam_layer else (),
        as_volume=getattr(network, "as_volume", None),
        frames=ANY_FRAMES,
        sizes=_INPUT_SIZES,
    )
    if not isinstance(network, VideoClassifier):
        return architecture
    return replace(
        architecture,
        frames=make_singleton_range(transform.frames),
        sizes=make_singleton_range(transform.size),
        learning_rate=_TRANSFORMER_LEARNING_RATE,
    )


def _parse_transform(name: str, preprocessing: dict[str, Any]) -> ClipTransform:
    if unknown_keys := preprocessing.keys() - _PREPROCESSING_KEYS:
        raise UsageError(
            f"the preprocessing of {name} has {min(unknown_keys)!r}; "
            f"choose from {', '.join(_PREPROCESSING_KEYS)}"
        )
    fields = {"deviation" if key == "std" else key: value for key, value in preprocessing.items()}
    try:
        return msgspec.convert(fields, ClipTransform)
    except msgspec.ValidationError as error:
        raise UsageError(f"the preprocessing of {name} is not valid: {error}") from error
