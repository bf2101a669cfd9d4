"""KinD's three networks (Zhang et al. 2019), with the layer names of the official checkpoints."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

OFFICIAL_WIDTHS = (32, 64, 128, 256, 512)
NARROW_WIDTHS = (16, 32, 48, 64, 96)
OFFICIAL_RATIO = 5.0
"""The illumination ratio of the official test script."""
RATIO_RANGE = (0.8, 8.0)
"""Limits of the adaptive illumination ratio."""


def _make_conv(in_channels: int, out_channels: int, kernel_size: int = 3) -> nn.Conv2d:
    layer = nn.Conv2d(in_channels, out_channels, kernel_size, padding=kernel_size // 2)
    nn.init.kaiming_uniform_(layer.weight, a=0.2 if out_channels > 3 else 3.0)
    return layer


def _make_upconv(in_channels: int, out_channels: int) -> nn.ConvTranspose2d:
    layer = nn.ConvTranspose2d(in_channels, out_channels, 2, 2, bias=False)
    # Equal initial taps avoid checkerboard artefacts.
    layer.weight.data[:] = layer.weight.data[..., :1, :1].clone()
    return layer


def _apply_leaky_relu(x: Tensor) -> Tensor:
    return functional.leaky_relu(x, 0.2, inplace=True)


def _apply_max_pool(x: Tensor) -> Tensor:
    """Halve the size. Sides are multiples of 16, so the official padding is unnecessary."""
    return functional.max_pool2d(x, 2)


class Decomposition(nn.Module):
    """Splits an image into reflectance (3 channels) and illumination (1 channel)."""

    def __init__(self) -> None:
        super().__init__()
        self.g_conv1_1 = _make_conv(3, 32)
        self.g_conv2_1 = _make_conv(32, 64)
        self.g_conv3_1 = _make_conv(64, 128)
        self.g_up_1 = _make_upconv(128, 64)
        self.g_conv8_1 = _make_conv(128, 64)
        self.g_up_2 = _make_upconv(64, 32)
        self.g_conv9_1 = _make_conv(64, 32)
        self.g_conv10 = _make_conv(32, 3, 1)
        self.l_conv1_2 = _make_conv(32, 32)
        self.l_conv1_4 = _make_conv(64, 1, 1)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        full_features = _apply_leaky_relu(self.g_conv1_1(image))
        half_features = _apply_leaky_relu(self.g_conv2_1(_apply_max_pool(full_features)))
        x = _apply_leaky_relu(self.g_conv3_1(_apply_max_pool(half_features)))
        x = _apply_leaky_relu(self.g_conv8_1(torch.cat([self.g_up_1(x), half_features], 1)))
        x = _apply_leaky_relu(self.g_conv9_1(torch.cat([self.g_up_2(x), full_features], 1)))
        illumination = self.l_conv1_4(
            torch.cat([_apply_leaky_relu(self.l_conv1_2(full_features)), x], 1)
        )
        return self.g_conv10(x).float().sigmoid(), illumination.float().sigmoid()


class Restoration(nn.Module):
    """A U-Net that denoises the reflectance of a low-light image."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        in_channels = 4
        for level, width in enumerate([*widths, *widths[-2::-1]], 1):
            if level > 5:
                self.add_module(f"up_{level}", _make_upconv(in_channels, width))
                in_channels = 2 * width
            self.add_module(f"de_conv{level}_1", _make_conv(in_channels, width))
            self.add_module(f"de_conv{level}_2", _make_conv(width, width))
            in_channels = width
        self.de_conv10 = _make_conv(in_channels, 3)

    def forward(self, reflectance: Tensor, illumination: Tensor) -> Tensor:
        x = torch.cat([reflectance, illumination], 1)
        skips: list[Tensor] = []
        for level in range(1, 10):
            if level > 5:
                x = torch.cat([self.get_submodule(f"up_{level}")(x), skips.pop()], 1)
            for conv_index in (1, 2):
                x = _apply_leaky_relu(self.get_submodule(f"de_conv{level}_{conv_index}")(x))
            if level < 5:
                skips.append(x)
                x = _apply_max_pool(x)
        return self.de_conv10(x).float().sigmoid()


class Adjustment(nn.Module):
    """Scales the illumination by `ratio`, of shape (batch, 1, 1, 1)."""

    def __init__(self) -> None:
        super().__init__()
        self.en_conv_1 = _make_conv(2, 32)
        self.en_conv_2 = _make_conv(32, 32)
        self.en_conv_3 = _make_conv(32, 32)
        self.en_conv_4 = _make_conv(32, 1)

    def forward(self, illumination: Tensor, ratio: Tensor) -> Tensor:
        x = torch.cat([illumination, ratio.expand_as(illumination)], 1)
        for layer in (self.en_conv_1, self.en_conv_2, self.en_conv_3, self.en_conv_4):
            x = _apply_leaky_relu(layer(x))
        return x.float().sigmoid()


class KindNetwork(nn.Module):
    """The full enhancer. `image` is a tile, and `overview` is a thumbnail of the whole image.

    With `target_illumination`, the ratio brings the mean illumination to that value, and the output
    is the restored reflectance times the adjusted illumination. Without it, the network follows the
    official test script: a ratio of 5, and a blend with the input that preserves highlights.
    """

    def __init__(
        self, widths: Sequence[int] | None, target_illumination: float | None = None
    ) -> None:
        super().__init__()
        self.decomposition = Decomposition()
        self.adjustment = Adjustment()
        self.target_illumination = target_illumination
        self.restoration = Restoration(widths) if widths else None

    def forward(self, image: Tensor, overview: Tensor) -> Tensor:
        reflectance, illumination = self.decomposition(image)
        restored = self.restoration(reflectance, illumination) if self.restoration else reflectance
        mean_illumination = self.decomposition(overview)[1].mean((1, 2, 3), keepdim=True)
        if self.target_illumination is not None:
            ratio = (self.target_illumination / mean_illumination).clamp(*RATIO_RANGE)
            return restored * self.adjustment(illumination, ratio)
        enhanced = restored * self.adjustment(illumination, 0 * mean_illumination + OFFICIAL_RATIO)
        grey = (reflectance * torch.tensor([0.2125, 0.7154, 0.0721])[:, None, None]).sum(1, True)
        blurred = apply_gaussian_blur(functional.pad(grey, [12] * 4, mode="replicate"), 3.0, 12)
        return (
            illumination * image + (1 - illumination) * enhanced * (2 * blurred).sqrt().clamp(max=1)
        ).clamp(0, 1)


def apply_gaussian_blur(x: Tensor, sigma: float, radius: int) -> Tensor:
    """Blur each channel separately, without padding."""
    taps = torch.exp(-0.5 * (torch.arange(-radius, radius + 1, device=x.device) / sigma) ** 2)
    channels = x.shape[1]
    kernel = (taps / taps.sum()).expand(channels, 1, 1, -1)
    row_blurred = functional.conv2d(x, kernel, groups=channels)
    return functional.conv2d(row_blurred, kernel.transpose(2, 3), groups=channels)
