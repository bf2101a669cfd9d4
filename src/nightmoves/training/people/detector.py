"""The person detector's network: MobileNetV3, a path aggregation neck and anchor-free heads."""

import math
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from nightmoves.training.people.layers import ConvNorm, InvertedResidual, make_separable_conv

BACKBONE = "mobilenetv3_large_100.ra_in1k"
STRIDES = (8, 16, 32)
BACKBONE_CHANNELS = (40, 112, 160)
_NECK_CHANNELS = 64
_PRIOR_PROBABILITY = 0.01
"""Initial confidence of every position, as in RetinaNet."""


class DetectorNetwork(nn.Module):
    def __init__(self, *, pretrained: bool) -> None:
        super().__init__()
        mobilenet: Any = timm.create_model(BACKBONE, pretrained, in_chans=1, drop_path_rate=0.1)
        self.backbone = nn.ModuleList(
            [
                nn.Sequential(mobilenet.conv_stem, mobilenet.bn1, *mobilenet.blocks[:3]),
                mobilenet.blocks[3:5],
                mobilenet.blocks[5],
            ]
        )
        width = _NECK_CHANNELS
        self.laterals = nn.ModuleList(ConvNorm(n, width, linear=True) for n in BACKBONE_CHANNELS)
        self.top_down = nn.ModuleList(InvertedResidual(width, width, 5, 1, n) for n in (2, 3))
        self.shrinks = nn.ModuleList(
            make_separable_conv(width, width, 3, 2, linear=True) for _ in range(2)
        )
        self.bottom_up = nn.ModuleList(InvertedResidual(width, width, 5, 1, 4) for _ in range(2))
        self.heads = nn.ModuleList(_Head(stride) for stride in STRIDES)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return xyxy boxes (batch, positions, 4) and confidences (batch, positions)."""
        xyxy, logits = self.predict_boxes(self.extract_features(inputs))
        return xyxy, logits.sigmoid()

    def extract_features(self, inputs: Tensor) -> list[Tensor]:
        return [inputs := stage(inputs) for stage in self.backbone]

    def predict_boxes(self, features: list[Tensor]) -> tuple[Tensor, Tensor]:
        levels = [
            lateral(feature_map)
            for lateral, feature_map in zip(self.laterals, features, strict=True)
        ]
        for level in (1, 0):
            coarser = functional.interpolate(levels[level + 1], scale_factor=2)
            levels[level] = self.top_down[level](levels[level] + coarser)
        for level in (0, 1):
            levels[level + 1] = self.bottom_up[level](
                levels[level + 1] + self.shrinks[level](levels[level])
            )
        predictions = torch.cat(
            [head(feature_map) for head, feature_map in zip(self.heads, levels, strict=True)], 1
        )
        return predictions[..., :4], predictions[..., 4]


def compute_cell_centres(features: Tensor, stride: int) -> Tensor:
    """Return the (positions, 2) pixel coordinates of the cell centres, in row-major order."""
    rows, columns = (torch.arange(n, device=features.device) for n in features.shape[2:])
    grid = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1)
    return (grid.flatten(0, 1) + 0.5) * stride


class _Head(nn.Module):
    def __init__(self, stride: int) -> None:
        super().__init__()
        self._stride = stride
        self.tower = make_separable_conv(_NECK_CHANNELS, _NECK_CHANNELS, 5)
        self.output = nn.Conv2d(_NECK_CHANNELS, 5, 1)
        nn.init.normal_(self.output.weight, std=0.01)
        self.output.bias = nn.Parameter(torch.tensor([0, 0, 0, 0, math.log(_PRIOR_PROBABILITY)]))

    def forward(self, features: Tensor) -> Tensor:
        raw = self.output(self.tower(features)).flatten(2).transpose(1, 2).float()
        centre = compute_cell_centres(features, self._stride) + raw[..., :2] * (2 * self._stride)
        half_size = raw[..., 2:4].clamp(max=4).exp() * (2.5 * self._stride)
        return torch.cat([centre - half_size, centre + half_size, raw[..., 4:]], -1)
