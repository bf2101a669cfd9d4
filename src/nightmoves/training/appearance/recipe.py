"""The training recipe of the appearance family."""

from pathlib import Path

from nightmoves.core.errors import UsageError
from nightmoves.core.parallel import ProgressCallback
from nightmoves.datasets.clips import Clip, list_labels
from nightmoves.models.arch import get_arch_name
from nightmoves.training.appearance.fine_tuning import apply_input_options, plan_fine_tuning
from nightmoves.training.appearance.freezing import freeze_network
from nightmoves.training.appearance.pretrained import InitialNetwork, load_pretrained_network
from nightmoves.training.config import TrainConfig
from nightmoves.training.loading import require_two_labels
from nightmoves.training.plan import TrainingPlan


class AppearanceRecipe:
    def get_benchmark_config(self, shared_config: TrainConfig) -> TrainConfig:
        return shared_config

    def check_config(self, config: TrainConfig) -> None:
        initial = self.load_initial_network(config, label_count=2)
        if config.freeze is not None:
            freeze_network(initial, config.freeze)

    def plan_training(
        self,
        clips: list[Clip],
        unlabelled: list[Path],
        config: TrainConfig,
        progress: ProgressCallback,
    ) -> TrainingPlan:
        if unlabelled:
            raise UsageError(
                f"--unlabelled is for the motion network, not {get_arch_name(config.arch)}"
            )
        labels = require_two_labels(list_labels(clips))
        initial = self.load_initial_network(config, len(labels))
        return plan_fine_tuning(initial, clips, config, progress)

    def load_initial_network(self, config: TrainConfig, label_count: int) -> InitialNetwork:
        initial = load_pretrained_network(str(config.arch), label_count, config.weights)
        return apply_input_options(initial, config)
