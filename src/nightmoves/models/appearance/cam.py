"""Class activation maps in PyTorch."""

import torch
from torch import Tensor, nn

from nightmoves.models.appearance.networks.architecture import Architecture


def compute_grad_cam(
    network: nn.Module, architecture: Architecture, clip: Tensor, label_index: int
) -> Tensor:
    """Return a map of (times, rows, columns) for a batch of one, summed over the streams.

    This is Grad-CAM without its final ReLU. Where the head is an average and a linear layer, that
    is exactly the paper's CAM; elsewhere it is the usual generalisation.
    """
    features: list[Tensor] = []
    hooks = [
        network.get_submodule(layer).register_forward_hook(
            lambda _, __, output: features.append(output)
        )
        for layer in architecture.cam_layers
    ]
    try:
        with torch.enable_grad():
            logits = network(clip.detach().requires_grad_())  # the early layers may be frozen
            gradients = torch.autograd.grad(logits[0, label_index], features)
    finally:
        for hook in hooks:
            hook.remove()
    maps = []
    for pair in zip(features, gradients, strict=True):
        feature, gradient = map(architecture.as_volume or _as_volume, pair)
        maps.append((feature.detach() * gradient.sum((2, 3, 4), keepdim=True)).sum(1)[0])
    return torch.stack(maps).sum(0)


def _as_volume(features: Tensor) -> Tensor:
    """An image network's batch of snippets becomes the time axis."""
    return features if features.ndim == 5 else features.transpose(0, 1)[None]
