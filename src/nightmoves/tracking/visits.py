"""Visits, the tracks that are reported: people who have moved or lie, and blobs that travelled."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.core.geometry import Box, Size
from nightmoves.tracking.blobs import ActivityWindow, BlobConfig, BlobTracker
from nightmoves.tracking.gate import Changes
from nightmoves.tracking.posture import Posture
from nightmoves.tracking.tracker import Tracklet

TrackKind = Literal["person", "motion"]


@dataclass(frozen=True)
class VisitConfig:
    """Distances are in lengths of a box's longer side, and speeds in lengths per second."""

    max_change_gap: float = 0.5
    """A change that is closer to a person is their limb, load or shadow."""
    recent_box_seconds: float = 1.5
    """Where a visitor was this recently, shadows and compression artifacts are still settling."""
    min_displacement: float = 0.5
    """A person whose box has shifted further has moved."""
    occluder_gap: float = 0.1
    """While another track is closer than this, changes in a person's box are not their own."""
    min_occluded_age_seconds: float = 1.2
    """A blob counts as such a track only once the person's tracklet is this old."""
    max_standing_speed: float = 0.15
    """A slower person is standing."""
    min_passing_speed: float = 0.3
    """A faster visitor explains the changes in the box of someone who is standing."""
    min_lying_seconds: float = 2.0
    """A person who has lain for this long is a visit even without having moved."""
    blobs: BlobConfig = field(default_factory=BlobConfig)


DEFAULT_VISIT_CONFIG = VisitConfig()


@dataclass(frozen=True)
class Track:
    """The state of one track in one frame."""

    key: object
    """Identifies it, also before it has a `track_id`."""
    track_id: int | None
    """Assigned when it becomes a visit. An object that has never moved has none."""
    kind: TrackKind
    box: Box
    score: float
    """The confidence that it is a person, or for `motion` that it has travelled."""
    is_moving: bool
    is_observed: bool
    """False while its box is only the motion model's prediction."""
    posture: Posture | None = None
    """None for `motion`."""
    posture_start_time: float = 0.0
    is_recognized: bool = False
    """Whether a network saw a person in it when the detector last ran."""


@dataclass(frozen=True)
class Visitor:
    """A person who is in view now."""

    track_id: int
    box: Box
    posture: Posture
    posture_start_time: float
    """When the posture began, or else when the person was first seen."""
    keypoints: FloatArray | None
    """The latest (17, 3) in the frame's pixels. None until they are seen again after an outage."""


@dataclass(eq=False)
class _PersonState:
    first_box: Box
    first_time: float
    activity: ActivityWindow
    has_moved: bool = False
    track_id: int | None = None
    score: float = 0.0
    is_verified: bool = True
    """False from its restoration after an outage until it is seen again."""


