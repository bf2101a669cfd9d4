"""The keypoints of every person in every frame of a clip, as one array."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import make_interp_spline

from nightmoves.core.arrays import FloatArray
from nightmoves.core.geometry import Size
from nightmoves.inference.model import Model
from nightmoves.inference.windows import extract_clip_views
from nightmoves.tracking.people import iter_people
from nightmoves.tracking.pipeline import track_frames
from nightmoves.tracking.pose import KEYPOINT_COUNT
from nightmoves.video.reader import VideoReader
from nightmoves.video.source import VideoSource

_MAX_STEP_OFFSET_SECONDS = 0.1  # between a frame and the nearest motion step that has the actor

type _TrackKeypoints = dict[int, FloatArray]
"""The (17, 3) keypoints of one track, by frame index."""


@dataclass(frozen=True)
class ClipSkeletons:
    frame_size: Size
    keypoints: FloatArray
    """(people, frames, 17, 3): x and y in pixels, and a confidence. Zeros mark an absent person.

    The most confidently seen person is first, and `people` is at least 1.
    """


def extract_skeletons(source: VideoSource) -> ClipSkeletons:
    """Track all people. If the tracker confirms nobody, use the motion model's actor search."""
    tracks: defaultdict[int, _TrackKeypoints] = defaultdict(dict)
    times = []
    with VideoReader(source) as reader:
        frames = iter_people(track_frames(reader, always_detect=True), every_frame=True)
        for index, (tracked, people) in enumerate(frames):
            times.append(tracked.frame.time)
            for person in people:
                tracks[person.track][index] = np.array(person.keypoints, np.float32)
    frame_size = tracked.frame.size
    if tracks:
        return ClipSkeletons(frame_size, pack_tracks(list(tracks.values()), len(times)))
    return ClipSkeletons(frame_size, _search_actor(source, np.array(times), frame_size)[None])


def pack_tracks(tracks: list[_TrackKeypoints], frame_count: int) -> FloatArray:
    """Put each track, by descending total confidence, in the first slot that is free for it.

    A person whose track was lost and restarted thus stays in one slot. Skeleton models commonly
    read only the first one or two slots.
    """
    slots: list[_TrackKeypoints] = []
    for track in sorted(tracks, key=lambda track: -np.array([*track.values()])[..., 2].sum()):
        if slot := next((slot for slot in slots if slot.keys().isdisjoint(track)), None):
            slot.update(track)
        else:
            slots.append(dict(track))
    keypoints = np.zeros((len(slots), frame_count, KEYPOINT_COUNT, 3), np.float32)
    for slot_keypoints, slot in zip(keypoints, slots, strict=True):
        slot_keypoints[list(slot)] = list(slot.values())
    return keypoints


def _search_actor(source: VideoSource, times: FloatArray, frame_size: Size) -> FloatArray:
    """Return the (frames, 17, 3) keypoints of the actor, interpolated to `times`.

    Unlike the tracker, this search links weak detections over several seconds, so it also finds
    close-ups and very dark people.
    """
    config = Model.from_source("default").require_motion_config()
    with VideoReader(source) as reader:
        keypoints_by_time = {
            step.flow.time: step.keypoints[:KEYPOINT_COUNT]
            for steps, _ in extract_clip_views(reader, config)
            for step in steps
            if step.keypoints is not None and step.keypoints.any()
        }
    keypoints = np.zeros((len(times), KEYPOINT_COUNT, 3), np.float32)
    if len(keypoints_by_time) > 1:
        step_times = np.array(sorted(keypoints_by_time))
        spline = make_interp_spline(step_times, [keypoints_by_time[t] for t in step_times], k=1)
        first = np.searchsorted(step_times, times - _MAX_STEP_OFFSET_SECONDS)
        is_present = first < np.searchsorted(step_times, times + _MAX_STEP_OFFSET_SECONDS)
        keypoints[is_present] = spline(times[is_present].clip(step_times[0], step_times[-1]))
        keypoints[..., :2] *= frame_size[1]  # from frame heights to pixels
    return keypoints
