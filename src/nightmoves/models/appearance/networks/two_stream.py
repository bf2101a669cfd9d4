"""What the two-stream networks share: one network for colour, one for optical flow."""

from typing import Self

from torch import Tensor, nn


class TwoStream(nn.Module):
    """Takes five channels, colour then flow. Each stream is trained on a loss of its own."""

    def __init__(self, rgb: nn.Module, flow: nn.Module, flow_weight: float = 1.0) -> None:
        super().__init__()
        self.rgb, self.flow, self.flow_weight = rgb, flow, flow_weight

    def compute_stream_logits(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.rgb(x[:, :3]), self.flow(x[:, 3:])

    def forward(self, x: Tensor) -> Tensor:
        rgb, flow = self.compute_stream_logits(x)
        return rgb + self.flow_weight * flow


class Snippets(nn.Module):
    """An image network on each segment's snippet, with the logits averaged.

    The input is the middle frame of a snippet, or with `stacked` all its frames as channels.
    """

    def __init__(self, backbone: nn.Module, *, segments: int, stacked: bool) -> None:
        super().__init__()
        self.backbone, self.segments, self.stacked = backbone, segments, stacked
        self.freeze_norms = False
        """TSN's partial batch norm: all but the first keep their pretrained statistics."""

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.freeze_norms:
            for norm in [m for m in self.modules() if isinstance(m, nn.BatchNorm2d)][1:]:
                norm.eval()
        return self

    def forward(self, x: Tensor) -> Tensor:
        snippets = x.transpose(1, 2).unflatten(1, (self.segments, -1)).flatten(0, 1)
        images = snippets.flatten(1, 2) if self.stacked else snippets[:, snippets.shape[1] // 2]
        return self.backbone(images).unflatten(0, (-1, self.segments)).mean(1)
