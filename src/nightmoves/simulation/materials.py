"""A bank of procedural textures, and random materials that index it."""

from functools import cache

import cv2
import numpy as np

from nightmoves.core.arrays import Array, FloatArray
from nightmoves.light.sensor import sample_log_uniform
from nightmoves.simulation.geometry import Material

TEXTURE_SIZE = 128
"""Side length of a tile in texels. The shader requires a power of two."""
MIP_LEVEL_COUNT = 6
_NOISE_TEXTURE_COUNT = 8
_PATTERN_TEXTURE_COUNT = 20
_BLOTCH_TEXTURE_INDEX = _NOISE_TEXTURE_COUNT + 3
"""The first pattern of thresholded noise, used for foliage and patched fur."""

# (low, high) ranges, sampled log-uniformly.
CLOTH_BRIGHTNESS = (0.015, 0.9)
CLOTH_TILE_METRES = (0.4, 1.6)
CLOTH_CONTRAST = (0.03, 0.6)
WALL_BRIGHTNESS = (0.04, 0.8)
WALL_TILE_METRES = (1.2, 9.0)
WALL_CONTRAST = (0.04, 0.9)


def sample_cloth(rng: np.random.Generator) -> Material:
    patterned = rng.random() < 0.25
    return _sample_material(
        rng, CLOTH_BRIGHTNESS, CLOTH_TILE_METRES, CLOTH_CONTRAST, patterned, tint_std=0.45
    )


def sample_masonry(rng: np.random.Generator) -> Material:
    patterned = rng.random() < 0.55
    return _sample_material(
        rng, WALL_BRIGHTNESS, WALL_TILE_METRES, WALL_CONTRAST, patterned, tint_std=0.2
    )


def sample_skin(rng: np.random.Generator) -> Material:
    reflectance = rng.uniform(0.12, 0.65)
    return Material(
        (reflectance, 0.68 * reflectance, 0.5 * reflectance),
        int(rng.integers(_NOISE_TEXTURE_COUNT)),
        0.5,
        0.25,
    )


def sample_hair(rng: np.random.Generator) -> Material:
    reflectance = sample_log_uniform(rng, 0.008, 0.12)
    return Material((reflectance, 0.8 * reflectance, 0.6 * reflectance), 0, 0.4, 0.3)


def make_paint(red: float, green: float, blue: float) -> Material:
    return Material((red, green, blue), 0, 2.0, 0.08)


def sample_fur(rng: np.random.Generator) -> Material:
    reflectance = sample_log_uniform(rng, 0.02, 0.8)
    warmth = rng.uniform(0, 0.6)
    colour = (reflectance, reflectance * (1 - 0.6 * warmth), reflectance * (1 - warmth))
    patched = rng.random() < 0.3
    return Material(colour, _BLOTCH_TEXTURE_INDEX if patched else 0, 0.9, 0.9 if patched else 0.35)


def sample_foliage(rng: np.random.Generator) -> Material:
    reflectance = sample_log_uniform(rng, 0.06, 0.5)
    return Material(
        (reflectance * rng.uniform(0.3, 0.9), reflectance, reflectance * 0.3),
        _BLOTCH_TEXTURE_INDEX,
        0.5,
        0.9,
    )


def sample_lamp(rng: np.random.Generator) -> Material:
    intensity = sample_log_uniform(rng, 1.0, 12.0)
    return Material(
        (intensity, intensity * 0.9, intensity * rng.uniform(0.5, 1)),
        _NOISE_TEXTURE_COUNT,
        3.0,
        0.3,
    )


def _sample_material(
    rng: np.random.Generator,
    brightness: tuple[float, float],
    tile_metres: tuple[float, float],
    contrast: tuple[float, float],
    patterned: bool,
    tint_std: float,
) -> Material:
    colour = sample_log_uniform(rng, *brightness) * np.exp(rng.normal(0, tint_std, 3))
    red, green, blue = np.minimum(colour, 1).tolist()
    texture = (
        _NOISE_TEXTURE_COUNT + rng.integers(_PATTERN_TEXTURE_COUNT)
        if patterned
        else rng.integers(_NOISE_TEXTURE_COUNT)
    )
    return Material(
        (red, green, blue),
        int(texture),
        sample_log_uniform(rng, *tile_metres),
        sample_log_uniform(rng, *contrast),
    )


@cache
def get_texture_bank() -> FloatArray:
    """Return tiles of shape (textures, MIP_LEVEL_COUNT, TEXTURE_SIZE + 1, TEXTURE_SIZE + 1).

    Tiles have a standard deviation near 1, and wrap by one row and column for bilinear sampling.
    The blur's sigma doubles with each mip level.
    """
    rng = np.random.default_rng(0)
    frequency = np.hypot(*np.meshgrid(*[np.fft.fftfreq(TEXTURE_SIZE)] * 2))

    def make_noise(spectral_exponent: float) -> FloatArray:
        spectrum = np.fft.fft2(rng.standard_normal(frequency.shape))
        tile = np.fft.ifft2(
            spectrum / np.maximum(frequency, 1 / TEXTURE_SIZE) ** spectral_exponent
        ).real
        return (tile - tile.mean()) / tile.std()

    def make_pattern(pattern_index: int) -> Array:
        y, x = np.mgrid[:TEXTURE_SIZE, :TEXTURE_SIZE] / TEXTURE_SIZE
        column_count = rng.choice([4, 8, 16, 24, 32])
        row_count = rng.choice([2, 4, 8])
        panels = rng.standard_normal((row_count, column_count))
        return (
            np.sin(2 * np.pi * column_count * x) * 1.4,  # corrugated sheet
            np.where((x * column_count % 1 < 0.15) | (y * row_count % 1 < 0.1), -2.0, 0.5),  # tiles
            cv2.resize(panels, (TEXTURE_SIZE, TEXTURE_SIZE), interpolation=cv2.INTER_NEAREST),
            np.sign(make_noise(1.8) - 0.4),  # blotches
        )[pattern_index]

    tiles = [
        make_noise(spectral_exponent)
        for spectral_exponent in np.linspace(0.9, 1.8, _NOISE_TEXTURE_COUNT)
    ]
    tiles += [
        0.9 * make_pattern(index % 4) + noise_weight * make_noise(1.4)
        for index, noise_weight in enumerate(np.linspace(0.04, 0.5, _PATTERN_TEXTURE_COUNT))
    ]
    sigmas = 0.5 * 2.0 ** np.arange(MIP_LEVEL_COUNT)
    transfer_functions = np.exp(-2 * (np.pi * sigmas[:, None, None] * frequency) ** 2)
    bank = np.fft.ifft2(np.fft.fft2(tiles)[:, None] * transfer_functions).real
    return np.pad(bank, [(0, 0), (0, 0), (0, 1), (0, 1)], mode="wrap").astype(np.float32)
