"""Loading a model directory's weights into a PyTorch network."""

from pathlib import Path
from typing import Any

from torch import nn

from nightmoves.models.card import Card
from nightmoves.models.directory import WEIGHTS_FILE, verify_model_file
from nightmoves.models.family import Family
from nightmoves.models.registry import get_family
from nightmoves.nn.weights import load_state_strictly, read_tensors


def load_network(directory: Path, card: Card[Any], family: Family[Any] | None = None) -> nn.Module:
    """Load the stored network on the CPU, in evaluation mode."""
    network = (family or get_family(card.architecture)).build_network(card)
    path = verify_model_file(directory, WEIGHTS_FILE, card)
    load_state_strictly(network, read_tensors(path), path)
    return network.eval()
