"""The motion network: the sum of a flow stream's and a pose stream's logits."""

from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from nightmoves.models.motion.flow import FLOW_CHANNELS
from nightmoves.models.motion.keypoints import POINT_COUNT
from nightmoves.models.motion.layers import build_conv_block, pool_over_time
from nightmoves.models.motion.pose_stream import PoseStream
from nightmoves.nn.export import export_graph

FIELDS_PER_STEP = 4
"""The number of consecutive flow fields that one time step of the network reads."""
FIELD_STRIDE = 2
"""The number of flow fields between consecutive time steps."""
_FLOW_GAIN = 24
"""Scales flow before the logarithm that brings distant and near actors to a similar range."""


class MotionNetwork(nn.Module):
    """Maps flow (clips, fields, 2, rows, columns) of any length and size to (clips, labels).

    `pose` is the pose stream, and all other submodules form the flow stream. Their attribute names
    are the keys of stored weights.
    """

    def __init__(self, label_count: int, *, pose: bool) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(FIELDS_PER_STEP * FLOW_CHANNELS, 32, 3, stride=2, padding=1),
            nn.ReLU(inplace=True),
            build_conv_block(32, 64, (3, 3), stride=2),
        )
        self.in_place = build_conv_block(64, 64, (3, 1))  # temporal, within each cell
        self.parts = build_conv_block(64, 64, (3, 3))  # spatial
        self.bodies = build_conv_block(64, 128, (3, 3), stride=2)  # spatial
        self.attention = nn.Linear(128, 1)
        self.gestures = build_conv_block(2 * 128, 128, (3, 1))  # temporal, after spatial pooling
        self.actions = nn.ModuleList(
            build_conv_block(128, 128, (3, 1), dilation=dilation) for dilation in (2, 3)
        )
        self.dropout = nn.Dropout(0.2)
        self.classifier = nn.Linear(2 * 128, label_count)
        self.pose = PoseStream(label_count) if pose else None
        self._frozen_blocks: tuple[nn.Module, ...] = ()

    def freeze_early_layers(self) -> None:
        """Freeze the first three blocks, which cost most and gain nothing from a few clips."""
        self._frozen_blocks = (self.stem, self.in_place, self.parts)
        for block in self._frozen_blocks:
            block.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for block in self._frozen_blocks:
            block.eval()
        return self

    def forward(self, flow: Tensor, keypoints: Tensor | None = None) -> Tensor:
        return self._add_pose_logits(self.compute_flow_logits(flow), keypoints)

    def compute_flow_logits(self, flow: Tensor, lengths: Tensor | None = None) -> Tensor:
        """`lengths` is the number of fields in each clip before padding."""
        return self._classify_features(self._extract_features(flow, lengths)[0], lengths)

    def compute_logits_and_cam(
        self, flow: Tensor, keypoints: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return the logits and the activation maps (clips, labels, steps, rows / 8, columns / 8).

        Each step's score for a label is distributed over the positions in proportion to their
        contributions to that step's pooled features.
        """
        step_features, position_features, attention = self._extract_features(flow, None)
        is_peak = position_features >= position_features.amax((2, 3), keepdim=True)
        contributions = (position_features * (attention + is_peak)).sum(-1)
        fractions = contributions / (contributions.sum((2, 3), keepdim=True) + 1e-6)
        mean_weights, max_weights = self.classifier.weight.chunk(2, dim=1)
        scores = functional.relu((mean_weights + max_weights) @ step_features)
        logits = self._add_pose_logits(self._classify_features(step_features, None), keypoints)
        return logits, scores[..., None, None] * fractions[:, None]

    def _add_pose_logits(self, logits: Tensor, keypoints: Tensor | None) -> Tensor:
        return logits if self.pose is None or keypoints is None else logits + self.pose(keypoints)

    def _extract_features(
        self, flow: Tensor, lengths: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the step features (clips, channels, steps), then the position features and their
        attention weights, both (clips, steps, rows, columns, channels)."""
        x = flow.sign() * torch.log(_FLOW_GAIN * flow.abs() + 1) / 2
        x = functional.pad(x, (0, 0, 0, 0, 0, 0, 1, FIELDS_PER_STEP - 2))
        end = x.shape[1] - FIELDS_PER_STEP + 1
        x = torch.cat([x[:, i : end + i : FIELD_STRIDE] for i in range(FIELDS_PER_STEP)], dim=2)
        clip_count, step_count = x.shape[:2]
        x = self.stem(x.flatten(0, 1).contiguous(memory_format=torch.channels_last))

        _, channels, rows, columns = x.shape
        cells = x.permute(0, 2, 3, 1).reshape(clip_count, step_count, -1, channels)
        cells = cells.permute(0, 3, 1, 2)
        cells = cells + self.in_place(cells)
        x = cells.permute(0, 2, 3, 1).reshape(-1, rows, columns, channels).permute(0, 3, 1, 2)
        x = self.bodies(x + self.parts(x))

        positions = x.permute(0, 2, 3, 1).flatten(1, 2)
        attention = self.attention(positions).softmax(1)
        pooled = torch.cat([(positions * attention).sum(1), positions.max(1).values], dim=1)
        y = pooled.reshape(clip_count, step_count, 1, -1).permute(0, 3, 1, 2)
        mask = 1.0 if lengths is None else _build_step_mask(lengths, step_count)[..., None]
        y = self.gestures(y * mask) * mask
        for layer in self.actions:
            y = (y + layer(y)) * mask
        grid_shape = clip_count, step_count, *x.shape[2:], -1
        return y.squeeze(3), positions.reshape(grid_shape), attention.reshape(grid_shape)

    def _classify_features(self, step_features: Tensor, lengths: Tensor | None) -> Tensor:
        mask = None if lengths is None else _build_step_mask(lengths, step_features.shape[2])
        return self.classifier(self.dropout(pool_over_time(step_features, mask)))


def _build_step_mask(lengths: Tensor, step_count: int) -> Tensor:
    """(clips, 1, step_count): true where a step is not padding."""
    return torch.arange(step_count, device=lengths.device) * FIELD_STRIDE < lengths[:, None, None]


def write_graph(network: MotionNetwork, path: Path) -> None:
    """Export the logits and the activation maps, for any batch size, length and grid size."""
    dynamic = torch.export.Dim.DYNAMIC
    examples = {"inputs": torch.zeros(2, 33, FLOW_CHANNELS, 30, 40)}
    dynamic_axes = [dict.fromkeys((0, 1, 3, 4), dynamic)]
    if network.pose:
        examples["keypoints"] = torch.zeros(2, 17, POINT_COUNT, 3)
        dynamic_axes.append(dict.fromkeys((0, 1), dynamic))
    outputs = ["logits", "cam"]
    export_graph(
        _CamWrapper(network), [*examples.values()], path, outputs, dynamic_axes, [*examples]
    )


class _CamWrapper(nn.Module):
    def __init__(self, network: MotionNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, flow: Tensor, keypoints: Tensor | None = None) -> tuple[Tensor, Tensor]:
        return self.network.compute_logits_and_cam(flow, keypoints)
