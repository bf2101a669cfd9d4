"""The training schedule and the hardware configuration."""

import math
from dataclasses import dataclass
from typing import Literal

_PAPER_MILESTONES = (0.175, 0.35, 0.7)  # 20, 40 and 80 thousand samples of 50 epochs on split 1
_PAPER_WARMUP_STEPS = 99  # at half the learning rate
_WARMUP_FRACTION = 0.12  # of the cosine schedule


@dataclass(frozen=True)
class TrainingSchedule:
    steps: int
    batch_size: int
    """Over all devices together."""
    learning_rate: float
    seed: int = 0
    optimiser: Literal["adamw", "paper"] = "adamw"
    """AdamW with a cosine schedule, or the ARID authors' stepped SGD."""

    def compute_rate_factor(self, step: int) -> float:
        progress = step / self.steps
        if self.optimiser == "paper":
            decay_count = sum(progress >= milestone for milestone in _PAPER_MILESTONES)
            return (0.5 if step < _PAPER_WARMUP_STEPS else 1.0) * 0.1**decay_count
        warmup_factor = min(1.0, (step + 1) / (_WARMUP_FRACTION * self.steps))
        return warmup_factor * (1 + math.cos(math.pi * progress)) / 2


@dataclass(frozen=True, kw_only=True)
class Hardware:
    device: str = "auto"
    devices: int = 1
    """GPUs, or CPU processes, on each machine."""
    nodes: int = 1

    @property
    def world_size(self) -> int:
        return self.devices * self.nodes
