"""`evaluate`: scoring a model, or a file of external predictions, against labelled clips."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from nightmoves.core.errors import Failure, OutputExistsError, UsageError
from nightmoves.core.labels import merge_labels, select_labels
from nightmoves.core.parallel import ProgressCallback, get_cores_per_job, ignore_progress, map_files
from nightmoves.core.storage import StrPath, stage_files, validate_output_directory
from nightmoves.datasets.arid import ARID_PREFIX, load_development_clips
from nightmoves.datasets.clips import Clip, canonicalize_labels, list_labels
from nightmoves.datasets.source import Data, format_clip_counts, require_any_clip_file
from nightmoves.inference.external_predictions import match_predictions, read_predictions
from nightmoves.inference.fusion import Models, load_recogniser
from nightmoves.inference.metrics import ClipOutcome, Metrics, compute_metrics
from nightmoves.inference.prediction import Prediction, Recogniser
from nightmoves.report.tables import write_csv, write_json
from nightmoves.video.reader import compute_fingerprint

_PREDICTIONS_FILENAME = "predictions.csv"

type _ClipResult = tuple[Clip, Prediction, str]
"""A clip, its prediction and its fingerprint."""


@dataclass(frozen=True)
class Evaluation(Metrics):
    """The metrics of the clips that are new to the model, and an account of all other clips."""

    seen: Metrics
    failed: list[Failure]
    left_out: int
    """The number of clips whose label is not in `classes`."""
    tuned_on: list[str]
    """The paths of the `tuned` clips in the metrics, on which the accuracy may be too high."""
    listed_clips: int
    """The number of test clips that the data lists, whether or not they are on disk."""
    used_clips: int
    """The number of clips that were scored: `clips + seen.clips`."""
    outcomes: list[ClipOutcome]

    def to_dict(self) -> dict[str, Any]:
        """Return all fields except `outcomes`, as JSON-serializable values."""
        fields = asdict(replace(self, outcomes=[]))
        del fields["outcomes"]
        return fields


def evaluate(
    data: Data | StrPath,
    *,
    model: Models = "default",
    predictions: StrPath | None = None,
    classes: str | Iterable[str] | None = None,
    out: StrPath | None = None,
    fps: float | None = None,
    device: str | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> Evaluation:
    """Score `model`. Clips and groups that it was trained on are scored separately, as `seen`.

    With `predictions`, that file is scored instead of a model, and no clip is opened.
    `out` is a directory for `evaluation.json`, `predictions.csv` and the confusion matrix.
    """
    directory = None if out is None else validate_output_directory(out, overwrite=overwrite)
    data = Data.from_path(data, fps)
    selection = data.select_clips("test")
    if predictions is None or data.available_only:
        require_any_clip_file(selection.listed)
    if predictions is None:
        recogniser = load_recogniser(model, device)
        evaluation = evaluate_clips(
            recogniser, selection.used, classes, progress, listed_clips=selection.listed
        )
    else:
        if model != "default":
            raise UsageError("--predictions is scored instead of a model, so omit --model")
        if directory:
            check_not_overwritten(Path(predictions), directory)
        evaluation = evaluate_prediction_file(
            Path(predictions), selection.used, classes, listed_clips=selection.listed
        )
    if directory:
        write_evaluation(evaluation, directory)
    return evaluation


def evaluate_clips(
    model: Recogniser,
    clips: list[Clip],
    classes: str | Iterable[str] | None,
    progress: ProgressCallback,
    *,
    listed_clips: list[Clip] | None = None,
) -> Evaluation:
    """Score `model` on `clips`, which are a subset of `listed_clips` if that is set."""
    listed_clips = listed_clips or clips
    allowed_labels = select_labels(model.labels, classes)
    clips = canonicalize_labels(clips, model.labels)
    selected_clips = [clip for clip in clips if clip.label in allowed_labels]
    if not selected_clips or (classes is None and len(selected_clips) < len(clips)):
        unknown_labels = [label for label in list_labels(clips) if label not in allowed_labels]
        raise UsageError(
            f"the data has {', '.join(unknown_labels)}, but the model predicts one of "
            f"{', '.join(allowed_labels)}; train a model on these classes, or select the classes "
            "to score with --classes"
        )
    thread_count = get_cores_per_job(len(selected_clips))

    def predict_clip(clip: Clip) -> _ClipResult:
        prediction = model.recognise_file(clip.source, allowed_labels, thread_count)
        return clip, prediction, compute_fingerprint(clip.path)

    results = list(map_files(predict_clip, selected_clips, "Evaluating", progress))
    successes = [result for result in results if not isinstance(result, Failure)]
    return _build_evaluation(
        _build_outcomes(model, successes, listed_clips),
        allowed_labels,
        [result for result in results if isinstance(result, Failure)],
        excluded_count=len(clips) - len(selected_clips),
        listed_count=len(listed_clips),
    )


def evaluate_prediction_file(
    path: Path,
    clips: list[Clip],
    classes: str | Iterable[str] | None = None,
    *,
    listed_clips: list[Clip] | None = None,
) -> Evaluation:
    """Score the external predictions at `path` on `clips`, a subset of `listed_clips` if set."""
    listed_clips = listed_clips or clips
    # `clips` comes first, because its labels may have been canonicalized against a training set.
    data_labels = merge_labels(list_labels(clips), list_labels(listed_clips))
    predictions = read_predictions(path, data_labels)
    labels = merge_labels(data_labels, *(prediction.scores for prediction in predictions))
    allowed_labels = select_labels(labels, classes)
    predictions_by_path = match_predictions(listed_clips, predictions, path)
    selected_clips = [clip for clip in clips if clip.label in allowed_labels]
    outcomes, failures = [], []
    for clip in selected_clips:
        if external := predictions_by_path.get(clip.path):
            prediction = external.to_prediction(clip, labels, allowed_labels)
            outcomes.append(
                ClipOutcome(clip, prediction, seen=False, has_probability=external.has_probability)
            )
        else:
            failures.append(Failure(str(clip.path), f"{path} has no prediction for it"))
    return _build_evaluation(
        outcomes,
        allowed_labels,
        failures,
        excluded_count=len(clips) - len(selected_clips),
        listed_count=len(listed_clips),
    )


def _build_evaluation(
    outcomes: list[ClipOutcome],
    labels: Sequence[str],
    failures: list[Failure],
    *,
    excluded_count: int,
    listed_count: int,
) -> Evaluation:
    unseen_outcomes = [outcome for outcome in outcomes if not outcome.seen]
    return Evaluation(
        **vars(compute_metrics(unseen_outcomes, labels)),
        seen=compute_metrics([outcome for outcome in outcomes if outcome.seen], labels),
        failed=failures,
        left_out=excluded_count,
        tuned_on=[str(outcome.clip.path) for outcome in unseen_outcomes if outcome.tuned],
        listed_clips=listed_count,
        used_clips=len(outcomes),
        outcomes=outcomes,
    )


def _build_outcomes(
    model: Recogniser, results: list[_ClipResult], listed_clips: list[Clip]
) -> list[ClipOutcome]:
    """Mark the clips whose group or fingerprint was used for training or simulator tuning."""
    development_clips = load_development_clips()
    is_arid = development_clips.is_arid(
        (clip.group for clip in listed_clips), (fingerprint for *_, fingerprint in results)
    )
    group_prefix = ARID_PREFIX if is_arid else ""
    training_keys = {group.removeprefix(group_prefix) for group in model.trained_on.groups}
    training_keys.update(model.trained_on.fingerprints)
    tuning_keys = frozenset[str]()
    if is_arid and model.uses_simulator:
        tuning_keys = development_clips.groups | development_clips.fingerprints
    return [
        ClipOutcome(
            clip,
            prediction,
            seen=clip.group in training_keys or fingerprint in training_keys,
            tuned=clip.group in tuning_keys or fingerprint in tuning_keys,
        )
        for clip, prediction, fingerprint in results
    ]


def check_not_overwritten(input_path: Path, directory: Path) -> None:
    """Raise if `write_evaluation` to `directory` would replace the predictions at `input_path`."""
    if (directory / _PREDICTIONS_FILENAME).resolve() == input_path.resolve():
        raise OutputExistsError(f"{input_path} is also an input; choose another --out")


def write_evaluation(evaluation: Evaluation, directory: Path) -> None:
    """Write `evaluation.json`, `predictions.csv` and the confusion matrices."""
    from nightmoves.report.canvas import DEFAULT_FIGURE_SUFFIXES, save_png_and_pdf
    from nightmoves.report.confusion import plot_confusion_matrix

    subtitle = ""
    if evaluation.used_clips < evaluation.listed_clips:
        subtitle = f"\nUsed {format_clip_counts(evaluation.used_clips, evaluation.listed_clips)}"
    with stage_files(directory) as staging_directory:
        write_json(staging_directory / "evaluation.json", evaluation.to_dict())
        write_predictions(evaluation.outcomes, staging_directory)
        for stem, metrics, description in (
            ("confusion", evaluation, "clips"),
            ("confusion-seen", evaluation.seen, "clips seen in training"),
        ):
            if metrics.clips:
                title = f"Top-1 {metrics.top1:.1%} on {metrics.clips} {description}{subtitle}"
                figure = plot_confusion_matrix(metrics.confusion, title)
                save_png_and_pdf(figure, staging_directory / stem)
            else:  # delete the stale figures of an overwritten evaluation
                for suffix in DEFAULT_FIGURE_SUFFIXES:
                    (directory / f"{stem}{suffix}").unlink(missing_ok=True)


def write_predictions(outcomes: Sequence[ClipOutcome], directory: Path) -> None:
    """Write `predictions.csv`. Scores that an external file did not give are not written."""
    labels = sorted({label for outcome in outcomes for label in outcome.prediction.scores})
    has_class_scores = all(
        outcome.has_probability and len(outcome.prediction.scores) >= min(2, len(labels))
        for outcome in outcomes
    )
    score_labels = labels if has_class_scores else []
    header = ["video", "truth", "label", "score", "sure", "seen_in_training", "tuned_simulator"]
    rows: list[list[object]] = [[*header, *(f"score_{label}" for label in score_labels)]]
    for outcome in outcomes:
        prediction = outcome.prediction
        rows.append(
            [
                prediction.video,
                outcome.clip.label,
                prediction.label,
                round(prediction.score, 4) if outcome.has_probability else None,
                prediction.sure if outcome.has_probability else None,
                outcome.seen,
                outcome.tuned,
                *(float(f"{prediction.scores.get(label, 0):.6g}") for label in score_labels),
            ]
        )
    write_csv(directory / _PREDICTIONS_FILENAME, rows)
