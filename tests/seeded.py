"""Weights and clips that are the same on every machine, so that `stored/` need not hold them."""

import zlib

import numpy as np
import torch
from media import gray_to_rgb

_POOL = np.random.RandomState(0).standard_normal(100_003).astype(np.float32)


def make_noise(name, shape):
    return _fill_periodically(torch.empty(shape), _roll_pool(name))


def _roll_pool(name, length=None):
    indices = np.arange(min(length or len(_POOL), len(_POOL))) - zlib.crc32(name.encode())
    return torch.from_numpy(_POOL[indices % len(_POOL)])


def _fill_periodically(tensor, period):
    values, remainder = tensor.view(-1), tensor.numel() % len(period)
    values[: len(values) - remainder].view(-1, len(period)).copy_(period)
    values[len(values) - remainder :].copy_(period[:remainder])
    return tensor


def _fill_weight_tensor(tensor, key, salt=""):
    """At a scale that carries the input through a deep network, so that every layer matters."""
    period = _roll_pool(salt + key, tensor.numel())
    if tensor.ndim > 1:
        period.mul_((2 / np.prod(tensor.shape[1:])) ** 0.5)
    elif key.endswith(("weight", "running_var")):
        ends_residual_branch = key.endswith(("bn3.weight", "bn4.weight"))
        period.mul_(0.1).add_(1).mul_(0.2 if ends_residual_branch else 1)
    else:
        period.mul_(0.1)
    return _fill_periodically(tensor, period)


def make_weight_tensor(key, shape):
    return _fill_weight_tensor(torch.empty(shape), key)


def fill_weights(network, prefixes=("",), salt=""):
    for key, tensor in network.state_dict().items():
        if tensor.is_floating_point() and key.startswith(prefixes):
            _fill_weight_tensor(tensor, key, salt)
    return network.eval()


def make_images(frames, size):
    """(frames, size, size, 3), with colours that differ in their means."""
    values = make_noise("pictures", (frames, size, size, 3)).numpy()
    return np.clip(40 * values + (160, 110, 60), 0, 255).astype(np.uint8)


def make_swaying_frames():
    """Faint movement that fits no label well, so that any change in preprocessing shows."""
    y, x = np.mgrid[:120, :160]
    for step in range(36):
        top, left = 30 + step // 3, 56 + abs(step % 12 - 6)
        image = 20 + (x + 2 * y) // 9 % 5
        image[top : top + 48, left : left + 32] = (
            30 + (x // 5 * 7 + y // 4 * 11)[:48, :32] % 29 // 6
        )
        yield gray_to_rgb(image.astype(np.uint8))
