"""Convolution blocks shared by the detector and the pose network."""

from torch import Tensor, nn


class ConvNorm(nn.Sequential):
    """Convolution, batch norm and, unless `linear`, ReLU6."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int = 1,
        stride: int = 1,
        *,
        depthwise: bool = False,
        linear: bool = False,
    ) -> None:
        groups = in_channels if depthwise else 1
        super().__init__(
            nn.Conv2d(
                in_channels,
                out_channels,
                kernel_size,
                stride,
                kernel_size // 2,
                groups=groups,
                bias=False,
            ),
            nn.BatchNorm2d(out_channels),
            nn.Identity() if linear else nn.ReLU6(inplace=True),
        )


def make_separable_conv(
    in_channels: int, out_channels: int, kernel_size: int, stride: int = 1, *, linear: bool = False
) -> nn.Sequential:
    return nn.Sequential(
        ConvNorm(in_channels, in_channels, kernel_size, stride, depthwise=True),
        ConvNorm(in_channels, out_channels, linear=linear),
    )


class InvertedResidual(nn.Module):
    """The inverted residual block of MobileNetV2."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int,
        stride: int = 1,
        expansion: int = 6,
    ) -> None:
        super().__init__()
        hidden_channels = in_channels * expansion
        self.layers = nn.Sequential(
            ConvNorm(in_channels, hidden_channels),
            make_separable_conv(hidden_channels, out_channels, kernel_size, stride, linear=True),
        )
        self._has_residual = stride == 1 and in_channels == out_channels

    def forward(self, features: Tensor) -> Tensor:
        return features + self.layers(features) if self._has_residual else self.layers(features)
