"""What a person's posture says about a fall: whether they went down, and for how long."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Self

from nightmoves.core.geometry import Box
from nightmoves.tracking.tubelets import Tubelet


@dataclass(frozen=True)
class FallConfig:
    """Each *ratio* multiplies the action model's odds of a fall in one tubelet."""

    max_model_probability: float = 0.98
    """The model's probability is capped at this, so that the posture can always refute it."""
    from_upright_ratio: float = 12.0
    """The person went quickly from upright to lying."""
    from_sitting_ratio: float = 4.0
    """They went quickly from sitting to lying, as in a fall from a chair."""
    collapse_ratio: float = 1.0
    """Their posture did not change to lying, but their box dropped and flattened."""
    unclear_ratio: float = 0.15
    """They lay before, lay down slowly or sit, or no network recognises what is in their box."""
    refuted_ratio: float = 0.01
    """They stayed upright or are gone, or the camera is on its side, so that a walk looks alike."""
    drop_seconds: float = 1.2
    """The time within which a box must change to count as quick."""
    min_drop_lengths: float = 0.3
    """How far an edge of the box must move within that time."""
    min_aspect_growth: float = 1.7
    """A box has flattened if its width over its height grows by this factor."""
    max_risen_overlap: float = 0.7
    """Less than this fraction of a risen person's box lies within the box in which they lay."""
    max_transition_seconds: float = 1.0
    """Briefer sitting between upright and lying is a part of the fall."""
    max_posture_delay_seconds: float = 0.6
    """A change of posture may be dated this long after the movement that caused it."""
    min_risen_seconds: float = 1.0
    """A fallen person has risen once they have been upright for this long."""


def compute_fall_ratio(tubelet: Tubelet, config: FallConfig) -> float:
    """Return the factor by which the person's postures change the odds that `tubelet` is a fall."""
    if not tubelet.is_camera_upright:
        return config.refuted_ratio
    moves = list(_iter_quick_moves(tubelet, config))
    if moves and (landing_time := find_landing_time(tubelet, config)) is not None:
        earlier = tubelet.get_postures(landing_time - config.max_transition_seconds, landing_time)
        return config.from_upright_ratio if "upright" in earlier else config.from_sitting_ratio
    if not tubelet.is_observed or not tubelet.postures:
        return config.refuted_ratio
    if any(_is_collapse(before, after, config) for before, after in moves):
        return config.collapse_ratio
    is_upright = tubelet.postures[-1].posture == "upright" and tubelet.is_recognized
    return config.refuted_ratio if is_upright else config.unclear_ratio


def _iter_quick_moves(tubelet: Tubelet, config: FallConfig) -> Iterator[tuple[Box, Box]]:
    """Yield each pair of boxes that are close in time, and have an edge far apart."""
    for (start, before), (end, after) in combinations(tubelet.recent_path, 2):
        shift = max(abs(a - b) for a, b in zip(before.xyxy, after.xyxy, strict=True))
        if (
            end - start <= config.drop_seconds
            and shift >= config.min_drop_lengths * before.longer_side
        ):
            yield before, after


def _is_collapse(before: Box, after: Box, config: FallConfig) -> bool:
    """Approaching a high camera lowers a box too, but does not flatten it."""
    aspect_growth = (after.width / after.height) / (before.width / before.height)
    has_dropped = after.y - before.y >= config.min_drop_lengths * before.height
    return has_dropped and aspect_growth >= config.min_aspect_growth


def find_landing_time(tubelet: Tubelet, config: FallConfig) -> float | None:
    """Return when the posture changed to lying, if it did in `tubelet`."""
    end = tubelet.end + config.max_posture_delay_seconds
    times = (span.start_time for span in tubelet.postures[1:] if span.posture == "lying")
    return next((time for time in times if tubelet.start <= time <= end), None)


@dataclass
class FallRecovery:
    """The state of a fallen person until they are upright again. It is stored in checkpoints."""

    fallen_box: Box
    landing_time: float
    last_seen_time: float
    rise_time: float | None = None
    """Since when the person has been upright, if they are now."""
    has_risen: bool = False
    is_interrupted: bool = False
    """Whether an outage lies between `last_seen_time` and the next tubelet."""
    last_moving_time: float = 0.0

    @classmethod
    def from_tubelet(cls, tubelet: Tubelet, config: FallConfig) -> Self:
        """Without a change of posture, the landing is taken to be in the middle of `tubelet`."""
        landing_time = find_landing_time(tubelet, config) or (tubelet.start + tubelet.end) / 2
        last_seen_time = max(landing_time, tubelet.end)
        return cls(tubelet.last_box, landing_time, last_seen_time, last_moving_time=tubelet.end)

    @property
    def down_seconds(self) -> float:
        end = self.last_seen_time if self.rise_time is None else self.rise_time
        return round(end - self.landing_time, 1)

    def update(self, tubelet: Tubelet, config: FallConfig) -> None:
        """Follow the person through their next `tubelet`."""
        if self.has_risen:
            return
        if tubelet.is_moving or self.is_interrupted:
            self.last_moving_time = tubelet.end
        if (upright_time := self._find_upright_time(tubelet, config)) is None:
            self.rise_time = None
            if tubelet.postures and tubelet.postures[-1].posture == "lying":
                self.fallen_box = tubelet.last_box
        else:
            if self.rise_time is None:
                # If they rose during an outage, none of the outage is known to count as down.
                self.rise_time = self.last_seen_time if self.is_interrupted else upright_time
            self.has_risen = tubelet.end - upright_time >= config.min_risen_seconds
        self.last_seen_time, self.is_interrupted = max(self.last_seen_time, tubelet.end), False

    def _find_upright_time(self, tubelet: Tubelet, config: FallConfig) -> float | None:
        """Since when the person is upright. If they have not moved, that estimate is an error."""
        if not tubelet.postures or tubelet.postures[-1].posture != "upright":
            return None
        overlap = tubelet.last_box.compute_overlap_fraction(self.fallen_box)
        if overlap >= config.max_risen_overlap:
            return None
        start_time = tubelet.postures[-1].start_time
        if start_time <= self.landing_time:  # they were never seen to lie
            is_up = tubelet.is_moving and tubelet.is_recognized
            return self.rise_time or (tubelet.start if is_up else None)
        has_moved = start_time <= self.last_moving_time + config.max_posture_delay_seconds
        return start_time if has_moved else None
