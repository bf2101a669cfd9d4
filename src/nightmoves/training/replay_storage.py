"""Where replay samples are kept. They show how people move, so they stay out of a model directory.

A sample is named by its SHA-256, which the card holds, so a moved or copied model still finds it.
"""

import hashlib
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from nightmoves.core.errors import ResourceUnavailableError
from nightmoves.core.log import log_warning
from nightmoves.core.storage import verify_checksum, write_atomically
from nightmoves.models.card import Card
from nightmoves.models.directory import REPLAY_FILE

_DIRECTORY_VARIABLE = "NIGHTMOVES_REPLAY"
_OWNER_ONLY_MODE = 0o700


def store_replay(content: bytes, card: Card[Any]) -> Card[Any]:
    """Write the sample `content`, and return `card` with its checksum."""
    checksum = hashlib.sha256(content).hexdigest()
    path = _get_replay_path(checksum)
    try:
        path.parent.mkdir(_OWNER_ONLY_MODE, parents=True, exist_ok=True)
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(content)
    except OSError as error:
        raise ResourceUnavailableError(
            f"cannot write the replay sample to {path.parent} ({error.strerror}); set "
            f"{_DIRECTORY_VARIABLE} to a writable directory, and repeat the command to resume"
        ) from error
    return replace(card, checksums={**card.checksums, REPLAY_FILE: checksum})


def find_replay_file(directory: Path, card: Card[Any]) -> Path | None:
    """Return the verified sample of the model in `directory`. Warns if that is missing."""
    if (checksum := card.checksums.get(REPLAY_FILE)) is None:
        return None
    stored_path = _get_replay_path(checksum)
    for path in (directory / REPLAY_FILE, stored_path):  # version 0.2 wrote the first
        if path.exists():
            return verify_checksum(path, {path.name: checksum})
    log_warning(
        directory,
        f"its replay sample {stored_path} is missing; to keep the labels that it was taught, "
        "copy that file from the machine that trained it, or add their clips to the data",
    )
    return None


def _get_replay_path(checksum: str) -> Path:
    directory = os.environ.get(_DIRECTORY_VARIABLE) or user_data_path("nightmoves") / "replay"
    return Path(directory, f"{checksum}.safetensors").expanduser()
