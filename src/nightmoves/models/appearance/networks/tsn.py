"""Temporal Segment Networks (Wang et al. 2016) on BN-Inception, or on a timm backbone."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from nightmoves.core.errors import UsageError
from nightmoves.models.appearance.networks.architecture import (
    IMAGENET,
    UNSCALED,
    Architecture,
    PublishedCheckpoint,
    initialize_convolutions,
    make_singleton_range,
    pool_globally,
)
from nightmoves.models.appearance.networks.two_stream import Snippets, TwoStream

_SEGMENT_COUNT = 3
_FLOW_FIELD_COUNT = 5  # in each snippet

# Widths of: 1×1; 3×3 reduce, 3×3; double reduce, double 3×3; the pool's projection.
# A module without a 1×1 branch halves the size.
_MODULES = {
    "3a": (64, 64, 64, 64, 96, 32),
    "3b": (64, 64, 96, 64, 96, 64),
    "3c": (0, 128, 160, 64, 96, 0),
    "4a": (224, 64, 96, 96, 128, 128),
    "4b": (192, 96, 128, 96, 128, 128),
    "4c": (160, 128, 160, 128, 160, 128),
    "4d": (96, 128, 192, 160, 192, 128),
    "4e": (0, 128, 192, 192, 256, 0),
    "5a": (352, 192, 320, 160, 224, 128),
    "5b": (352, 192, 320, 192, 224, 128),
}


class BnInception(nn.Module):
    """Flat layer names, as in the Caffe model and in Cadene's port of it."""

    def __init__(self, label_count: int, channels: int = 3, dropout: float = 0.0) -> None:
        super().__init__()
        self._add_layer("conv1_7x7_s2", channels, 64, 7, stride=2)
        self._add_layer("conv2_3x3_reduce", 64, 64, 1)
        self._add_layer("conv2_3x3", 64, 192, 3)
        in_channels = 192
        for module, (single, reduce, wide, double_reduce, double, pool) in _MODULES.items():
            name, stride = f"inception_{module}_", 1 if single else 2
            self._add_layer(name + "3x3_reduce", in_channels, reduce, 1)
            self._add_layer(name + "3x3", reduce, wide, 3, stride)
            self._add_layer(name + "double_3x3_reduce", in_channels, double_reduce, 1)
            self._add_layer(name + "double_3x3_1", double_reduce, double, 3)
            self._add_layer(name + "double_3x3_2", double, double, 3, stride)
            if single:
                self._add_layer(name + "1x1", in_channels, single, 1)
                self._add_layer(name + "pool_proj", in_channels, pool, 1)
            in_channels = single + wide + double + (pool or in_channels)
        self.features = nn.Identity()
        self.dropout, self.last_linear = nn.Dropout(dropout), nn.Linear(in_channels, label_count)
        initialize_convolutions(self)

    def _add_layer(
        self, name: str, in_channels: int, out_channels: int, kernel: int, stride: int = 1
    ) -> None:
        self.add_module(name, nn.Conv2d(in_channels, out_channels, kernel, stride, kernel // 2))
        self.add_module(name + "_bn", nn.BatchNorm2d(out_channels))

    def _apply_layers(self, x: Tensor, prefix: str, *names: str) -> Tensor:
        for name in names:
            x = getattr(self, f"{prefix}{name}_bn")(getattr(self, prefix + name)(x)).relu_()
        return x

    def forward(self, x: Tensor) -> Tensor:
        x = _pool_like_caffe(self._apply_layers(x, "conv1_", "7x7_s2"))
        x = _pool_like_caffe(self._apply_layers(x, "conv2_", "3x3_reduce", "3x3"))
        for module, widths in _MODULES.items():
            name = f"inception_{module}_"
            branches = [
                self._apply_layers(x, name, "3x3_reduce", "3x3"),
                self._apply_layers(x, name, "double_3x3_reduce", "double_3x3_1", "double_3x3_2"),
            ]
            if widths[0]:
                pool = functional.max_pool2d if module == "5b" else functional.avg_pool2d
                projected = self._apply_layers(pool(x, 3, 1, 1), name, "pool_proj")
                branches = [self._apply_layers(x, name, "1x1"), *branches, projected]
            else:
                branches.append(_pool_like_caffe(x))
            x = torch.cat(branches, dim=1)
        return self.last_linear(self.dropout(pool_globally(self.features(x))))


def _pool_like_caffe(x: Tensor) -> Tensor:
    """Caffe's 3×3 pool of stride 2 for even sizes, which also rounds odd sizes up."""
    return functional.max_pool2d(functional.pad(x, (0, 2, 0, 2)), 3, 2)


class TimmBackbone(nn.Module):
    def __init__(self, name: str, label_count: int, channels: int, dropout: float) -> None:
        import timm

        super().__init__()
        self.model = timm.create_model(
            name, num_classes=label_count, in_chans=channels, drop_rate=dropout
        )
        if getattr(self.model, "output_fmt", "NCHW") != "NCHW" or hasattr(self.model, "pos_embed"):
            raise UsageError(f"TSN needs a convolutional backbone, which {name} is not")
        self.features = nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.model.forward_head(self.features(self.model.forward_features(x)))  # type: ignore[operator]


def build_tsn(
    label_count: int, backbone: Callable[[int, int, float], nn.Module] = BnInception
) -> nn.Module:
    return TwoStream(
        Snippets(backbone(label_count, 3, 0.8), segments=_SEGMENT_COUNT, stacked=False),
        Snippets(
            backbone(label_count, 2 * _FLOW_FIELD_COUNT, 0.7), segments=_SEGMENT_COUNT, stacked=True
        ),
        flow_weight=1.5,
    )


_SNIPPETS = replace(IMAGENET, frames=_FLOW_FIELD_COUNT, fps=30, segments=_SEGMENT_COUNT, flow="dis")
_CAFFE_MEAN = (104 / 255, 117 / 255, 128 / 255)
# The host's certificate expired in 2022, so an automatic download fails.
_FILE = "bn_inception-52deb4733.pth"
_PORT_URL = "https://data.lip6.fr/cadene/pretrainedmodels/"
_RGB = PublishedCheckpoint(_FILE, _PORT_URL + _FILE, False, ("last_linear.",), "rgb.backbone")
_TSN = Architecture(
    "tsn",
    "TSN",
    build_tsn,
    replace(
        _SNIPPETS, mean=_CAFFE_MEAN, deviation=UNSCALED.deviation, bgr=True, flow_unit=15 / 127
    ),
    (_RGB, replace(_RGB, submodule="flow.backbone", flow_stem="conv1_7x7_s2")),
    cam_layers=("rgb.backbone.features", "flow.backbone.features"),
    frames=make_singleton_range(_FLOW_FIELD_COUNT),
)
ARCHITECTURES = (_TSN,)


def describe_timm_tsn(name: str) -> Architecture:
    """TSN on a timm model such as `resnet18.a1_in1k`, whose ImageNet weights it starts from."""
    import timm

    try:
        config = timm.get_pretrained_cfg(name, allow_unregistered=False)
    except RuntimeError as error:
        raise UsageError(f"timm has no model {name!r}") from error
    assert config is not None
    heads, stem = config.classifier, config.first_conv
    head_prefixes = tuple(
        f"{head}." for head in ([heads] if isinstance(heads, str) else heads or ())
    )
    rgb = PublishedCheckpoint(
        f"timm/{name}", "https://huggingface.co/", True, head_prefixes, "rgb.backbone.model"
    )
    return replace(
        _TSN,
        name=f"tsn:{name}",
        build=partial(build_tsn, backbone=partial(TimmBackbone, name)),
        transform=replace(_SNIPPETS, mean=config.mean, deviation=config.std, flow_unit=4.0),  # type: ignore[arg-type]
        checkpoints=(rgb, replace(rgb, submodule="flow.backbone.model", flow_stem=stem)),
    )
