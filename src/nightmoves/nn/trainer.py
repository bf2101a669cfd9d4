"""The one training loop: Lightning, with logs and a checkpoint to resume from."""

import copy
import logging
import shutil
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger
from lightning.pytorch.strategies import DDPStrategy
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from nightmoves.core.errors import UsageError
from nightmoves.core.parallel import ProgressCallback, get_core_count
from nightmoves.core.storage import compute_digest
from nightmoves.nn.hardware import (
    SafeConvolutions,
    choose_device,
    choose_dtype,
    convert_to_channels_last,
)
from nightmoves.nn.launcher import is_launched_externally
from nightmoves.nn.schedule import Hardware, TrainingSchedule
from nightmoves.nn.weights import Tensors

CHECKPOINT_INTERVAL = timedelta(minutes=2)
LOG_DIRECTORY = "logs"
VALIDATIONS_PER_STAGE = 10

type Batch = dict[str, Tensor]
type Validate = Callable[[Tensors], dict[str, float]]
"""Computes the metrics to log from a network's weights."""


@dataclass(frozen=True)
class Stage:
    name: str
    schedule: TrainingSchedule
    dataset: Callable[[], Dataset[Any]]
    """Called when the stage begins, so it may use what the network has learnt by then.

    The dataset is endless. Its index increases through the stage and seeds all randomness.
    """
    loss: Callable[[nn.Module, Batch], Tensor]
    weight_averaging: float = 0.0
    """The fraction of the initial weights in the stage's result."""
    rate_multipliers: Mapping[str, float] = field(default_factory=dict)
    """Factors of the schedule's learning rate, by parameter name prefix."""
    custom: bool = False
    """A custom network may need contiguous tensors, and may have unused parameters."""


def create_sample_rng(seed: int, index: int) -> np.random.Generator:
    return np.random.default_rng([seed, index])


@contextmanager
def open_workspace(output_directory: Path, job: object) -> Iterator[Path]:
    """Yield a directory in `OUT.training`, keyed by `job`, and delete it on success."""
    parent = output_directory.resolve().with_name(f"{output_directory.resolve().name}.training")
    directory = parent / compute_digest(job)
    yield directory
    if not torch.distributed.is_initialized() or torch.distributed.get_rank() == 0:
        shutil.rmtree(directory)
        with suppress(OSError):  # another job's checkpoints stay
            parent.rmdir()


def fit_stage(
    network: nn.Module,
    stage: Stage,
    hardware: Hardware,
    directory: Path,
    progress: ProgressCallback,
    validate: Validate | None = None,
) -> bool:
    """Train in place, resuming from a checkpoint in `directory`. Return True on global rank 0.

    The seed and the step determine all randomness, so resuming does not change the result.
    """
    checkpoint = directory / stage.name / "resume.ckpt"
    initial_state = copy.deepcopy(network.state_dict()) if stage.weight_averaging else {}

    def get_averaged_state() -> Tensors:
        state = {name: tensor.cpu() for name, tensor in network.state_dict().items()}
        statistics = (tensor for name, tensor in state.items() if "running_" in name)
        if not all(tensor.isfinite().all() for tensor in (*network.parameters(), *statistics)):
            raise UsageError("training diverged; try a lower --learning-rate")
        return state | {
            name: state[name].lerp(initial, stage.weight_averaging)
            for name, initial in initial_state.items()
            if initial.is_floating_point()
        }

    with _suppress_lightning_output(), torch.random.fork_rng(devices=[]):
        trainer = _create_trainer(stage, hardware, checkpoint, directory / LOG_DIRECTORY)
        compute_metrics = (lambda: validate(get_averaged_state())) if validate else None
        module = _TrainingModule(
            network, stage, progress, trainer.strategy.root_device, compute_metrics
        )
        try:
            trainer.fit(
                module, ckpt_path=checkpoint if checkpoint.exists() else None, weights_only=True
            )
        except SystemExit as exit_request:  # Lightning converts Ctrl-C to SystemExit
            if trainer.interrupted and not trainer.received_sigterm:
                raise KeyboardInterrupt from exit_request
            raise SystemExit(128 + signal.SIGTERM) from exit_request
    network.cpu().eval().load_state_dict(get_averaged_state())
    return trainer.is_global_zero


def choose_training_device(hardware: Hardware, schedule: TrainingSchedule) -> torch.device:
    device, world_size = choose_device(hardware.device), hardware.world_size
    if schedule.batch_size % world_size:
        raise UsageError(
            f"--batch-size {schedule.batch_size} is not divisible by {world_size} devices"
        )
    if device.type == "cuda" and hardware.devices > torch.cuda.device_count():
        raise UsageError(f"--devices {hardware.devices} is more than this machine has")
    return device


