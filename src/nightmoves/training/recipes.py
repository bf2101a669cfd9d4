"""The operations that differ between model families at training time. Needs the `train` extra."""

from pathlib import Path
from typing import Protocol

from nightmoves.core.parallel import ProgressCallback
from nightmoves.datasets.clips import Clip
from nightmoves.models.arch import MOTION_ARCHITECTURE, Arch, is_custom
from nightmoves.training.appearance.recipe import AppearanceRecipe
from nightmoves.training.config import TrainConfig
from nightmoves.training.custom.recipe import CustomRecipe
from nightmoves.training.motion.recipe import MotionRecipe
from nightmoves.training.plan import TrainingPlan


class Recipe(Protocol):
    def get_benchmark_config(self, shared_config: TrainConfig) -> TrainConfig:
        """The config that this family trains with in a benchmark that has `shared_config`."""

    def check_config(self, config: TrainConfig) -> None:
        """Raise `UsageError` if a run could not start with `config`."""

    def plan_training(
        self,
        clips: list[Clip],
        unlabelled: list[Path],
        config: TrainConfig,
        progress: ProgressCallback,
    ) -> TrainingPlan:
        """Load the initial network and the data, and define the stages."""


def get_recipe(arch: Arch) -> Recipe:
    if is_custom(arch):
        return CustomRecipe()
    if arch == MOTION_ARCHITECTURE:
        return MotionRecipe()
    return AppearanceRecipe()
