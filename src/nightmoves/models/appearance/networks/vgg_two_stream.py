"""The original two-stream network (Simonyan and Zisserman 2014) on torchvision's VGG-16."""

from dataclasses import replace

from torch import nn
from torchvision.models import vgg16

from nightmoves.models.appearance.networks.architecture import (
    IMAGENET,
    TORCHVISION_URL,
    Architecture,
    PublishedCheckpoint,
    initialize_convolutions,
    make_singleton_range,
)
from nightmoves.models.appearance.networks.two_stream import Snippets, TwoStream

_FLOW_FIELD_COUNT = 10


def build_vgg_two_stream(label_count: int) -> nn.Module:
    rgb, flow = (vgg16(num_classes=label_count, dropout=0.9, init_weights=False) for _ in range(2))
    flow.features[0] = nn.Conv2d(2 * _FLOW_FIELD_COUNT, 64, 3, padding=1)
    flow.classifier[5] = nn.Dropout(0.8)
    return initialize_convolutions(
        TwoStream(
            Snippets(rgb, segments=1, stacked=False), Snippets(flow, segments=1, stacked=True)
        )
    )


_RGB = PublishedCheckpoint(
    "vgg16-397923af.pth", TORCHVISION_URL, True, ("classifier.6.",), submodule="rgb.backbone"
)
_FLOW = replace(
    _RGB, reinitialized_prefixes=("classifier.",), submodule="flow.backbone", flow_stem="features.0"
)

ARCHITECTURES = (
    Architecture(
        "vgg-ts",
        "VGG-TS",
        build_vgg_two_stream,
        replace(IMAGENET, frames=_FLOW_FIELD_COUNT, fps=30, flow="dis", flow_unit=4.0),
        (_RGB, _FLOW),
        cam_layers=("rgb.backbone.features.29", "flow.backbone.features.29"),
        learning_rate=1e-4,
        # The authors train parameters named `classifier` at 0.005. Their head has another name.
        paper_rate_multipliers={
            f"{s}.backbone.classifier.{n}.": 5 for s in ("rgb", "flow") for n in (0, 3)
        },
        frames=make_singleton_range(_FLOW_FIELD_COUNT),
    ),
)
