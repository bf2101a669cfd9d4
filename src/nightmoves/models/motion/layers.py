"""Layers shared by both streams of the motion network."""

import torch
from torch import Tensor, nn


def build_conv_block(
    in_channels: int, out_channels: int, kernel: tuple[int, int], stride: int = 1, dilation: int = 1
) -> nn.Sequential:
    """Convolution, batch normalisation and ReLU. `dilation` applies to the first axis only."""
    padding = kernel[0] // 2 * dilation, kernel[1] // 2
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, kernel, stride, padding, (dilation, 1), bias=False),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(inplace=True),
    )


def pool_over_time(features: Tensor, mask: Tensor | None) -> Tensor:
    """Concatenate the mean and the maximum over the steps of (clips, channels, steps).

    `features` must be 0 where `mask` is false, and the mean excludes those steps.
    """
    mean = features.mean(2)
    if mask is not None:
        mean = mean / mask.float().mean(2).clamp(min=1e-3)
    return torch.cat([mean, features.max(2).values], dim=1)
