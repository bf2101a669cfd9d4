"""The level of a probe's maps while nothing moves, and the threshold above it."""

from collections import Counter, defaultdict, deque
from typing import Literal

import cv2
import numpy as np

from nightmoves.core.arrays import Array, FloatArray
from nightmoves.video.skipping.config import DEFAULT_SKIPPING_CONFIG, SkippingConfig

type MapKind = Literal["keyframes", "anchors", "far_bodies", "near_bodies"]


class NoiseFloor:
    """Per-cell statistics for each kind of maps (count, rows, columns), within `cell_mask`.

    A small dynamic background, such as a clock's digits, is ignored. It is learnt from keyframes
    only; otherwise a doorway that faint people cross between keyframes would be ignored too.
    """

    def __init__(self, cell_mask: Array, config: SkippingConfig = DEFAULT_SKIPPING_CONFIG) -> None:
        self._config = config
        self._thresholds = {
            "keyframes": config.keyframe_threshold,
            "anchors": config.anchor_threshold,
            "far_bodies": config.far_body_threshold,
            "near_bodies": config.near_body_threshold,
        }
        self._cell_mask = self._static_mask = cell_mask.astype(bool)
        self._largest_change, self._second_change = np.zeros((2, *cell_mask.shape), np.float32)
        self._means: dict[MapKind, FloatArray] = {}
        self._artifacts: dict[MapKind, FloatArray] = {}
        self._recent_peaks = defaultdict[MapKind, deque[Array]](
            lambda: deque(maxlen=config.artifact_window_gops)
        )
        self._update_counts = Counter[MapKind]()

    def compute_excess(self, kind: MapKind, maps: FloatArray) -> float:
        """Above 1 if something moved: clearly in one of `maps`, or faintly in several."""
        if self._update_counts[kind] < self._config.warmup_gops:
            return np.inf
        limits = self._thresholds[kind]
        thresholds = np.clip(
            limits.mean_multiple * self._means[kind], limits.minimum, limits.maximum
        )
        thresholds = np.maximum(thresholds, self._artifacts.get(kind, 0))
        peaks = np.sort((maps * (self._static_mask / thresholds)).max((1, 2)))
        return float(peaks[-1] + peaks[-self._config.peak_map_count :].mean()) / 2

    def update(self, kind: MapKind, maps: FloatArray) -> None:
        """`maps` are those of a GOP in which nothing was tracked."""
        config = self._config
        self._update_counts[kind] += 1
        blurred: Array = cv2.blur(maps.mean(0), config.mean_blur_cells)
        mean = self._means.setdefault(kind, blurred)
        mean += (blurred - mean) / min(self._update_counts[kind], config.mean_window_gops)
        if kind == "keyframes":
            self._update_dynamic_background(maps[0] * self._cell_mask)
        else:
            self._update_artifacts(kind, maps)

    def _update_artifacts(self, kind: MapKind, maps: FloatArray) -> None:
        """Probes have artifacts along strong edges. Unlike people, they recur in most GOPs."""
        config, peaks = self._config, self._recent_peaks[kind]
        peaks.append(cv2.dilate(maps.max(0), np.ones((3, 3), np.uint8)))
        if self._update_counts[kind] % config.artifact_update_gops == 0:
            lower_tercile = np.sort(np.stack(peaks), 0)[len(peaks) // 3]
            is_artifact = lower_tercile > np.quantile(
                lower_tercile, 1 - config.max_artifact_fraction
            )
            self._artifacts[kind] = config.artifact_multiple * lower_tercile * is_artifact

    def _update_dynamic_background(self, change: FloatArray) -> None:
        config = self._config
        largest = config.dynamic_decay * self._largest_change
        second = np.maximum(config.dynamic_decay * self._second_change, np.minimum(largest, change))
        self._largest_change, self._second_change = np.maximum(largest, change), second
        quantile = float(np.quantile(second, 1 - config.max_dynamic_fraction))
        is_dynamic = second > max(config.min_dynamic_change, quantile)
        margin = np.ones(config.dynamic_margin_cells[::-1], np.uint8)
        self._static_mask = self._cell_mask & (cv2.dilate(is_dynamic.view(np.uint8), margin) == 0)
