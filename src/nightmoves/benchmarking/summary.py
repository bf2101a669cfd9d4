"""Aggregating runs into the rows of the paper's tables, with intervals and paired tests."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import NamedTuple

from nightmoves.benchmarking import paper
from nightmoves.benchmarking.grid import CONDITIONS, RAW, Row
from nightmoves.benchmarking.results import RunResult
from nightmoves.inference.statistics import (
    GroupCounts,
    Interval,
    compute_accuracy_interval,
    run_paired_test,
)

COLUMNS = ("Test clips", "Top-1", "95% interval", "Top-5", "Change", "p")


@dataclass(frozen=True)
class RowSummary:
    """One model under one condition, over its splits and seeds. Accuracies are fractions."""

    runs: list[RunResult]
    top1: float
    top5: float | None
    change: float | None
    """The difference in top-1 from the row `baseline`."""
    paper_top1: float | None
    paper_top5: float | None
    seeds: int
    deviation: float | None
    """The standard deviation, between seeds, of the mean top-1 over the splits."""
    interval: Interval | None
    """The 95% interval of `top1`, from resampling the test groups."""
    change_interval: Interval | None
    p_value: float | None
    """Of the paired test that `change` is zero."""
    baseline: Row | None
    """The same model without the enhancer or the darkening; for raw clips, the baseline model."""

    @property
    def row(self) -> Row:
        return self.runs[0].row

    @property
    def title(self) -> str:
        return self.runs[0].title

    @property
    def confusion(self) -> dict[str, dict[str, int]]:
        """The sum over the runs, whose splits may have different labels."""
        matrices = [run.confusion for run in self.runs]
        labels = dict.fromkeys(
            label for matrix in matrices for counts in matrix.values() for label in counts
        )
        return {
            truth: {
                label: sum(matrix.get(truth, {}).get(label, 0) for matrix in matrices)
                for label in labels
            }
            for truth in labels
            if any(truth in matrix for matrix in matrices)
        }

    def format_cells(self) -> list[str]:
        """Return the text of the `COLUMNS`, in percent."""
        runs_by_split = {run.split: run for run in self.runs}.values()
        clip_counts = "+".join(str(run.test_clips) for run in runs_by_split)
        if any(run.listed_clips for run in self.runs):
            clip_counts += " of " + "+".join(
                str(run.listed_clips["test"] if run.listed_clips else run.test_clips)
                for run in runs_by_split
            )
        deviation = "" if self.deviation is None else f" ± {100 * self.deviation:.1f}"
        return [
            clip_counts,
            f"{100 * self.top1:.1f}{deviation}",
            " to ".join(f"{100 * bound:.1f}" for bound in self.interval or ()) or "-",
            "-" if self.top5 is None else f"{100 * self.top5:.1f}",
            "-" if self.change is None else f"{100 * self.change:+.1f}",
            "-" if self.p_value is None else f"{self.p_value:.2g}",
        ]


class _Comparison(NamedTuple):
    change: float | None = None
    interval: Interval | None = None
    p_value: float | None = None


def summarize_runs(
    runs: Iterable[RunResult], dataset: str | None, baseline_name: str | None = None
) -> list[RowSummary]:
    """Return one summary for each row, in the order of the paper's tables.

    The raw rows are tested against the model `baseline_name`. If that is None and there are
    external predictions, the baseline is the first model that was trained here.
    """
    runs_by_row: defaultdict[Row, list[RunResult]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: (run.split, run.repeat)):
        runs_by_row[run.row].append(run)
    external_rows = {row for row, (run, *_) in runs_by_row.items() if run.predictions_file}
    names = [*paper.TABLE_1, *sorted(row.arch for row in runs_by_row)]
    rows = sorted(
        runs_by_row,
        key=lambda row: (
            row in external_rows,
            names.index(row.arch),
            CONDITIONS.index(row.condition),
        ),
    )
    if baseline_name is None and external_rows:
        baseline_name = rows[0].arch
    summaries = []
    for row in rows:
        baseline = row.baseline
        if row.condition == RAW and baseline_name not in (None, row.arch):
            baseline = Row(str(baseline_name), RAW)
        baseline_runs = runs_by_row.get(baseline, []) if baseline else []
        summaries.append(_summarize_row(runs_by_row[row], baseline, baseline_runs, dataset))
    return summaries


def _summarize_row(
    runs: list[RunResult], baseline: Row | None, baseline_runs: list[RunResult], dataset: str | None
) -> RowSummary:
    row = runs[0].row
    repeats = {run.repeat for run in runs}
    top1_by_seed = [[run.top1 for run in runs if run.repeat == repeat] for repeat in repeats]
    split_count = max(map(len, top1_by_seed))
    seed_means = [fmean(values) for values in top1_by_seed if len(values) == split_count]
    top5_values = [run.top5 for run in runs if run.top5 is not None]
    compare = _compare_conditions if row.baseline else _compare_models
    comparison = compare(runs, baseline_runs)
    paper_top1, paper_top5 = paper.get_reported_accuracy(dataset, row.arch, row.condition)
    return RowSummary(
        runs=runs,
        top1=fmean(run.top1 for run in runs),
        top5=fmean(top5_values) if len(top5_values) == len(runs) else None,
        change=comparison.change,
        paper_top1=paper_top1,
        paper_top5=paper_top5,
        seeds=len(repeats),
        deviation=stdev(seed_means) if len(seed_means) > 1 else None,
        interval=compute_accuracy_interval(_get_group_counts(runs)),
        change_interval=comparison.interval,
        p_value=comparison.p_value,
        baseline=baseline,
    )


def _compare_conditions(runs: list[RunResult], baseline_runs: list[RunResult]) -> _Comparison:
    """Compare one model's runs with those that have the same splits and seeds."""
    keys = {(run.split, run.repeat) for run in runs}
    baseline_runs = [run for run in baseline_runs if (run.split, run.repeat) in keys]
    if len(baseline_runs) < len(runs):
        return _Comparison()
    change = fmean(run.top1 for run in runs) - fmean(run.top1 for run in baseline_runs)
    test = run_paired_test(_get_group_counts(runs), _get_group_counts(baseline_runs))
    return _Comparison(change, *test)


