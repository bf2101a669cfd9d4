"""Scoring a model on held-out groups while it trains."""

import math
import tempfile
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from nightmoves.core.errors import DatasetError, UsageError
from nightmoves.core.parallel import ignore_progress
from nightmoves.datasets.clips import Clip
from nightmoves.datasets.splitting import split_by_group
from nightmoves.inference.evaluation import evaluate_clips
from nightmoves.inference.model import Model
from nightmoves.models.card import Card
from nightmoves.models.directory import WEIGHTS_FILE, write_card
from nightmoves.nn.trainer import Validate
from nightmoves.nn.weights import Tensors, write_tensors
from nightmoves.training.config import TrainConfig


def split_hold_out(clips: list[Clip], config: TrainConfig) -> tuple[list[Clip], list[Clip]]:
    """Return the training clips and the validation clips."""
    if not config.hold_out:
        return clips, []
    if not clips:
        raise UsageError("--hold-out needs labelled clips")
    split = split_by_group(clips, config.seed, config.hold_out)[0]
    return split.train, split.test


def build_validator(clips: list[Clip], card: Card[Any], config: TrainConfig) -> Validate | None:
    return partial(_compute_validation_metrics, clips, card, config) if clips else None


def _compute_validation_metrics(
    clips: list[Clip], card: Card[Any], config: TrainConfig, weights: Tensors
) -> dict[str, float]:
    """Load `weights` from a temporary model directory, so that the metrics match `evaluate`."""
    with tempfile.TemporaryDirectory() as directory:
        write_tensors(weights, Path(directory, WEIGHTS_FILE))
        write_card(card, Path(directory))
        model = Model(directory, device=config.device, arch=config.arch)
    evaluation = evaluate_clips(model, clips, None, ignore_progress)
    if evaluation.top1 is None:
        raise DatasetError("no held-out clip is both readable and new to the initial model")
    loss = fmean(
        -math.log(outcome.prediction.scores[outcome.clip.label])
        for outcome in evaluation.outcomes
        if not outcome.seen
    )
    return {"validation_top1": evaluation.top1, "validation_loss": loss}
