"""`evaluate` with several `--predictions`: each file's metrics, and paired tests between files."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Any

from nightmoves.core.errors import UsageError
from nightmoves.core.storage import StrPath, stage_files, validate_output_directory
from nightmoves.datasets.source import Data, require_any_clip_file
from nightmoves.inference.evaluation import (
    Evaluation,
    check_not_overwritten,
    evaluate_prediction_file,
    write_evaluation,
)
from nightmoves.inference.metrics import count_outcomes_by_group
from nightmoves.inference.statistics import Interval, run_paired_test
from nightmoves.report.names import shorten_paths
from nightmoves.report.tables import write_json


@dataclass(frozen=True)
class PairedTest:
    """A comparison with a baseline, on the clips that both have a prediction for."""

    clips: int
    change: float | None
    """The top-1 accuracy minus the baseline's, or None if there is no common clip."""
    interval: Interval | None
    """The 95% interval of `change`. It and `p_value` are None for fewer than two groups."""
    p_value: float | None


@dataclass(frozen=True)
class ComparedFile:
    predictions: str
    """The path of the file."""
    evaluation: Evaluation
    paired_test: PairedTest | None
    """Against the first file, for which it is None."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "predictions": self.predictions,
            **self.evaluation.to_dict(),
            "paired_test": self.paired_test and asdict(self.paired_test),
        }


def compare_predictions(
    data: Data | StrPath,
    predictions: Sequence[StrPath],
    *,
    classes: str | Iterable[str] | None = None,
    out: StrPath | None = None,
    overwrite: bool = False,
) -> list[ComparedFile]:
    """Score each file of `predictions` as `evaluate` does, and test each against the first.

    `out` is a directory for `comparison.json`, a figure, and one subdirectory for each file.
    """
    if isinstance(predictions, str | Path) or len(predictions) < 2:
        raise UsageError("predictions must be a list of at least two files; use evaluate for one")
    paths = [Path(path) for path in predictions]
    directory = None if out is None else validate_output_directory(out, overwrite=overwrite)
    subdirectories = [f"{number}-{path.stem}" for number, path in enumerate(paths, 1)]
    if directory:
        for path, subdirectory in product(paths, subdirectories):
            check_not_overwritten(path, directory / subdirectory)
    data = Data.from_path(data)
    selection = data.select_clips("test")
    if data.available_only:
        require_any_clip_file(selection.listed)
    if not isinstance(classes, str | None):
        classes = list(classes)
    evaluations = [
        evaluate_prediction_file(path, selection.used, classes, listed_clips=selection.listed)
        for path in paths
    ]
    paired_tests = [
        None,
        *(compare_evaluations(other, evaluations[0]) for other in evaluations[1:]),
    ]
    results = list(map(ComparedFile, map(str, paths), evaluations, paired_tests, strict=True))
    if directory:
        for evaluation, subdirectory in zip(evaluations, subdirectories, strict=True):
            write_evaluation(evaluation, directory / subdirectory)
        _write_comparison(results, directory)
    return results


def compare_evaluations(evaluation: Evaluation, baseline: Evaluation) -> PairedTest:
    """Test the difference in top-1 accuracy on the unseen clips that both evaluations scored."""
    baseline_by_path = {
        outcome.clip.path: outcome for outcome in baseline.outcomes if not outcome.seen
    }
    outcomes = [
        outcome
        for outcome in evaluation.outcomes
        if not outcome.seen and outcome.clip.path in baseline_by_path
    ]
    baseline_outcomes = [baseline_by_path[outcome.clip.path] for outcome in outcomes]
    correct_count = sum(outcome.is_correct for outcome in outcomes)
    baseline_correct_count = sum(outcome.is_correct for outcome in baseline_outcomes)
    change = (correct_count - baseline_correct_count) / len(outcomes) if outcomes else None
    interval, p_value = run_paired_test(
        [count_outcomes_by_group(outcomes)], [count_outcomes_by_group(baseline_outcomes)]
    )
    return PairedTest(len(outcomes), change, interval, p_value)


def _write_comparison(results: list[ComparedFile], directory: Path) -> None:
    from nightmoves.report.accuracy import plot_accuracies
    from nightmoves.report.canvas import save_png_and_pdf

    names = shorten_paths([Path(result.predictions).resolve() for result in results])
    evaluations = [result.evaluation for result in results]
    rows = [
        (f"{name} ({evaluation.clips} clips)", "", evaluation.top1 or 0.0, evaluation.interval)
        for name, evaluation in zip(names, evaluations, strict=True)
    ]
    with stage_files(directory) as staging_directory:
        write_json(staging_directory / "comparison.json", [result.to_dict() for result in results])
        save_png_and_pdf(plot_accuracies(rows), staging_directory / "comparison")
