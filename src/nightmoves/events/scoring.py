"""Running the action model on one tubelet."""

from dataclasses import dataclass, replace
from itertools import pairwise

from nightmoves.core.arrays import FloatArray
from nightmoves.core.geometry import Size
from nightmoves.core.log import log_warning
from nightmoves.events.labeling import Segment
from nightmoves.inference.model import Model
from nightmoves.models.motion.windows import build_tubelet_window
from nightmoves.tracking.tubelets import Tubelet
from nightmoves.video.frames import ArrayFrame, Frame, letterbox_image


@dataclass(frozen=True)
class ScoringConfig:
    min_tubelet_seconds: float = 0.425
    """A shorter tubelet is not scored. It is half the length of the shortest named action."""
    min_fps: int = 4
    """Movement at a lower frame rate is not scored."""
    frame_interval_tolerance: float = 1.1
    """Multiplies the interval that `min_fps` allows, to absorb jitter."""


class TubeletScorer:
    """Scores the tubelets of people who move. Threads may share it.

    The result's frames are crops of `crop_size`, or absent if that is None, because whole frames
    would fill the memory while an event lasts. `name` is the subject of warnings.
    """

    def __init__(
        self, model: Model, crop_size: Size | None, name: object, config: ScoringConfig
    ) -> None:
        self._model, self._motion_config = model, model.require_motion_config()
        self._crop_size, self._name, self._config = crop_size, name, config
        self._has_warned = False

    def score_tubelet(self, tubelet: Tubelet) -> Segment:
        probabilities = self._compute_probabilities(tubelet)
        return Segment.from_tubelet(
            replace(tubelet, frames=self._crop_frames(tubelet)), probabilities
        )

    def _compute_probabilities(self, tubelet: Tubelet) -> FloatArray | None:
        if self._is_frame_rate_too_low(tubelet):
            self._warn_about_frame_rate()
            return None
        is_long_enough = tubelet.end - tubelet.start >= self._config.min_tubelet_seconds
        if tubelet.kind != "person" or not tubelet.is_moving or not is_long_enough:
            return None
        window = build_tubelet_window(tubelet, self._motion_config, self._model.provider)
        return self._model.compute_probabilities(window) if window.has_enough_frames else None

    def _is_frame_rate_too_low(self, tubelet: Tubelet) -> bool:
        """A camera may lower its rate while nothing moves, so only the shortest interval counts."""
        intervals = [later.time - earlier.time for earlier, later in pairwise(tubelet.frames)]
        max_interval = self._config.frame_interval_tolerance / self._config.min_fps
        return bool(intervals) and min(intervals) > max_interval

    def _warn_about_frame_rate(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            log_warning(
                self._name,
                f"people are found, but actions need more frames: {self._config.min_fps} a second",
            )

    def _crop_frames(self, tubelet: Tubelet) -> list[Frame]:
        if self._crop_size is None:
            return []
        crops = ((frame.time, tubelet.crop.crop_image(frame.rgb())) for frame in tubelet.frames)
        return [
            ArrayFrame(time, letterbox_image(image, self._crop_size).copy())
            for time, image in crops
        ]
