"""Histograms of red, green, blue and luma, and the statistics derived from them."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from nightmoves.core.arrays import Array, FloatArray, UInt8Array

CHANNELS = ("R", "G", "B", "Y")
_BIN_VALUES = np.arange(256) / 255
_MAX_EXACT_COUNT = 2**24
"""The largest count that is exact in float32, which `cv2.calcHist` returns."""


@dataclass
class Histograms:
    """Accumulated histograms. Statistics use a scale of 0 to 1, as in the ARID paper."""

    counts: Array = field(default_factory=lambda: np.zeros((len(CHANNELS), 256), np.int64))
    frames: int = 0
    contrast_total: float = 0.0

    @classmethod
    def from_image(cls, rgb: UInt8Array) -> Histograms:
        counts = np.zeros((len(CHANNELS), 256), np.int64)
        for chunk in np.array_split(rgb, rgb.size // 3 // _MAX_EXACT_COUNT + 1):
            planes = [chunk, cv2.cvtColor(chunk, cv2.COLOR_RGB2GRAY)]
            for channel, row in enumerate(counts):
                row += cv2.calcHist(planes, [channel], None, [256], [0, 256]).ravel().astype(int)
        histograms = cls(counts, 1)
        histograms.contrast_total = float(histograms.deviation[-1])
        return histograms

    def add_histograms(self, other: Histograms) -> None:
        self.counts += other.counts
        self.frames += other.frames
        self.contrast_total += other.contrast_total

    @property
    def frequencies(self) -> FloatArray:
        """(4, 256) relative frequencies, with each row summing to 1."""
        return self.counts / self.counts.sum(1, keepdims=True)

    @property
    def mean(self) -> FloatArray:
        return self.frequencies @ _BIN_VALUES

    @property
    def deviation(self) -> FloatArray:
        """The standard deviation of each channel over all pixels of all frames."""
        return np.sqrt((self.frequencies * (_BIN_VALUES - self.mean[:, None]) ** 2).sum(1))

    @property
    def contrast(self) -> float:
        """The standard deviation of luma within a frame, averaged over the frames."""
        return self.contrast_total / self.frames
