"""Optional dependencies."""

from importlib.util import find_spec

from nightmoves.core.errors import MissingExtraError

_TRAIN_MODULES = (
    "torch", "torchvision", "lightning", "safetensors", "onnxscript", "skimage",
    "tensorboardX", "timm",
)  # fmt: skip


def require_train_extra(feature: str) -> None:
    require_extra("train", _TRAIN_MODULES, feature)


def require_extra(extra: str, modules: tuple[str, ...], feature: str) -> None:
    if not all(find_spec(module) for module in modules):
        raise MissingExtraError(
            f"{feature} needs the {extra} extra. In the directory that you installed Nightmoves "
            f'from, run: pip install ".[{extra}]"'
        )
