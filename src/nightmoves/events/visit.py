"""The events of one track, with a fall kept open for as long as the person stays down."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from nightmoves.core.labels import FALL
from nightmoves.events.event import Crop, Event, EventUpdate, TrackView, Trajectory
from nightmoves.events.falls import FallRecovery
from nightmoves.events.labeling import Labeler, Segment
from nightmoves.events.segmentation import SegmentationConfig, Segmenter
from nightmoves.tracking.tubelets import Tubelet
from nightmoves.video.frames import Frame


@dataclass(frozen=True)
class OpenFall:
    """A fall whose `down` is still growing. It is stored in checkpoints."""

    event: Event
    trajectory: Trajectory
    recovery: FallRecovery


class Visit:
    """Turns one track's scored tubelets into event updates. `fall` continues an earlier fall."""

    def __init__(
        self, labeler: Labeler, config: SegmentationConfig, fall: OpenFall | None = None
    ) -> None:
        self.fall = fall
        self._fall_crops: Sequence[Frame] = ()
        self._fall_view = TrackView(fall.recovery.fallen_box) if fall else None
        self._labeler, self._config = labeler, config
        self._segmenter = Segmenter(labeler, config)

    def push(self, new: Segment) -> Iterator[EventUpdate]:
        """Yield the events that the next tubelet, `new`, completes."""
        get_label, new = self._labeler.get_label, self._labeler.weigh_posture(new)
        if self.fall:
            self.fall.recovery.update(new.latest_tubelet, self._labeler.config.falls)
            if self.fall.recovery.rise_time is None:
                self._fall_view = _select_fallen_view(new.latest_tubelet)
            is_same_fall = self._is_falling() and get_label(new) == FALL
            if not (self.fall.recovery.has_risen or is_same_fall):
                new = replace(new, probabilities=None)  # movement on the floor is no action
        for segment in self._segmenter.push(new):
            if get_label(segment) == FALL:
                yield from self._open_fall(segment)
            else:
                yield self._create_update(segment, is_complete=True)
        if self._segmenter.current and self._is_falling():
            yield from self._open_fall(self._segmenter.current)
        elif self.fall and self.fall.recovery.has_risen:
            yield from self.close_fall()

    def iter_open_events(self) -> Iterator[EventUpdate]:
        """Yield the incomplete events, except one that may yet turn out to be a pause."""
        if self.fall:
            yield self._create_fall_update(self.fall, is_complete=False)
        current = self._segmenter.current
        if (
            current
            and current.duration_seconds >= self._config.min_presence_seconds
            and self._labeler.get_label(current) != FALL
        ):
            yield self._create_update(current, is_complete=False)

    def extrapolate_fall(self, time: float) -> Iterator[EventUpdate]:
        """Yield the open fall as it would be at `time`, if the person was last seen down."""
        if self.fall and self.fall.recovery.rise_time is None:
            recovery = self.fall.recovery
            fall = replace(self.fall, recovery=replace(recovery, last_seen_time=time))
            update = self._create_fall_update(fall, is_complete=False)
            yield replace(update, last_seen_time=recovery.last_seen_time)

    def close_fall(self) -> Iterator[EventUpdate]:
        """Complete the open fall, if there is one."""
        if fall := self.fall:
            self.fall = None
            yield self._create_fall_update(fall, is_complete=True)

    def _is_falling(self) -> bool:
        current = self._segmenter.current
        return current is not None and self._labeler.get_label(current) == FALL

    def _open_fall(self, segment: Segment) -> Iterator[EventUpdate]:
        """Start or extend the open fall, and yield an earlier fall that this one ends."""
        event = self._labeler.create_event(segment)
        if self.fall and self.fall.event.start != event.start:
            yield from self.close_fall()
        if not self.fall or self.fall.event.end != event.end:
            config, tubelet = self._labeler.config.falls, segment.latest_tubelet
            recovery = FallRecovery.from_tubelet(replace(tubelet, start=segment.start), config)
            self.fall = OpenFall(event, segment.trajectory, recovery)
            self._fall_crops = segment.best_tubelet.frames
            self._fall_view = _select_fallen_view(segment.latest_tubelet)

    def _create_update(self, segment: Segment, *, is_complete: bool) -> EventUpdate:
        event, tubelet = self._labeler.create_event(segment), segment.best_tubelet
        view = _create_view(tubelet, len(tubelet.frames) // 2)
        return EventUpdate(event, is_complete, segment.trajectory, tubelet.frames, view=view)

    def _create_fall_update(self, fall: OpenFall, *, is_complete: bool) -> EventUpdate:
        event = replace(fall.event, down=fall.recovery.down_seconds)
        has_risen = is_complete and fall.recovery.rise_time is not None
        return EventUpdate(
            event,
            is_complete,
            fall.trajectory,
            self._fall_crops,
            view=self._fall_view,
            has_risen=has_risen,
        )


def _select_fallen_view(tubelet: Tubelet) -> TrackView:
    """Select the last frame in which the top of the box is lowest."""
    indices = reversed(range(len(tubelet.frames)))
    return _create_view(tubelet, max(indices, key=lambda i: tubelet.boxes[i].y, default=0))


def _create_view(tubelet: Tubelet, index: int) -> TrackView:
    """`tubelet` is scored, so its frames are crops, or absent."""
    if not tubelet.frames:
        return TrackView(tubelet.box)
    return TrackView(tubelet.boxes[index], Crop(tubelet.frames[index], tubelet.crop))
