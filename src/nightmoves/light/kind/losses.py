"""The losses of KinD's three networks."""

import torch
from torch import Tensor
from torch.nn.functional import l1_loss, mse_loss, pad

from nightmoves.light.kind.network import apply_gaussian_blur

# The stabilising constants of SSIM (Wang et al. 2004), for a data range of 1.
_SSIM_C1 = 0.01**2
_SSIM_C2 = 0.03**2

type RetinexLayers = tuple[Tensor, Tensor]
"""Reflectance and illumination."""


def compute_retinex_loss(image: Tensor, layers: RetinexLayers) -> Tensor:
    """Tie the illumination to the smoothed maximum channel. This term is not in the paper.

    Without it, short training runs converge to a constant reflectance or illumination.
    """
    max_channel = pad(image.amax(1, keepdim=True), [3] * 4, mode="replicate")
    illumination_prior = (1.2 * apply_gaussian_blur(max_channel, 1.5, 3).float() + 0.02).clamp(
        max=1
    )
    return l1_loss(layers[0] * layers[1], image) + l1_loss(layers[1], illumination_prior)


def compute_decomposition_loss(
    low: Tensor, high: Tensor, low_layers: RetinexLayers, high_layers: RetinexLayers
) -> Tensor:
    loss = 0.01 * l1_loss(low_layers[0], high_layers[0])
    for image, (reflectance, illumination) in ((low, low_layers), (high, high_layers)):
        loss = loss + l1_loss(reflectance * illumination, image)
        for illumination_gradient, image_gradient in zip(
            _compute_gradients(illumination), _compute_gradients(_to_grey(image)), strict=True
        ):
            loss = loss + 0.15 * (illumination_gradient / image_gradient.clamp(min=0.01)).mean()
    for low_gradient, high_gradient in zip(
        _compute_gradients(low_layers[1]), _compute_gradients(high_layers[1]), strict=True
    ):
        mutual = low_gradient + high_gradient
        loss = loss + 0.2 * (mutual * torch.exp(-10 * mutual)).mean()
    return loss


def compute_restoration_loss(restored: Tensor, reflectance: Tensor) -> Tensor:
    target = reflectance**1.2
    return (
        mse_loss(restored, target)
        + 1
        - compute_ssim(restored, target)
        + _compute_gradient_loss(_to_grey(restored), _to_grey(target))
    )


def compute_adjustment_loss(adjusted: Tensor, target: Tensor) -> Tensor:
    return mse_loss(adjusted, target) + _compute_gradient_loss(adjusted, target)


def compute_ssim(first: Tensor, second: Tensor) -> Tensor:
    # The variances need float32 precision.
    with torch.autocast(first.device.type, enabled=False):
        moments = torch.cat([first, second, first**2 + second**2, first * second], 1)
        first_mean, second_mean, squares, products = apply_gaussian_blur(moments, 1.5, 5).chunk(
            4, dim=1
        )
    luminance_term = (2 * first_mean * second_mean + _SSIM_C1) / (
        first_mean**2 + second_mean**2 + _SSIM_C1
    )
    return (
        luminance_term
        * (2 * (products - first_mean * second_mean) + _SSIM_C2)
        / (squares - first_mean**2 - second_mean**2 + _SSIM_C2)
    ).mean()


def _compute_gradient_loss(first: Tensor, second: Tensor) -> Tensor:
    return torch.stack(
        list(map(mse_loss, _compute_gradients(first), _compute_gradients(second), strict=True))
    ).sum()


def _compute_gradients(plane: Tensor) -> list[Tensor]:
    """Return absolute vertical and horizontal differences, min-max normalised over the batch."""
    differences = [plane.diff(dim=axis).abs() for axis in (2, 3)]
    return [
        (difference - difference.min()) / (difference.max() - difference.min() + 1e-4)
        for difference in differences
    ]


def _to_grey(rgb: Tensor) -> Tensor:
    return 0.299 * rgb[:, :1] + 0.587 * rgb[:, 1:2] + 0.114 * rgb[:, 2:]
