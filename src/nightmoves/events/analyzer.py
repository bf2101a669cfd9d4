"""From one camera's frames to its events."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

from nightmoves.core.geometry import Box, Size
from nightmoves.core.parallel import OrderedPool
from nightmoves.events.event import EventUpdate
from nightmoves.events.labeling import Labeler, LabelingConfig, Segment
from nightmoves.events.scoring import ScoringConfig, TubeletScorer
from nightmoves.events.segmentation import SegmentationConfig
from nightmoves.events.visit import OpenFall, Visit
from nightmoves.inference.model import Model
from nightmoves.light.enhancers import create_frame_enhancer
from nightmoves.tracking.pipeline import TrackingPipeline
from nightmoves.tracking.snapshot import TrackSnapshot
from nightmoves.tracking.tubelets import MAX_WORKERS, TrackedFrame, Tubelet, TubeletBuilder
from nightmoves.tracking.visits import Visitor
from nightmoves.video.frames import Frame, get_tick_index


@dataclass(frozen=True)
class AnalyzerConfig:
    max_presence_gap_seconds: float = 120.0
    """After a longer outage, a person in the same position is a new visit, unless they lie."""
    max_extrapolation_seconds: float = 3600.0
    """For this long into an outage, a person who was last seen down counts as still down."""
    scoring: ScoringConfig = field(default_factory=ScoringConfig)
    labeling: LabelingConfig = field(default_factory=LabelingConfig)
    segmentation: SegmentationConfig = field(default_factory=SegmentationConfig)


DEFAULT_CONFIG = AnalyzerConfig()


@dataclass(frozen=True)
class VisitCheckpoint:
    """What an analyzer needs to continue a visit after a restart."""

    track: TrackSnapshot
    fall: OpenFall | None


class Analyzer:
    """Tracks the people of one camera, names their actions, and reports each change to an event.

    An outage completes all events except falls. Each person is then looked for where they were
    last seen. If they are there, their visit continues, and so does a fall's `down`.

    `classes` are the actions that may be named. `ignore` holds regions in pixels. `crop_size` is
    the size of `EventUpdate.crops`; without it there are none. `name` is the subject of warnings.
    `checkpoints` are those of an earlier analyzer on the same timeline.
    """

    def __init__(
        self,
        model: Model,
        classes: Sequence[str] | None = None,
        *,
        ignore: Sequence[Box] = (),
        crop_size: Size | None = None,
        name: object = "the video",
        thread_count: int = 1,
        checkpoints: Sequence[VisitCheckpoint] = (),
        config: AnalyzerConfig = DEFAULT_CONFIG,
    ) -> None:
        motion_config = model.require_motion_config()
        self.tracked_frame: TrackedFrame | None = None
        """The tracker's result for the latest frame, or None if sampling left that frame out."""
        self._config, self._sample_rate = config, motion_config.flow.steps_per_second
        self._enhance_frame = create_frame_enhancer(model.card.enhancer)
        self._tick_index: float = -math.inf
        self._tracking = TrackingPipeline(ignore, model.provider, name=name)
        self._tubelets = TubeletBuilder(motion_config.tubelets, motion_config.whole_frame_side)
        scorer = TubeletScorer(model, crop_size, name, config.scoring)
        self._pool = OrderedPool(scorer.score_tubelet, min(thread_count, MAX_WORKERS))
        self._labeler = Labeler(model.labels, classes or model.labels, config.labeling)
        self._visits = {
            checkpoint.track.track_id: Visit(self._labeler, config.segmentation, checkpoint.fall)
            for checkpoint in checkpoints
        }
        self._suspended_tracks: list[TrackSnapshot] | None = [c.track for c in checkpoints]
        """Who was in view when the frames stopped. None while they arrive."""
        self._unverified_ids: set[int] = set()
        """Tracks from before the outage that the tracker is still looking for."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._pool.__exit__(*exception_info)

    @property
    def is_tracking(self) -> bool:
        """Whether there is a visit, or may be: from before an outage, or of someone who lies."""
        tracks = self.tracked_frame.tracks if self.tracked_frame else []
        return bool(self._unverified_ids) or any(t.track_id or t.posture == "lying" for t in tracks)

    @property
    def visit_track_ids(self) -> Collection[int]:
        """The tracks that have had a tubelet, and have not ended."""
        return self._visits.keys()

    @property
    def is_settled(self) -> bool:
        """Whether all movement in the frames so far has been scored and labelled."""
        return not self._tubelets.has_pending_movement

    def push(self, frame: Frame) -> list[EventUpdate]:
        """Analyze the next frame. Times must rise, and a gap in them counts as an outage."""
        frame = self._enhance_frame(frame)
        tick_index = get_tick_index(frame.time, self._sample_rate)
        if tick_index <= self._tick_index:
            self.tracked_frame = None
            return []
        self._tick_index = tick_index
        updates = [] if self._tracking.is_continuous(frame) else self.suspend_tracks()
        if self._suspended_tracks is not None:
            self._resume_tracks(self._suspended_tracks, frame)
        fallen_ids = [track_id for track_id, visit in self._visits.items() if visit.fall]
        self.tracked_frame = tracked_frame = self._tracking.push(frame, fallen_ids)
        updates += self._close_missing_visits(tracked_frame)
        updates += self._process_tubelets(self._tubelets.push(tracked_frame))
        return updates

    def suspend_tracks(self) -> list[EventUpdate]:
        """Begin an outage, without waiting for the frame that would reveal it."""
        if self._suspended_tracks is not None:
            return []
        updates = list(self._apply_segments(self._pool.drain_results()))
        self._suspended_tracks = self._tracking.get_snapshots()
        updates += self._process_tubelets(self._tubelets.finish())
        return updates

    def advance_outage(self, time: float) -> list[EventUpdate]:
        """Report the state at `time` of a camera that is silent, so that alerts need not wait."""
        updates = self.suspend_tracks()
        self._suspended_tracks = self._select_resumable(self._suspended_tracks or [], time)
        last_seen_times = {track.track_id: track.time for track in self._suspended_tracks}
        for track_id, visit in list(self._visits.items()):
            if track_id not in last_seen_times:
                updates += self._close_visit(track_id)
            elif time - last_seen_times[track_id] <= self._config.max_extrapolation_seconds:
                updates += visit.extrapolate_fall(time)
        return updates

    def finish(self) -> list[EventUpdate]:
        """Complete all events, because no frame will follow."""
        updates = [update for update in self.suspend_tracks() if update.is_complete]
        for track_id in list(self._visits):
            updates += self._close_visit(track_id)
        self._suspended_tracks = []
        return updates

    def get_visitors(self) -> list[Visitor]:
        """Return the people in view, or during an outage those who were when it began."""
        if self._suspended_tracks is None:
            return self._tracking.get_visitors()
        return [self._restore_visitor(snapshot) for snapshot in self._suspended_tracks]

    def get_checkpoints(self) -> list[VisitCheckpoint]:
        """Return one for each person in view. Later frames change its fall's `recovery`."""
        snapshots = self._suspended_tracks
        return [
            VisitCheckpoint(snapshot, self._get_fall(snapshot.track_id))
            for snapshot in (self._tracking.get_snapshots() if snapshots is None else snapshots)
        ]

    def _restore_visitor(self, snapshot: TrackSnapshot) -> Visitor:
        """A checkpoint of an earlier release has no posture, but an open fall implies one."""
        posture = snapshot.posture or ("lying" if self._get_fall(snapshot.track_id) else "upright")
        start_time = (
            snapshot.time if snapshot.posture_start_time is None else snapshot.posture_start_time
        )
        return Visitor(snapshot.track_id, snapshot.box, posture, start_time, None)

    def _get_fall(self, track_id: int) -> OpenFall | None:
        return self._visits[track_id].fall if track_id in self._visits else None

    def _select_resumable(self, snapshots: list[TrackSnapshot], time: float) -> list[TrackSnapshot]:
        min_time = time - self._config.max_presence_gap_seconds
        return [
            s
            for s in snapshots
            if s.time >= min_time or s.posture == "lying" or self._get_fall(s.track_id)
        ]

    def _resume_tracks(self, snapshots: list[TrackSnapshot], frame: Frame) -> None:
        self._tracking.restart_tracks(self._select_resumable(snapshots, frame.time))
        self._suspended_tracks = None
        self._unverified_ids = {*self._visits}
        for visit in self._visits.values():
            if visit.fall:
                visit.fall.recovery.is_interrupted = True

    def _close_missing_visits(self, tracked_frame: TrackedFrame) -> Iterator[EventUpdate]:
        """Close each suspended visit for which the tracker has given up looking."""
        if not self._unverified_ids:
            return
        decided_ids = self._unverified_ids - self._tracking.unverified_track_ids
        self._unverified_ids -= decided_ids
        for track_id in sorted(decided_ids - {track.track_id for track in tracked_frame.tracks}):
            yield from self._close_visit(track_id)

    def _close_visit(self, track_id: int) -> Iterator[EventUpdate]:
        return self._visits.pop(track_id).close_fall()

    def _process_tubelets(self, tubelets: Iterable[Tubelet]) -> Iterator[EventUpdate]:
        for tubelet in tubelets:
            yield from self._apply_segments(self._pool.submit_item(tubelet))
            # An event may be complete now, and no other tubelet need follow for hours.
            if tubelet.is_last or not tubelet.is_moving:
                yield from self._apply_segments(self._pool.drain_results())

    def _apply_segments(self, segments: Iterable[Segment]) -> Iterator[EventUpdate]:
        for segment in segments:
            track_id = segment.latest_tubelet.track
            if track_id not in self._visits:
                self._visits[track_id] = Visit(self._labeler, self._config.segmentation)
            visit = self._visits[track_id]
            yield from visit.push(segment)
            is_suspended = any(s.track_id == track_id for s in self._suspended_tracks or ())
            if segment.latest_tubelet.is_last and not is_suspended:
                yield from self._close_visit(track_id)
            else:
                yield from visit.iter_open_events()
