"""From a clip's frames to a model's windows, in the same way for prediction and for training.

This is where a clip is tracked. A motion model receives a small frame whole, and a large frame as
one view for each tubelet.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from nightmoves.core.geometry import Box, Region
from nightmoves.core.parallel import map_in_order
from nightmoves.core.runtime import CPU_PROVIDER, Provider
from nightmoves.inference.actor_search import estimate_actor_keypoints
from nightmoves.light.enhancers import enhance_frames
from nightmoves.models.appearance.windows import extract_appearance_windows
from nightmoves.models.card import Card
from nightmoves.models.motion.config import MotionConfig
from nightmoves.models.motion.flow import FlowConfig, FlowStep, compute_flow_steps
from nightmoves.models.motion.windows import MotionStep, build_window, compute_track_steps
from nightmoves.models.windows import Window, iter_sliding_windows
from nightmoves.tracking.actors import iter_actor_views
from nightmoves.tracking.tubelets import MAX_WORKERS
from nightmoves.video.frames import Frame, sample_frames

_CHUNK_STEPS = 60
"""An untracked view is searched for its actor in chunks of this many flow steps."""
_TIME_TOLERANCE_SECONDS = 1e-3


def extract_windows(
    frames: Iterable[Frame], card: Card[Any], provider: Provider = CPU_PROVIDER, threads: int = 1
) -> Iterator[Window]:
    """Yield at least one window of `frames`, preprocessed as `card` specifies."""
    if isinstance(card.preprocessing, MotionConfig):
        frames = enhance_frames(frames, card.enhancer)
        return extract_motion_windows(frames, card.preprocessing, provider, threads)
    return extract_appearance_windows(frames, card.preprocessing, card.enhancer)


def extract_motion_windows(
    frames: Iterable[Frame],
    config: MotionConfig,
    provider: Provider = CPU_PROVIDER,
    threads: int = 1,
) -> Iterator[Window]:
    for view, region in extract_clip_views(frames, config, provider, threads):
        for _, steps in iter_sliding_windows(view, config.window_steps, config.hop_steps):
            yield build_window(steps, config, region)


def extract_clip_views(
    frames: Iterable[Frame],
    config: MotionConfig,
    provider: Provider = CPU_PROVIDER,
    threads: int = 1,
) -> Iterator[tuple[Iterable[MotionStep], Region]]:
    """Yield the steps of each view of a clip, with the region of the frame that the view shows."""
    workers = min(threads, MAX_WORKERS)
    frames = sample_frames(frames, config.flow.steps_per_second)
    first_frame = next(frames)
    frames = chain([first_frame], frames)
    if min(first_frame.size) <= config.whole_frame_side:
        yield _compute_untracked_steps(frames, config, provider, workers), Region()
        return

    def compute_view_steps(
        view: tuple[list[Frame], Box, list[Box] | None],
    ) -> tuple[list[MotionStep], Region]:
        view_frames, crop, boxes = view
        if not boxes:
            return list(_compute_untracked_steps(view_frames, config, provider, 1)), Region()
        steps = compute_track_steps(view_frames, crop, boxes, config, provider)
        return steps, Region.from_box(crop, first_frame.size)

    views = iter_actor_views(frames, config.tubelets, provider)
    yield from map_in_order(compute_view_steps, views, workers=workers)


def _compute_untracked_steps(
    frames: Iterable[Frame], config: MotionConfig, provider: Provider, workers: int
) -> Iterator[MotionStep]:
    if not (pose_config := config.pose):
        return (MotionStep(step, None) for step in compute_flow_steps(frames, config.flow))

    def add_keypoints(chunk: tuple[list[Frame], list[FlowStep]]) -> Iterable[MotionStep]:
        chunk_frames, flow_steps = chunk
        keypoints = estimate_actor_keypoints(chunk_frames, flow_steps, pose_config, provider)
        return map(MotionStep, flow_steps, keypoints, strict=True)

    chunks = _split_into_chunks(frames, config.flow)
    return chain.from_iterable(map_in_order(add_keypoints, chunks, workers=workers))


def _split_into_chunks(
    frames: Iterable[Frame], config: FlowConfig
) -> Iterator[tuple[list[Frame], list[FlowStep]]]:
    """Yield about `_CHUNK_STEPS` flow steps at a time, with the frames that they span."""
    buffer: list[Frame] = []

    def buffer_frame(frame: Frame) -> Frame:
        buffer.append(frame.copy_for_buffering())
        return frame

    flow_steps = compute_flow_steps(map(buffer_frame, frames), config)
    for _, steps in iter_sliding_windows(flow_steps, _CHUNK_STEPS, hop=_CHUNK_STEPS):
        if steps:
            end_time = steps[-1].time - _TIME_TOLERANCE_SECONDS
            end = bisect_left(buffer, end_time, key=lambda frame: frame.time)
            yield buffer[: end + 1], steps
            del buffer[: min(end, len(buffer) - 1)]
