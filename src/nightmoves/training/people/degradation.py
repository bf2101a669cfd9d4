"""Photometric augmentation: tone curves, blur, low-light sensor noise and compression."""

import math

import cv2
import numpy as np

from nightmoves.core.arrays import Array, FloatArray, UInt8Array
from nightmoves.light.sensor import Sensor, SensorSimulator, sample_log_uniform, to_linear
from nightmoves.video.codec import compress_frames

_LEVELS = np.linspace(0, 1, 256)


def degrade_image(image: UInt8Array, rng: np.random.Generator) -> UInt8Array:
    """Apply random degradations to a greyscale `image` whose sides are even."""
    image = _apply_random_tone_curve(image, rng)
    if rng.random() < 0.15:
        image = _apply_random_blur(image, rng)
    if rng.random() < 0.55:
        image = SensorSimulator(Sensor.from_rng(rng), rng).simulate_frame(
            _apply_uneven_illumination(to_linear(image), rng)
        )
    return _apply_random_codec(image, rng) if rng.random() < 0.3 else image


def _apply_random_tone_curve(image: UInt8Array, rng: np.random.Generator) -> UInt8Array:
    """Apply a random curve, sometimes non-monotonic because infrared can invert clothing tones."""
    curve = _LEVELS ** sample_log_uniform(rng, 0.6, 1.7)
    if rng.random() < 0.1:
        knots = rng.permutation(4) + rng.uniform(0, 0.8, 4)
        curve = np.interp(curve, np.linspace(0, 1, 4), knots / 3.8)
    elif rng.random() < 0.35:  # haze and clipped highlights
        curve = rng.uniform(-0.05, 0.3) + curve * rng.uniform(0.5, 1.25)
    result: Array = cv2.LUT(image, (255 * curve.clip(0, 1)).round().astype(np.uint8))
    return result


def _apply_random_blur(image: UInt8Array, rng: np.random.Generator) -> Array:
    if rng.random() < 0.5:
        return cv2.GaussianBlur(image, (7, 7), rng.uniform(0.5, 1.2))
    blur_length = int(rng.choice([3, 5, 7]))
    return cv2.blur(image, (blur_length, 1) if rng.random() < 0.7 else (1, blur_length))


def _apply_uneven_illumination(radiance: FloatArray, rng: np.random.Generator) -> FloatArray:
    height, width = radiance.shape
    if rng.random() < 0.6:
        gains = np.exp(rng.normal(0, rng.uniform(0.2, 1.1), rng.integers(2, 6, 2)))
        radiance *= cv2.resize(gains.astype(np.float32), (width, height))
    if rng.random() < 0.15:
        radius = sample_log_uniform(rng, 0.01, 0.06) * max(width, height)
        horizontal_profile, vertical_profile = (
            np.exp(-np.minimum(((np.arange(side) - rng.uniform(0, side)) / radius) ** 2, 20))
            for side in (width, height)
        )
        lamp_intensity = sample_log_uniform(rng, 3, 1000)
        radiance += np.outer(
            (lamp_intensity * vertical_profile).astype(np.float32),
            horizontal_profile.astype(np.float32),
        )
    return radiance


def _apply_random_codec(image: UInt8Array, rng: np.random.Generator) -> UInt8Array:
    """Compress with a quantiser proportional to the contrast, so that dark images keep detail."""
    quantiser_step = float(image[::4, ::4].std()) * sample_log_uniform(rng, 0.12, 0.8) + 1
    if rng.random() < 0.6:
        return compress_frames(
            image[None], "libx264", min(round(7 + 6 * math.log2(quantiser_step)), 40)
        )[0]
    return compress_frames(image[None], "mpeg4", min(math.ceil(quantiser_step / 2), 20))[0]
