"""`benchmark`: the paper's tables and figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nightmoves.benchmarking.external import score_external_rows
from nightmoves.benchmarking.grid import build_rows
from nightmoves.benchmarking.paper import recognise_dataset
from nightmoves.benchmarking.results import get_directory_name, read_runs
from nightmoves.benchmarking.splits import load_splits, register_splits
from nightmoves.benchmarking.summary import RowSummary, summarize_runs
from nightmoves.core.errors import UsageError
from nightmoves.core.extras import require_train_extra
from nightmoves.core.jobs import ResumableJob
from nightmoves.core.parallel import ProgressCallback, ignore_progress
from nightmoves.core.storage import StrPath
from nightmoves.datasets.clips import list_labels
from nightmoves.datasets.source import Data
from nightmoves.models.arch import Arch, get_arch_name
from nightmoves.training.config import TrainConfig

_SHARED_OPTIONS = (
    "epochs", "batch_size", "learning_rate", "hold_out", "size", "frames", "stride", "freeze",
    "views", "flow", "seed",
)  # fmt: skip

type NamedArchs = Sequence[Arch | tuple[str, Arch]] | Mapping[str, Arch]


@dataclass(frozen=True)
class BenchmarkResult:
    report: Path
    lines: list[RowSummary]


def benchmark(
    data: Data | StrPath,
    out: StrPath,
    *,
    test: Data | StrPath | None = None,
    presets: Sequence[str] = (),
    archs: NamedArchs = (),
    enhancers: Sequence[str] = (),
    weights: StrPath | None = None,
    weights_for: Mapping[str, StrPath] | None = None,
    predictions: Mapping[str, StrPath] | None = None,
    baseline: str | None = None,
    cam_clips: Sequence[StrPath] = (),
    training: str | None = None,
    seeds: int = 1,
    progress: ProgressCallback = ignore_progress,
    **options: Any,
) -> BenchmarkResult:
    """Train and test every model under every condition on every split, and write the report.

    `archs` may map row names to networks. `weights` is a directory of published files or `none`,
    and `weights_for` overrides it for single rows. `predictions` maps row names to the prediction
    files of other tools. Every other model is tested against the row `baseline`. `cam_clips` are
    the clips of the activation maps. `options` are the fields of `TrainConfig` that all runs share.
    Finished runs in `out` are kept, so a call resumes a grid or extends it.
    """
    archs_by_name = _name_archs(archs)
    rows = build_rows(presets, list(archs_by_name), enhancers)
    if seeds < 1:
        raise UsageError(f"--seeds must be at least 1, not {seeds}")
    if unknown_options := options.keys() - {*_SHARED_OPTIONS, "device"}:
        raise TypeError(f"benchmark() has no option {min(unknown_options)!r}")
    shared_config = TrainConfig(
        preset=training or ("paper" if presets else "default"),
        weights=str(weights) if weights else None,
        **options,
    )
    row_weights = {get_arch_name(name): str(path) for name, path in (weights_for or {}).items()}
    if unused_names := row_weights.keys() - {row.arch for row in rows}:
        raise UsageError(f"--weights names {', '.join(sorted(unused_names))}, which is not run")
    sources = [Data.from_path(source) for source in (data, test) if source]
    splits = load_splits(*sources)
    require_train_extra("benchmark")
    from nightmoves.benchmarking.activation_maps import select_cam_clips, write_activation_maps
    from nightmoves.benchmarking.publish import write_report
    from nightmoves.benchmarking.runner import GridRunner

    output_directory, first_split = Path(out), splits[min(splits)]
    external_runs = score_external_rows(predictions or {}, splits)
    stored_runs = read_runs(output_directory)
    trained_names = {row.arch for row in rows}
    trained_names.update(run.arch for run in stored_runs if not run.predictions_file)
    external_names = {run.arch for run in (*external_runs, *stored_runs) if run.predictions_file}
    _require_distinct_names([*trained_names, *external_names])
    if baseline is not None and baseline not in trained_names | external_names:
        choices = ", ".join(sorted(trained_names | external_names))
        raise UsageError(f"--baseline {baseline!r} is not a row; choose from {choices}")
    selected_clips = select_cam_clips(cam_clips, first_split.test)
    runner = GridRunner(
        output_directory, splits, shared_config, archs_by_name, row_weights, progress
    )
    pending_runs = runner.list_pending_runs(rows, seeds)

    data_paths = [Path(source.path).resolve() for source in sources]
    settings = {name: getattr(shared_config, name) for name in ("preset", *_SHARED_OPTIONS)}
    job_settings = {name: value for name, value in settings.items() if value}
    ResumableJob(output_directory, {**job_settings, "data": data_paths}, overwrite=None)
    register_splits(splits, output_directory)
    dataset = recognise_dataset(list_labels(first_split.train))

    def publish_results() -> BenchmarkResult:
        summaries = summarize_runs(read_runs(output_directory), dataset, baseline)
        report = write_report(summaries, data_paths[0].name, dataset, output_directory)
        return BenchmarkResult(report, summaries)

    for run in external_runs:
        run.write(output_directory)
    for index, pending_run in enumerate(pending_runs):
        if index:
            publish_results()  # so that a long grid can be read while it runs
        runner.execute_run(*pending_run)
    for name in dict.fromkeys(row.arch for row in rows):
        write_activation_maps(runner, name, selected_clips)
    return publish_results()


def _name_archs(archs: NamedArchs) -> dict[str, Arch]:
    items = archs.items() if isinstance(archs, Mapping) else archs
    named_archs = (i if isinstance(i, tuple) else (get_arch_name(i), i) for i in items)
    pairs = list(dict.fromkeys(named_archs))
    _require_distinct_names([name for name, _ in pairs])
    return dict(pairs)


def _require_distinct_names(names: Sequence[str]) -> None:
    """Each row needs its own directory, also on a case-insensitive file system."""
    directory_names = [get_directory_name(name).casefold() for name in names]
    for name, directory_name in zip(names, directory_names, strict=True):
        if not name.strip():
            raise UsageError("a row's name must not be empty")
        if directory_names.count(directory_name) > 1:
            raise UsageError(f"two rows are called {name}; rename one of them, as in NAME=ARCH")