def _create_trainer(
    stage: Stage, hardware: Hardware, checkpoint: Path, log_directory: Path
) -> Trainer:
    device, schedule = choose_training_device(hardware, stage.schedule), stage.schedule
    use_bfloat16 = choose_dtype(device) == torch.bfloat16
    return Trainer(
        accelerator=device.type,
        devices=[device.index] if device.type == "cuda" and device.index else hardware.devices,
        num_nodes=hardware.nodes,
        strategy=DDPStrategy(find_unused_parameters=stage.custom)
        if hardware.world_size > 1
        else "auto",
        # By default, Lightning takes the number of SLURM's tasks for the number of devices.
        plugins=None if is_launched_externally(hardware) else [LightningEnvironment()],
        precision="bf16-mixed"
        if use_bfloat16
        else "16-mixed"
        if device.type == "cuda"
        else "32-true",
        max_steps=schedule.steps,
        logger=[
            CSVLogger(log_directory, stage.name),
            TensorBoardLogger(log_directory, stage.name, "tensorboard"),
        ],
        log_every_n_steps=max(1, min(50, schedule.steps // 100)),
        callbacks=[
            ModelCheckpoint(
                checkpoint.parent,
                checkpoint.stem,
                train_time_interval=CHECKPOINT_INTERVAL,
                save_on_train_epoch_end=False,
                enable_version_counter=False,
            )
        ],
        enable_progress_bar=False,
        enable_model_summary=False,
        use_distributed_sampler=False,
    )


class _TrainingModule(LightningModule):
    def __init__(
        self,
        network: nn.Module,
        stage: Stage,
        progress: ProgressCallback,
        device: torch.device,
        validate: Callable[[], dict[str, float]] | None = None,
    ) -> None:
        super().__init__()
        self._dataset, self._stage, self._progress = stage.dataset(), stage, progress
        self._validate = validate
        self.network = (
            network if stage.custom else convert_to_channels_last(network, device)
        ).train()

    def train_dataloader(self) -> DataLoader[Any]:
        trainer, size = self.trainer, self._stage.schedule.batch_size
        batches = _BatchSampler(
            range(trainer.global_step * size, self._stage.schedule.steps * size, size),
            range(trainer.global_rank, size, trainer.world_size),
        )
        # On the CPU the network needs every core itself. Workers that are spawned rather than
        # forked would run the caller's script again.
        if self.device.type != "cuda" or sys.platform != "linux":
            return DataLoader(self._dataset, batch_sampler=batches)
        return DataLoader(
            self._dataset,
            batch_sampler=batches,
            num_workers=max(1, min(12, get_core_count() // trainer.num_devices - 1)),
            multiprocessing_context="fork",
            pin_memory=True,
        )

    def training_step(self, batch: Batch) -> Tensor:
        schedule = self._stage.schedule
        entropy = [schedule.seed, self.global_step, self.global_rank]
        torch.manual_seed(np.random.SeedSequence(entropy).generate_state(1)[0])
        with SafeConvolutions():
            loss = self._stage.loss(self.network, batch)
        self.log("loss", loss, batch_size=1)
        self.log("learning_rate", self.trainer.optimizers[0].param_groups[0]["lr"], batch_size=1)
        if self.trainer.is_global_zero:
            self._progress(self._stage.name.capitalize(), self.global_step + 1, schedule.steps)
        return loss

    def on_train_batch_end(self, *_: Any) -> None:
        step_count, steps = self.global_step, self._stage.schedule.steps
        is_validation_due = (
            step_count * VALIDATIONS_PER_STAGE // steps
            > (step_count - 1) * VALIDATIONS_PER_STAGE // steps
        )
        if self._validate and is_validation_due and self.trainer.is_global_zero:
            metrics = self._validate()
            for logger in self.loggers:
                logger.log_metrics(metrics, step_count - 1)  # Lightning counts steps from 0
                logger.save()

    def configure_optimizers(self) -> Any:
        schedule, multipliers = self._stage.schedule, self._stage.rate_multipliers
        parameters_by_rate: dict[float, list[Tensor]] = {}
        for name, parameter in self.network.named_parameters():
            multiplier = next(
                (factor for prefix, factor in multipliers.items() if name.startswith(prefix)), 1
            )
            parameters_by_rate.setdefault(multiplier * schedule.learning_rate, []).append(parameter)
        groups = [
            {"params": parameters, "lr": rate} for rate, parameters in parameters_by_rate.items()
        ]
        optimiser: torch.optim.Optimizer
        if schedule.optimiser == "paper":
            optimiser = torch.optim.SGD(groups, momentum=0.9, weight_decay=1e-4, nesterov=True)
        else:
            optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
        scheduler = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: schedule.compute_rate_factor(step)
        )
        return {
            "optimizer": optimiser,
            "lr_scheduler": {"scheduler": scheduler, "interval": "step"},
        }


@dataclass(frozen=True)
class _BatchSampler:
    """This process's sample indices for each remaining step. It has no `__len__`, because
    Lightning would subtract the steps before a checkpoint from it."""

    starts: range
    offsets: range

    def __iter__(self) -> Iterator[list[int]]:
        return ([start + offset for offset in self.offsets] for start in self.starts)


@contextmanager
def _suppress_lightning_output() -> Iterator[None]:
    """Lightning's advice is about choices that users of this loop cannot make."""
    loggers = [logging.getLogger(f"lightning.{part}") for part in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    sigint_handler = signal.getsignal(signal.SIGINT)
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
        if signal.getsignal(signal.SIGINT) != sigint_handler:  # Lightning leaves it ignored
            signal.signal(signal.SIGINT, sigint_handler)
