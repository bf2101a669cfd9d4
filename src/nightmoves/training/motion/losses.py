"""The motion network's losses, for the batches of `dataset.py`."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from nightmoves.models.motion.pose_stream import has_person
from nightmoves.nn.trainer import Batch

LABEL_SMOOTHING = 0.1


def compute_joint_loss(network: Any, batch: Batch) -> Tensor:
    """Score each stream alone, so that it works without the other, and then both together."""
    flow_logits, flow_loss = _run_flow_stream(network, batch)
    if network.pose is None:
        return flow_loss
    pose_logits, pose_loss = _run_pose_stream(network, batch)
    fused_logits = (flow_logits + pose_logits[:, 0]) / 2
    fused_losses = _compute_cross_entropy(fused_logits, batch["label"], batch["adjustment"])
    fused_loss = (fused_losses * has_person(batch["keypoints"][:, 0])[:, 0]).mean()
    return (flow_loss + pose_loss + fused_loss) / 2


def compute_flow_loss(network: Any, batch: Batch) -> Tensor:
    return _run_flow_stream(network, batch)[1]


def compute_pose_loss(network: Any, batch: Batch) -> Tensor:
    return _run_pose_stream(network, batch)[1]


def _run_flow_stream(network: Any, batch: Batch) -> tuple[Tensor, Tensor]:
    """Return the logits (items, labels) and the loss."""
    flow = batch["flow"]
    if torch.is_autocast_enabled(flow.device.type):
        flow = flow.to(torch.get_autocast_dtype(flow.device.type))
    logits = network.compute_flow_logits(flow, batch["steps"]).float()
    return logits, _compute_cross_entropy(logits, batch["label"], batch["adjustment"]).mean()


def _run_pose_stream(network: Any, batch: Batch) -> tuple[Tensor, Tensor]:
    """Return the logits (items, sequences, labels) and the loss."""
    keypoints, labels = batch["keypoints"].flatten(0, 1), batch["pose_labels"]
    logits = network.pose(keypoints).float().unflatten(0, labels.shape)
    losses = _compute_cross_entropy(logits, labels, batch["adjustment"][:, None])
    return logits, (losses.flatten() * has_person(keypoints)[:, 0]).mean()


def _compute_cross_entropy(logits: Tensor, labels: Tensor, adjustment: Tensor) -> Tensor:
    """Smoothing follows the softmax of `adjustment`, so suppressed labels get almost none."""
    targets = functional.one_hot(labels, logits.shape[-1]) * (1 - LABEL_SMOOTHING)
    targets = targets + LABEL_SMOOTHING * adjustment.softmax(-1)
    return -(targets * (logits + adjustment).log_softmax(-1)).sum(-1)
