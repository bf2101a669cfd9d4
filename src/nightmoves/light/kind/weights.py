"""KinD weights directories, as read by `enhance --method kind --weights DIRECTORY`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nightmoves.core.extras import require_train_extra
from nightmoves.core.storage import (
    StrPath,
    compute_file_digest,
    validate_replaceable_directory,
    write_atomically,
)
from nightmoves.light.kind.enhancer import KIND_CARD, KIND_GRAPH, SIZE_MULTIPLE

if TYPE_CHECKING:
    from nightmoves.light.kind.network import KindNetwork

KIND_FORMAT_VERSION = 1


def import_kind(checkpoints: StrPath, out: StrPath, *, overwrite: bool = False) -> bool:
    """Convert the official checkpoints to `out`, and return whether they include restoration."""
    require_train_extra("kind import")
    directory = validate_replaceable_directory(out, KIND_CARD, overwrite=overwrite)
    from nightmoves.light.kind.checkpoints import read_official_checkpoints
    from nightmoves.light.kind.network import OFFICIAL_WIDTHS

    network = read_official_checkpoints(Path(checkpoints))
    widths = OFFICIAL_WIDTHS if network.restoration else None
    write_kind(
        network, {"source": "the official checkpoints", "restoration_widths": widths}, directory
    )
    return widths is not None


def write_kind(network: KindNetwork, metadata: dict[str, Any], out: Path) -> None:
    """Export `network` to the directory `out`, as an ONNX graph and a card with `metadata`."""
    import torch

    from nightmoves.nn.export import export_graph

    dynamic_axes = {axis: SIZE_MULTIPLE * torch.export.Dim(f"side{axis}") for axis in (2, 3)}
    example_inputs = [torch.zeros(1, 3, 64, 96), torch.zeros(1, 3, 96, 96)]
    with write_atomically(out) as temporary_path:
        temporary_path.mkdir()
        export_graph(
            network,
            example_inputs,
            temporary_path / KIND_GRAPH,
            ["enhanced"],
            [dynamic_axes, {}],
            ["picture", "overview"],
        )
        card = {
            "format_version": KIND_FORMAT_VERSION,
            "illumination_goal": network.target_illumination,
            **metadata,
        }
        card["checksums"] = {KIND_GRAPH: compute_file_digest(temporary_path / KIND_GRAPH)}
        (temporary_path / KIND_CARD).write_text(json.dumps(card, indent=1) + "\n")
