"""One tracklet for each person, in the manner of ByteTrack (Zhang et al. 2022).

Strong detections are matched first, and may start tracklets. Weak ones can only continue a
tracklet, which carries it through darkness and partial occlusion.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import lap
import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.core.geometry import Box, Size, compute_box_iou
from nightmoves.tracking.background import BackgroundModel, Patch
from nightmoves.tracking.gate import Changes
from nightmoves.tracking.kalman import KalmanBoxFilter
from nightmoves.tracking.pose import Pose
from nightmoves.tracking.posture import PostureFilter
from nightmoves.tracking.search import Detections
from nightmoves.tracking.snapshot import TrackSnapshot
from nightmoves.tracking.tracker_config import DEFAULT_TRACKER_CONFIG, TrackerConfig

type PoseFunction = Callable[[Box], Pose]
"""Runs the pose network on a box in the current frame."""


@dataclass(eq=False)
class Tracklet:
    filter: KalmanBoxFilter
    patch: Patch
    confidence: float
    """The running mean of the detector's confidence, in which a miss counts as 0."""
    probation_updates: int
    """It cannot be confirmed within this many updates."""
    posture_filter: PostureFilter
    body_area: int = 0
    """Of its last strong detection, in pixels."""
    keypoints: FloatArray | None = None
    """The latest estimate."""
    update_count: int = 1
    is_confirmed: bool = False
    moving_fraction: float = 0.0
    """The running mean of whether its box holds a change."""
    wide_fraction: float = 0.0
    """The running mean of whether its box is wide."""
    pose_confidence: float = 0.0
    """The running mean of the pose network's confidence."""
    lost_seconds: float = 0.0
    """Since its last detection."""
    unrecognized_seconds: float = 0.0
    """Since the detector or the pose network last saw a person in it."""
    change_time: float = 0.0
    """When it last travelled, or the gate saw a change in its box."""
    is_disturbed: bool = True
    """Whether there has been such a change since the person was last known to be there."""
    is_travelling: bool = False
    """Whether its detections move, which they also do in darkness that blinds the gate."""
    has_fallen: bool = False
    """Whether the person has not risen since a fall, whatever their posture seems to be."""

    @property
    def is_down(self) -> bool:
        return self.has_fallen or (self.is_confirmed and self.posture_filter.posture == "lying")


type _Matches = dict[Tracklet, int]
"""The index of each tracklet's detection."""