class VisitTracker:
    def __init__(
        self, size: Size, track_ids: Iterator[int], config: VisitConfig = DEFAULT_VISIT_CONFIG
    ) -> None:
        self._track_ids, self._config = track_ids, config
        self._blob_tracker = BlobTracker(size, config.blobs)
        self._states: dict[Tracklet, _PersonState] = {}
        self._recent_boxes: list[tuple[float, Box]] = []

    @property
    def unverified_track_ids(self) -> set[int]:
        return {s.track_id for s in self._states.values() if s.track_id and not s.is_verified}

    def iter_visitors(self) -> Iterator[tuple[Tracklet, int, float]]:
        """Yield the tracklet, track ID and score of each person who is a visit."""
        for tracklet, state in self._states.items():
            if state.track_id:
                yield tracklet, state.track_id, state.score

    def restore_visit(self, time: float, tracklet: Tracklet, track_id: int) -> None:
        """Continue a visit from before an outage. `update` omits it until it is seen again."""
        self._states[tracklet] = _PersonState(
            tracklet.patch.box,
            time,
            ActivityWindow(self._config.blobs),
            has_moved=True,
            track_id=track_id,
            score=tracklet.confidence,
            is_verified=False,
        )

    def update(
        self, time: float, step: float, people: dict[Tracklet, Box], changes: Changes
    ) -> list[Track]:
        """`step` is the frame interval, and `people` holds each tracklet's box at `time`."""
        config = self._config
        self._states = {
            tracklet: self._states.get(tracklet)
            or _PersonState(box, time, ActivityWindow(config.blobs))
            for tracklet, box in people.items()
        }
        visitors = {t: box for t, box in people.items() if self._states[t].track_id}
        self._recent_boxes = [
            *(entry for entry in self._recent_boxes if time - entry[0] < config.recent_box_seconds),
            *((time, box) for box in visitors.values()),
        ]
        unexplained = [
            change
            for change in changes.boxes
            if changes.pan is None
            and not any(self._is_explained_by(change, box) for _, box in self._recent_boxes)
        ]
        self._blob_tracker.update(time, step, unexplained)
        tracks = []
        for tracklet, box in people.items():
            state = self._states[tracklet]
            has_changes = self._has_own_changes(tracklet, box, visitors, changes.boxes)
            is_moving = has_changes or tracklet.is_travelling
            if is_moving and not state.has_moved:
                state.has_moved = self._is_displaced(state, box) or (
                    has_changes and self._is_active(state, box, visitors.values(), time, step)
                )
            posture, start_time = (
                tracklet.posture_filter.posture,
                tracklet.posture_filter.start_time,
            )
            # Someone who lies and moves is a visit at once, in case they have just fallen.
            has_lain = posture == "lying" and (
                is_moving or time - start_time >= config.min_lying_seconds
            )
            if (state.has_moved or has_lain) and tracklet.is_confirmed and not state.track_id:
                state.track_id = self._merge_blobs(box) or next(self._track_ids)
            state.score = max(state.score, tracklet.confidence * tracklet.is_confirmed)
            is_observed = not tracklet.lost_seconds
            state.is_verified |= is_observed
            if state.is_verified:
                tracks.append(
                    Track(
                        state,
                        state.track_id,
                        "person",
                        box,
                        state.score,
                        is_moving,
                        is_observed,
                        posture,
                        start_time,
                        is_recognized=not tracklet.unrecognized_seconds,
                    )
                )
        for blob in self._blob_tracker.blobs:
            if blob.travel >= 1 and not blob.track_id:
                blob.track_id = next(self._track_ids)
            score, is_observed = 1 - 0.5**blob.travel, blob.last_time == time
            tracks.append(
                Track(blob, blob.track_id, "motion", blob.last_box, score, is_observed, is_observed)
            )
        return tracks

    def _has_own_changes(
        self, tracklet: Tracklet, box: Box, visitors: dict[Tracklet, Box], changes: Sequence[Box]
    ) -> bool:
        config, speed = self._config, tracklet.filter.speed
        is_being_passed = speed < config.max_standing_speed and any(
            other.filter.speed > config.min_passing_speed and other_box.compute_gap(box) < 0
            for other, other_box in visitors.items()
        )
        return not is_being_passed and any(change.compute_gap(box) < 0 for change in changes)

    def _is_displaced(self, state: _PersonState, box: Box) -> bool:
        """Whether two opposite edges have both shifted far from the first box."""
        shifts = np.subtract(box.xyxy, state.first_box.xyxy).reshape(2, 2)
        displacement = np.maximum(shifts.min(0), -shifts.max(0)).max()
        return bool(displacement > self._config.min_displacement * box.longer_side)

    def _is_active(
        self, state: _PersonState, box: Box, visitors: Iterable[Box], time: float, step: float
    ) -> bool:
        """Does not count changes from an occluder, as when a dog passes a coat stand."""
        config = self._config
        occluders = list(visitors)
        if time - state.first_time > config.min_occluded_age_seconds:
            occluders += [
                blob.get_recent_box()
                for blob in self._blob_tracker.blobs
                if not self._is_explained_by(blob.first_box, box)
            ]
        if not any(o.compute_gap(box) < config.occluder_gap * o.longer_side for o in occluders):
            state.activity.record_change(time, step)
        return state.activity.is_sustained

    def _merge_blobs(self, box: Box) -> int | None:
        """Removes the blobs of the person in `box`, and returns their track ID if they have one."""
        blobs = self._blob_tracker.blobs
        merged = [blob for blob in blobs if self._is_explained_by(blob.last_box, box)]
        self._blob_tracker.blobs = [blob for blob in blobs if blob not in merged]
        return next((blob.track_id for blob in merged if blob.track_id), None)

    def _is_explained_by(self, change: Box, person: Box) -> bool:
        return change.compute_gap(person) < self._config.max_change_gap * person.longer_side
