"""The custom family: appearance networks whose code the caller provides."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nightmoves.core.errors import UsageError
from nightmoves.core.log import log_warning
from nightmoves.core.runtime import create_session
from nightmoves.models.appearance.family import AppearanceCard, AppearanceFamily
from nightmoves.models.arch import CUSTOM_PREFIX, Arch
from nightmoves.models.custom.occlusion import compute_occlusion_map

if TYPE_CHECKING:
    from torch import Tensor, nn

_EXPORT_TOLERANCE = 0.01
"""The relative and absolute difference allowed between the graph's logits and the network's."""


@dataclass(frozen=True)
class CustomFamily(AppearanceFamily):
    arch: Arch | None = None
    """The code that the caller named. Without it, a stored model runs only as its graph."""

    def get_title(self, architecture: str) -> str:
        return architecture.removeprefix(CUSTOM_PREFIX)

    def build_network(self, card: AppearanceCard) -> nn.Module:
        from nightmoves.models.custom.code import build_custom_network

        return build_custom_network(self._require_arch(card), len(card.labels), pretrained=False)

    def compute_cam(
        self, network: nn.Module, card: AppearanceCard, clip: Tensor, label_index: int
    ) -> Tensor:
        """Grad-CAM if the network declares a `cam_layer`, and otherwise an occlusion map."""
        import torch

        from nightmoves.models.appearance.cam import compute_grad_cam
        from nightmoves.models.custom.architecture import describe_custom_network

        clip = clip.contiguous()
        architecture = describe_custom_network(self._require_arch(card), network)
        if architecture.cam_layers:
            return compute_grad_cam(network, architecture, clip, label_index)
        with torch.no_grad():
            occlusion_map = compute_occlusion_map(
                lambda views: network(torch.from_numpy(views).to(clip.device)).cpu().numpy(),
                clip[0].cpu().numpy(),
                label_index,
            )
        return torch.from_numpy(occlusion_map)

    def write_graph(self, network: nn.Module, card: AppearanceCard, path: Path) -> None:
        """A failed export only logs a warning, so that the trained weights are still saved."""
        import torch

        clip = np.random.default_rng(0).standard_normal((1, *card.preprocessing.shape), np.float32)
        try:
            super().write_graph(network, card, path)
            with torch.no_grad():
                expected = network(torch.from_numpy(clip)).numpy()
            (actual,) = create_session(path, 1).run(["logits"], {"inputs": clip})
            if not np.allclose(actual, expected, rtol=_EXPORT_TOLERANCE, atol=_EXPORT_TOLERANCE):
                raise ValueError("the graph's logits differ from the network's")
        except Exception as error:  # the exporter runs the user's code, which may raise anything
            path.unlink(missing_ok=True)
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            log_warning(
                self.get_title(card.architecture),
                f"it has no ONNX graph ({cause}), so pass the same --arch whenever you use it",
            )

    def _require_arch(self, card: AppearanceCard) -> Arch:
        if self.arch is None:
            raise UsageError(
                f"this needs the code of {self.get_title(card.architecture)}, which a model "
                "directory never runs by itself; name it with --arch"
            )
        return self.arch
