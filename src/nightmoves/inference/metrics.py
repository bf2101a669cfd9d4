"""Classification metrics, computed from the outcome of each clip."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from nightmoves.core.labels import merge_labels
from nightmoves.datasets.clips import Clip
from nightmoves.inference.prediction import Prediction
from nightmoves.inference.statistics import (
    GroupCounts,
    Interval,
    compute_accuracy_interval,
    count_by_group,
)


@dataclass(frozen=True)
class ClipOutcome:
    clip: Clip
    prediction: Prediction
    seen: bool
    """Whether the model was trained on this clip, or on another clip of its group."""
    tuned: bool = False
    """Whether the model's simulator was tuned on this clip, or on another clip of its group."""
    has_probability: bool = True
    """False for an external prediction that gives only a label. Its `score` is a placeholder."""

    @property
    def is_correct(self) -> bool:
        return self.prediction.label == self.clip.label


@dataclass(frozen=True)
class ClassMetrics:
    clips: int
    top1: float


@dataclass(frozen=True)
class Metrics:
    """The field names are JSON keys. Accuracies are fractions, or None if there are no clips."""

    clips: int
    groups: int
    """The number of units that `interval` resamples. An ungrouped clip is one unit."""
    top1: float | None
    top5: float | None
    interval: Interval | None
    """The 95% interval of `top1`."""
    per_class: dict[str, ClassMetrics]
    confusion: dict[str, dict[str, int]]
    """Clip counts by true label, then by predicted label."""
    sure_clips: int | None
    """None if the predictions have no probabilities."""
    sure_top1: float | None


def compute_metrics(outcomes: Sequence[ClipOutcome], labels: Sequence[str]) -> Metrics:
    true_labels = {outcome.clip.label for outcome in outcomes}
    predicted_labels = merge_labels(labels, (outcome.prediction.label for outcome in outcomes))
    confusion = {
        label: dict.fromkeys(predicted_labels, 0) for label in labels if label in true_labels
    }
    for outcome in outcomes:
        confusion[outcome.clip.label][outcome.prediction.label] += 1
    has_top5 = all(len(outcome.prediction.scores) >= min(5, len(labels)) for outcome in outcomes)
    has_probabilities = all(outcome.has_probability for outcome in outcomes)
    sure_outcomes = [outcome for outcome in outcomes if outcome.prediction.sure]
    group_counts = count_outcomes_by_group(outcomes)
    return Metrics(
        clips=len(outcomes),
        groups=len(group_counts),
        top1=compute_top_k_accuracy(outcomes, 1),
        top5=compute_top_k_accuracy(outcomes, 5) if has_top5 else None,
        interval=compute_accuracy_interval([group_counts]),
        per_class={
            label: ClassMetrics(sum(row.values()), row[label] / sum(row.values()))
            for label, row in confusion.items()
        },
        confusion=confusion,
        sure_clips=len(sure_outcomes) if has_probabilities else None,
        sure_top1=compute_top_k_accuracy(sure_outcomes, 1) if has_probabilities else None,
    )


def compute_top_k_accuracy(outcomes: Sequence[ClipOutcome], k: int) -> float | None:
    hits = [outcome.clip.label in list(outcome.prediction.scores)[:k] for outcome in outcomes]
    return sum(hits) / len(hits) if hits else None


def count_outcomes_by_group(outcomes: Iterable[ClipOutcome]) -> GroupCounts:
    return count_by_group((outcome.clip.sampling_unit, outcome.is_correct) for outcome in outcomes)
