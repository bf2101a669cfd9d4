"""A person's posture, smoothed over the pose network's estimates."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from nightmoves.core.arrays import FloatArray

Posture = Literal["upright", "sitting", "lying"]
POSTURES: tuple[Posture, ...] = get_args(Posture)
"""In the order of their probabilities."""


class PostureSpan(NamedTuple):
    """A posture that lasts from `start_time` until the next span starts."""

    posture: Posture
    start_time: float


@dataclass(frozen=True)
class PostureConfig:
    """*Evidence* is a posture's lead in probability over the current one, summed over seconds."""

    min_evidence_seconds: float = 0.45
    """A posture with this much evidence becomes the current one."""
    max_step_seconds: float = 0.3
    """The longest time for which one estimate counts, so that a single one changes nothing."""
    settling_seconds: float = 1.5
    """A person is still once the gate has seen no change in their box for this long."""
    still_weight: float = 0.3
    """The weight of an estimate of a still person, whose posture cannot have changed."""


class PostureFilter:
    """A cumulative-sum test for each posture, which also gives the time of a change."""

    def __init__(self, time: float, posture: Posture | None, config: PostureConfig) -> None:
        """Without a `posture`, the first estimate decides."""
        self.posture: Posture = posture or "upright"
        self.start_time = time
        """When the current posture began, or else when the person was first seen."""
        self._config, self._time, self._is_known = config, time, posture is not None
        self._evidence = np.zeros(len(POSTURES))
        self._onset_times = np.full(len(POSTURES), time, float)

    def update(self, time: float, probabilities: FloatArray, still_seconds: float = 0.0) -> None:
        """`probabilities` follow `POSTURES`. They sum to less than 1 if it may be no person."""
        step, self._time = min(time - self._time, self._config.max_step_seconds), time
        if still_seconds > self._config.settling_seconds:
            step *= self._config.still_weight
        if not self._is_known:
            self.posture, self._is_known = POSTURES[int(probabilities.argmax())], True
        leads = probabilities - probabilities[POSTURES.index(self.posture)]
        self._onset_times[self._evidence == 0] = time
        self._evidence = np.maximum(self._evidence + leads * step, 0)
        index = int(self._evidence.argmax())
        if self._evidence[index] >= self._config.min_evidence_seconds:
            self.posture, self.start_time = POSTURES[index], float(self._onset_times[index])
            self._evidence[:] = 0
