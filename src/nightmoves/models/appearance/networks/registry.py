"""Every network by name. To add one, list a module with `ARCHITECTURES` in `_MODULES`."""

from functools import cache
from importlib import import_module

from nightmoves.core.errors import UsageError
from nightmoves.models.appearance.networks.architecture import Architecture

_MODULES = (
    "vgg_two_stream", "tsn", "i3d", "c3d", "efficient3d", "resnet3d", "p3d", "from_torchvision",
)  # fmt: skip


@cache
def list_architectures() -> dict[str, Architecture]:
    """The modules are imported lazily, because torchvision is slow to load."""
    modules = (import_module(f"nightmoves.models.appearance.networks.{name}") for name in _MODULES)
    return {
        architecture.name: architecture
        for module in modules
        for architecture in module.ARCHITECTURES
    }


def get_architecture(name: str) -> Architecture:
    if name.startswith("tsn:"):
        from nightmoves.models.appearance.networks.tsn import describe_timm_tsn

        return describe_timm_tsn(name.removeprefix("tsn:"))
    if name not in list_architectures():
        choices = ", ".join(["motion", *list_architectures()])
        raise UsageError(
            f"unknown architecture {name!r}; choose from {choices}, "
            "or name your own as FILE.py:build, MODULE:build or hf:NAME"
        )
    return list_architectures()[name]
