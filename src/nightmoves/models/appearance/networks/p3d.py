"""Pseudo-3D-199 (Qiu et al. 2017), in the key layout of its PyTorch port."""

from torch import Tensor, nn

from nightmoves.models.appearance.networks.architecture import (
    IMAGENET,
    Architecture,
    PublishedCheckpoint,
    initialize_convolutions,
    pool_globally,
)
from nightmoves.models.appearance.networks.resnet3d import build_shortcut

_PORT_URL = "https://drive.google.com/drive/folders/1u_l-yvhS0shpW6e0tCiqPE7Bd1qQZKdD"


class PseudoBlock(nn.Module):
    """A spatial and a temporal convolution: in series, in parallel, or in series with a skip."""

    def __init__(self, in_channels: int, width: int, stride: int, block_type: int) -> None:
        super().__init__()
        self.block_type = block_type
        strides = (1, stride, stride)
        self.conv1 = nn.Conv3d(in_channels, width, 1, strides, bias=False)
        self.conv2 = nn.Conv3d(width, width, (1, 3, 3), padding=(0, 1, 1), bias=False)
        self.conv3 = nn.Conv3d(width, width, (3, 1, 1), padding=(1, 0, 0), bias=False)
        self.conv4 = nn.Conv3d(width, 4 * width, 1, bias=False)
        self.bn1, self.bn2, self.bn3 = (nn.BatchNorm3d(width) for _ in range(3))
        self.bn4 = nn.BatchNorm3d(4 * width)
        self.downsample = build_shortcut(in_channels, 4 * width, strides if stride > 1 else 1)
        nn.init.zeros_(self.bn4.weight)

    def forward(self, x: Tensor) -> Tensor:
        y = self.bn1(self.conv1(x)).relu_()
        spatial = self.bn2(self.conv2(y)).relu_()
        temporal = self.bn3(self.conv3(y if self.block_type == 1 else spatial)).relu_()
        y = temporal if self.block_type == 0 else spatial + temporal
        return self.bn4(self.conv4(y)).add_(self.downsample(x)).relu_()


class FlatBlock(nn.Module):
    """A 2-D block of the last stage, whose time axis has length 1."""

    def __init__(self, in_channels: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = (
            nn.Conv2d(in_channels, 512, 1, stride, bias=False),
            nn.BatchNorm2d(512),
        )
        self.conv_normal = nn.Conv2d(512, 512, 3, padding=1, bias=False)
        self.bn_normal = nn.BatchNorm2d(512)
        self.conv4, self.bn4 = nn.Conv2d(512, 2048, 1, bias=False), nn.BatchNorm2d(2048)
        self.downsample: nn.Module = nn.Identity()
        if stride > 1:
            projection = nn.Conv2d(in_channels, 2048, 1, stride, bias=False)
            self.downsample = nn.Sequential(projection, nn.BatchNorm2d(2048))
        nn.init.zeros_(self.bn4.weight)

    def forward(self, x: Tensor) -> Tensor:
        y = self.bn_normal(self.conv_normal(self.bn1(self.conv1(x)).relu_())).relu_()
        return self.bn4(self.conv4(y)).add_(self.downsample(x)).relu_()


class P3d(nn.Module):
    def __init__(self, label_count: int) -> None:
        super().__init__()
        self.conv1_custom = nn.Conv3d(3, 64, (1, 7, 7), (1, 2, 2), (0, 3, 3), bias=False)
        self.bn1 = nn.BatchNorm3d(64)
        self.maxpool = nn.MaxPool3d((2, 3, 3), 2, (0, 1, 1))
        self.halve_time = nn.MaxPool3d((2, 1, 1))
        stages, in_channels, index = [], 64, 0
        for stage, count in enumerate((3, 8, 36)):
            stages.append(nn.Sequential())
            for block in range(count):
                stride = 2 if stage and not block else 1
                stages[-1].append(PseudoBlock(in_channels, 64 << stage, stride, index % 3))
                in_channels, index = 256 << stage, index + 1
        self.layer1, self.layer2, self.layer3 = stages
        self.layer4 = nn.Sequential(FlatBlock(1024, 2), FlatBlock(2048, 1), FlatBlock(2048, 1))
        self.dropout, self.fc = nn.Dropout(0.5), nn.Linear(2048, label_count)
        initialize_convolutions(self)

    def forward(self, x: Tensor) -> Tensor:
        x = self.maxpool(self.bn1(self.conv1_custom(x)).relu_())
        for stage in (self.layer1, self.layer2, self.layer3):
            x = self.halve_time(stage(x))
        return self.fc(self.dropout(pool_globally(self.layer4(x.mean(2)))))


ARCHITECTURES = (
    Architecture(
        "p3d-199",
        "Pseudo-3D-199",
        P3d,
        IMAGENET,
        (
            PublishedCheckpoint(
                "p3d_rgb_199.checkpoint.pth.tar",
                _PORT_URL,
                is_direct_download=False,
                reinitialized_prefixes=("fc.",),
            ),
        ),
        cam_layers=("layer4",),
    ),
)
