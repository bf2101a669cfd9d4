"""`export`: adding an ONNX graph to a model directory."""

from pathlib import Path

from nightmoves.core.extras import require_train_extra
from nightmoves.core.storage import StrPath, write_atomically
from nightmoves.models.directory import (
    GRAPH_FILE,
    read_card,
    resolve_model_directory,
    verify_model_file,
    write_card,
)
from nightmoves.models.registry import get_family


def export(model: StrPath) -> Path:
    """Add an ONNX graph to a model directory, so that the model predicts without PyTorch."""
    directory = resolve_model_directory(model)
    card = read_card(directory)
    if not (directory / GRAPH_FILE).exists():
        require_train_extra("export")
        from nightmoves.models.weights import load_network

        network = load_network(directory, card)
        with write_atomically(directory / GRAPH_FILE) as temporary_path:
            get_family(card.architecture).write_graph(network, card, temporary_path)
        card = write_card(card, directory)
    return verify_model_file(directory, GRAPH_FILE, card)
