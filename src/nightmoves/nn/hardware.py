"""Devices, and the number formats and memory layouts that are fast on them."""

import copy
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from nightmoves.core.errors import UsageError


def choose_device(name: str) -> torch.device:
    """`auto` is CUDA or MPS where present, else the CPU."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if name == "auto":
        return (
            accelerator
            if accelerator and accelerator.type in ("cuda", "mps")
            else torch.device("cpu")
        )
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise UsageError(f"unknown device {name!r}; use auto, cpu, cuda, cuda:N or mps") from error
    if device.type != "cpu" and (
        not accelerator
        or accelerator.type != device.type
        or (device.index or 0) >= torch.accelerator.device_count()
    ):
        raise UsageError(f"this machine has no {name} device; use cpu or auto")
    return device


def choose_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware computes it natively, else float32."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        features = torch.cpu.get_capabilities()
        is_native = device.type == "cpu" and (
            features.get("avx512_bf16") or features.get("amx_bf16")
        )
    return torch.bfloat16 if is_native else torch.float32


def convert_to_channels_last(network: nn.Module, device: torch.device | None = None) -> nn.Module:
    """In place, also with mixed 2-D and 3-D convolutions. `device` is the target device."""
    for module in network.modules():
        if isinstance(module, nn.Conv2d | nn.ConvTranspose2d):
            module.to(memory_format=torch.channels_last)
        elif isinstance(module, nn.Conv3d) and (device or module.weight.device).type != "mps":
            module.to(memory_format=torch.channels_last_3d)
    return network


def optimize_for_inference(
    network: nn.Module, dtype: torch.dtype, *, custom: bool = False
) -> nn.Module:
    """Return a faster copy with the same outputs: folded batch norms, channels-last layout.

    A `custom` network may rely on its modules and memory layout, so it is only copied.
    """
    from torch.fx.experimental.optimization import fuse
    from torch.fx.proxy import TraceError

    network.eval()
    if custom:
        return copy.deepcopy(network).to(dtype)
    try:
        folded = fuse(network)
    except TraceError, TypeError, RuntimeError:  # control flow that depends on the input's shape
        folded = copy.deepcopy(network)
    return convert_to_channels_last(folded).to(dtype)


class SafeConvolutions(TorchFunctionMode):
    """A mode that explicitly pads any convolution input that is barely larger than the kernel.

    On the CPU, oneDNN returns wrong weight gradients for such inputs, or writes past
    its buffers, when it pads them itself. Most 3-D networks reach this with two frames left.
    """

    def __torch_function__(
        self,
        func: Any,
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if func in (torch.conv2d, torch.conv3d) and len(args) == 7 and args[0].is_cpu:
            x, weight, bias, stride, padding, dilation, groups = args
            if (
                isinstance(padding, tuple)
                and isinstance(stride, tuple)
                and any(
                    pad and size < 2 * pad + step
                    for size, pad, step in zip(x.shape[2:], padding, stride, strict=True)
                )
            ):
                x = nn.functional.pad(x, [pad for pad in padding[::-1] for _ in range(2)])
                return func(x, weight, bias, stride, 0, dilation, groups)
        return func(*args, **(kwargs or {}))
