"""Comparing a retrained model with its predecessor, on held-out reviewed events."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from scipy.special import bdtr

from nightmoves.core.errors import Failure
from nightmoves.core.labels import normalize_label
from nightmoves.core.parallel import ProgressCallback, map_files
from nightmoves.datasets.clips import Clip
from nightmoves.inference.model import Model

_SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True)
class Comparison:
    """Counts of reviewed events that neither model was trained on."""

    events: int
    right_before: int
    """The events that the old model labels correctly."""
    right_after: int
    """The events that the new model labels correctly."""
    gained: int
    """The events that only the new model labels correctly."""
    lost: int
    """The events that only the old model labels correctly."""

    @property
    def verdict(self) -> Literal["better", "worse", "unclear"]:
        """The result of a one-sided sign test on the events where the models differ."""
        p_value = bdtr(min(self.gained, self.lost), self.gained + self.lost, 0.5)  # binomial CDF
        if p_value > _SIGNIFICANCE_LEVEL:
            return "unclear"
        return "better" if self.gained > self.lost else "worse"


def compare_models(
    old_model: Model, new_model: Model, clips: list[Clip], progress: ProgressCallback
) -> Comparison:
    """Clips of the groups that `old_model` was trained on are left out."""
    unseen_clips = [clip for clip in clips if clip.group not in old_model.trained_on.groups]
    results = map_files(
        lambda clip: (_is_correct(old_model, clip), _is_correct(new_model, clip)),
        unseen_clips,
        "Comparing",
        progress,
    )
    counts = Counter(result for result in results if not isinstance(result, Failure))
    both, gained, lost = counts[True, True], counts[False, True], counts[True, False]
    return Comparison(counts.total(), both + lost, both + gained, gained, lost)


def _is_correct(model: Model, clip: Clip) -> bool:
    prediction = model.recognise_file(clip.path, model.labels)
    return normalize_label(prediction.label) == normalize_label(clip.label)
