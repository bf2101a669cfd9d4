"""The output of `evaluate`, for a model, for prediction files and for `--events`."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from nightmoves.cli.output import (
    exit_on_failures,
    format_percent,
    print_json,
    print_message,
    print_result,
    print_table,
)
from nightmoves.core.errors import Failure

if TYPE_CHECKING:
    from nightmoves.benchmarking.event_evaluation import EventEvaluation
    from nightmoves.inference.comparison import ComparedFile
    from nightmoves.inference.evaluation import Evaluation
    from nightmoves.inference.metrics import Metrics

_MAX_CONFUSION_COLUMNS = 16  # a wider matrix would not fit a terminal
_COMPARISON_HEADER = ("Predictions", "Common clips", "Change in top-1", "95% interval", "p")
_EVENT_HEADER = (
    "Label", "Min score", "In the table", "Found", "Recall", "Events", "Precision",
    "False alarms", "Per hour",
)  # fmt: skip


def print_evaluation(evaluation: Evaluation, *, json: bool, available_only: bool) -> None:
    """Exits with status 1 if any clip failed."""
    if json:
        print_json(evaluation.to_dict())
    else:
        _print_summary(evaluation, available_only)
    _report_excluded_clips(evaluation.left_out, evaluation.failed)


def print_comparison(results: list[ComparedFile], *, json: bool, available_only: bool) -> None:
    """Exits with status 1 if any file lacks a clip."""
    if json:
        for result in results:
            print_json(result.to_dict())
    else:
        for result in results:
            print_result(f"{result.predictions}:")
            _print_summary(result.evaluation, available_only)
            print_result()
        print_result(f"Paired tests against {results[0].predictions}:")
        rows = [
            [
                result.predictions,
                test.clips,
                "-" if test.change is None else f"{test.change:+.1%}",
                " to ".join(f"{bound:+.1%}" for bound in test.interval or ()) or "-",
                "-" if test.p_value is None else f"{test.p_value:.2g}",
            ]
            for result in results
            if (test := result.paired_test)
        ]
        print_table(_COMPARISON_HEADER, rows)
    failures = [failure for result in results for failure in result.evaluation.failed]
    _report_excluded_clips(results[0].evaluation.left_out, failures)


def _print_summary(evaluation: Evaluation, available_only: bool) -> None:
    from nightmoves.datasets.source import format_clip_counts

    if available_only or evaluation.used_clips < evaluation.listed_clips:
        print_result(f"Used {format_clip_counts(evaluation.used_clips, evaluation.listed_clips)}")
    if evaluation.clips:
        _print_metrics(evaluation)
    else:
        print_result("No accuracy: there is no readable clip that is new to the model.")
    if evaluation.seen.clips:
        print_result()
        print_result(
            f"Scored apart: {evaluation.seen.clips} clips that the model was trained on, or that "
            f"share a group with those (top-1 {format_percent(evaluation.seen.top1)})."
        )
    if evaluation.tuned_on:
        print_result()
        print_result(
            f"{len(evaluation.tuned_on)} of the {evaluation.clips} clips tuned the simulator, or "
            "share a group with those, so the score may be too high. --json and --out name them."
        )


def _print_metrics(metrics: Metrics) -> None:
    from nightmoves.inference.statistics import MIN_RELIABLE_GROUP_COUNT

    low, high = map(format_percent, metrics.interval or (None, None))
    print_result(
        f"Top-1 {format_percent(metrics.top1)} on {metrics.clips} clips (95% interval {low} to "
        f"{high}, from {metrics.groups} group{'' if metrics.groups == 1 else 's'})"
    )
    if metrics.groups < min(MIN_RELIABLE_GROUP_COUNT, metrics.clips):
        print_result(
            f"With fewer than {MIN_RELIABLE_GROUP_COUNT} groups, the interval is too narrow"
        )
    if metrics.top5 is not None:
        print_result(f"Top-5 {format_percent(metrics.top5)}")
    if metrics.sure_clips is not None:
        accuracy = format_percent(metrics.sure_top1)
        print_result(f"Sure of {metrics.sure_clips} clips, and right on {accuracy} of those")
    print_result()
    confusion = metrics.confusion
    columns = [
        label
        for label in next(iter(confusion.values()))
        if label in confusion or any(row[label] for row in confusion.values())
    ]
    if len(columns) > _MAX_CONFUSION_COLUMNS:
        columns = []
    rows = []
    for label, class_metrics in metrics.per_class.items():
        fractions = (confusion[label][column] / class_metrics.clips for column in columns)
        cells = [f"{fraction:.2f}" if fraction else "." for fraction in fractions]
        rows.append([label, class_metrics.clips, format_percent(class_metrics.top1), *cells])
    print_table(["Truth", "Clips", "Top-1", *columns], rows)


def _report_excluded_clips(other_class_count: int, failures: list[Failure]) -> None:
    if other_class_count:
        print_message(f"{other_class_count} clips of other classes were excluded by --classes")
    if failures:
        print_message(f"{len(failures)} clips could not be scored, and are in no figure:")
    exit_on_failures(failures)


def print_event_evaluation(evaluation: EventEvaluation, *, json: bool) -> None:
    """Exits with status 1 if any video failed."""
    if json:
        print_json(asdict(evaluation))
    else:
        print_result(f"{evaluation.videos} videos, {60 * evaluation.hours:.1f} minutes")
        rows = (
            (
                score.label, f"{score.threshold:.1f}", score.labelled, score.found,
                format_percent(score.recall), score.events, format_percent(score.precision),
                score.false_alarms, f"{score.false_alarms_per_hour or 0:.1f}",
            )
            for score in evaluation.scores
            if score.labelled or score.events
        )  # fmt: skip
        print_table(_EVENT_HEADER, rows)
        if evaluation.unlabelled:
            labels = ", ".join(evaluation.unlabelled)
            print_result(f"The table has no {labels}, so these all count as false.")
    if evaluation.failed:
        print_message(f"{len(evaluation.failed)} videos could not be read, and are in no figure:")
    exit_on_failures(evaluation.failed)
