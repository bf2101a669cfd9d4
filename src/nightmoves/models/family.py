"""The operations that differ between model families at inference time."""

from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from nightmoves.core.arrays import FloatArray
from nightmoves.core.geometry import Region
from nightmoves.models.card import Card
from nightmoves.models.windows import Window

if TYPE_CHECKING:  # the base install has no PyTorch
    from torch import Tensor, nn


class Family[Preprocessing](Protocol):
    """Implementations import PyTorch only inside the methods that need it."""

    preprocessing_type: type[Preprocessing]
    """The type of the card's `preprocessing`."""
    is_lightweight: bool
    """A lightweight network always has a graph with a CAM output, and runs in float32 on one
    thread."""
    uses_simulator: bool
    """Whether it trains on the simulator, which was tuned on real clips."""

    def get_title(self, architecture: str) -> str:
        """The display name for tables and figures."""

    def get_required_fps(self, card: Card[Preprocessing]) -> int | None:
        """The frame rate that the model samples, or None if it needs every frame."""

    def get_cam_region(self, window: Window, cam: FloatArray) -> Region:
        """The region of the frame that the class activation map `cam` covers."""

    def build_network(self, card: Card[Preprocessing]) -> nn.Module:
        """Build the network with random weights."""

    def compute_cam(
        self, network: nn.Module, card: Card[Preprocessing], clip: Tensor, label_index: int
    ) -> Tensor:
        """The class activation map (times, rows, columns) for a batch of one clip."""

    def write_graph(self, network: nn.Module, card: Card[Preprocessing], path: Path) -> None:
        """Export `network` to `path` as an ONNX graph."""
