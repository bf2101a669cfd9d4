"""Scored stretches of a track, and the label that each one gets."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.core.geometry import Box
from nightmoves.core.labels import FALL, GENERIC_LABELS, IDLE, MOTION, OTHER, PERSON
from nightmoves.events.event import Event, Trajectory
from nightmoves.events.falls import FallConfig, compute_fall_ratio
from nightmoves.inference.prediction import MIN_SURE_SCORE
from nightmoves.tracking.tubelets import Tubelet

_UNSCORED_RANK_SCALE = 0.1
"""Ranks tubelets without probabilities by their track's score, below those that have some."""


@dataclass(frozen=True)
class LabelingConfig:
    min_action_seconds: float = 0.85
    """A shorter segment gets no action's name, unless it is a fall."""
    min_action_margin: float = 0.35
    """An action's probability must exceed the weighted probability of no action by this much."""
    idle_weight: float = 2.0
    """Above 1, because a fidget named as an action is worse than an action left as `Person`."""
    rare_labels: tuple[str, ...] = ("Drink", "Jump", "Pour", "Push", "Wave")
    """The model was trained on balanced classes, but these are rare in long footage."""
    min_rare_probability: float = 0.75
    min_fall_probability: float = 0.6
    """After weighing the posture."""
    falls: FallConfig = field(default_factory=FallConfig)


@dataclass(frozen=True)
class Segment:
    """Consecutive tubelets of one visit."""

    start: float
    end: float
    box: Box
    trajectory: Trajectory
    probabilities: FloatArray | None
    """Each label's mean over the tubelets. None unless the model has scored all of them."""
    peak_probabilities: FloatArray | None
    """Each label's maximum over the tubelets."""
    tubelet_count: int
    latest_tubelet: Tubelet
    best_tubelet: Tubelet
    """The one with the highest `best_rank`, which the thumbnail shows."""
    best_rank: float

    @classmethod
    def from_tubelet(cls, tubelet: Tubelet, probabilities: FloatArray | None) -> Segment:
        if probabilities is None:
            rank = _UNSCORED_RANK_SCALE * tubelet.score * tubelet.is_moving
        else:
            rank = float(probabilities.max())
        return cls(
            start=tubelet.start,
            end=tubelet.end,
            box=tubelet.box,
            trajectory=tubelet.path,
            probabilities=probabilities,
            peak_probabilities=probabilities,
            tubelet_count=1,
            latest_tubelet=tubelet,
            best_tubelet=tubelet,
            best_rank=rank,
        )

    @property
    def duration_seconds(self) -> float:
        return self.end - self.start

    def merge_with(self, later: Segment) -> Segment:
        tubelet_count, mean, peak = self.tubelet_count + later.tubelet_count, None, None
        if self.probabilities is not None and later.probabilities is not None:
            mean = (
                self.probabilities * self.tubelet_count + later.probabilities * later.tubelet_count
            ) / tubelet_count
        if self.peak_probabilities is not None and later.peak_probabilities is not None:
            peak = np.maximum(self.peak_probabilities, later.peak_probabilities)
        return replace(
            later if later.best_rank > self.best_rank else self,
            start=self.start,
            end=later.end,
            box=Box.from_union([self.box, later.box]),
            trajectory=self.trajectory + later.trajectory,
            probabilities=mean,
            peak_probabilities=peak,
            tubelet_count=tubelet_count,
            latest_tubelet=later.latest_tubelet,
        )


@dataclass(frozen=True)
class Labeler:
    labels: Sequence[str]
    """The model's labels, in the order of its probabilities."""
    classes: Sequence[str]
    """The actions that may be named. Excluding one raises no other's score."""
    config: LabelingConfig = field(default_factory=LabelingConfig)

    def create_event(self, segment: Segment) -> Event:
        tubelet = segment.latest_tubelet
        generic_label = PERSON if tubelet.kind == "person" else MOTION
        label, score = self._find_action(segment) or (generic_label, tubelet.score)
        return Event(
            video=None,
            start=round(segment.start, 3),
            end=round(segment.end, 3),
            label=label,
            score=score,
            sure=label not in GENERIC_LABELS and score >= MIN_SURE_SCORE,
            track=tubelet.track,
            box=segment.box,
        )

    def get_label(self, segment: Segment) -> str:
        return self.create_event(segment).label

    def weigh_posture(self, segment: Segment) -> Segment:
        """Return the segment of one tubelet with the probability of a fall given its postures.

        A likelier fall lowers the other labels. A refuted one raises none of them.
        """
        if segment.probabilities is None or FALL not in self.labels:
            return segment
        index, tubelet = self.labels.index(FALL), segment.latest_tubelet
        ratio = compute_fall_ratio(tubelet, self.config.falls)
        prior = min(float(segment.probabilities[index]), self.config.falls.max_model_probability)
        normalizer = 1 + (ratio - 1) * prior
        probabilities = segment.probabilities / max(normalizer, 1)
        probabilities[index] = ratio * prior / normalizer
        return Segment.from_tubelet(tubelet, probabilities)

    def _find_action(self, segment: Segment) -> tuple[str, float] | None:
        config, mean, peak = self.config, segment.probabilities, segment.peak_probabilities
        if mean is None or peak is None:
            return None
        by_label = dict(zip(self.labels, mean.tolist(), strict=True))
        idle_probability = by_label.pop(IDLE, 0) + by_label.pop(OTHER, 0)
        action = max(by_label, key=by_label.__getitem__, default=None)
        if action is None or action not in self.classes:
            return None
        if action == FALL:  # it is over within one tubelet, whose neighbours dilute the mean
            score = float(peak[self.labels.index(FALL)])
            return (action, score) if score >= config.min_fall_probability else None
        score = by_label[action]
        is_named = (
            segment.duration_seconds >= config.min_action_seconds
            and score - config.idle_weight * idle_probability >= config.min_action_margin
            and (action not in config.rare_labels or score >= config.min_rare_probability)
        )
        return (action, score) if is_named else None
