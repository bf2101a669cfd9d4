"""`train`: fitting a model to labelled clips, reviewed events or unlabelled footage."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nightmoves.core.errors import Failure, OutputExistsError, UsageError
from nightmoves.core.extras import require_train_extra
from nightmoves.core.log import collect_warnings
from nightmoves.core.parallel import ProgressCallback, ignore_progress
from nightmoves.core.storage import StrPath, validate_replaceable_directory
from nightmoves.datasets.clips import Clip
from nightmoves.datasets.source import Data, require_any_clip_file
from nightmoves.inference.model import Model
from nightmoves.models.arch import MOTION_ARCHITECTURE
from nightmoves.models.card import Card
from nightmoves.models.directory import CARD_FILE
from nightmoves.store import is_store_directory
from nightmoves.training.comparison import Comparison, compare_models
from nightmoves.training.config import TrainConfig
from nightmoves.training.reviews import read_reviews
from nightmoves.video.files import find_videos

if TYPE_CHECKING:  # these import PyTorch, which the base install lacks
    from nightmoves.nn.trainer import Validate
    from nightmoves.training.plan import TrainingPlan


@dataclass(frozen=True)
class TrainingResult:
    folder: Path
    """The model directory."""
    card: Card[Any]
    clips: int
    """The number of labelled clips that the model was trained on."""
    held_out: int
    """The number of validation clips."""
    failed: list[Failure]
    """The clips that could not be read, and were left out."""
    warnings: dict[str, str]
    """By file: partly readable clips, and a network that could not be exported."""
    is_main_process: bool
    """False where another machine, or another task of `srun` or `torchrun`, writes the model."""
    comparison: Comparison | None = None
    """After training on reviews, the comparison with the model that produced the events."""
    listed_clips: int | None = None
    """With `Data(available_only=True)`, the number of listed clips, on disk or not."""


def train(
    data: Data | StrPath | None,
    out: StrPath,
    config: TrainConfig | None = None,
    *,
    unlabelled: StrPath | Iterable[StrPath] = (),
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
    **options: Any,
) -> TrainingResult:
    """Train a model on labelled clips, and write it to `out`. The same call resumes a killed run.

    `options` are fields of `TrainConfig`, and replace those of `config`. `unlabelled` is footage
    from the camera that the model is for; with it, `data` may be None. `data` may also be the
    output directory of a scan or a watch, whose reviewed events are then the labelled clips.
    """
    config = replace(config or TrainConfig(), **options)
    require_train_extra("train")
    output_directory = validate_replaceable_directory(out, CARD_FILE, overwrite=overwrite)
    footage = find_videos(unlabelled)
    if data is None:
        if not footage:
            raise UsageError("name labelled clips, or footage with --unlabelled, or both")
        return train_clips([], footage, output_directory, config, progress)
    data = Data.from_path(data, config.fps)
    if is_store_directory(Path(data.path)):
        return _train_on_reviews(Path(data.path), footage, output_directory, config, progress)
    selection = data.select_clips("train")
    require_any_clip_file(selection.used)
    result = train_clips(selection.used, footage, output_directory, config, progress)
    return replace(result, listed_clips=len(selection.listed)) if data.available_only else result


def _train_on_reviews(
    store_directory: Path,
    unlabelled: list[Path],
    output_directory: Path,
    config: TrainConfig,
    progress: ProgressCallback,
) -> TrainingResult:
    reviews = read_reviews(store_directory, progress)
    if config.arch == MOTION_ARCHITECTURE and config.weights is None:
        config = replace(config, weights=reviews.model)
    old_model = Model(reviews.model)  # loaded first, because training may overwrite its directory
    result = train_clips(reviews.training, unlabelled, output_directory, config, progress)
    if not result.is_main_process:
        return result
    comparison = compare_models(old_model, Model(output_directory), reviews.held_out, progress)
    return replace(result, comparison=comparison)


def train_clips(
    clips: list[Clip],
    unlabelled: list[Path],
    output_directory: Path,
    config: TrainConfig,
    progress: ProgressCallback,
) -> TrainingResult:
    from nightmoves.nn.hardware import choose_device
    from nightmoves.nn.launcher import is_launched_externally, run_on_devices
    from nightmoves.nn.trainer import choose_training_device
    from nightmoves.training.plan import fit_and_save
    from nightmoves.training.validation import build_validator, split_hold_out

    input_paths = [*(clip.path for clip in clips), *unlabelled]
    if any(path.resolve().is_relative_to(output_directory.resolve()) for path in input_paths):
        raise OutputExistsError(f"{output_directory} holds training clips; choose another name")
    choose_device(config.device)  # rejects a missing device before any clip is read
    runs_in_process = config.devices == 1 or is_launched_externally(config)
    clips, held_out = split_hold_out(clips, config)
    with collect_warnings() as warnings:
        plan = _plan_training(clips, unlabelled, config, progress)
        validate = build_validator(held_out, plan.card, config)
        if runs_in_process:
            is_main_process = fit_and_save(plan, config, output_directory, progress, validate)
        else:
            choose_training_device(config, plan.stages[0].schedule)
            job = partial(_fit_in_worker, clips, unlabelled, output_directory, config, validate)
            is_main_process = any(run_on_devices(job, config, progress))
    failed_paths = {failure.video for failure in plan.failed}
    return TrainingResult(
        folder=output_directory,
        card=plan.card,
        clips=sum(str(clip.path) not in failed_paths for clip in clips),
        held_out=len(held_out),
        failed=plan.failed,
        warnings=warnings,
        is_main_process=is_main_process,
    )


def _plan_training(
    clips: list[Clip], unlabelled: list[Path], config: TrainConfig, progress: ProgressCallback
) -> TrainingPlan:
    """Seeds the initial weights with `config.seed`, and restores the caller's random state."""
    import torch

    from nightmoves.training.recipes import get_recipe

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        return get_recipe(config.arch).plan_training(clips, unlabelled, config, progress)


def _fit_in_worker(
    clips: list[Clip],
    unlabelled: list[Path],
    output_directory: Path,
    config: TrainConfig,
    validate: Validate | None,
    progress: ProgressCallback,
) -> bool:
    """The parent process has planned the same run, so the preprocessing comes from the cache."""
    from nightmoves.training.plan import fit_and_save

    plan = _plan_training(clips, unlabelled, config, ignore_progress)
    return fit_and_save(plan, config, output_directory, progress, validate)
