"""Reading weight files, and loading them strictly."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from nightmoves.core.errors import ModelError
from nightmoves.nn.checkpoint import ForbiddenGlobalError, load_checkpoint

type Tensors = dict[str, Tensor]


def read_tensors(path: Path) -> Tensors:
    """Read safetensors or a PyTorch file, without `state_dict` and `module.` wrappers."""
    try:
        checkpoint = load_file(path) if path.suffix == ".safetensors" else load_checkpoint(path)
    except ForbiddenGlobalError as error:
        raise ModelError(
            f"{path} is not a file of plain tensors ({error}), so it is not loaded"
        ) from error
    except Exception as error:  # a corrupt pickle can raise any type
        raise ModelError(f"{path} is not a readable weights file: {error}") from error
    if isinstance(checkpoint, Mapping):
        checkpoint = checkpoint.get("state_dict", checkpoint)
    if not isinstance(checkpoint, Mapping) or not all(
        isinstance(key, str) and torch.is_tensor(value) for key, value in checkpoint.items()
    ):
        raise ModelError(f"{path} does not contain a state_dict")
    prefix = "module." * all(key.startswith("module.") for key in checkpoint)
    return {key.removeprefix(prefix): tensor for key, tensor in checkpoint.items()}


def write_tensors(weights: nn.Module | Tensors, path: Path) -> None:
    """Each tensor is copied, because the format rejects shared memory, such as tied weights."""
    state = weights.state_dict() if isinstance(weights, nn.Module) else weights
    path.write_bytes(
        save({key: tensor.cpu().contiguous().clone() for key, tensor in state.items()})
    )


def load_state_strictly(
    network: nn.Module,
    tensors: Tensors,
    source: object,
    *,
    reinitialized_prefixes: tuple[str, ...] = (),
) -> None:
    """Require equal keys and shapes, except for keys that start with `reinitialized_prefixes`."""

    def is_loaded(key: str) -> bool:
        return not (key.startswith(reinitialized_prefixes) or key.endswith("num_batches_tracked"))

    state = network.state_dict()
    if all(key.startswith("module.") for key in state):  # the prefix is a submodule's name
        tensors = {f"module.{key}": tensor for key, tensor in tensors.items()}
    expected_shapes = {key: tensor.shape for key, tensor in state.items() if is_loaded(key)}
    actual_shapes = {key: tensor.shape for key, tensor in tensors.items() if is_loaded(key)}
    mismatches = {
        "missing": [key for key in expected_shapes if key not in actual_shapes],
        "unexpected": [key for key in actual_shapes if key not in expected_shapes],
        "with a different shape": [
            key
            for key in expected_shapes
            if actual_shapes.get(key, expected_shapes[key]) != expected_shapes[key]
        ],
    }
    if any(mismatches.values()):
        causes = (
            f"{len(keys)} {problem} (first {keys[0]})"
            for problem, keys in mismatches.items()
            if keys
        )
        raise ModelError(f"{source} does not fit this network; tensors: {', '.join(causes)}")
    network.load_state_dict(state | {key: tensors[key] for key in expected_shapes})
