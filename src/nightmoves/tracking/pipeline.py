"""The stages in order: change gate, person detector, tracker and visits."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial

from nightmoves.core.geometry import Box, Size
from nightmoves.core.log import log_warning
from nightmoves.core.runtime import CPU_PROVIDER, Provider
from nightmoves.tracking.background import BackgroundModel
from nightmoves.tracking.detector import PersonDetector
from nightmoves.tracking.gate import ChangeGate, Changes
from nightmoves.tracking.orientation import OrientationConfig, OrientationMonitor
from nightmoves.tracking.pose import PoseEstimator
from nightmoves.tracking.scheduler import DETECTIONS_PER_SECOND, DetectionScheduler
from nightmoves.tracking.search import Detector, create_mirrored_detector, find_people
from nightmoves.tracking.snapshot import TrackSnapshot, pack_patches
from nightmoves.tracking.tracker import PersonTracker
from nightmoves.tracking.tubelets import TrackedFrame
from nightmoves.tracking.visits import Visitor, VisitTracker
from nightmoves.video.frames import Frame, get_tick_index

MAX_GAP_SECONDS = 5.0
"""Movement cannot be followed across a longer gap between frames."""


class TrackingPipeline:
    """Takes the frames of one camera in order. A gap or a new frame size restarts all tracks."""

    def __init__(
        self,
        ignore: Sequence[Box] = (),
        provider: Provider = CPU_PROVIDER,
        *,
        always_detect: bool = False,
        name: object = None,
    ) -> None:
        """`name` is the subject of warnings. Without it, there are none."""
        detector: Detector = PersonDetector(provider=provider)
        self._detectors = detector, create_mirrored_detector(detector)
        self._pose = PoseEstimator(provider=provider)
        self._ignore, self._always_detect = ignore, always_detect
        self._orientation, self._name = OrientationMonitor(OrientationConfig()), name
        self._has_warned, self._is_camera_upright = False, True
        self._last_track_id = 0
        self._frame_size: Size | None = None
        self._time = 0.0
        self._pending_snapshots: Sequence[TrackSnapshot] | None = ()
        """The people to look for when the next frame restarts the tracks. None if it will not."""

    @property
    def unverified_track_ids(self) -> set[int]:
        """The restored tracks that have been neither seen again nor given up."""
        return self._visits.unverified_track_ids

    def get_visitors(self) -> list[Visitor]:
        """Return each person who is a visit, including the `unverified_track_ids`."""
        return [
            Visitor(
                track_id,
                tracklet.patch.box,
                tracklet.posture_filter.posture,
                tracklet.posture_filter.start_time,
                tracklet.keypoints,
            )
            for tracklet, track_id, _ in self._visits.iter_visitors()
        ]

    def is_continuous(self, frame: Frame) -> bool:
        """Whether the current tracks can be followed into `frame`."""
        return frame.size == self._frame_size and frame.time - self._time <= MAX_GAP_SECONDS

    def get_snapshots(self) -> list[TrackSnapshot]:
        """Return one for each person who is a visit, as of the latest frame."""
        assert self._frame_size is not None
        snapshots = {snapshot.track_id: snapshot for snapshot in self._restored_snapshots}
        for tracklet, track_id, score in self._visits.iter_visitors():
            if track_id not in self._visits.unverified_track_ids:
                patch = tracklet.patch
                patches = pack_patches(patch.pixels, self._background.estimate_empty_pixels(patch))
                snapshots[track_id] = TrackSnapshot(
                    track_id,
                    self._time,
                    self._frame_size,
                    patch.box,
                    score,
                    patches,
                    tracklet.posture_filter.posture,
                    tracklet.posture_filter.start_time,
                )
        return [snapshots[track_id] for _, track_id, _ in self._visits.iter_visitors()]

    def restart_tracks(self, snapshots: Sequence[TrackSnapshot]) -> None:
        """Drop all tracks at the next frame, and look for the people in `snapshots` instead."""
        self._pending_snapshots = snapshots
        self._last_track_id = max([self._last_track_id, *(s.track_id for s in snapshots)])

    def push(self, frame: Frame, fallen_track_ids: Collection[int] = ()) -> TrackedFrame:
        """`fallen_track_ids` are the people who have fallen, and have not risen since."""
        if self._pending_snapshots is None and self.is_continuous(frame):
            changes = self._gate.detect_changes(frame)
            self._tracker.observe_frame(frame.time, changes)
        else:
            changes = self._start_tracks(frame)
        time, step = frame.time, frame.time - self._time
        self._time = time
        for tracklet, track_id, _ in self._visits.iter_visitors():
            tracklet.has_fallen = track_id in fallen_track_ids
        if self._background.is_settling or any(t.is_travelling for t in self._tracker.tracklets):
            self._scheduler.trigger_detection(time)
        runs_detector = self._scheduler.is_due(
            time,
            changes.boxes,
            has_tracklets=bool(self._tracker.tracklets),
        )
        if runs_detector:
            self._update_tracker(frame, changes)
        people = {
            tracklet: self._tracker.predict_box(tracklet, time)
            for tracklet in self._tracker.tracklets
        }
        tracks = self._visits.update(time, step, people, changes)
        return TrackedFrame(
            frame,
            tracks,
            bool(changes.boxes),
            runs_detector,
            changes.noise,
            changes.pan,
            self._is_camera_upright,
        )

    def _start_tracks(self, frame: Frame) -> Changes:
        size = frame.size
        if size != self._frame_size:
            self._gate = ChangeGate(size, self._ignore)
            self._scheduler = DetectionScheduler(size, always_detect=self._always_detect)
        self._frame_size, self._time = size, frame.time
        self._gate.reset_history()
        changes = self._gate.detect_changes(frame)
        self._background = BackgroundModel(size, frame.time, changes)
        self._tracker = PersonTracker(size, self._background)
        self._visits = VisitTracker(size, self._generate_track_ids())
        snapshots, self._pending_snapshots = self._pending_snapshots or (), None
        self._restored_snapshots = [s for s in snapshots if s.frame_size == size]
        for snapshot in self._restored_snapshots:
            tracklet = self._tracker.restore_tracklet(frame.time, snapshot)
            self._visits.restore_visit(frame.time, tracklet, snapshot.track_id)
        return changes

    def _generate_track_ids(self) -> Iterator[int]:
        while True:
            self._last_track_id += 1
            yield self._last_track_id

    def _update_tracker(self, frame: Frame, changes: Changes) -> None:
        time, tracker = frame.time, self._tracker
        boxes = [tracker.predict_box(tracklet, time) for tracklet in tracker.tracklets]
        # Alternates by time, so that the result does not depend on which frames were skipped.
        detector = self._detectors[get_tick_index(time, DETECTIONS_PER_SECOND) % 2]
        detections = find_people(frame, detector, boxes, changes.boxes, self._ignore)
        tracker.update(time, detections, changes.boxes, partial(self._pose.estimate_pose, frame))
        self._check_orientation()

    def _check_orientation(self) -> None:
        for tracklet in self._tracker.tracklets:
            is_seen = tracklet.is_confirmed and not tracklet.unrecognized_seconds
            if is_seen and tracklet.keypoints is not None:
                self._orientation.add_person(tracklet.keypoints, tracklet.filter.speed)
        degrees = self._orientation.find_rotation()
        self._is_camera_upright = degrees is None
        if degrees and self._name is not None and not self._has_warned:
            self._has_warned = True
            log_warning(
                self._name,
                "people who walk are not upright, so postures are wrong and no fall is reported; "
                f"add about {degrees} degrees to --rotate, or to the camera's rotate",
            )


def track_frames(
    frames: Iterable[Frame],
    ignore: Sequence[Box] = (),
    provider: Provider = CPU_PROVIDER,
    *,
    always_detect: bool = False,
    name: object = None,
) -> Iterator[TrackedFrame]:
    return map(
        TrackingPipeline(ignore, provider, always_detect=always_detect, name=name).push, frames
    )
