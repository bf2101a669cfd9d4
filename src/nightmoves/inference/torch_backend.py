"""The PyTorch backend."""

import threading
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from nightmoves.core.arrays import FloatArray
from nightmoves.models.card import Card
from nightmoves.models.family import Family
from nightmoves.models.weights import load_network
from nightmoves.models.windows import Window
from nightmoves.nn import hardware

_VIEWS_PER_BATCH = 4


class TorchBackend:
    def __init__(self, directory: Path, card: Card[Any], family: Family[Any], device: str) -> None:
        self._card = card
        self._family = family
        self._device = hardware.choose_device(device)
        self._network = load_network(directory, card, family).to(self._device)
        self._dtype = (
            torch.float32 if family.is_lightweight else hardware.choose_dtype(self._device)
        )
        self._lock = threading.Lock()  # one call already uses every core

    @cached_property
    def _optimized_network(self) -> nn.Module:
        if self._family.is_lightweight or self._card.is_custom:
            return self._network
        return hardware.optimize_for_inference(self._network, self._dtype)

    def compute_logits(self, inputs: FloatArray, keypoints: FloatArray | None = None) -> FloatArray:
        streams = [torch.from_numpy(array) for array in (inputs, keypoints) if array is not None]
        with self._lock, torch.inference_mode():
            batches = zip(*(stream.split(_VIEWS_PER_BATCH) for stream in streams), strict=True)
            return torch.cat([self._run_network(*batch) for batch in batches]).float().cpu().numpy()

    def _run_network(self, batch: Tensor, *keypoints: Tensor) -> Tensor:
        if not self._card.is_custom:
            return self._optimized_network(
                *(tensor.to(self._device, self._dtype) for tensor in (batch, *keypoints))
            )
        # A custom network runs under autocast, as in training.
        uses_bfloat16 = self._dtype != torch.float32
        with torch.autocast(self._device.type, torch.bfloat16, enabled=uses_bfloat16):
            return self._optimized_network(batch.to(self._device).contiguous())

    def compute_cam(self, window: Window, label_index: int) -> FloatArray:
        with self._lock:
            clip = torch.from_numpy(window.inputs[:1]).to(self._device)
            return (
                self._family.compute_cam(self._network, self._card, clip, label_index).cpu().numpy()
            )
