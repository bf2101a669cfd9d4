"""C3D (Tran et al. 2015), in the key layout of the Sports-1M port by ImageLab."""

from dataclasses import replace

from torch import Tensor, nn

from nightmoves.models.appearance.networks.architecture import (
    UNSCALED,
    Architecture,
    PublishedCheckpoint,
    initialize_convolutions,
)


class C3d(nn.Module):
    def __init__(self, label_count: int) -> None:
        super().__init__()

        def build_convolution(in_channels: int, out_channels: int) -> nn.Conv3d:
            return nn.Conv3d(in_channels, out_channels, 3, padding=1)

        self.conv1, self.conv2 = build_convolution(3, 64), build_convolution(64, 128)
        self.conv3a, self.conv3b = build_convolution(128, 256), build_convolution(256, 256)
        self.conv4a, self.conv4b = build_convolution(256, 512), build_convolution(512, 512)
        self.conv5a, self.conv5b = build_convolution(512, 512), build_convolution(512, 512)
        self.pool1, self.pool = nn.MaxPool3d((1, 2, 2)), nn.MaxPool3d(2)
        self.features = nn.ReLU()
        self.pool5 = nn.MaxPool3d(2, padding=(0, 1, 1))
        self.to_grid = nn.AdaptiveAvgPool2d(4)  # changes nothing at the published 16×112²
        self.fc6, self.fc7 = nn.Linear(8192, 4096), nn.Linear(4096, 4096)
        self.dropout, self.fc8 = nn.Dropout(0.5), nn.Linear(4096, label_count)
        initialize_convolutions(self)

    def forward(self, x: Tensor) -> Tensor:
        x = self.pool1(self.conv1(x)).relu_()
        x = self.pool(self.conv2(x)).relu_()
        x = self.pool(self.conv3b(self.conv3a(x).relu_())).relu_()
        x = self.pool(self.conv4b(self.conv4a(x).relu_())).relu_()
        x = self.pool5(self.features(self.conv5b(self.conv5a(x).relu_())))
        x = self.dropout(self.fc6(self.to_grid(x.mean(2)).flatten(1)).relu_())
        return self.fc8(self.dropout(self.fc7(x).relu_()))


_PORT_URL = "http://imagelab.ing.unimore.it/files/c3d_pytorch/"
# The weights are Caffe's, and expect BGR minus the mean, though the port's demo feeds plain RGB.
_SPORTS_1M_MEAN = (90.25 / 255, 97.66 / 255, 101.41 / 255)

ARCHITECTURES = (
    Architecture(
        "c3d",
        "C3D",
        C3d,
        replace(UNSCALED, size=112, mean=_SPORTS_1M_MEAN, bgr=True),
        (
            PublishedCheckpoint(
                "c3d.pickle", _PORT_URL, is_direct_download=True, reinitialized_prefixes=("fc8.",)
            ),
        ),
        cam_layers=("features",),
        learning_rate=1e-4,
    ),
)
