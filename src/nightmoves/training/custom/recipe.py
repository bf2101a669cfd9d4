"""The training recipe of custom networks, which otherwise train as appearance networks."""

from dataclasses import replace
from pathlib import Path

from torch import nn

from nightmoves.core.errors import UsageError
from nightmoves.models.custom.code import compute_code_revision
from nightmoves.models.directory import find_model_directory
from nightmoves.training.appearance.fine_tuning import apply_input_options
from nightmoves.training.appearance.pretrained import InitialNetwork
from nightmoves.training.appearance.recipe import AppearanceRecipe
from nightmoves.training.config import TrainConfig
from nightmoves.training.custom.initialization import check_output_shape, load_custom_network


class CustomRecipe(AppearanceRecipe):
    def get_benchmark_config(self, shared_config: TrainConfig) -> TrainConfig:
        """Ignore a directory of published checkpoints, which is for the built-in networks."""
        weights = shared_config.weights
        if weights and Path(weights).is_dir() and not find_model_directory(weights):
            return replace(shared_config, weights=None)
        return shared_config

    def check_config(self, config: TrainConfig) -> None:
        if not isinstance(config.arch, nn.Module):  # a module's number of classes is fixed
            super().check_config(config)

    def load_initial_network(self, config: TrainConfig, label_count: int) -> InitialNetwork:
        if config.world_size > 1 and getattr(config.arch, "__module__", "") == "__main__":
            raise UsageError("other processes cannot import your script; name it as FILE.py:build")
        initial = load_custom_network(config.arch, label_count, config.weights)
        initial = apply_input_options(initial, config)
        check_output_shape(initial, label_count)
        return replace(initial, revision=compute_code_revision(config.arch))
