"""3D-ShuffleNet V1 and 3D-SqueezeNet 1.1 (Köpüklü et al. 2019), in their published key layout."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from nightmoves.models.appearance.networks.architecture import (
    ACTIVITYNET,
    Architecture,
    PublishedCheckpoint,
    initialize_convolutions,
    pool_globally,
)

_CHECKPOINT_URL = "https://drive.google.com/drive/folders/1eggpkmy_zjb62Xra6kQviLa67vzP_FR8"
_GROUPS = 3


class ShuffleUnit(nn.Module):
    def __init__(self, in_channels: int, out_channels: int, stride: int) -> None:
        super().__init__()
        self.stride, width = stride, out_channels // 4
        out_channels -= in_channels if stride > 1 else 0
        self.conv1 = nn.Conv3d(
            in_channels, width, 1, groups=1 if in_channels == 24 else _GROUPS, bias=False
        )
        self.conv2 = nn.Conv3d(width, width, 3, stride, 1, groups=width, bias=False)
        self.conv3 = nn.Conv3d(width, out_channels, 1, groups=_GROUPS, bias=False)
        self.bn1, self.bn2, self.bn3 = (
            nn.BatchNorm3d(size) for size in (width, width, out_channels)
        )

    def forward(self, x: Tensor) -> Tensor:
        y = self.bn1(self.conv1(x)).relu_()
        y = y.unflatten(1, (_GROUPS, -1)).transpose(1, 2).flatten(1, 2)
        y = self.bn3(self.conv3(self.bn2(self.conv2(y))))
        if self.stride == 1:
            return (y + x).relu_()
        # In single precision, because the CPU has no 3-D average pool for bfloat16.
        skip = functional.avg_pool3d(functional.pad(x.float(), (1, 1, 1, 1)), (2, 3, 3), 2)
        return torch.cat([y, skip.type_as(y)], dim=1).relu_()


class ShuffleNet3d(nn.Module):
    def __init__(self, label_count: int, width: float = 1.0) -> None:
        super().__init__()
        stem, *widths = (int(channels * width) for channels in (24, 240, 480, 960))
        self.conv1 = nn.Sequential(
            nn.Conv3d(3, stem, 3, (1, 2, 2), 1, bias=False), nn.BatchNorm3d(stem), nn.ReLU(True)
        )
        self.maxpool = nn.MaxPool3d(3, 2, 1)
        self.layer1, self.layer2, self.layer3 = (
            nn.Sequential(
                ShuffleUnit(in_channels, out_channels, 2),
                *(ShuffleUnit(out_channels, out_channels, 1) for _ in range(units - 1)),
            )
            for in_channels, out_channels, units in zip(
                [stem, *widths], widths, (4, 8, 4), strict=False
            )
        )
        self.classifier = nn.Sequential(nn.Dropout(0.2), nn.Linear(widths[-1], label_count))
        initialize_convolutions(self)

    def forward(self, x: Tensor) -> Tensor:
        x = self.layer3(self.layer2(self.layer1(self.maxpool(self.conv1(x)))))
        return self.classifier(pool_globally(x))


class Fire(nn.Module):
    def __init__(self, in_channels: int, squeezed: int, expanded: int) -> None:
        super().__init__()
        self.bypass = in_channels == 2 * expanded
        self.squeeze, self.squeeze_bn = (
            nn.Conv3d(in_channels, squeezed, 1),
            nn.BatchNorm3d(squeezed),
        )
        self.expand1x1 = nn.Conv3d(squeezed, expanded, 1)
        self.expand3x3 = nn.Conv3d(squeezed, expanded, 3, padding=1)
        self.expand1x1_bn, self.expand3x3_bn = nn.BatchNorm3d(expanded), nn.BatchNorm3d(expanded)

    def forward(self, x: Tensor) -> Tensor:
        y = self.squeeze_bn(self.squeeze(x)).relu_()
        y = torch.cat(
            [self.expand1x1_bn(self.expand1x1(y)), self.expand3x3_bn(self.expand3x3(y))], 1
        )
        return (y + x if self.bypass else y).relu_()


class SqueezeNet3d(nn.Module):
    def __init__(self, label_count: int) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv3d(3, 64, 3, (1, 2, 2), 1), nn.BatchNorm3d(64), nn.ReLU(True)
        )
        in_channels = 64
        for squeezed in (16, 32, 48, 64):
            expanded = 4 * squeezed
            self.features.append(nn.MaxPool3d(3, 2, 1))
            self.features.append(Fire(in_channels, squeezed, expanded))
            self.features.append(Fire(in_channels := 2 * expanded, squeezed, expanded))
        initialize_convolutions(self)
        head = nn.Conv3d(in_channels, label_count, 1)
        self.classifier = nn.Sequential(nn.Dropout(0.5), head, nn.ReLU(True))
        # The ReLU after the head gives a label no gradient if its logit starts below zero.
        nn.init.normal_(head.weight, std=0.01)
        nn.init.constant_(head.bias, 4.0)  # type: ignore[arg-type]

    def forward(self, x: Tensor) -> Tensor:
        return pool_globally(self.classifier(self.features(x)))


ARCHITECTURES = tuple(
    Architecture(
        name,
        title,
        build,
        # The authors read Kinetics with OpenCV, and subtract the means without reordering them.
        replace(ACTIVITYNET, bgr=True),
        (
            PublishedCheckpoint(
                f"kinetics_{file}_RGB_16_best.pth", _CHECKPOINT_URL, False, ("classifier.",)
            ),
        ),
        cam_layers=(layer,),
        learning_rate=1e-3,
    )
    for name, title, build, file, layer in (
        ("shufflenet3d", "3D-ShuffleNet", ShuffleNet3d, "shufflenet_1.0x_G3", "layer3"),
        ("squeezenet3d", "3D-SqueezeNet", SqueezeNet3d, "squeezenet", "features"),
    )
)
