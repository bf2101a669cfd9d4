"""A model directory: a card, weights and an ONNX graph."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from nightmoves.core.arrays import PositiveInt
from nightmoves.core.errors import ModelError
from nightmoves.core.runtime import BUNDLED_DIRECTORY
from nightmoves.core.storage import (
    StrPath,
    compute_file_digest,
    verify_checksum,
    write_text_atomically,
)
from nightmoves.models.card import Card
from nightmoves.models.migrations import upgrade_card_fields
from nightmoves.models.registry import get_family

FORMAT_VERSION = 2
CARD_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
GRAPH_FILE = "model.onnx"
REPLAY_FILE = "replay.safetensors"
BUNDLED_MODELS = ("default", "sim")


class _CardHeader(msgspec.Struct):
    format_version: PositiveInt
    architecture: str = ""


def resolve_model_directory(model: StrPath) -> Path:
    """Resolve a bundled model's name or a path. `./sim` is a path, and `sim` is a name."""
    if isinstance(model, str) and model in BUNDLED_MODELS:
        if Path(model, CARD_FILE).is_file():
            raise ModelError(
                f"'{model}' is both a bundled model and a local directory; "
                f"write ./{model} for the directory, or rename it"
            )
        return BUNDLED_DIRECTORY / model
    if not Path(model, CARD_FILE).is_file():
        raise ModelError(
            f"{model} is neither a directory with a {CARD_FILE} "
            f"nor one of {', '.join(BUNDLED_MODELS)}"
        )
    return Path(model)


def find_model_directory(weights: StrPath) -> Path | None:
    """The model directory that `weights` names, directly or by its weights file, or None."""
    path = Path(weights)
    directory = path.parent if path.name == WEIGHTS_FILE else path
    return directory if (directory / CARD_FILE).is_file() else None


def read_card(directory: Path) -> Card[Any]:
    path = directory / CARD_FILE
    try:
        fields = json.loads(path.read_bytes())
        header = msgspec.convert(fields, _CardHeader)
        if header.format_version > FORMAT_VERSION:
            raise ModelError(
                f"{directory} has format {header.format_version}; it needs a newer Nightmoves"
            )
        family = get_family(header.architecture)
        fields = upgrade_card_fields(fields, header.format_version)
        return msgspec.convert(fields, Card[family.preprocessing_type])  # type: ignore[name-defined]
    except (OSError, UnicodeError, json.JSONDecodeError, msgspec.ValidationError) as error:
        raise ModelError(f"{path} is not a readable model card: {error}") from error


def write_card(card: Card[Any], directory: Path) -> Card[Any]:
    """Write and return `card` with the checksums of the weights and the graph in `directory`."""
    paths = [directory / name for name in (WEIGHTS_FILE, GRAPH_FILE)]
    checksums = {path.name: compute_file_digest(path) for path in paths if path.exists()}
    if REPLAY_FILE in card.checksums:  # the sample is stored elsewhere, and found by this checksum
        checksums[REPLAY_FILE] = card.checksums[REPLAY_FILE]
    card = replace(card, checksums=checksums)
    fields = {"format_version": FORMAT_VERSION, **msgspec.to_builtins(card)}
    write_text_atomically(directory / CARD_FILE, json.dumps(fields, indent=1) + "\n")
    return card


def verify_model_file(directory: Path, name: str, card: Card[Any]) -> Path:
    """Return the path of the file `name`, after checking it against the card's checksum."""
    return verify_checksum(directory / name, card.checksums)
