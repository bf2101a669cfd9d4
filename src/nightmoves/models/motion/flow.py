"""Low-resolution optical flow at a fixed rate, from frames of any rate and size."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from msgspec import Struct, field

from nightmoves.core.arrays import Array, FloatArray, PositiveInt
from nightmoves.core.geometry import Box, Size
from nightmoves.light.tone import SlidingToneMapper, ToneConfig
from nightmoves.video.frames import Frame, get_tick_index, resize_image, sample_frames

FLOW_CHANNELS = 2


class FlowConfig(Struct, frozen=True):
    """`name=` gives a field's key in the card."""

    steps_per_second: PositiveInt = 15
    cell_count: PositiveInt = field(default=40 * 30, name="cells")
    """The approximate size of a flow field. The aspect ratio decides its rows and columns."""
    cell_pixels: PositiveInt = 3
    """The side of a cell in the images on which flow is estimated."""
    patch_pixels: PositiveInt = 8
    patch_stride: PositiveInt = 6
    descent_iterations: PositiveInt = 12
    refinement_iterations: int = 0
    """This value and the three above are parameters of OpenCV's DIS."""
    tone: ToneConfig = field(default_factory=ToneConfig)
    texture_threshold: float = field(default=1500.0, name="faint_texture")
    """The mean squared Sobel gradient at which flow along a direction is damped to a half."""
    static_camera_weight: float = field(default=0.3, name="vote_for_rest")
    """The weight with which a textureless cell counts as zero in the median camera motion."""
    min_side_cells: PositiveInt = field(default=8, name="fewest_cells")
    """The minimum number of rows and of columns."""
    max_gap_seconds: float = field(default=2.0, name="longest_step_seconds")
    """A gap between frames is filled with repeated fields for at most this long."""

    def compute_grid_size(self, frame_size: Size) -> Size:
        """The (columns, rows) of square cells for a frame of `frame_size`."""
        max_aspect = self.cell_count / self.min_side_cells**2
        aspect = min(max(frame_size[0] / frame_size[1], 1 / max_aspect), max_aspect)
        rows = round(math.sqrt(self.cell_count / aspect))
        return round(rows * aspect), rows


@dataclass(frozen=True)
class FlowStep:
    time: float
    values: FloatArray
    """(2, rows, columns): x and y displacement in cells a step, without the camera's motion."""
    is_measured: bool
    """False if it repeats the previous field because the frame rate is below the step rate."""


def compute_flow_steps(
    frames: Iterable[Frame], config: FlowConfig, crop: Box | None = None
) -> Iterator[FlowStep]:
    """Yield one field a step, for the whole frame or for `crop`, in constant memory."""
    rate = config.steps_per_second
    cell_pixels = config.cell_pixels
    max_repeats = round(config.max_gap_seconds * rate)
    tone = SlidingToneMapper(config.tone)
    estimator = _create_flow_estimator(config)
    previous_luma, previous_time = None, 0.0
    for frame in sample_frames(frames, rate):
        grid = config.compute_grid_size((crop.width, crop.height) if crop else frame.size)
        luma = frame.luma((grid[0] * cell_pixels, grid[1] * cell_pixels), crop)
        tone.update_statistics(luma)
        if previous_luma is not None:
            previous_image = tone.apply_curve(previous_luma)
            flow = estimator.calc(previous_image, tone.apply_curve(luma), None)  # type: ignore[call-overload]
            values: FloatArray = np.ascontiguousarray(resize_image(flow, grid).transpose(2, 0, 1))
            values = _remove_camera_motion(values / cell_pixels, previous_image, config)
            values /= (frame.time - previous_time) * rate
            first_step = get_tick_index(previous_time, rate) + 1
            for step in range(first_step, get_tick_index(frame.time, rate) + 1)[:max_repeats]:
                yield FlowStep(step / rate, values, is_measured=step == first_step)
        previous_luma, previous_time = luma, frame.time


def stack_flow_steps(steps: Iterable[FlowStep], config: FlowConfig) -> FloatArray:
    """(steps, 2, rows, columns). If `steps` is empty, the result is one field of zeros."""
    zeros = np.zeros((FLOW_CHANNELS, config.min_side_cells, config.min_side_cells), np.float32)
    return np.stack([step.values for step in steps] or [zeros])


def _remove_camera_motion(flow: FloatArray, image: Array, config: FlowConfig) -> FloatArray:
    """Subtract the median flow, and damp the flow that the texture of `image` cannot support.

    On a flat area or along an edge, DIS often copies the actor's motion. The structure tensor gives
    each cell's uncertainty by direction, and uncertain cells count less in the median.
    """
    threshold = config.texture_threshold
    dx, dy = (gradient.astype(np.float32) for gradient in cv2.spatialGradient(image))
    products = resize_image(cv2.merge([dx * dx, dx * dy, dy * dy]), flow.shape[:0:-1])
    xx, xy, yy = cv2.split(cv2.GaussianBlur(products, (3, 3), 0))
    xx, yy = xx + (threshold + 1), yy + (threshold + 1)
    uncertainty = np.array([[yy, -xy], [-xy, xx]]) * (threshold / (xx * yy - xy * xy))
    for axis, values in enumerate(flow):
        axis_uncertainty = uncertainty[axis, axis].ravel()
        values -= _compute_weighted_median(
            np.append(values, np.float32(0)),
            np.append(1 - axis_uncertainty, config.static_camera_weight * axis_uncertainty.sum()),
        )
    return flow - (uncertainty * flow).sum(1)


def _compute_weighted_median(values: FloatArray, weights: FloatArray) -> FloatArray:
    order = values.argsort()
    cumulative_weights = weights[order].cumsum()
    return values[order[cumulative_weights.searchsorted(cumulative_weights[-1] / 2)]]


def _create_flow_estimator(config: FlowConfig) -> cv2.DISOpticalFlow:
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    estimator.setFinestScale(0)
    estimator.setPatchSize(config.patch_pixels)
    estimator.setPatchStride(config.patch_stride)
    estimator.setGradientDescentIterations(config.descent_iterations)
    estimator.setVariationalRefinementIterations(config.refinement_iterations)
    return estimator
