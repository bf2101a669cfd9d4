"""Pseudo-labels for unlabelled footage, from the network's confident predictions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from nightmoves.core.arrays import FloatArray
from nightmoves.models.motion.network import MotionNetwork
from nightmoves.models.motion.windows import (
    stack_with_mirrored_flow,
    stack_with_mirrored_keypoints,
)
from nightmoves.training.motion.examples import Example

MIN_PSEUDO_LABEL_PROBABILITY = 0.8
_PSEUDO_COUNT = 1.0
"""Windows added to every label's count, so that no label's prior reaches zero."""
_EM_ITERATIONS = 50


def assign_pseudo_labels(
    network: MotionNetwork, labels: Sequence[str], windows: Sequence[Example], temperature: float
) -> list[Example]:
    """Return the windows whose best label reaches `MIN_PSEUDO_LABEL_PROBABILITY`, labelled."""
    network.eval()
    with torch.no_grad():
        logits = np.stack([network(*_build_inputs(window)).numpy() for window in windows])
    probabilities = correct_label_prior(softmax(logits / temperature, axis=2).mean(1))
    return [
        replace(window, label=labels[row.argmax()])
        for row, window in zip(probabilities, windows, strict=True)
        if row.max() >= MIN_PSEUDO_LABEL_PROBABILITY
    ]


def correct_label_prior(probabilities: FloatArray) -> FloatArray:
    """Reweight `probabilities` (windows, labels) by each label's frequency in this footage.

    The frequencies are estimated by expectation maximisation, so the labels need not be balanced
    or all present. An absent label loses its few false positives.
    """
    corrected = probabilities
    for _ in range(_EM_ITERATIONS):
        corrected = probabilities * (corrected.sum(0) + _PSEUDO_COUNT)
        corrected /= corrected.sum(1, keepdims=True)
    return corrected


def _build_inputs(window: Example) -> list[Tensor]:
    """The window and its mirror image, as in prediction."""
    inputs = [stack_with_mirrored_flow(window.flow.astype(np.float32))]
    if window.keypoints is not None:
        inputs.append(stack_with_mirrored_keypoints(window.keypoints))
    return [torch.from_numpy(array) for array in inputs]
