"""The pose network, its heatmap decoding and its loss.

A joint's heatmap is a softmax over the crop's cells plus one extra class for "out of view".
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from nightmoves.nn.trainer import Batch
from nightmoves.tracking.pose import CROP_PIXELS, KEYPOINT_COUNT
from nightmoves.training.people.layers import ConvNorm, InvertedResidual, make_separable_conv

_STRIDE = 4
_HEATMAP_SIZE = CROP_PIXELS // _STRIDE
_PEAK_WINDOW_CELLS = 5
"""Side length of the window around a peak, whose radius is about a tenth of the person's box."""
_DECODER_CHANNELS = 48
# (channels, kernel size, block count) groups of BlazePose's stages. Each stage has stride 2.
_STAGES = (
    ((24, 3, 2),),
    ((32, 5, 2),),
    ((64, 3, 3), (88, 5, 3)),
    ((144, 5, 4),),
)


class PoseNetwork(nn.Module):
    """BlazePose's backbone (Bazarevsky et al. 2020) with batch norms, and a top-down decoder."""

    def __init__(self) -> None:
        super().__init__()
        stem = nn.Sequential(ConvNorm(1, 24, 3, 2), make_separable_conv(24, 16, 3, linear=True))
        self.backbone = nn.ModuleList([stem])
        self.laterals = nn.ModuleList()
        channels = 16
        for groups in _STAGES:
            stage = nn.Sequential()
            for out_channels, kernel_size, block_count in groups:
                for _ in range(block_count):
                    stride = 1 if len(stage) else 2
                    expansion = 4 if channels == 16 else 6
                    stage.append(
                        InvertedResidual(channels, out_channels, kernel_size, stride, expansion)
                    )
                    channels = out_channels
            if groups is _STAGES[-1]:
                stage.append(ConvNorm(channels, channels := 6 * channels))
                stage.append(ConvNorm(channels, channels, 3, depthwise=True))
            self.backbone.append(stage)
            self.laterals.append(make_separable_conv(channels, _DECODER_CHANNELS, 3, linear=True))
        width = _DECODER_CHANNELS
        self.refinements = nn.ModuleList(InvertedResidual(width, width, 5, 1, n) for n in (1, 3, 4))
        self.head = nn.Sequential(nn.ReLU(), _make_heatmap_head(width))

    def forward(self, crops: Tensor) -> Tensor:
        """Return heatmap logits of shape (batch, 17, 32, 32)."""
        stem, *stages = self.backbone
        features = stem(crops)
        levels = [
            lateral(features := stage(features))
            for stage, lateral in zip(stages, self.laterals, strict=True)
        ]
        merged = levels[-1]
        for level in (2, 1, 0):
            coarser = functional.interpolate(merged, scale_factor=2, mode="bilinear")
            merged = self.refinements[level](levels[level] + coarser.to(merged.dtype))
        return self.head(merged)


class KeypointDecoder(nn.Module):
    """Wraps a heatmap network so that it returns keypoints."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, crops: Tensor) -> Tensor:
        return decode_peaks(compute_heatmaps(self.network(crops)))


def compute_heatmaps(logits: Tensor) -> Tensor:
    """Return per-cell probabilities. One minus a map's sum is the out-of-view probability."""
    return (
        _append_absent_logit(logits)
        .softmax(-1)[..., :-1]
        .unflatten(-1, (_HEATMAP_SIZE, _HEATMAP_SIZE))
    )


def decode_peaks(heatmaps: Tensor) -> Tensor:
    """Return (batch, 17, 3): x and y in crop pixels, and the probability mass around each peak."""
    cells = torch.arange(_HEATMAP_SIZE, device=heatmaps.device, dtype=heatmaps.dtype)
    smoothing = torch.exp(-((cells - cells[:, None]) ** 2) / 4)
    peak_index = (smoothing @ heatmaps @ smoothing).flatten(2).argmax(-1, keepdim=True)
    in_rows, in_columns = (
        (cells - peak_cell).abs() < _PEAK_WINDOW_CELLS / 2
        for peak_cell in (peak_index // _HEATMAP_SIZE, peak_index % _HEATMAP_SIZE)
    )
    peak_window = (heatmaps + 1e-12) * (in_rows[..., None] & in_columns[..., None, :])
    mass = peak_window.sum((2, 3))
    x, y = ((peak_window.sum(axis) * (cells + 0.5)).sum(-1) / mass * _STRIDE for axis in (2, 3))
    return torch.stack([x, y, mass.clamp(max=1)], -1)


def compute_heatmap_loss(network: nn.Module, batch: Batch) -> Tensor:
    """Return the cross-entropy to a Gaussian with a sigma of one cell, or to "out of view"."""
    logits = network(batch["inputs"].float())
    points = batch["keypoints"][..., :2] / _STRIDE
    weights = batch["keypoints"][..., 2]
    is_absent = points.isnan().any(-1, keepdim=True)
    offsets = (
        torch.arange(_HEATMAP_SIZE, device=points.device) + 0.5 - points.nan_to_num()[..., None]
    )
    x_distribution, y_distribution = (-(offsets**2) / 2).softmax(-1).unbind(2)
    targets = torch.cat(
        [
            (y_distribution[..., None] * x_distribution[..., None, :]).flatten(2) * ~is_absent,
            is_absent,
        ],
        -1,
    )
    return -((targets * _append_absent_logit(logits).log_softmax(-1)).sum(-1) * weights).mean()


def _append_absent_logit(logits: Tensor) -> Tensor:
    return functional.pad(logits.float().flatten(2), (0, 1))


def _make_heatmap_head(channels: int) -> nn.Conv2d:
    head = nn.Conv2d(channels, KEYPOINT_COUNT, 1)
    head.bias = nn.Parameter(torch.full((KEYPOINT_COUNT,), -6.0))
    return head
