"""I3D (Carreira and Zisserman 2017), in the key layout of the port piergiaj/pytorch-i3d."""

from dataclasses import replace
from functools import reduce

import torch
from torch import Tensor, nn
from torch.nn import functional

from nightmoves.models.appearance.config import ClipTransform
from nightmoves.models.appearance.networks.architecture import (
    ANY_FRAMES,
    Architecture,
    PublishedCheckpoint,
    initialize_convolutions,
)
from nightmoves.models.appearance.networks.two_stream import TwoStream

type Triple = tuple[int, int, int]


def _pad_like_tensorflow(x: Tensor, kernel: Triple, stride: Triple) -> Tensor:
    """So that the output is ceil(size / stride), with any odd unit of padding at the end."""
    padding = []
    for axis in (2, 1, 0):
        total = kernel[axis] - 1 - (x.shape[2 + axis] - 1) % stride[axis]
        padding += [total // 2, total - total // 2]
    return functional.pad(x, padding)


@torch.fx.wrap
def _max_pool(x: Tensor, kernel: Triple, stride: Triple) -> Tensor:
    """Pads with zeros, which never exceed the input because it is the output of a ReLU."""
    x = _pad_like_tensorflow(x, kernel, stride)
    if not (x.is_cpu and torch.is_inference_mode_enabled()):
        return functional.max_pool3d(x, kernel, stride)
    # One axis at a time is several times faster than the CPU kernel, which also records indices.
    for axis, (size, step) in enumerate(zip(kernel, stride, strict=True), 2):
        x = reduce(torch.maximum, x.unfold(axis, size, step).unbind(-1))
    return x


class Unit(nn.Module):
    def __init__(
        self, in_channels: int, out_channels: int, kernel: int = 1, stride: int = 1
    ) -> None:
        super().__init__()
        self.kernel, self.stride = (kernel,) * 3, (stride,) * 3
        padding = kernel // 2 if stride == 1 else 0
        self.conv3d = nn.Conv3d(in_channels, out_channels, kernel, stride, padding, bias=False)
        self.bn = nn.BatchNorm3d(out_channels, eps=1e-3)

    def forward(self, x: Tensor) -> Tensor:
        if self.stride[0] > 1:
            x = _pad_like_tensorflow(x, self.kernel, self.stride)
        return self.bn(self.conv3d(x)).relu_()


class Pool(nn.Module):
    def __init__(self, kernel: Triple, stride: Triple) -> None:
        super().__init__()
        self.kernel, self.stride = kernel, stride

    def forward(self, x: Tensor) -> Tensor:
        return _max_pool(x, self.kernel, self.stride)


class Mixed(nn.Module):
    def __init__(
        self,
        in_channels: int,
        width_0: int,
        reduce_1: int,
        width_1: int,
        reduce_2: int,
        width_2: int,
        pool_width: int,
    ) -> None:
        super().__init__()
        self.b0 = Unit(in_channels, width_0)
        self.b1a, self.b1b = Unit(in_channels, reduce_1), Unit(reduce_1, width_1, 3)
        self.b2a, self.b2b = Unit(in_channels, reduce_2), Unit(reduce_2, width_2, 3)
        self.b3a, self.b3b = Pool((3, 3, 3), (1, 1, 1)), Unit(in_channels, pool_width)

    def forward(self, x: Tensor) -> Tensor:
        branches = [self.b0(x), self.b1b(self.b1a(x)), self.b2b(self.b2a(x)), self.b3b(self.b3a(x))]
        return torch.cat(branches, dim=1)


class Logits(nn.Module):
    def __init__(self, label_count: int) -> None:
        super().__init__()
        self.dropout, self.conv3d = nn.Dropout(0.5), nn.Conv3d(1024, label_count, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv3d(self.dropout(x.mean((2, 3, 4), keepdim=True))).flatten(1)


def build_i3d(label_count: int, channels: int = 3) -> nn.Module:
    network = nn.Sequential()
    for name, layer in {
        "Conv3d_1a_7x7": Unit(channels, 64, 7, stride=2),
        "MaxPool3d_2a_3x3": Pool((1, 3, 3), (1, 2, 2)),
        "Conv3d_2b_1x1": Unit(64, 64),
        "Conv3d_2c_3x3": Unit(64, 192, 3),
        "MaxPool3d_3a_3x3": Pool((1, 3, 3), (1, 2, 2)),
        "Mixed_3b": Mixed(192, 64, 96, 128, 16, 32, 32),
        "Mixed_3c": Mixed(256, 128, 128, 192, 32, 96, 64),
        "MaxPool3d_4a_3x3": Pool((3, 3, 3), (2, 2, 2)),
        "Mixed_4b": Mixed(480, 192, 96, 208, 16, 48, 64),
        "Mixed_4c": Mixed(512, 160, 112, 224, 24, 64, 64),
        "Mixed_4d": Mixed(512, 128, 128, 256, 24, 64, 64),
        "Mixed_4e": Mixed(512, 112, 144, 288, 32, 64, 64),
        "Mixed_4f": Mixed(528, 256, 160, 320, 32, 128, 128),
        "MaxPool3d_5a_2x2": Pool((2, 2, 2), (2, 2, 2)),
        "Mixed_5b": Mixed(832, 256, 160, 320, 32, 128, 128),
        "Mixed_5c": Mixed(832, 384, 192, 384, 48, 128, 128),
    }.items():
        network.add_module(name, initialize_convolutions(layer))
    network.add_module("logits", Logits(label_count))
    return network


_PORT_URL = (
    "https://github.com/piergiaj/pytorch-i3d/raw/05783d11f9632b25fe3d50395a9c9bb51f848d6d/models/"
)
_RGB_SHA256 = "2609088c2e8c868187c9921c50bc225329a9057ed75e76120e0b4a397a2c7538"
_FLOW_SHA256 = "81c8650f33698a9ad5a81ded395a496f1363497e83e8e63ab364c7539dc740b0"
_RGB = PublishedCheckpoint(
    "rgb_imagenet.pt",
    _PORT_URL,
    is_direct_download=True,
    reinitialized_prefixes=("logits.",),
    sha256=_RGB_SHA256,
)
_FLOW = replace(_RGB, file="flow_imagenet.pt", submodule="flow", sha256=_FLOW_SHA256)
_TRANSFORM = ClipTransform(mean=(0.5, 0.5, 0.5), deviation=(0.5, 0.5, 0.5))

ARCHITECTURES = (
    Architecture(
        "i3d", "I3D-RGB", build_i3d, _TRANSFORM, (_RGB,), ("Mixed_5c",), frames=ANY_FRAMES
    ),
    Architecture(
        "i3d-ts",
        "I3D-TS",
        lambda label_count: TwoStream(build_i3d(label_count), build_i3d(label_count, channels=2)),
        replace(_TRANSFORM, fps=30, interval=2, flow="dis", flow_unit=20.0),
        (replace(_RGB, submodule="rgb"), _FLOW),
        cam_layers=("rgb.Mixed_5c", "flow.Mixed_5c"),
        frames=ANY_FRAMES,
    ),
)
