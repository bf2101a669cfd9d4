"""Locating the actor in a clip, for callers that need one prediction rather than events."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from nightmoves.core.geometry import Box
from nightmoves.core.runtime import CPU_PROVIDER, Provider
from nightmoves.tracking.pipeline import track_frames
from nightmoves.tracking.tubelets import TubeletBuilder, TubeletConfig
from nightmoves.video.frames import Frame

_WARMUP_SECONDS = 1  # lets the tracker confirm a person before a span starts


def iter_actor_views(
    frames: Iterable[Frame], config: TubeletConfig, provider: Provider = CPU_PROVIDER
) -> Iterator[tuple[list[Frame], Box, list[Box] | None]]:
    """The frames, crop and boxes of each view of a clip's action: at least one.

    The views are the tubelets of moving people. Until there is one, as in a close-up of hands,
    they are the whole frame, without boxes.
    """
    builder, has_actor, has_changes = TubeletBuilder(config, whole_frame_side=0), False, False
    buffer: list[Frame] = []
    for tracked in chain(track_frames(frames, (), provider), [None]):
        for tubelet in builder.push(tracked) if tracked else builder.finish():
            if tubelet.kind == "person" and tubelet.is_moving:
                has_actor = True
                yield tubelet.frames, tubelet.crop, tubelet.boxes
        if has_actor or tracked is None:
            continue
        if buffer and tracked.frame.time - buffer[0].time > config.longest_seconds:
            if has_changes and not any(t.kind == "person" and t.track_id for t in tracked.tracks):
                yield buffer, Box(0, 0, *buffer[0].size), None
            buffer, has_changes = buffer[len(buffer) // 2 :], False
        buffer.append(tracked.frame.copy_for_buffering())
        has_changes |= tracked.has_changes
    if not has_actor:
        yield buffer, Box(0, 0, *buffer[0].size), None


def find_actor_boxes(
    frames: Iterable[Frame], spans: Sequence[tuple[float, float]]
) -> list[Box | None]:
    """For each span (start, end) in seconds, the box around the person who moves most in it."""
    boxes_by_span: list[dict[object, Box]] = [{} for _ in spans]
    motion_by_span = [Counter[object]() for _ in spans]
    selected_frames = (
        frame
        for frame in frames
        if any(start - _WARMUP_SECONDS <= frame.time <= end for start, end in spans)
    )
    for tracked in track_frames(selected_frames):
        actors = [t for t in tracked.tracks if t.kind == "person" and t.is_moving and t.score]
        for (start, end), boxes, motion in zip(spans, boxes_by_span, motion_by_span, strict=True):
            for track in actors if start <= tracked.frame.time <= end else ():
                boxes[track.key] = Box.from_union([track.box, boxes.get(track.key, track.box)])
                motion[track.key] += track.box.longer_side
    return [
        boxes[max(motion, key=motion.__getitem__)] if motion else None
        for boxes, motion in zip(boxes_by_span, motion_by_span, strict=True)
    ]