def _compare_models(runs: list[RunResult], baseline_runs: list[RunResult]) -> _Comparison:
    """Compare two models, with any numbers of seeds, on the groups that both scored in full."""
    counts: list[GroupCounts] = []
    baseline_counts: list[GroupCounts] = []
    for split in sorted({run.split for run in runs}):
        groups, baseline_groups = (
            _get_group_counts([run for run in side if run.split == split])
            for side in (runs, baseline_runs)
        )
        if not groups or not baseline_groups:
            return _Comparison()
        sizes = [{(name, size) for name, (_, size) in g.items()} for g in groups + baseline_groups]
        if not (common_names := [name for name, _ in set.intersection(*sizes)]):
            return _Comparison()
        counts += [{name: run[name] for name in common_names} for run in groups]
        baseline_counts += [{name: run[name] for name in common_names} for run in baseline_groups]
    change = _compute_mean_accuracy(counts) - _compute_mean_accuracy(baseline_counts)
    return _Comparison(change, *run_paired_test(counts, baseline_counts))


def _compute_mean_accuracy(runs: list[GroupCounts]) -> float:
    return fmean(
        sum(correct for correct, _ in run.values()) / sum(size for _, size in run.values())
        for run in runs
    )


def _get_group_counts(runs: list[RunResult]) -> list[GroupCounts]:
    """Empty if any run lacks its counts."""
    counts = [run.groups for run in runs if run.groups]
    return counts if len(counts) == len(runs) else []


@dataclass(frozen=True)
class Table:
    number: int
    """As in the paper."""
    title: str
    summaries: list[RowSummary]
    baseline_title: str | None = None
    """The model that Table 1's changes refer to."""

    @property
    def columns(self) -> tuple[str, ...]:
        has_changes = self.number > 1 or self.baseline_title
        return COLUMNS if has_changes else COLUMNS[: COLUMNS.index("Change")]

    def format_cells(self, summary: RowSummary) -> list[str]:
        cells = summary.format_cells()[: len(self.columns)]
        if self.number > 1 and summary.row.condition == RAW:  # its change is between models
            cells[COLUMNS.index("Change") :] = ["-", "-"]
        return cells


def build_tables(summaries: list[RowSummary]) -> list[Table]:
    """Return those of the paper's three tables that have rows."""
    raw = [summary for summary in summaries if summary.row.condition == RAW]
    baselines = {summary.baseline for summary in raw}
    baseline_title = next((summary.title for summary in raw if summary.row in baselines), None)
    darkened_archs = {summary.row.arch for summary in summaries if summary.row.is_darkened}
    undarkened = [summary for summary in summaries if not summary.row.is_darkened]
    enhanced_archs = {summary.row.arch for summary in undarkened if summary.row.enhancer}
    darkness = [
        summary
        for summary in summaries
        if summary.row.arch in darkened_archs
        and (summary.row.is_darkened or summary.row.condition == RAW)
    ]
    tables = (
        Table(1, "models", raw, baseline_title),
        Table(2, "synthetic darkness", darkness),
        Table(3, "enhancers", [item for item in undarkened if item.row.arch in enhanced_archs]),
    )
    return [table for table in tables if table.summaries]
