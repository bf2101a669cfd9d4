"""Benchmark rows from the prediction files of other tools."""

from collections.abc import Mapping
from pathlib import Path

from nightmoves.benchmarking.grid import RAW
from nightmoves.benchmarking.results import RunResult
from nightmoves.benchmarking.splits import BenchmarkSplit
from nightmoves.core.errors import DatasetError, UsageError
from nightmoves.core.storage import StrPath
from nightmoves.inference.evaluation import evaluate_prediction_file
from nightmoves.inference.metrics import count_outcomes_by_group

_SPLIT_PLACEHOLDER = "{split}"


def score_external_rows(
    predictions: Mapping[str, StrPath], splits: Mapping[int, BenchmarkSplit]
) -> list[RunResult]:
    """Score each path of `predictions` on each split, with `{split}` replaced by its number."""
    runs = []
    for name, pattern in predictions.items():
        if len(splits) > 1 and _SPLIT_PLACEHOLDER not in str(pattern):
            raise UsageError(
                f"--predictions {pattern}: each of the {len(splits)} splits needs its own file; "
                f"put {_SPLIT_PLACEHOLDER} in the path, or choose one split with --split"
            )
        for number, split in splits.items():
            path = Path(str(pattern).replace(_SPLIT_PLACEHOLDER, str(number)))
            runs.append(_score_file(name, path, number, split))
    return runs


def _score_file(name: str, path: Path, number: int, split: BenchmarkSplit) -> RunResult:
    clips = split.unseen_test
    evaluation = evaluate_prediction_file(path, clips, listed_clips=split.listed_test)
    if evaluation.failed:  # a row on fewer clips could not be compared with the others
        raise DatasetError(
            f"{path} has no prediction for {len(evaluation.failed)} of the {len(clips)} test clips "
            f"of split {number}, such as {evaluation.failed[0].video}"
        )
    if evaluation.top1 is None:
        raise DatasetError(f"split {number} has no test clip from a new group")
    return RunResult(
        arch=name,
        title=name,
        condition=RAW,
        split=number,
        weights_asked=None,
        initial_weights="-",
        settings={},
        train_clips=0,
        test_clips=evaluation.clips,
        overlapping_clips=len(split.test) - len(clips),
        top1=evaluation.top1,
        top5=evaluation.top5,
        confusion=evaluation.confusion,
        failed=[],
        cams={},
        seconds=0.0,
        groups=count_outcomes_by_group(evaluation.outcomes),
        listed_clips=split.listed_counts,
        predictions_file=path.name,
    )
