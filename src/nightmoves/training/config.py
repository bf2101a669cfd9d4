"""The options of a training run."""

import math
from dataclasses import dataclass, fields

from nightmoves.core.errors import UsageError
from nightmoves.core.storage import StrPath
from nightmoves.light.enhancers import Enhancer
from nightmoves.models.arch import MOTION_ARCHITECTURE, Arch
from nightmoves.nn.schedule import Hardware

DEFAULT_EPOCHS = 30
NO_WEIGHTS = "none"
_CHOICES = {"preset": ("default", "paper"), "flow": ("dis", "tvl1")}


@dataclass(frozen=True, kw_only=True)
class TrainConfig(Hardware):
    """The options of `train`. None selects the default of the architecture or the preset."""

    arch: Arch = MOTION_ARCHITECTURE
    weights: StrPath | None = None
    enhance: str | None = None
    preset: str = "default"
    only_my_labels: bool = False
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    size: int | None = None
    frames: int | None = None
    stride: int | None = None
    """Multiplies the step between a view's frames."""
    freeze: str | None = None
    """The last layer that is not trained. Its activations are cached."""
    views: int | None = None
    flow: str | None = None
    hold_out: float | None = None
    """The fraction of each class, in whole groups, that is held out for validation."""
    fps: float | None = None
    """The frame rate of video that has no timestamps."""
    seed: int = 0

    def __post_init__(self) -> None:
        if self.enhance is not None:
            Enhancer(self.enhance)  # raises for an unknown method
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise UsageError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")
        for field in fields(self):
            value = getattr(self, field.name)
            exclusive_minimum = -1 if field.name == "seed" else 0
            if type(value) in (int, float) and not exclusive_minimum < value < math.inf:
                raise UsageError(f"--{field.name.replace('_', '-')} cannot be {value}")
        if self.hold_out and self.hold_out >= 1:
            raise UsageError(f"--hold-out is a fraction such as 0.2, not {self.hold_out}")
        if self.batch_size == 1:
            raise UsageError("--batch-size must be at least 2, for batch normalisation")
