"""3D-ResNet-50 and -101 and 3D-ResNeXt-101 (Hara et al. 2018), in their published key layout."""

from functools import partial

from torch import Tensor, nn

from nightmoves.models.appearance.networks.architecture import (
    ACTIVITYNET,
    ANY_FRAMES,
    Architecture,
    PublishedCheckpoint,
    initialize_convolutions,
    pool_globally,
)

_CHECKPOINT_URL = "https://drive.google.com/drive/folders/1zvl89AgFAApbH0At-gMuZSeQB_LpNP-M"


def build_shortcut(
    in_channels: int, out_channels: int, stride: int | tuple[int, int, int]
) -> nn.Module:
    if in_channels == out_channels and stride == 1:
        return nn.Identity()
    return nn.Sequential(
        nn.Conv3d(in_channels, out_channels, 1, stride, bias=False), nn.BatchNorm3d(out_channels)
    )


class Bottleneck(nn.Module):
    def __init__(
        self, in_channels: int, width: int, out_channels: int, stride: int, groups: int
    ) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv3d(in_channels, width, 1, bias=False), nn.BatchNorm3d(width)
        self.conv2 = nn.Conv3d(width, width, 3, stride, 1, groups=groups, bias=False)
        self.bn2 = nn.BatchNorm3d(width)
        self.conv3, self.bn3 = (
            nn.Conv3d(width, out_channels, 1, bias=False),
            nn.BatchNorm3d(out_channels),
        )
        self.downsample = build_shortcut(in_channels, out_channels, stride)
        nn.init.zeros_(self.bn3.weight)  # an untrained block is then the identity

    def forward(self, x: Tensor) -> Tensor:
        y = self.bn1(self.conv1(x)).relu_()
        y = self.bn2(self.conv2(y)).relu_()
        return self.bn3(self.conv3(y)).add_(self.downsample(x)).relu_()


class ResNet3d(nn.Module):
    def __init__(
        self, label_count: int, *, blocks: tuple[int, ...], width: int, groups: int
    ) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv3d(3, 64, 7, (1, 2, 2), 3, bias=False), nn.BatchNorm3d(64)
        self.maxpool = nn.MaxPool3d(3, 2, 1)
        stages, in_channels = [], 64
        for stage, count in enumerate(blocks):
            inner_channels, out_channels = width << stage, 256 << stage
            first_block = Bottleneck(
                in_channels, inner_channels, out_channels, 2 if stage else 1, groups
            )
            other_blocks = (
                Bottleneck(out_channels, inner_channels, out_channels, 1, groups)
                for _ in range(count - 1)
            )
            stages.append(nn.Sequential(first_block, *other_blocks))
            in_channels = out_channels
        self.layer1, self.layer2, self.layer3, self.layer4 = stages
        self.fc = nn.Linear(in_channels, label_count)
        initialize_convolutions(self)

    def forward(self, x: Tensor) -> Tensor:
        x = self.maxpool(self.bn1(self.conv1(x)).relu_())
        return self.fc(pool_globally(self.layer4(self.layer3(self.layer2(self.layer1(x))))))


ARCHITECTURES = tuple(
    Architecture(
        name,
        title,
        partial(ResNet3d, blocks=(3, 4, stage_3_blocks, 3), width=width, groups=groups),
        ACTIVITYNET,
        (
            PublishedCheckpoint(
                file, _CHECKPOINT_URL, is_direct_download=False, reinitialized_prefixes=("fc.",)
            ),
        ),
        cam_layers=("layer4",),
        from_2d=dict,
        frames=ANY_FRAMES,
    )
    for name, title, stage_3_blocks, width, groups, file in (
        ("resnet3d-50", "3D-ResNet-50", 6, 64, 1, "resnet-50-kinetics.pth"),
        ("resnet3d-101", "3D-ResNet-101", 23, 64, 1, "resnet-101-kinetics.pth"),
        ("resnext3d-101", "3D-ResNeXt-101", 23, 128, 32, "resnext-101-kinetics.pth"),
    )
)
