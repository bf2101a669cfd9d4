"""A low-light sensor model: shot noise, read noise, noise correlation and quantisation."""

from dataclasses import dataclass
from statistics import NormalDist

import cv2
import numpy as np

from nightmoves.core.arrays import Array, FloatArray, UInt8Array

DISPLAY_GAMMA = 2.2
_LINEAR_TABLE = ((np.arange(256) / 255) ** DISPLAY_GAMMA).astype(np.float32)
_NORMAL_QUANTILES = np.array(
    [NormalDist().inv_cdf((n + 0.5) / 256) for n in range(256)], np.float32
)
"""Maps a uniform random byte to a normal sample, which is faster than sampling directly."""

# (low, high) ranges of `Sensor.from_rng`. The first three are sampled log-uniformly.
WHITE_LEVEL_RANGE = (9.0, 110.0)
WHITE_ELECTRONS_RANGE = (100.0, 8000.0)
READ_ELECTRONS_RANGE = (0.7, 3.0)
BLACK_LEVEL_RANGE = (-1.0, 8.0)
SMOOTHING_PIXELS_RANGE = (0.4, 1.1)
SHUTTER_TRAIL_RANGE = (0.0, 0.25)
COLOUR_GAIN_RANGE = (0.85, 1.15)


def sample_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def to_linear(image: UInt8Array) -> FloatArray:
    """Convert a gamma-encoded uint8 image to linear radiance from 0 to 1."""
    radiance: Array = cv2.LUT(image, _LINEAR_TABLE)
    return radiance


@dataclass(frozen=True)
class Sensor:
    """The parameters of one camera at one exposure. White is a radiance of 1."""

    white_level: float
    """The 8-bit output level of white, relative to `black_level`."""
    white_electrons: float
    """Photoelectrons per pixel at white, which determine the shot noise."""
    read_electrons: float
    """Standard deviation of the read noise."""
    black_level: float
    """Output offset in levels: positive for veiling glare, and negative for clipped shadows."""
    smoothing_pixels: float
    """Sigma of the noise's spatial correlation, caused by demosaicing and in-camera denoising."""
    shutter_trail: float
    """Weight of the previous frame in each frame, which models motion blur."""
    colour_gains: tuple[float, float, float] = (1.0, 1.0, 1.0)

    @classmethod
    def from_rng(cls, rng: np.random.Generator) -> Sensor:
        red, blue = rng.uniform(*COLOUR_GAIN_RANGE, 2).tolist()
        return cls(
            white_level=sample_log_uniform(rng, *WHITE_LEVEL_RANGE),
            white_electrons=sample_log_uniform(rng, *WHITE_ELECTRONS_RANGE),
            read_electrons=sample_log_uniform(rng, *READ_ELECTRONS_RANGE),
            black_level=rng.uniform(*BLACK_LEVEL_RANGE),
            smoothing_pixels=rng.uniform(*SMOOTHING_PIXELS_RANGE),
            shutter_trail=rng.uniform(*SHUTTER_TRAIL_RANGE),
            colour_gains=(red, 1.0, blue),
        )


class SensorSimulator:
    """Applies a `Sensor` to the consecutive frames of one video."""

    def __init__(self, sensor: Sensor, rng: np.random.Generator) -> None:
        self._sensor = sensor
        self._rng = rng
        self._previous_radiance: Array | None = None

    def simulate_frame(self, radiance: FloatArray) -> UInt8Array:
        """Convert float32 `radiance` of shape (height, width[, 3]) to a noisy uint8 frame."""
        sensor = self._sensor
        blurred: Array = radiance
        if self._previous_radiance is not None:
            trail = sensor.shutter_trail
            blurred = cv2.addWeighted(radiance, 1 - trail, self._previous_radiance, trail, 0)
        self._previous_radiance = blurred
        if radiance.ndim == 3:
            blurred = cv2.transform(blurred, np.diag(sensor.colour_gains))
        # Approximate Poisson shot noise by a normal distribution with variance equal to the count.
        random_bytes = np.frombuffer(self._rng.bytes(radiance.size), np.uint8).reshape(
            radiance.shape
        )
        noise: Array = blurred * (1 / sensor.white_electrons)
        noise += (sensor.read_electrons / sensor.white_electrons) ** 2
        np.sqrt(noise, out=noise)
        noise *= cv2.LUT(random_bytes, _NORMAL_QUANTILES)
        signal: Array = cv2.GaussianBlur(noise, (5, 5), sensor.smoothing_pixels)
        signal += blurred
        cv2.pow(np.maximum(signal, 1e-9, out=signal), 1 / DISPLAY_GAMMA, signal)
        recorded: Array = cv2.addWeighted(
            signal, sensor.white_level, signal, 0, sensor.black_level, dtype=cv2.CV_8U
        )
        return recorded
