"""The detector's loss, with task-aligned assignment (Feng et al. 2021)."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from nightmoves.nn.trainer import Batch
from nightmoves.training.people.detector import STRIDES, compute_cell_centres

_POSITIVES_PER_PERSON = 10
_BOX_WEIGHT = 3.0


def compute_mosaic_loss(network: Any, batch: Batch) -> Tensor:
    features = network.extract_features(batch["inputs"].float())
    centres = torch.cat(list(map(compute_cell_centres, features, STRIDES, strict=True)))
    xyxy, logits = network.predict_boxes(features)
    return compute_detection_loss(
        xyxy, logits, centres, _trim_padding(batch["people"]), _trim_padding(batch["ignored"])
    )


def _trim_padding(boxes: Tensor) -> Tensor:
    """Drop the trailing padding boxes that all images of the batch have in common."""
    return boxes[:, : max(1, int((boxes[..., 2] > 0).sum(1).max()))]


def compute_detection_loss(
    xyxy: Tensor, logits: Tensor, centres: Tensor, people: Tensor, ignored: Tensor
) -> Tensor:
    """Sum a GIoU loss and a score loss whose target is the IoU, so that good boxes rank first."""
    targets, quality = assign_targets(xyxy.detach(), logits.detach().sigmoid(), centres, people)
    loss_mask = (quality > 0) | ~_contains_centres(ignored, centres).any(1)
    score_loss = functional.binary_cross_entropy_with_logits(logits, quality, reduction="none")
    box_loss = 1 - _compute_iou(xyxy, targets, generalised=True)
    position_losses = score_loss * loss_mask + _BOX_WEIGHT * box_loss * quality
    return position_losses.sum() / quality.sum().clamp(min=1)


def assign_targets(
    xyxy: Tensor, scores: Tensor, centres: Tensor, people: Tensor
) -> tuple[Tensor, Tensor]:
    """Return each position's target box (batch, positions, 4) and score (0 for background)."""
    ious = _compute_iou(people[:, :, None], xyxy[:, None]) * _contains_centres(people, centres)
    alignment = scores[:, None].sqrt() * ious**4
    is_top_k = alignment >= alignment.topk(_POSITIVES_PER_PERSON).values[..., -1:]
    person_indices = (ious * is_top_k).argmax(1, keepdim=True)
    alignment *= is_top_k & torch.zeros_like(is_top_k).scatter_(1, person_indices, True)
    best_iou = (ious * (alignment > 0)).amax(2, keepdim=True)
    quality = alignment / (alignment.amax(2, keepdim=True) + 1e-12) * best_iou
    return people.take_along_dim(person_indices.transpose(1, 2), 1), quality.amax(1)


def _contains_centres(boxes: Tensor, centres: Tensor) -> Tensor:
    """Return a (batch, boxes, positions) mask of the cell centres inside each box.

    Boxes are widened to at least one cell, except that empty boxes contain no centre.
    """
    top_left = boxes[:, :, None, :2]
    bottom_right = boxes[:, :, None, 2:]
    extent = (bottom_right - top_left).clamp(min=STRIDES[0]) * (bottom_right > top_left)
    return ((2 * centres - top_left - bottom_right).abs() < extent).all(-1)


def _compute_iou(first: Tensor, second: Tensor, *, generalised: bool = False) -> Tensor:
    def compute_area(corner: Tensor, opposite: Tensor) -> Tensor:
        width, height = (opposite - corner).clamp(min=0).unbind(-1)
        return width * height

    (a, b), (c, d) = first.split(2, -1), second.split(2, -1)
    intersection = compute_area(a.maximum(c), b.minimum(d))
    union = compute_area(a, b) + compute_area(c, d) - intersection + 1e-6
    if not generalised:
        return intersection / union
    return intersection / union - 1 + union / (compute_area(a.minimum(c), b.maximum(d)) + 1e-6)
