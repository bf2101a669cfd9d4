"""Loading a custom network's initial weights, and checking that it can be trained."""

from pathlib import Path

import torch

from nightmoves.core.errors import UsageError
from nightmoves.core.storage import StrPath
from nightmoves.models.arch import HUGGING_FACE_PREFIX, Arch
from nightmoves.models.custom.architecture import describe_custom_network
from nightmoves.models.custom.code import build_custom_network
from nightmoves.models.custom.huggingface import VideoClassifier
from nightmoves.models.directory import (
    WEIGHTS_FILE,
    find_model_directory,
    read_card,
    verify_model_file,
)
from nightmoves.nn.weights import load_state_strictly, read_tensors
from nightmoves.training.appearance.pretrained import InitialNetwork
from nightmoves.training.config import NO_WEIGHTS

AS_BUILT = "as built"
"""The card's `initial_weights` if they are whatever the user's code produced."""
_PROBE_BATCH_SIZE = 2


def load_custom_network(arch: Arch, label_count: int, weights: StrPath | None) -> InitialNetwork:
    """`weights` is None, `none`, a file with the network's `state_dict`, or a model directory."""
    network = build_custom_network(arch, label_count, pretrained=weights != NO_WEIGHTS)
    architecture = describe_custom_network(arch, network)
    if weights is None or weights == NO_WEIGHTS:
        origin = AS_BUILT
        if isinstance(network, VideoClassifier):
            origin = "random" if weights else architecture.title.removeprefix(HUGGING_FACE_PREFIX)
        return InitialNetwork(architecture, network, architecture.transform, origin)
    card, path = None, Path(weights)
    if directory := find_model_directory(weights):
        card = read_card(directory)
        if not card.is_custom:
            raise UsageError(
                f"{directory} is a {card.architecture} model, "
                f"so it cannot start {architecture.title}"
            )
        path = verify_model_file(directory, WEIGHTS_FILE, card)
    if not path.is_file():
        raise UsageError(f"--weights: {weights} is neither a model directory nor a file")
    tensors = read_tensors(path)
    head_keys = tuple(
        key
        for key, tensor in network.state_dict().items()
        if tensor.shape[:1] == (label_count,) and tensors.get(key, tensor).shape != tensor.shape
    )
    load_state_strictly(network, tensors, path, reinitialized_prefixes=head_keys)
    transform = card.preprocessing if card else architecture.transform
    origin = (directory or path).resolve().name
    return InitialNetwork(architecture, network, transform, origin, card)


def check_output_shape(initial: InitialNetwork, label_count: int) -> None:
    """Run one forward pass, so that an unsuitable network fails before any clip is read."""
    name = initial.architecture.title
    input_shape = (_PROBE_BATCH_SIZE, *initial.transform.shape)
    try:
        with torch.no_grad():
            logits = initial.network.cpu().eval()(torch.zeros(input_shape))
    except (RuntimeError, ValueError, AssertionError) as error:
        raise UsageError(
            f"{name} fails on clips of shape {input_shape}; do --frames and --size suit it? {error}"
        ) from error
    expected = (_PROBE_BATCH_SIZE, label_count)
    actual = tuple(logits.shape) if torch.is_tensor(logits) else type(logits).__name__
    if actual != expected:
        raise UsageError(
            f"for {_PROBE_BATCH_SIZE} clips and {label_count} classes, {name} must return logits "
            f"of shape {expected}, not {actual}"
        )
    if not any(parameter.requires_grad for parameter in initial.network.parameters()):
        raise UsageError(f"{name} has no parameter to train")
