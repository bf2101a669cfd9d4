"""From label probabilities to a `Prediction`, for a single model or a fusion."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from nightmoves.core.arrays import FloatArray
from nightmoves.core.labels import IDLE, OTHER
from nightmoves.core.storage import StrPath
from nightmoves.models.card import Provenance
from nightmoves.video.frames import Frame

MIN_SURE_SCORE = 0.7
"""The minimum score of a sure prediction, after renormalising over `classes`."""
MIN_SURE_PROBABILITY = 0.35
"""Its minimum probability among all labels."""
_PROBABILITY_FLOOR = 1e-12  # keeps the renormalisation and the logarithm of a score finite


@dataclass(frozen=True)
class Scores:
    probabilities: FloatArray
    """One for each of the model's labels."""
    has_enough_frames: bool
    """Whether there were enough frames to show an action."""
    has_motion: bool
    warning: str | None = None


@dataclass(frozen=True)
class Prediction:
    video: str | None
    """None for frames that came from memory."""
    label: str
    score: float
    scores: dict[str, float]
    """The probability of each allowed label, highest first."""
    sure: bool
    warning: str | None = None
    """Set if the file is cut off or damaged, so that only a part was read."""


class Recogniser(ABC):
    """In every method, `classes` is the subset of `labels` that may be predicted."""

    labels: tuple[str, ...]
    trained_on: Provenance
    uses_simulator: bool
    """Whether it was trained on simulated clips."""

    @abstractmethod
    def score_frames(self, frames: Iterable[Frame]) -> Scores: ...

    @abstractmethod
    def score_file(self, path: StrPath, threads: int) -> Scores: ...

    def recognise_frames(self, frames: Iterable[Frame], classes: Sequence[str]) -> Prediction:
        return self.build_prediction(self.score_frames(frames), classes)

    def recognise_file(self, path: StrPath, classes: Sequence[str], threads: int = 1) -> Prediction:
        return replace(
            self.build_prediction(self.score_file(path, threads), classes), video=str(path)
        )

    def build_prediction(self, scores: Scores, classes: Sequence[str]) -> Prediction:
        values = (scores.probabilities + _PROBABILITY_FLOOR).tolist()
        probabilities = dict(zip(self.labels, values, strict=True))
        total = sum(probabilities[label] for label in classes)
        ranked_labels = sorted(classes, key=lambda label: -probabilities[label])
        class_scores = {label: probabilities[label] / total for label in ranked_labels}
        label = ranked_labels[0]
        is_sure = (
            class_scores[label] >= MIN_SURE_SCORE
            and probabilities[label] >= MIN_SURE_PROBABILITY
            and label != OTHER
            and scores.has_enough_frames
            and (scores.has_motion or label == IDLE)
        )
        return Prediction(None, label, class_scores[label], class_scores, is_sure, scores.warning)
