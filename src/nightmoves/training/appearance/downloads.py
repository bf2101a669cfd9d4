"""Published checkpoints, downloaded into PyTorch Hub's cache."""

from http.client import HTTPException
from pathlib import Path

from torch import hub

from nightmoves.core.errors import ModelError


def get_checkpoint_path(name: str) -> Path:
    return Path(hub.get_dir(), "checkpoints", name)


def download_checkpoint(url: str, sha256: str | None = None) -> Path:
    """The file must match `sha256`, or the hash prefix in a name like `s3d-d76dad2f.pth`."""
    path = get_checkpoint_path(url.rpartition("/")[2])
    if not path.is_file():
        hash_match = hub.HASH_REGEX.search(path.name)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            hub.download_url_to_file(
                url, str(path), sha256 or (hash_match[1] if hash_match else None)
            )
        except (OSError, RuntimeError, HTTPException) as error:
            raise ModelError(
                f"downloading {url} failed ({error}). Get it another way and pass it with "
                "--weights, or pass --weights none for random weights"
            ) from error
    return path
