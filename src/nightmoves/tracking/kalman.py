"""The motion model of a tracklet."""

from dataclasses import dataclass

import numpy as np

from nightmoves.core.arrays import FloatArray

type PerCoordinate = tuple[float, float, float, float]
"""For the centre's x and y, the width and the height."""


@dataclass(frozen=True)
class KalmanConfig:
    """Standard deviations are in lengths of the box's longer side."""

    measurement_std: PerCoordinate = (0.05, 0.04, 0.06, 0.07)
    """Of a confident detection."""
    initial_velocity_std: PerCoordinate = (0.9, 0.5, 0.15, 0.15)
    """Of a new tracklet's velocity, per second."""
    acceleration_std: PerCoordinate = (0.25, 0.4, 0.4, 0.4)
    """Of the change in velocity within one second."""
    velocity_decay_seconds: PerCoordinate = (6.0, 1.5, 0.4, 0.6)
    """People keep walking, but a box soon stops changing its shape."""


class KalmanBoxFilter:
    """A damped constant-velocity Kalman filter for each of a box's centre coordinates and sides.

    Its units are seconds and the box's own size, so it suits any frame rate and frame size.
    """

    def __init__(self, xyxy: FloatArray, config: KalmanConfig) -> None:
        self._measurement_std = np.array(config.measurement_std)
        self._acceleration_std = np.array(config.acceleration_std)
        self._decay_seconds = np.array(config.velocity_decay_seconds)
        self._state, self._velocity = _convert_to_cxcywh(xyxy), np.zeros(4)
        self._variance = (self._measurement_std * self.length) ** 2
        self._covariance = np.zeros(4)
        self._velocity_variance = (np.array(config.initial_velocity_std) * self.length) ** 2

    @property
    def length(self) -> float:
        """The box's longer side, in pixels."""
        return float(self._state[2:].max())

    @property
    def speed(self) -> float:
        """Of the centre, in lengths per second."""
        return float(np.hypot(*self._velocity[:2])) / self.length

    @property
    def xyxy(self) -> FloatArray:
        return self.extrapolate(0)

    @property
    def position_std(self) -> FloatArray:
        """The standard deviation of the centre's x and y, in pixels."""
        return np.sqrt(self._variance[:2])

    def extrapolate(self, seconds: float) -> FloatArray:
        centre, half_size = self._state[:2] + self._velocity[:2] * seconds, self._state[2:] / 2
        return np.concatenate([centre - half_size, centre + half_size])

    def translate(self, shift: FloatArray) -> None:
        """Move the box by x and y without changing its velocity."""
        self._state[:2] += shift

    def predict(self, seconds: float) -> None:
        decay = np.exp(-seconds / self._decay_seconds)
        damped_seconds = self._decay_seconds * (1 - decay)
        noise = (self._acceleration_std * self.length) ** 2 * seconds
        self._state += self._velocity * damped_seconds
        self._state[2:] = np.maximum(self._state[2:], 1)
        self._velocity *= decay
        covariance = self._covariance + damped_seconds * self._velocity_variance
        self._variance += (
            damped_seconds * (self._covariance + covariance) + noise * damped_seconds**2 / 3
        )
        self._covariance = decay * covariance + noise * damped_seconds / 2
        self._velocity_variance = decay**2 * self._velocity_variance + noise

    def update(self, xyxy: FloatArray, noise_scale: float = 1.0) -> None:
        """`noise_scale` multiplies the measurement's standard deviation."""
        innovation = _convert_to_cxcywh(xyxy) - self._state
        variance = self._variance + (self._measurement_std * self.length * noise_scale) ** 2
        gain, velocity_gain = self._variance / variance, self._covariance / variance
        self._state += gain * innovation
        self._velocity += velocity_gain * innovation
        self._velocity_variance -= velocity_gain * self._covariance
        self._covariance *= 1 - gain
        self._variance *= 1 - gain


def _convert_to_cxcywh(xyxy: FloatArray) -> FloatArray:
    return np.concatenate([(xyxy[:2] + xyxy[2:]) / 2, xyxy[2:] - xyxy[:2]], dtype=float)
