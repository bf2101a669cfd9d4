"""Class activation maps, aligned with a clip's timestamps and frame coordinates."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice

import cv2
import numpy as np

from nightmoves.core.arrays import Array, FloatArray
from nightmoves.core.geometry import Box, Region, Size
from nightmoves.core.storage import StrPath
from nightmoves.inference.model import Model
from nightmoves.inference.prediction import Prediction
from nightmoves.inference.stream_attribution import StreamAttribution, compute_stream_attribution
from nightmoves.light.enhancers import enhance_frames
from nightmoves.models.windows import Window
from nightmoves.video.reader import VideoReader

_MAX_BUFFERED_WINDOWS = 3  # a clip with this many windows or more is decoded twice, to bound memory
_MIN_VALUE_RANGE = 1e-6  # avoids dividing by zero for constant maps


@dataclass(frozen=True)
class ActivationMap:
    values: FloatArray
    """(rows, columns)"""
    region: Region
    """The part of the frame that `values` covers."""
    input_region: Region
    """The part of the frame that was the network's input. The heatmap is zero outside it."""

    def render_heatmap(self, size: Size) -> Array:
        """Return a (height, width) heatmap from 0 to 1 for a frame of `size`."""
        left, top, width, height = np.multiply(self.region, size * 2)
        scale_x, scale_y = width / self.values.shape[1], height / self.values.shape[0]
        matrix = np.array(
            [[scale_x, 0, left + scale_x / 2 - 0.5], [0, scale_y, top + scale_y / 2 - 0.5]]
        )
        heatmap = cv2.warpAffine(
            self.values, matrix, size, None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE
        )
        mask = np.zeros_like(heatmap)
        Box(*np.multiply(self.input_region, size * 2).round().astype(int)).crop_image(mask)[:] = 1
        return np.clip(heatmap, 0, 1) * mask


@dataclass(frozen=True)
class ClipActivations:
    prediction: Prediction
    label: str
    """The class of the maps: the requested label, or else the predicted one."""
    times: FloatArray
    """Ascending, in seconds."""
    maps: list[ActivationMap]
    """One for each time, normalized to 0..1 over the whole clip."""
    span: tuple[float, float]
    """The times of the first and the last input frame, in seconds."""
    streams: Sequence[StreamAttribution] = ()
    """One for each window, if the model has a pose stream."""
    stream_labels: dict[str, str] = field(default_factory=dict)
    """The label that the `flow` stream and the `pose` stream each predict alone."""

    @property
    def summary(self) -> str:
        text = f"{self.label} {self.prediction.scores[self.label]:.0%}"
        if self.prediction.label != self.label:
            text += f" (answer: {self.prediction.label})"
        return text

    def interpolate_heatmap(self, time: float, size: Size) -> Array:
        """Return the (height, width) heatmap at `time`, linearly interpolated between maps."""
        position = float(np.interp(time, self.times, np.arange(len(self.times))))
        before = self.maps[math.floor(position)].render_heatmap(size)
        after = self.maps[math.ceil(position)].render_heatmap(size)
        return before + (after - before) * (position % 1)


def compute_activations(
    model: Model, video: StrPath, enhancer: str | None = None, label: str | None = None
) -> ClipActivations:
    """Compute the maps of `label`, or of the prediction. `enhancer` precedes the model's own."""
    warning, has_known_rate = None, True

    def read_windows() -> Iterator[Window]:
        nonlocal warning, has_known_rate
        with VideoReader(video, needed_fps=None if enhancer else model.required_fps) as reader:
            yield from model.extract_windows(enhance_frames(reader, enhancer))
        warning, has_known_rate = reader.warning, reader.has_known_rate

    windows = read_windows()
    buffered_windows = list(islice(windows, _MAX_BUFFERED_WINDOWS))
    scores = model.score_windows(chain(buffered_windows, windows))
    prediction = model.build_prediction(scores, model.labels)
    prediction = replace(
        prediction, video=str(video), sure=prediction.sure and has_known_rate, warning=warning
    )
    label = label or prediction.label
    maps_by_time: dict[float, ActivationMap] = {}
    attributions = []
    span = (math.inf, 0.0)
    is_buffered = len(buffered_windows) < _MAX_BUFFERED_WINDOWS
    for window in buffered_windows if is_buffered else read_windows():
        span = min(span[0], float(window.times[0])), max(span[1], float(window.times[-1]))
        for time, window_map in _compute_window_maps(model, window, label):
            # Where windows overlap, keep the map with the highest peak.
            previous_map = maps_by_time.get(time)
            if not previous_map or window_map.values.max() > previous_map.values.max():
                maps_by_time[time] = window_map
        if attribution := compute_stream_attribution(model, window, label):
            attributions.append(attribution)
    times = sorted(maps_by_time)
    maps = _normalize_maps([maps_by_time[time] for time in times])
    stream_labels = _get_stream_labels(attributions, model.labels)
    return ClipActivations(
        prediction, label, np.array(times), maps, span, attributions, stream_labels
    )


def _compute_window_maps(
    model: Model, window: Window, label: str
) -> Iterator[tuple[float, ActivationMap]]:
    """Yield (time, map), with times rounded to 0.1 s so that overlapping windows share them."""
    volume = model.compute_cam(window, label).astype(np.float32)
    region = model.family.get_cam_region(window, volume)
    positions = (np.arange(len(volume)) + 0.5) * len(window.times) / len(volume) - 0.5
    times = np.interp(positions, np.arange(len(window.times)), window.times)
    for time, values in zip(times.round(1).tolist(), volume, strict=True):
        yield time, ActivationMap(values, region, window.region)


def _normalize_maps(maps: list[ActivationMap]) -> list[ActivationMap]:
    low = min(activation_map.values.min() for activation_map in maps)
    high = max(low + _MIN_VALUE_RANGE, *(activation_map.values.max() for activation_map in maps))
    return [
        replace(activation_map, values=(activation_map.values - low) / (high - low))
        for activation_map in maps
    ]


def _get_stream_labels(
    attributions: list[StreamAttribution], labels: Sequence[str]
) -> dict[str, str]:
    probabilities = {
        "flow": [attribution.flow_probabilities for attribution in attributions],
        "pose": [
            attribution.pose_probabilities
            for attribution in attributions
            if attribution.pose_probabilities is not None
        ],
    }
    return {
        name: labels[int(np.sum(rows, 0).argmax())] for name, rows in probabilities.items() if rows
    }
