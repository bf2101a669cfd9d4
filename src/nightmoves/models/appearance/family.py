"""The appearance family: the built-in networks that read pixels."""

from pathlib import Path
from typing import TYPE_CHECKING

from nightmoves.core.arrays import FloatArray
from nightmoves.core.geometry import Region
from nightmoves.models.appearance.config import ClipTransform
from nightmoves.models.card import Card
from nightmoves.models.windows import Window

if TYPE_CHECKING:
    from torch import Tensor, nn

    from nightmoves.models.appearance.networks.architecture import Architecture

AppearanceCard = Card[ClipTransform]


class AppearanceFamily:
    preprocessing_type = ClipTransform
    is_lightweight = False
    uses_simulator = False

    def get_title(self, architecture: str) -> str:
        return _get_architecture(architecture).title

    def get_required_fps(self, card: AppearanceCard) -> int:
        return card.preprocessing.fps

    def get_cam_region(self, window: Window, cam: FloatArray) -> Region:
        return window.region

    def build_network(self, card: AppearanceCard) -> nn.Module:
        return _get_architecture(card.architecture).build(len(card.labels))

    def compute_cam(
        self, network: nn.Module, card: AppearanceCard, clip: Tensor, label_index: int
    ) -> Tensor:
        from nightmoves.models.appearance.cam import compute_grad_cam

        return compute_grad_cam(network, _get_architecture(card.architecture), clip, label_index)

    def write_graph(self, network: nn.Module, card: AppearanceCard, path: Path) -> None:
        import torch

        from nightmoves.nn.export import export_graph

        example = torch.zeros(2, *card.preprocessing.shape)
        export_graph(network, [example], path, ["logits"], [{0: torch.export.Dim.DYNAMIC}])


def _get_architecture(name: str) -> Architecture:
    from nightmoves.models.appearance.networks.registry import get_architecture

    return get_architecture(name)
