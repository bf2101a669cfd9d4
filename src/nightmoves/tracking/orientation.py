"""Noticing that a camera is on its side or tilted, from the people who walk past it."""

import cmath
import math
from collections import deque
from dataclasses import dataclass

from nightmoves.core.arrays import FloatArray
from nightmoves.tracking.posture_classifier import HIPS, SHOULDERS


@dataclass(frozen=True)
class OrientationConfig:
    """A *sample* is the direction from hips to shoulders of someone who travels."""

    min_speed: float = 0.3
    """In lengths per second. A slower person may be lying or bending."""
    min_keypoint_confidence: float = 0.3
    """The mean over shoulders and hips."""
    min_sample_count: int = 12
    """More than a fall gives."""
    max_sample_count: int = 100
    min_agreement: float = 0.85
    """The length of the samples' mean, which is 1 if they are all equal."""
    min_tilt_degrees: float = 27.0
    """Perspective tilts people less than this."""
    step_degrees: int = 5
    """The suggested rotation is a multiple of this."""
    quarter_turn_tolerance_degrees: float = 20.0
    """One that is closer to a quarter turn becomes that turn."""


class OrientationMonitor:
    def __init__(self, config: OrientationConfig) -> None:
        self._config = config
        self._samples: deque[complex] = deque(maxlen=config.max_sample_count)

    def add_person(self, keypoints: FloatArray, speed: float) -> None:
        shoulders, hips = keypoints[SHOULDERS].mean(0), keypoints[HIPS].mean(0)
        confidence = (shoulders[2] + hips[2]) / 2
        if speed >= self._config.min_speed and confidence >= self._config.min_keypoint_confidence:
            right, down = (shoulders - hips)[:2]
            self._samples.append(cmath.rect(1, math.atan2(-right, -down)))

    def find_rotation(self) -> int | None:
        """Return the clockwise degrees that would turn people upright, if they need turning."""
        config = self._config
        if len(self._samples) < config.min_sample_count:
            return None
        mean = sum(self._samples) / len(self._samples)
        degrees = math.degrees(cmath.phase(mean))
        if abs(mean) < config.min_agreement or abs(degrees) < config.min_tilt_degrees:
            return None
        is_quarter_turn = abs(math.remainder(degrees, 90)) < config.quarter_turn_tolerance_degrees
        step = 90 if is_quarter_turn else config.step_degrees
        return step * round(degrees / step) % 360
