"""The description of an appearance network: its builder, input and published weights."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from torch import Tensor, nn

from nightmoves.models.appearance.config import ClipTransform
from nightmoves.nn.weights import Tensors

IMAGENET = ClipTransform()
KINETICS = ClipTransform(mean=(0.43216, 0.394666, 0.37645), deviation=(0.22803, 0.22145, 0.216989))
UNSCALED = ClipTransform(mean=(0, 0, 0), deviation=(1 / 255,) * 3)
ACTIVITYNET = replace(UNSCALED, mean=(114.7748 / 255, 107.7354 / 255, 99.4750 / 255))

ANY_FRAMES = range(1, 129)
TORCHVISION_URL = "https://download.pytorch.org/models/"


@dataclass(frozen=True)
class PublishedCheckpoint:
    """A checkpoint file, and the submodule that it initializes."""

    file: str
    url: str
    is_direct_download: bool
    """Whether `url + file` downloads it; otherwise `url` is a page to visit."""
    reinitialized_prefixes: tuple[str, ...]
    """Key prefixes of the parameters that are not loaded, usually the head."""
    submodule: str = ""
    """The submodule that has the checkpoint's keys."""
    flow_stem: str | None = None
    """A first convolution whose mean RGB kernel is repeated for the channels of flow."""
    sha256: str | None = None
    """Needed only if the file name does not contain a hash prefix."""


@dataclass(frozen=True)
class Architecture:
    name: str
    title: str
    """Its name in the paper's tables."""
    build: Callable[[int], nn.Module]
    """Takes the label count, and returns a network of (batch, channels, frames, size, size)."""
    transform: ClipTransform
    checkpoints: tuple[PublishedCheckpoint, ...]
    cam_layers: tuple[str, ...]
    """The last feature map of each stream."""
    as_volume: Callable[[Tensor], Tensor] | None = None
    """Reshapes a feature map that is not channels-first to (1, channels, times, rows, columns)."""
    from_2d: Callable[[Tensors], Tensors] | None = None
    """Renames a timm ResNet's tensors, for a network into which they can be inflated."""
    learning_rate: float = 5e-4
    """For AdamW, outside the paper's protocol."""
    paper_rate_multipliers: Mapping[str, float] = field(default_factory=dict)
    """Within that protocol, how many times faster some parameters learn, by key prefix."""
    frames: range = range(16, 129)
    sizes: range = range(32, 513)
    """The frame counts and input sizes that the network accepts."""


def make_singleton_range(value: int) -> range:
    return range(value, value + 1)


def initialize_convolutions(network: nn.Module) -> nn.Module:
    """He's initialisation, without which networks that lack batch norm do not converge."""
    for module in network.modules():
        if isinstance(module, nn.Conv2d | nn.Conv3d):
            nn.init.kaiming_normal_(module.weight, nonlinearity="relu")
            if module.bias is not None:
                nn.init.zeros_(module.bias)
    return network


def pool_globally(features: Tensor) -> Tensor:
    return features.flatten(2).mean(2)
