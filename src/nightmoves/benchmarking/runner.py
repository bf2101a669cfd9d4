"""Training and testing the runs of the grid, one after another."""

import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path

import msgspec

from nightmoves.benchmarking.grid import Row
from nightmoves.benchmarking.results import (
    RunResult,
    get_arch_directory,
    get_run_directory,
    read_runs,
)
from nightmoves.benchmarking.splits import BenchmarkSplit
from nightmoves.core.errors import DatasetError, UsageError
from nightmoves.core.parallel import ProgressCallback, ignore_progress, map_files
from nightmoves.core.storage import compute_file_digest
from nightmoves.datasets.clips import Clip
from nightmoves.inference.evaluation import evaluate_clips, write_predictions
from nightmoves.inference.metrics import count_outcomes_by_group
from nightmoves.inference.model import Model
from nightmoves.light.darkening import Darkening
from nightmoves.light.files import Conversion, convert_file
from nightmoves.models.arch import Arch, is_custom
from nightmoves.models.custom.code import compute_code_revision
from nightmoves.models.directory import read_card
from nightmoves.models.registry import get_family
from nightmoves.training.config import TrainConfig
from nightmoves.training.recipes import get_recipe
from nightmoves.training.train import train_clips
from nightmoves.video.writer import DARK_CRF

MODEL_DIRECTORY = "model"
ACTIVATION_MAPS_FILE = "activation-maps.pdf"


@dataclass(frozen=True)
class GridRunner:
    output_directory: Path
    splits: Mapping[int, BenchmarkSplit]
    shared_config: TrainConfig
    archs: Mapping[str, Arch]
    """By row name."""
    weights: Mapping[str, str]
    """By row name, for the rows that override the weights of `shared_config`."""
    progress: ProgressCallback

    def get_config(self, row: Row) -> TrainConfig:
        arch = self.archs.get(row.arch, row.arch)
        weights = self.weights.get(row.arch, self.shared_config.weights)
        requested = replace(self.shared_config, arch=arch, weights=weights, enhance=row.enhancer)
        config = get_recipe(arch).get_benchmark_config(requested)
        if row.arch in self.weights and config.weights != weights:
            raise UsageError(f"in a benchmark, {row.arch} always starts from {config.weights}")
        return replace(config, hold_out=requested.hold_out)

    def list_pending_runs(self, rows: list[Row], seed_count: int) -> list[tuple[Row, int, int]]:
        """Return (row, split, repeat) of the unfinished runs, after checking their configs."""
        finished_runs = read_runs(self.output_directory)
        for row in {row.arch: row for row in rows}.values():
            self._require_same_model(row, finished_runs)
        finished_keys = {(run.row, run.split, run.repeat) for run in finished_runs}
        pending_runs = [
            (row, split, repeat)
            for repeat, row, split in product(range(seed_count), rows, self.splits)
            if (row, split, repeat) not in finished_keys
        ]
        errors = []
        for row in {row.arch: row for row, *_ in pending_runs}.values():
            try:
                config = self.get_config(row)
                get_recipe(config.arch).check_config(config)
            except UsageError as error:
                errors.append(str(error))
        if errors:
            raise UsageError("\n".join(errors))
        return pending_runs

    def _require_same_model(self, row: Row, finished_runs: list[RunResult]) -> None:
        """All runs of one model are compared, so they need the same network and weights."""
        config = self.get_config(row)
        directory = get_arch_directory(self.output_directory, row.arch)
        revision = compute_code_revision(config.arch) if is_custom(config.arch) else None
        advice = "delete that directory, or choose another --out"
        for run in (run for run in finished_runs if run.arch == row.arch):
            if run.weights_asked != config.weights:
                raise UsageError(
                    f"{directory} was run with --weights {run.weights_asked}; {advice}"
                )
            if run.settings.get("code") != revision:
                raise UsageError(f"{directory} was run before its code changed; {advice}")
            if (arch := run.settings.get("arch", config.arch)) != config.arch:
                raise UsageError(f"{directory} was run with --arch {arch}; {advice}")

    def execute_run(self, row: Row, split_number: int, repeat: int) -> None:
        start_time = time.monotonic()
        directory = get_run_directory(self.output_directory, row, split_number, repeat)
        config = replace(self.get_config(row), seed=self.shared_config.seed + repeat)
        run_name = f"{row.arch}, {row.condition}, split {split_number}, seed {config.seed}"

        def report_progress(stage: str, done: int, total: int) -> None:
            self.progress(f"{run_name}: {stage}", done, total)

        split = self.splits[split_number]
        # Darkening renames the files, but the paired test needs the same units in every condition.
        train, test = split.train, [replace(clip, group=clip.sampling_unit) for clip in split.test]
        if row.is_darkened:
            train, test = (self.darken_clips(clips, report_progress) for clips in (train, test))
        training = train_clips(train, [], directory / MODEL_DIRECTORY, config, report_progress)
        model = self.load_model(row, directory)
        evaluation = evaluate_clips(model, test, None, report_progress)
        if evaluation.top1 is None:
            raise DatasetError(f"split {split_number} has no readable test clip from a new group")
        write_predictions(evaluation.outcomes, directory)
        settings = {**model.card.training, **msgspec.to_builtins(model.card.preprocessing)}
        if not is_custom(config.arch):
            settings["arch"] = config.arch
        if split_number == min(self.splits) and not repeat:  # the figure now lacks this run
            (directory.parents[1] / ACTIVATION_MAPS_FILE).unlink(missing_ok=True)
        RunResult(
            arch=row.arch,
            title=model.family.get_title(row.arch) if row.arch == config.arch else row.arch,
            condition=row.condition,
            split=split_number,
            weights_asked=str(config.weights) if config.weights else None,
            initial_weights=model.card.initial_weights,
            settings=settings,
            train_clips=training.clips,
            test_clips=evaluation.clips,
            overlapping_clips=evaluation.seen.clips,
            top1=evaluation.top1,
            top5=evaluation.top5,
            confusion=evaluation.confusion,
            failed=[asdict(failure) for failure in training.failed + evaluation.failed],
            cams={},
            seconds=round(time.monotonic() - start_time, 1),
            repeat=repeat,
            groups=count_outcomes_by_group(
                [outcome for outcome in evaluation.outcomes if not outcome.seen]
            ),
            listed_clips=split.listed_counts,
        ).write(self.output_directory)

    def load_model(self, row: Row, run_directory: Path) -> Model:
        config, directory = self.get_config(row), run_directory / MODEL_DIRECTORY
        is_lightweight = get_family(read_card(directory).architecture).is_lightweight
        return Model(directory, device=None if is_lightweight else config.device, arch=config.arch)

    def darken_clips(
        self, clips: list[Clip], progress: ProgressCallback = ignore_progress
    ) -> list[Clip]:
        """The files are shared by all runs. An unreadable clip is kept, and reported later."""
        darkening = Darkening(seed=self.shared_config.seed)

        def darken_clip(clip: Clip) -> Path:
            name = f"{compute_file_digest(clip.path)[:12]}-{clip.path.stem}.mp4"
            conversion = Conversion(clip.path, self.output_directory / "darkened" / name, name)
            if not conversion.target.exists():
                convert_file(
                    conversion,
                    lambda images, *_: darkening.darken_images(images, name),
                    DARK_CRF,
                    clip.fps,
                )
            return conversion.target

        paths = map_files(darken_clip, clips, "Darkening", progress)
        return [
            replace(clip, path=path) if isinstance(path, Path) else clip
            for clip, path in zip(clips, paths, strict=True)
        ]
