"""The training recipe of the motion family."""

from pathlib import Path

from nightmoves.core.errors import UsageError
from nightmoves.core.parallel import ProgressCallback
from nightmoves.datasets.clips import Clip
from nightmoves.training.config import TrainConfig
from nightmoves.training.motion.fine_tuning import plan_fine_tuning
from nightmoves.training.plan import TrainingPlan

_APPEARANCE_OPTIONS = ("preset", "size", "frames", "stride", "freeze", "views", "flow")


class MotionRecipe:
    def get_benchmark_config(self, shared_config: TrainConfig) -> TrainConfig:
        """Use the motion schedule, and start from `sim`: `default` has seen ARID's test clips."""
        return TrainConfig(
            weights="sim",
            only_my_labels=True,
            enhance=shared_config.enhance,
            seed=shared_config.seed,
            device=shared_config.device,
        )

    def check_config(self, config: TrainConfig) -> None:
        for name in _APPEARANCE_OPTIONS:
            if getattr(config, name) != getattr(TrainConfig, name):
                raise UsageError(f"--{name} is for the paper's networks; name one with --arch")

    def plan_training(
        self,
        clips: list[Clip],
        unlabelled: list[Path],
        config: TrainConfig,
        progress: ProgressCallback,
    ) -> TrainingPlan:
        self.check_config(config)
        return plan_fine_tuning(clips, unlabelled, config, progress)
