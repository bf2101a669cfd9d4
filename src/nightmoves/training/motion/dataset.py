"""The motion network's training sets, which mix simulated and real examples in every batch."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import Dataset

from nightmoves.core.arrays import Array, FloatArray
from nightmoves.models.motion.keypoints import POINT_COUNT
from nightmoves.nn.schedule import TrainingSchedule
from nightmoves.nn.trainer import create_sample_rng
from nightmoves.simulation.performances import Performance
from nightmoves.training.motion.augmentation import FLOW_STEPS, augment_flow, augment_keypoints
from nightmoves.training.motion.config import SamplingConfig
from nightmoves.training.motion.examples import Example
from nightmoves.training.motion.keypoint_noise import POSE_STEPS, simulate_keypoints

_CONFIG = SamplingConfig()
_POSE_SHAPE = (POSE_STEPS, POINT_COUNT, 3)
_POSE_BATCH_SIZE = 128  # performances simulated in one call, which bounds the memory


class MotionDataset(Dataset[dict[str, Any]]):
    """`performances` supply the keypoints of simulated examples, if there is a pose stream."""

    def __init__(
        self,
        labels: Sequence[str],
        schedule: TrainingSchedule,
        simulated: Sequence[Example],
        real: Sequence[Example] = (),
        pseudo_labelled: Sequence[Example] = (),
        performances: Sequence[Performance] = (),
    ) -> None:
        self._labels = labels
        self._schedule = schedule
        self._simulated = simulated
        self._real = (*real, *pseudo_labelled)
        self._real_per_batch = count_real_per_batch(schedule.batch_size, self._real, simulated)
        self._pose_pool, self._pose_labels = _build_pose_pool(performances, labels, schedule.seed)

        self._simulated_weights = (
            _compute_sampling_weights(simulated, _CONFIG.simulated_balance) if self._real else None
        )
        self._real_weights = np.concatenate(
            [
                _compute_sampling_weights(real, balance=1),
                _compute_sampling_weights(pseudo_labelled, _CONFIG.pseudo_label_balance),
            ]
        )
        self._real_weights /= self._real_weights.sum()

        real_labels = {example.label for example in self._real}
        self._simulated_labels = {example.label for example in simulated}
        self._real_adjustment = self._build_adjustment(real_labels)
        # A label without any example is always suppressed, so that training does not unlearn it.
        self._base_adjustment = self._build_adjustment(real_labels | self._simulated_labels)

    def __getitem__(self, index: int) -> dict[str, Any]:
        rng = create_sample_rng(self._schedule.seed, index)
        is_real = index % self._schedule.batch_size < self._real_per_batch
        if is_real:
            example = self._real[rng.choice(len(self._real), p=self._real_weights)]
        else:
            example = self._simulated[rng.choice(len(self._simulated), p=self._simulated_weights)]
        label_index = self._labels.index(example.label)
        flow = augment_flow(example.flow, rng)
        poses = np.zeros((_CONFIG.poses_per_flow, *_POSE_SHAPE), np.float32)
        pose_labels = np.full(len(poses), label_index)
        if example.keypoints is not None:
            poses[:] = [augment_keypoints(example.flow, example.keypoints, rng) for _ in poses]
        elif not is_real and len(self._pose_pool):
            indices = rng.integers(len(self._pose_pool), size=len(poses))
            # The joint loss pairs the first pose with the flow, so their labels must match.
            indices[0] = rng.choice(np.flatnonzero(self._pose_labels == label_index))
            poses, pose_labels = self._pose_pool[indices], self._pose_labels[indices]
        return {
            "flow": functional.pad(flow, (0, 0, 0, 0, 0, 0, 0, FLOW_STEPS - len(flow))),
            "steps": len(flow),
            "label": label_index,
            "keypoints": poses,
            "pose_labels": pose_labels,
            "adjustment": self._get_adjustment(example.label) if is_real else self._base_adjustment,
        }

    def _build_adjustment(self, active_labels: Collection[str]) -> Tensor:
        """Logit offsets that suppress every label outside `active_labels`."""
        return torch.tensor(
            [_CONFIG.logit_adjustment * (label not in active_labels) for label in self._labels]
        )

    def _get_adjustment(self, real_label: str) -> Tensor:
        """The logit offsets for a real example. A new label competes with all other labels."""
        if real_label in self._simulated_labels:
            return self._real_adjustment
        if not self._simulated:
            return self._base_adjustment
        is_target = torch.tensor([label == real_label for label in self._labels])
        return self._base_adjustment - _CONFIG.new_label_margin * is_target


class PoseDataset(Dataset[dict[str, Any]]):
    """Keypoints only. An item holds `batch_size` views, because their simulation is vectorised."""

    def __init__(
        self, labels: Sequence[str], seed: int, performances: Sequence[Performance], batch_size: int
    ) -> None:
        self._labels = labels
        self._seed = seed
        self._performances = performances
        self._batch_size = batch_size

    def __getitem__(self, index: int) -> dict[str, Any]:
        rng = create_sample_rng(self._seed, index)
        indices = rng.integers(len(self._performances), size=self._batch_size)
        performances = [self._performances[i] for i in indices]
        keypoints, is_usable = simulate_keypoints(performances, rng)
        return {
            "keypoints": keypoints * is_usable[:, None, None, None],
            "pose_labels": _get_label_indices(performances, self._labels),
            "adjustment": torch.zeros(len(self._labels)),
        }


def count_real_per_batch(
    batch_size: int, real: Sequence[Example], simulated: Sequence[Example]
) -> int:
    if not real or not simulated:
        return batch_size if real else 0
    label_count = len({example.label for example in real})
    fraction = min(_CONFIG.max_real_fraction, _CONFIG.real_fraction_per_label * label_count)
    return max(1, round(fraction * batch_size))


def _build_pose_pool(
    performances: Sequence[Performance], labels: Sequence[str], seed: int
) -> tuple[FloatArray, Array]:
    """Return several simulated views of each performance, and their label indices."""
    rng = np.random.default_rng(seed)
    repeated = list(performances) * _CONFIG.views_per_performance
    keypoints = np.zeros((len(repeated), *_POSE_SHAPE), np.float32)
    for start in range(0, len(repeated), _POSE_BATCH_SIZE):
        views, is_usable = simulate_keypoints(repeated[start : start + _POSE_BATCH_SIZE], rng)
        keypoints[start + np.flatnonzero(is_usable)] = views[is_usable]
    return keypoints, _get_label_indices(repeated, labels)


def _get_label_indices(performances: Sequence[Performance], labels: Sequence[str]) -> Array:
    return np.array([labels.index(performance.label) for performance in performances])


def _compute_sampling_weights(examples: Sequence[Example], balance: float) -> FloatArray:
    """At a `balance` of 0 all examples are equally likely, and at 1 all labels are."""
    counts = Counter(example.label for example in examples)
    weights = np.array([counts[example.label] ** -balance for example in examples], float)
    return weights / weights.sum()