class PersonTracker:
    def __init__(
        self,
        size: Size,
        background: BackgroundModel,
        config: TrackerConfig = DEFAULT_TRACKER_CONFIG,
    ) -> None:
        self.tracklets: list[Tracklet] = []
        self._size, self._background, self._config = size, background, config
        self._time = 0.0

    def predict_box(self, tracklet: Tracklet, time: float) -> Box:
        """Its expected box at `time`, which is shortly after the last update."""
        seconds = min(time - self._time, self._config.recent_seconds)
        return self._clip_box(tracklet.filter.extrapolate(seconds))

    def observe_frame(self, time: float, changes: Changes) -> None:
        """Call it for every frame, before `update`. It also keeps the background up to date."""
        people = [
            Box.from_union([tracklet.patch.box, self.predict_box(tracklet, time)])
            for tracklet in self._get_confirmed()
        ]
        is_replaced = self._background.update(time, changes, people)
        for tracklet in self.tracklets:
            box = tracklet.patch.box
            if changes.pan is not None:
                tracklet.filter.translate(changes.pan)
                box = self._clip_box(tracklet.filter.xyxy)
            if is_replaced:
                is_recognized = tracklet.patch.is_recognized and not tracklet.lost_seconds
                tracklet.patch = self._background.extract_patch(box, is_recognized=is_recognized)
            if not self._is_relighting(tracklet) and any(
                c.compute_gap(box) < 0 for c in changes.boxes
            ):
                tracklet.change_time, tracklet.is_disturbed = time, True

    def update(
        self,
        time: float,
        detections: Detections,
        changes: Sequence[Box],
        estimate_pose: PoseFunction,
    ) -> None:
        step, self._time = min(time - self._time, self._config.max_step_seconds), time
        for tracklet in self.tracklets:
            tracklet.filter.predict(step)
        matches = self._associate_detections(detections)
        matches |= self._match_runners(detections, matches, changes, step)
        detections = self._match_lost_to_changes(detections, matches, changes)
        for tracklet in self.tracklets:
            self._update_tracklet(tracklet, step, detections, matches.get(tracklet), estimate_pose)
            if not tracklet.is_confirmed:
                self._update_confirmation(tracklet, changes)
        self.tracklets = [tracklet for tracklet in self.tracklets if self._is_alive(tracklet)]
        for index in np.flatnonzero(detections.confidence >= self._config.strong_confidence):
            if index not in matches.values():
                self._start_tracklet(
                    detections.xyxy[index], float(detections.confidence[index]), estimate_pose
                )

    def restore_tracklet(self, time: float, snapshot: TrackSnapshot) -> Tracklet:
        """Add a confirmed tracklet from before an outage. It counts as lost until it is matched."""
        patch = self._background.restore_patch(snapshot.box, *snapshot.unpack_patches())
        start_time = time if snapshot.posture_start_time is None else snapshot.posture_start_time
        tracklet = Tracklet(
            KalmanBoxFilter(np.array(patch.box.xyxy, float), self._config.kalman),
            patch,
            snapshot.score,
            probation_updates=0,
            posture_filter=PostureFilter(start_time, snapshot.posture, self._config.posture),
            update_count=self._config.mean_window_updates,
            is_confirmed=True,
            lost_seconds=self._config.recent_seconds,
        )
        self.tracklets.append(tracklet)
        self._time = time
        return tracklet

    def _clip_box(self, xyxy: FloatArray) -> Box:
        return Box.from_clipped_xyxy(xyxy, self._size)

    def _get_confirmed(self) -> list[Tracklet]:
        return [tracklet for tracklet in self.tracklets if tracklet.is_confirmed]

    def _is_relighting(self, tracklet: Tracklet) -> bool:
        """Whether changes around someone who lay still are better explained by a light switch."""
        return tracklet.is_down and not tracklet.is_disturbed and self._background.is_settling

    def _get_mean_window(self, tracklet: Tracklet) -> int:
        return min(tracklet.update_count, self._config.mean_window_updates)

    def _associate_detections(self, detections: Detections) -> _Matches:
        config, confirmed = self._config, self._get_confirmed()
        is_strong = detections.confidence >= config.strong_confidence
        recent = [t for t in confirmed if t.lost_seconds <= config.recent_seconds]
        matches: _Matches = {}
        for tracklets, is_eligible, min_similarity in (
            (recent, is_strong, config.min_strict_similarity),
            (confirmed, is_strong, config.min_similarity),
            (self.tracklets, is_strong, config.min_similarity),
            (self.tracklets, ~is_strong, config.min_strict_similarity),
        ):
            unmatched = [tracklet for tracklet in tracklets if tracklet not in matches]
            indices = [int(i) for i in np.flatnonzero(is_eligible) if i not in matches.values()]
            if unmatched and indices:
                xyxy = detections.xyxy[indices]
                cost = 1 - np.concatenate([self._compute_similarity(t, xyxy) for t in unmatched])
                _, columns, _ = lap.lapjv(cost, extend_cost=True, cost_limit=1 - min_similarity)
                matches |= {
                    t: indices[i] for t, i in zip(unmatched, columns, strict=True) if i >= 0
                }
        return matches

    def _compute_similarity(self, tracklet: Tracklet, xyxy: FloatArray) -> FloatArray:
        """(1, n): the mean of the IoU, and the IoU after widening by the tracklet's uncertainty.

        The second term links boxes that do not touch, as a runner's do at a low frame rate.
        """
        config, predicted, length = self._config, tracklet.filter.xyxy[None], tracklet.filter.length
        margin = np.minimum(config.uncertainty_margin * tracklet.filter.position_std, length)
        padding = np.concatenate([-margin, margin])
        ratio = (xyxy[:, 2:] - xyxy[:, :2]).max(1) / length
        weight = np.minimum(config.size_tolerance * np.minimum(ratio, 1 / ratio), 1)
        padded_iou = compute_box_iou(predicted + padding, xyxy + padding)
        return (compute_box_iou(predicted, xyxy) + weight * padded_iou) / 2

    def _match_runners(
        self, detections: Detections, matches: _Matches, changes: Sequence[Box], step: float
    ) -> _Matches:
        """Links a runner's first two boxes, which lie far apart before there is a velocity.

        They must have similar heights, and either be confident or have a change between them.
        """
        config = self._config
        runners: _Matches = {}
        for tracklet in self.tracklets:
            if tracklet in matches or tracklet.update_count > 1 or step > config.recent_seconds:
                continue
            first, candidates = tracklet.patch.box, []
            max_gap = config.max_runner_speed * first.height * step
            for index in {*range(len(detections.xyxy))} - {*matches.values(), *runners.values()}:
                box = self._clip_box(detections.xyxy[index])
                union = Box.from_union([first, box])
                has_change = any(change.compute_gap(union) < 0 for change in changes)
                confidence = min(detections.confidence[index], tracklet.confidence)
                if (
                    (has_change or confidence >= config.confirmation_score)
                    and union.height
                    < config.max_runner_height_ratio * min(first.height, box.height)
                    and first.compute_gap(box) < max_gap
                    and not self._background.matches_patch(tracklet.patch)
                ):
                    candidates.append((first.compute_gap(box), index))
            if candidates:
                runners[tracklet] = min(candidates)[1]
        return runners

    def _match_lost_to_changes(
        self, detections: Detections, matches: _Matches, changes: Sequence[Box]
    ) -> Detections:
        """Matches each person whom the detector just lost, as in a fall, to the changes nearby.

        Adds them to `matches`, and returns `detections` with their boxes appended.
        """
        config = self._config
        boxes = {
            tracklet: self._clip_box(tracklet.filter.xyxy) for tracklet in self._get_confirmed()
        }
        for tracklet, box in boxes.items():
            is_recent = tracklet.lost_seconds <= config.recent_seconds
            if tracklet in matches or not is_recent or self._is_relighting(tracklet):
                continue
            length = tracklet.filter.length
            max_gap = config.max_change_gap_lengths * length
            if not (nearby := [change for change in changes if change.compute_gap(box) < max_gap]):
                continue
            body = Box.from_union(nearby)
            is_isolated = all(
                other_box.compute_overlap_fraction(body) < config.max_bystander_overlap
                for other, other_box in boxes.items()
                if other is not tracklet
            )
            lengths = body.longer_side / length
            is_body_sized = (
                config.min_change_lengths < lengths < config.max_change_lengths
                and body.width * body.height > config.min_change_area_fraction * tracklet.body_area
            )
            if is_isolated and is_body_sized:
                matches[tracklet] = len(detections.xyxy)
                xyxy = np.vstack([detections.xyxy, body.xyxy])
                detections = Detections(xyxy, np.append(detections.confidence, 0))
        return detections

    def _update_tracklet(
        self,
        tracklet: Tracklet,
        step: float,
        detections: Detections,
        index: int | None,
        estimate_pose: PoseFunction,
    ) -> None:
        config = self._config
        confidence = 0.0 if index is None else float(detections.confidence[index])
        is_strong = confidence >= config.strong_confidence
        tracklet.update_count += 1
        tracklet.confidence += (confidence - tracklet.confidence) / self._get_mean_window(tracklet)
        tracklet.lost_seconds += step
        tracklet.unrecognized_seconds += step
        tracklet.is_travelling = False
        is_stationary = self._is_stationary(tracklet)
        # A weak box on someone who has not moved is less exact than the one that they have.
        if is_stationary and not is_strong and (index is None or not tracklet.is_disturbed):
            tracklet.filter.update(np.array(tracklet.patch.box.xyxy, float))
            if index is None and not tracklet.is_confirmed:
                return
        elif index is not None:
            xyxy = detections.xyxy[index]
            tracklet.filter.update(xyxy, 1.0 if is_strong else config.weak_noise_scale)
            box = self._clip_box(xyxy)
            tracklet.patch = self._background.extract_patch(box, is_recognized=is_strong)
            if is_strong:
                tracklet.body_area = box.width * box.height
            if confidence and not is_stationary and tracklet.filter.speed > config.min_moving_speed:
                tracklet.is_travelling, tracklet.change_time = True, self._time
        else:
            return
        tracklet.lost_seconds = 0.0
        tracklet.is_disturbed &= not (is_strong or is_stationary)
        self._update_pose(tracklet, estimate_pose(tracklet.patch.box))
        if is_strong or tracklet.pose_confidence >= config.min_pose_confidence:
            tracklet.unrecognized_seconds = 0.0

    def _is_stationary(self, tracklet: Tracklet) -> bool:
        """Whether the person is still in the box of their patch."""
        patch = tracklet.patch
        patch = replace(patch, is_recognized=patch.is_recognized or tracklet.has_fallen)
        if tracklet.is_down and not tracklet.is_disturbed:  # also when it is too dark to tell
            return not self._background.is_vacated(patch)
        return self._background.matches_patch(patch)

    def _update_pose(self, tracklet: Tracklet, pose: Pose) -> None:
        window = self._config.pose_window_updates if tracklet.pose_confidence else 1
        tracklet.pose_confidence += (pose.confidence - tracklet.pose_confidence) / window
        tracklet.keypoints = pose.keypoints
        tracklet.posture_filter.update(
            self._time, pose.posture_probabilities, self._time - tracklet.change_time
        )

    def _update_confirmation(self, tracklet: Tracklet, changes: Sequence[Box]) -> None:
        config, box, window = self._config, tracklet.patch.box, self._get_mean_window(tracklet)
        is_moving = any(
            c.compute_overlap_fraction(box) > config.min_change_overlap for c in changes
        )
        tracklet.moving_fraction += (is_moving - tracklet.moving_fraction) / window
        if tracklet.lost_seconds or tracklet.confidence < config.strong_confidence:
            return
        is_wide = box.width > config.min_wide_aspect * box.height
        has_history = tracklet.update_count >= config.min_updates
        tracklet.wide_fraction += (is_wide - tracklet.wide_fraction) / (
            window if has_history else 1
        )
        min_score = config.confirmation_score
        if is_wide or tracklet.wide_fraction > config.min_wide_fraction:
            is_resting = has_history and tracklet.filter.speed < config.max_resting_speed
            min_score = (
                config.wide_confirmation_score
                if is_resting
                else config.wide_moving_confirmation_score
            )
        elif tracklet.moving_fraction >= config.min_moving_fraction and has_history:
            min_score = config.moving_confirmation_score
        tracklet.is_confirmed = (
            tracklet.update_count > tracklet.probation_updates
            and tracklet.confidence * tracklet.pose_confidence >= min_score**2
        )

    def _is_alive(self, tracklet: Tracklet) -> bool:
        config, centre = self._config, tracklet.filter.xyxy.reshape(2, 2).mean(0)
        if not tracklet.is_confirmed:
            timeout = config.tentative_timeout_seconds
        elif ((centre > 0) & (centre < self._size)).all():
            timeout = config.lost_timeout_seconds
        else:
            timeout = config.exit_timeout_seconds
        if tracklet.is_down:
            recognition_timeout = config.lying_timeout_seconds
        elif tracklet.patch.is_recognized:
            recognition_timeout = config.still_timeout_seconds
        else:
            recognition_timeout = config.unrecognized_timeout_seconds
        return (
            tracklet.lost_seconds <= timeout
            and tracklet.unrecognized_seconds <= recognition_timeout
        )

    def _start_tracklet(
        self, xyxy: FloatArray, confidence: float, estimate_pose: PoseFunction
    ) -> None:
        """Does nothing if the box duplicates someone who was detected in this update."""
        config, box = self._config, self._clip_box(xyxy)
        for other in (t.patch.box for t in self.tracklets if not t.lost_seconds):
            overlap = max(box.compute_overlap_fraction(other), other.compute_overlap_fraction(box))
            if overlap > config.max_duplicate_overlap:
                return
        touches_person = any(
            box.compute_gap(self.predict_box(t, self._time)) < 0 for t in self._get_confirmed()
        )
        box_filter, patch = (
            KalmanBoxFilter(xyxy, config.kalman),
            self._background.extract_patch(box, is_recognized=True),
        )
        probation_updates = config.probation_updates * touches_person
        posture_filter = PostureFilter(self._time, None, config.posture)
        tracklet = Tracklet(
            box_filter, patch, confidence, probation_updates, posture_filter, change_time=self._time
        )
        self._update_pose(tracklet, estimate_pose(box))
        self.tracklets.append(tracklet)
