"""The stream of the motion network that reads a person's keypoints."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from nightmoves.models.motion.keypoints import POINT_COUNT
from nightmoves.models.motion.layers import build_conv_block, pool_over_time

_CHANNELS = 160
_BONES = (
    (0, 3), (0, 4), (1, 2), (3, 4), (5, 6), (11, 12), (5, 11), (6, 12), (5, 7), (6, 8), (7, 9),
    (8, 10), (11, 13), (12, 14), (13, 15), (14, 16), (0, 9), (0, 10), (9, 10), (15, 16),
)  # fmt: skip
_ANCHOR_WEIGHTS = (0, 0, 0, 0.1, 0.1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0.03, 0.03)
"""The origin is between the shoulders, or at the box's centre if they are hidden."""
_FEATURE_COUNT = 5 * POINT_COUNT + 2 * len(_BONES) + 4
_MIN_CONFIDENCE = 0.05  # a joint's weight is 0 at or below this confidence
_CONFIDENCE_RANGE = 0.45  # and reaches 1 this far above it


class PoseStream(nn.Module):
    """Maps keypoints (clips, steps, POINT_COUNT, 3) to logits, which are 0 without a person.

    The attribute names are the keys of stored weights.
    """

    def __init__(self, label_count: int) -> None:
        super().__init__()
        self.postures = nn.Sequential(
            build_conv_block(_FEATURE_COUNT, 192, (1, 1)), build_conv_block(192, 128, (1, 1))
        )
        self.gestures = build_conv_block(128, _CHANNELS, (5, 1), stride=2)
        self.actions = nn.ModuleList(
            build_conv_block(_CHANNELS, _CHANNELS, (3, 1), dilation=dilation)
            for dilation in (1, 2, 2)
        )
        self.dropout = nn.Dropout(0.1)
        self.classifier = nn.Linear(2 * _CHANNELS, label_count)

    def forward(self, keypoints: Tensor) -> Tensor:
        embedding = self.compute_embedding(keypoints)
        return self.classifier(self.dropout(embedding)) * has_person(keypoints)

    def compute_embedding(self, keypoints: Tensor) -> Tensor:
        x = self.postures(_extract_features(keypoints)[:, :, None].permute(0, 3, 1, 2))
        mask = (keypoints[:, None, :, -1, 2:] > 0.5).to(x.dtype)
        x = self.gestures(x * mask)
        mask = mask[:, :, ::2]
        x = x * mask
        for layer in self.actions:
            x = (x + layer(x)) * mask
        return pool_over_time(x.squeeze(3), mask.squeeze(3))


def has_person(keypoints: Tensor) -> Tensor:
    """(clips, 1): whether any step of a clip has a box."""
    return keypoints[:, :, -1, 2:].amax(1) > 0.5


def _extract_features(keypoints: Tensor) -> Tensor:
    """(clips, steps, _FEATURE_COUNT), invariant to the person's position and size.

    Joints are weighted by confidence, so that estimation noise does not resemble a gesture. The
    constant factors bring the feature groups to a similar range.
    """
    weights = ((keypoints[..., 2:] - _MIN_CONFIDENCE) / _CONFIDENCE_RANGE).clamp(0, 1)
    presence = weights[:, :, -1:]
    present_count = presence.sum(1, keepdim=True) + 1e-3
    box_size = (keypoints[:, :, -1:, :2] - keypoints[:, :, -2:-1, :2]).clamp(min=1e-3)
    scale = (box_size.amax(3, keepdim=True) * presence).sum(1, keepdim=True) / present_count + 1e-3
    points = keypoints[..., :2] / scale
    anchor_weights = weights * keypoints.new_tensor(_ANCHOR_WEIGHTS)[:, None]
    anchor = (points * anchor_weights).sum(2, keepdim=True)
    anchor = anchor / (anchor_weights.sum(2, keepdim=True) + 1e-6)
    displacement = anchor - (anchor * presence).sum(1, keepdim=True) / present_count
    velocities = (points[:, 1:] - points[:, :-1]) * weights[:, 1:] * weights[:, :-1]
    starts, ends = map(list, zip(*_BONES, strict=True))
    bones = points[:, :, ends] - points[:, :, starts]
    bone_directions = bones / (bones.square().sum(3, keepdim=True) + 0.005).sqrt()
    feature_groups = (
        3 * (points - anchor) * weights,
        weights,
        _apply_signed_log(30 * functional.pad(velocities, (0, 0, 0, 0, 1, 0))),
        bone_directions * weights[:, :, starts] * weights[:, :, ends],
        _apply_signed_log(5 * displacement) * presence,
        2 * (box_size / scale).log() * presence,
    )
    return torch.cat([group.flatten(2) for group in feature_groups], dim=2)


def _apply_signed_log(values: Tensor) -> Tensor:
    return values.sign() * torch.log(values.abs() + 1)
