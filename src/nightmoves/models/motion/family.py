"""The motion family: the network that reads optical flow and keypoints."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from nightmoves.core.arrays import FloatArray
from nightmoves.core.geometry import Region
from nightmoves.models.card import Card
from nightmoves.models.motion.config import MotionConfig
from nightmoves.models.windows import Window

if TYPE_CHECKING:
    from torch import Tensor, nn

MotionCard = Card[MotionConfig]
_CAM_STRIDE = 8  # flow cells between neighbouring positions of an activation map


class MotionFamily:
    preprocessing_type = MotionConfig
    is_lightweight = True
    uses_simulator = True

    def get_title(self, architecture: str) -> str:
        return "Motion network"

    def get_required_fps(self, card: MotionCard) -> int | None:
        return None if card.enhancer else card.preprocessing.flow.steps_per_second

    def get_cam_region(self, window: Window, cam: FloatArray) -> Region:
        """Each position of `cam` is centred on the first of its 8×8 flow cells."""
        left, top, width, height = window.region
        cell_width = width / window.inputs.shape[-1]
        cell_height = height / window.inputs.shape[-2]
        shift = (_CAM_STRIDE - 1) / 2
        rows, columns = cam.shape[1:]
        return Region(
            left - shift * cell_width,
            top - shift * cell_height,
            _CAM_STRIDE * cell_width * columns,
            _CAM_STRIDE * cell_height * rows,
        )

    def build_network(self, card: MotionCard) -> nn.Module:
        from nightmoves.models.motion.network import MotionNetwork

        return MotionNetwork(len(card.labels), pose=card.preprocessing.pose is not None)

    def compute_cam(self, network: Any, card: MotionCard, clip: Tensor, label_index: int) -> Tensor:
        return network.compute_logits_and_cam(clip)[1][0, label_index].detach()

    def write_graph(self, network: Any, card: MotionCard, path: Path) -> None:
        from nightmoves.models.motion.network import write_graph

        write_graph(network, path)
