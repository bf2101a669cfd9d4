"""DETR as a pseudo-labeller, for video frames and for people that a dataset did not annotate."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from nightmoves.core.arrays import Array, FloatArray, UInt8Array
from nightmoves.nn.hardware import choose_dtype
from nightmoves.video.frames import resize_image

CHECKPOINT = "facebook/detr-resnet-50"
_PERSON_CLASS_ID = 1
_INPUT_PIXELS = 352 * 448
"""Images are resized to about this area, keeping their aspect ratio."""
_MIN_CONFIDENCE = 0.3
_IMAGENET_MEAN, _IMAGENET_STD = (
    np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32) * 255
)


@dataclass(frozen=True)
class DetrDetections:
    xyxy: FloatArray
    confidence: FloatArray
    is_person: Array


class Detr:
    def __init__(self, device: torch.device) -> None:
        from transformers import DetrForObjectDetection

        self._device = device
        network: Any = DetrForObjectDetection.from_pretrained(CHECKPOINT, use_kernels=False)
        network.model.backbone.to(choose_dtype(device))
        self._network = network.eval().to(device, memory_format=torch.channels_last)

    @torch.inference_mode()
    def __call__(self, rgb: UInt8Array) -> DetrDetections:
        height, width = rgb.shape[:2]
        scale = (_INPUT_PIXELS / (width * height)) ** 0.5
        resized = resize_image(rgb, (round(width * scale), round(height * scale)))
        pixels = torch.from_numpy((resized - _IMAGENET_MEAN) / _IMAGENET_STD)[None].permute(
            0, 3, 1, 2
        )
        dtype = choose_dtype(self._device)
        with torch.autocast(self._device.type, dtype, enabled=dtype != torch.float32):
            outputs = self._network(pixel_values=pixels.to(self._device))
        confidence, label = outputs.compute_logits[0].float().softmax(-1)[:, :-1].cpu().max(-1)
        centre, size = outputs.pred_boxes[0].float().cpu().split(2, -1)
        corners = torch.cat([centre - size / 2, centre + size / 2], -1).clamp(0, 1)
        keep_mask = confidence > _MIN_CONFIDENCE
        xyxy = corners[keep_mask].numpy() * np.array([width, height] * 2, np.float32)
        return DetrDetections(
            xyxy, confidence[keep_mask].numpy(), (label[keep_mask] == _PERSON_CLASS_ID).numpy()
        )
