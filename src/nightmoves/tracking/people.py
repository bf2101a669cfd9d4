"""Every person in every sampled frame, moving or not, with box and keypoints."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from nightmoves.core.geometry import Box
from nightmoves.core.parallel import map_in_order
from nightmoves.core.runtime import CPU_PROVIDER, Provider
from nightmoves.tracking.pose import KEYPOINT_COUNT, PoseEstimator
from nightmoves.tracking.posture import Posture
from nightmoves.tracking.tubelets import TrackedFrame
from nightmoves.tracking.visits import Track

if TYPE_CHECKING:
    import supervision

_LOOKAHEAD_SECONDS = 1.0


@dataclass(frozen=True)
class TrackedPerson:
    track: int
    box: Box
    score: float
    keypoints: list[tuple[float, float, float]]
    """COCO's 17, each as x, y and confidence."""
    posture: Posture = "upright"


@dataclass(frozen=True)
class People:
    """The people in one frame."""

    video: str | None
    time: float
    people: list[TrackedPerson]

    # Quoted, because `inspect.signature` evaluates annotations, and the package is optional.
    def to_supervision(self) -> "supervision.Detections":  # noqa: UP037
        """Needs the `supervision` package. The keypoints are in `data["keypoints"]`."""
        import supervision

        keypoints = np.array([person.keypoints for person in self.people])
        return supervision.Detections(
            xyxy=np.array([person.box.xyxy for person in self.people], np.float32).reshape(-1, 4),
            confidence=np.array([person.score for person in self.people], np.float32),
            class_id=np.zeros(len(self.people), int),
            tracker_id=np.array([person.track for person in self.people], int),
            data={
                "class_name": np.full(len(self.people), "person"),
                "keypoints": keypoints.reshape(-1, KEYPOINT_COUNT, 3),
            },
        )


def iter_people(
    tracked_frames: Iterable[TrackedFrame],
    provider: Provider = CPU_PROVIDER,
    *,
    every_frame: bool = False,
    threads: int = 1,
) -> Iterator[tuple[TrackedFrame, list[TrackedPerson]]]:
    """The people in each frame on which the detector ran, or in `every_frame`.

    A frame is delayed by a second, to include the people who are confirmed or recovered by then.
    """
    add_keypoints = partial(_add_keypoints, PoseEstimator(provider=provider))
    items = _assign_track_ids(tracked_frames, every_frame=every_frame)
    return map_in_order(add_keypoints, items, workers=threads)


def _assign_track_ids(
    tracked_frames: Iterable[TrackedFrame], *, every_frame: bool
) -> Iterator[tuple[TrackedFrame, list[TrackedPerson]]]:
    """The people that it yields have no keypoints yet."""
    ids, new_ids = dict[object, int](), count(1)
    for tracked, window in _iter_with_lookahead(tracked_frames):
        if not (tracked.ran_detector or every_frame):
            continue
        scores = {t.key: t.score for frame in window for t in frame.tracks if t.is_observed}
        tracks = [t for t in tracked.tracks if t.kind == "person" and scores.get(t.key)]
        ids = {t.key: ids[t.key] for t in tracked.tracks if t.key in ids}
        ids |= {t.key: next(new_ids) for t in tracks if t.key not in ids}
        people = [
            TrackedPerson(ids[t.key], t.box, round(scores[t.key], 3), [], _find_posture(t, window))
            for t in tracks
        ]
        yield tracked, people


def _find_posture(track: Track, window: Sequence[TrackedFrame]) -> Posture:
    """The posture in the first frame of `window`. A change is known only some frames later."""
    postures = [
        later.posture
        for tracked in window
        for later in tracked.tracks
        if later.key is track.key and later.posture_start_time <= window[0].frame.time
    ]
    return postures[-1] or "upright"


def _iter_with_lookahead(
    tracked_frames: Iterable[TrackedFrame],
) -> Iterator[tuple[TrackedFrame, Sequence[TrackedFrame]]]:
    window: deque[TrackedFrame] = deque()
    for tracked in tracked_frames:
        window.append(replace(tracked, frame=tracked.frame.copy_for_buffering()))
        while tracked.frame.time - window[0].frame.time >= _LOOKAHEAD_SECONDS:
            yield window[0], window
            window.popleft()
    while window:
        yield window[0], window
        window.popleft()


def _add_keypoints(
    estimator: PoseEstimator, item: tuple[TrackedFrame, list[TrackedPerson]]
) -> tuple[TrackedFrame, list[TrackedPerson]]:
    tracked, people = item
    keypoints = estimator(tracked.frame, [person.box for person in people]).astype(float).round(2)
    return tracked, [
        replace(person, keypoints=[(x, y, confidence) for x, y, confidence in points])
        for person, points in zip(people, keypoints.tolist(), strict=True)
    ]
