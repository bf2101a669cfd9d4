"""A prepared training run, and its execution into a model directory."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import nn

from nightmoves.core.errors import Failure
from nightmoves.core.parallel import ProgressCallback
from nightmoves.core.storage import write_atomically
from nightmoves.models.card import Card
from nightmoves.models.directory import GRAPH_FILE, WEIGHTS_FILE, write_card
from nightmoves.models.registry import get_family
from nightmoves.nn.schedule import Hardware
from nightmoves.nn.trainer import LOG_DIRECTORY, Stage, Validate, fit_stage, open_workspace
from nightmoves.nn.weights import write_tensors
from nightmoves.report.curves import write_curves
from nightmoves.training.replay_storage import store_replay


@dataclass(frozen=True)
class TrainingPlan:
    """A network with its initial weights, the stages that train it, and its future card."""

    network: nn.Module
    stages: list[Stage]
    card: Card[Any]
    failed: list[Failure]
    """The clips that could not be read."""
    replay: bytes | None = None
    """The serialized replay sample, which is stored outside the model directory."""


def fit_and_save(
    plan: TrainingPlan,
    hardware: Hardware,
    output_directory: Path,
    progress: ProgressCallback,
    validate: Validate | None = None,
) -> bool:
    """Run every stage, and write the model. Returns True in the one process that wrote it."""
    job = plan.card, [stage.schedule for stage in plan.stages]
    with open_workspace(output_directory, job) as workspace:
        is_main_process = [
            fit_stage(plan.network, stage, hardware, workspace, progress, validate)
            for stage in plan.stages
        ]
        if not all(is_main_process):
            return False
        with write_atomically(output_directory) as temporary_directory:
            log_directory = temporary_directory / LOG_DIRECTORY
            shutil.copytree(workspace / LOG_DIRECTORY, log_directory)
            if validate:
                write_curves(log_directory, [stage.name for stage in plan.stages])
            _write_model(plan, temporary_directory)
    return True


def _write_model(plan: TrainingPlan, directory: Path) -> None:
    write_tensors(plan.network, directory / WEIGHTS_FILE)
    family = get_family(plan.card.architecture)
    if family.is_lightweight or plan.card.is_custom:
        family.write_graph(plan.network, plan.card, directory / GRAPH_FILE)
    write_card(store_replay(plan.replay, plan.card) if plan.replay else plan.card, directory)
