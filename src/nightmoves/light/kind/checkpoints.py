"""A reader for KinD's official TensorFlow checkpoints that does not need TensorFlow."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

from nightmoves.core.errors import ModelError
from nightmoves.light.kind.network import OFFICIAL_WIDTHS, KindNetwork

DATA_FILE = "model.ckpt.data-00000-of-00001"
DECOMPOSITION_DIRECTORY = "decom_net_train"
ADJUSTMENT_DIRECTORY = "illumination_adjust_net_train"
RESTORATION_DIRECTORY = "Restoration_net_train"


def read_official_checkpoints(directory: Path) -> KindNetwork:
    """Load the official `checkpoint` directory. Restoration is omitted if its file is absent."""
    if (directory / "checkpoint").is_dir():
        directory /= "checkpoint"
    has_restoration = (directory / RESTORATION_DIRECTORY / DATA_FILE).exists()
    network = KindNetwork(OFFICIAL_WIDTHS if has_restoration else None)
    _load_parameters(network.decomposition, directory / DECOMPOSITION_DIRECTORY / DATA_FILE)
    _load_parameters(network.adjustment, directory / ADJUSTMENT_DIRECTORY / DATA_FILE)
    if network.restoration:
        _load_parameters(network.restoration, directory / RESTORATION_DIRECTORY / DATA_FILE)
    return network.eval()


@torch.no_grad()
def _load_parameters(network: nn.Module, path: Path) -> None:
    """Read concatenated float32 tensors, sorted by variable name, with kernels in HWIO layout."""
    parameters = sorted(network.named_parameters(), key=lambda item: item[0].replace(".", "/"))
    sizes = [parameter.numel() for _, parameter in parameters]
    if not path.is_file():
        raise ModelError(f"{path} is missing")
    if (byte_count := path.stat().st_size) != 4 * sum(sizes):
        raise ModelError(f"{path} has {byte_count} bytes, expected {4 * sum(sizes)}")
    values = torch.from_numpy(np.fromfile(path, "<f4")).split(sizes)
    for (_, parameter), flat_values in zip(parameters, values, strict=True):
        hwio_view = parameter.permute(2, 3, 1, 0) if parameter.ndim == 4 else parameter
        hwio_view.copy_(flat_values.reshape(hwio_view.shape))
