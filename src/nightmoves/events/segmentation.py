"""Joining a visit's scored tubelets into segments that each have one label."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from nightmoves.core.labels import FALL, PERSON
from nightmoves.events.labeling import Labeler, Segment


@dataclass(frozen=True)
class SegmentationConfig:
    max_event_seconds: float = 50.0
    """A longer event is reported in parts, so that a live source is never silent for long."""
    max_presence_seconds: float = 600.0
    """The same limit for `Person`, once the visit has had an event."""
    min_presence_seconds: float = 1.0
    """A shorter `Person` segment is a pause between two actions, and no event."""
    min_switch_margin: float = 0.5
    """A new label that leads the current one by this probability takes over at once."""


class Segmenter:
    """Joins tubelets with hysteresis: a label yields to one that leads clearly, or twice."""

    def __init__(self, labeler: Labeler, config: SegmentationConfig) -> None:
        self.current: Segment | None = None
        self._labeler, self._config = labeler, config
        self._challenger: Segment | None = None
        """A tubelet with another label, which the next tubelet confirms or overrules."""
        self._has_emitted = False

    def push(self, new: Segment) -> Iterator[Segment]:
        """Yield the segments that the next tubelet, `new`, completes."""
        get_label, is_last = self._labeler.get_label, new.latest_tubelet.is_last
        current, challenger, self._challenger = self.current, self._challenger, None
        if current and current.latest_tubelet.kind != new.latest_tubelet.kind:
            # The detector has confirmed that the motion so far was a person's.
            current = replace(current, latest_tubelet=replace(new.latest_tubelet, is_last=False))
        if current is None:
            current = new
        elif challenger and get_label(challenger) == get_label(new):
            yield from self._emit_segment(current)
            current = challenger.merge_with(new)
        else:
            current = current.merge_with(challenger) if challenger else current
            if self._is_boundary(current, new):
                yield from self._emit_segment(current)
                current = new
            elif get_label(current) == get_label(new) or is_last:
                current = current.merge_with(new)
            else:
                self._challenger = new
        self.current = None if is_last else current
        if is_last:
            yield from self._emit_segment(current, is_last=True)

    def _is_boundary(self, current: Segment, new: Segment) -> bool:
        config = self._config
        label, new_label = self._labeler.get_label(current), self._labeler.get_label(new)
        is_presence = label == PERSON and self._has_emitted
        max_seconds = config.max_presence_seconds if is_presence else config.max_event_seconds
        if new.end - current.start > max_seconds:
            return True
        if label == new_label:
            return False
        if current.probabilities is None or new.probabilities is None or FALL in (label, new_label):
            return True
        best_probability = new.probabilities.max()
        if label == PERSON and best_probability >= self._labeler.config.min_rare_probability:
            return True
        margin = best_probability - new.probabilities[current.probabilities.argmax()]
        return bool(margin > config.min_switch_margin)

    def _emit_segment(self, segment: Segment, *, is_last: bool = False) -> Iterator[Segment]:
        """Drop a pause, unless the visit would otherwise have no event."""
        is_pause = (
            self._labeler.get_label(segment) == PERSON
            and segment.duration_seconds < self._config.min_presence_seconds
        )
        if not is_pause or (is_last and not self._has_emitted):
            self._has_emitted = True
            yield segment
