"""A model of the empty scene, which distinguishes someone lying still from someone who left."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from nightmoves.core.arrays import Array, FloatArray
from nightmoves.core.geometry import Box, Size
from nightmoves.tracking.gate import Changes
from nightmoves.tracking.normalization import LUMA_OFFSET
from nightmoves.video.frames import resize_image

_SAMPLE_STRIDE = 4  # in cells; relighting is measured on such a subsample


@dataclass(frozen=True)
class BackgroundConfig:
    update_interval_seconds: float = 1.0
    """The interval at which a frame is blended into the background."""
    update_weight: float = 0.15
    """That frame's weight."""
    min_difference_ratio: float = 1.5
    """A region matches a patch if it differs this many times more from the background."""
    noise_margin: float = 0.3
    """The additional difference that a match needs, in multiples of the gate's noise."""
    contrast_margin: float = 0.05
    """A further margin, as a fraction of the brightness. It keeps a faint shadow from matching."""
    max_exposure_gain: float = 1.5
    """A uniform change of brightness by up to this factor is no relighting."""
    relighting_fraction: float = 0.2
    """A cell is relit if it differs by this fraction of its level, and by more than the noise."""
    min_relit_fraction: float = 0.35
    """If this fraction of the cells outside people is relit, the background is replaced."""
    settling_seconds: float = 0.6
    """For this long after that, changes may be due to the light."""


DEFAULT_BACKGROUND_CONFIG = BackgroundConfig()


@dataclass(frozen=True)
class Patch:
    """The contents of a person's box at their last detection."""

    box: Box
    pixels: FloatArray
    is_recognized: bool = False
    """Whether a network saw a person in these pixels."""


class BackgroundModel:
    """A running mean of the gate's images, outside people and changes.

    It starts anew when the light switches or the camera pans. The cells behind whoever is in view
    at such a start are *unknown* until they are uncovered.
    """

    def __init__(
        self,
        size: Size,
        time: float,
        changes: Changes,
        config: BackgroundConfig = DEFAULT_BACKGROUND_CONFIG,
    ) -> None:
        self._size, self._config = size, config
        self._time, self._image, self._noise = time, changes.image, changes.noise
        self._reset_time = self._update_time = time
        self._reset_mean(np.ones(changes.image.shape, bool))

    @property
    def is_settling(self) -> bool:
        """Whether the background has just been replaced."""
        return self._time - self._reset_time < self._config.settling_seconds

    def update(self, time: float, changes: Changes, people: Sequence[Box]) -> bool:
        """Return whether the background was replaced, which invalidates all patches."""
        config = self._config
        self._time, self._image, self._noise = time, changes.image, changes.noise
        is_empty = self._create_mask_outside(people)
        if is_replaced := changes.pan is not None or self._is_relit(is_empty):
            self._reset_mean(is_empty)
        elif self.is_settling:
            self._is_known &= self._create_mask_outside(changes.boxes)
        elif time - self._update_time >= config.update_interval_seconds:
            self._update_time = time
            is_empty &= self._create_mask_outside(changes.boxes)
            np.copyto(self._mean, self._image, where=is_empty & ~self._is_known)
            self._is_known |= is_empty
            mask = is_empty.view(np.uint8)
            cv2.accumulateWeighted(self._image, self._mean, config.update_weight, mask)
        return is_replaced

    def extract_patch(self, box: Box, *, is_recognized: bool) -> Patch:
        """A recognised person who resembles the background is a part of it, so it is unknown."""
        pixels = self._crop_grid(self._image, box).copy()
        difference = _compute_difference(pixels, self._crop_grid(self._mean, box))
        if is_recognized and difference < self._config.noise_margin * self._noise:
            self._crop_grid(self._is_known, box)[:] = False
        return Patch(box, pixels, is_recognized)

    def estimate_empty_pixels(self, patch: Patch) -> FloatArray:
        """Return the background within the patch's box.

        Where it is unknown, it is taken to be featureless behind a recognised person, and to be
        the patch itself otherwise. So a wall that someone has uncovered never passes for them.
        """
        guess = patch.pixels.mean() if patch.is_recognized else patch.pixels
        is_known = self._crop_grid(self._is_known, patch.box)
        return np.where(is_known, self._crop_grid(self._mean, patch.box), guess)

    def restore_patch(self, box: Box, with_person: FloatArray, without_person: FloatArray) -> Patch:
        """Restore the background behind a person in the first image, relit to match that image."""
        region = self._crop_grid(self._mean, box)
        size = region.shape[1], region.shape[0]
        gain = (region.mean() + LUMA_OFFSET) / (with_person.mean() + LUMA_OFFSET)
        region[:] = gain * (resize_image(without_person, size) + LUMA_OFFSET) - LUMA_OFFSET
        return Patch(box, resize_image(with_person, size), is_recognized=True)

    def matches_patch(self, patch: Patch) -> bool:
        """Whether the patch's box is now much closer to the patch than to the background."""
        return self._is_closer(patch.box, patch.pixels, self.estimate_empty_pixels(patch))

    def is_vacated(self, patch: Patch) -> bool:
        """Whether the patch's box is now much closer to the known background than to the patch."""
        empty_pixels = self.estimate_empty_pixels(replace(patch, is_recognized=False))
        return self._is_closer(patch.box, empty_pixels, patch.pixels)

    def _is_closer(self, box: Box, near: FloatArray, far: FloatArray) -> bool:
        config, pixels = self._config, self._crop_grid(self._image, box)
        margin = config.noise_margin * self._noise + config.contrast_margin * float(pixels.mean())
        near_difference = config.min_difference_ratio * _compute_difference(pixels, near)
        return _compute_difference(pixels, far) > near_difference + margin

    def _reset_mean(self, is_known: Array) -> None:
        self._mean, self._is_known = self._image.copy(), is_known
        self._reset_time = self._update_time = self._time

    def _is_relit(self, is_empty: Array) -> bool:
        config, sample = self._config, np.s_[::_SAMPLE_STRIDE, ::_SAMPLE_STRIDE]
        image, mean = self._image[sample] + LUMA_OFFSET, self._mean[sample] + LUMA_OFFSET
        gain = np.median(image / np.maximum(mean, 1))
        mean *= np.clip(gain, 1 / config.max_exposure_gain, config.max_exposure_gain)
        threshold = np.maximum(config.relighting_fraction * np.minimum(image, mean), self._noise)
        is_relit = (np.abs(image - mean) > threshold) & is_empty[sample]
        return bool(is_relit.sum() > config.min_relit_fraction * is_empty[sample].sum())

    def _create_mask_outside(self, boxes: Sequence[Box]) -> Array:
        mask = np.ones(self._image.shape, bool)
        for box in boxes:
            self._crop_grid(mask, box)[:] = False
        return mask

    def _crop_grid(self, image: Array, box: Box) -> Array:
        """A view of `box`, which is in frame pixels, in an `image` of the gate's size."""
        grid_size = image.shape[1], image.shape[0]
        xyxy = np.multiply(box.xyxy, grid_size * 2) / (self._size * 2)
        return Box.from_clipped_xyxy(xyxy, grid_size).crop_image(image)


def _compute_difference(first: FloatArray, second: FloatArray) -> float:
    """The mean absolute difference in grey levels, after matching the brightness."""
    gain = (first.mean() + LUMA_OFFSET) / (second.mean() + LUMA_OFFSET)
    return float(np.abs(first + LUMA_OFFSET - gain * (second + LUMA_OFFSET)).mean())
