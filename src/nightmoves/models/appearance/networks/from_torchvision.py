"""torchvision's video models: the paper's S3D and 3D-ResNet-18, and the newer ones."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

from torch import Tensor, nn
from torchvision import models

from nightmoves.models.appearance.networks.architecture import (
    ANY_FRAMES,
    KINETICS,
    TORCHVISION_URL,
    Architecture,
    PublishedCheckpoint,
    make_singleton_range,
)
from nightmoves.nn.weights import Tensors


def _build_model(model: str, label_count: int) -> nn.Module:
    return models.get_model(model, num_classes=label_count)


def _build_s3d(label_count: int) -> nn.Module:
    # torchvision's momentum of 0.001 would leave daylight statistics in a model of dark clips.
    network = models.video.S3D(label_count, norm_layer=partial(nn.BatchNorm3d, eps=1e-3))
    network.avgpool = nn.AdaptiveAvgPool3d(1)  # the same at 16×224², and valid at any other size
    return network


def _rename_timm_keys(tensors: Tensors) -> Tensors:
    def rename_key(key: str) -> str:
        key = re.sub(r"conv(\d)\.", r"conv\1.0.", key)
        return re.sub(r"^conv1\.", "stem.", re.sub(r"bn(\d)\.", r"conv\1.1.", key))

    return {rename_key(key): tensor for key, tensor in tensors.items()}


def _reshape_tokens(tokens: Tensor) -> Tensor:
    return tokens[:, 1:].unflatten(1, (8, 7, 7)).movedim(-1, 1)


def _describe_model(
    name: str, title: str, model: str, head: str, layer: str, **overrides: Any
) -> Architecture:
    weights = models.get_model_weights(model).DEFAULT
    preset = weights.transforms()
    architecture = Architecture(
        name,
        title,
        partial(_build_model, model),
        replace(KINETICS, mean=tuple(preset.mean), deviation=tuple(preset.std)),
        (
            PublishedCheckpoint(
                weights.url.removeprefix(TORCHVISION_URL), TORCHVISION_URL, True, (head,)
            ),
        ),
        cam_layers=(layer,),
    )
    return replace(architecture, **overrides)


_RESNET: dict[str, Any] = {"head": "fc.", "layer": "layer4", "frames": ANY_FRAMES}
_MVIT: dict[str, Any] = {
    "head": "head.",
    "layer": "blocks.15.norm1",  # the last tokens that the class token still reads
    "as_volume": _reshape_tokens,
    "learning_rate": 1e-4,
    "frames": make_singleton_range(16),
    "sizes": make_singleton_range(224),
}
_SWIN: dict[str, Any] = {
    "head": "head.",
    "layer": "norm",
    "as_volume": lambda features: features.movedim(-1, 1),
    "learning_rate": 1e-4,
}

ARCHITECTURES = (
    _describe_model("s3d", "Separable-3D", "s3d", "classifier.", "features", build=_build_s3d),
    _describe_model("resnet3d-18", "3D-ResNet-18", "r3d_18", from_2d=_rename_timm_keys, **_RESNET),
    _describe_model("mc3-18", "MC3-18", "mc3_18", **_RESNET),
    _describe_model("r2plus1d-18", "R(2+1)D-18", "r2plus1d_18", **_RESNET),
    _describe_model("mvit-v1-b", "MViT-B", "mvit_v1_b", **_MVIT),
    _describe_model("mvit-v2-s", "MViTv2-S", "mvit_v2_s", **_MVIT),
    _describe_model("swin3d-t", "Video Swin-T", "swin3d_t", **_SWIN),
    _describe_model("swin3d-s", "Video Swin-S", "swin3d_s", **_SWIN),
    _describe_model("swin3d-b", "Video Swin-B", "swin3d_b", **_SWIN),
)
