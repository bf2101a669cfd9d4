"""Digests that identify a file or URL independently of its name."""

import hashlib
import os
from pathlib import Path
from typing import BinaryIO, NamedTuple
from urllib.parse import urlsplit

from nightmoves.core.storage import compute_digest

# Stored digests depend on these values.
_BLOCK_COUNT = 64
_BLOCK_BYTES = 2**14
_HEAD_BYTES = 2**13
_TAIL_BYTES = 2**16


class Fingerprint(NamedTuple):
    """The defaults stand for a file that cannot be read, or only once, like a pipe."""

    content_digest: str = ""
    """`HEAD-BODY`: digests of the first 8 KiB, and of the size and 1 MiB of sampled blocks."""
    size_bytes: int | None = None
    tail_digest: str | None = None


def compute_fingerprint(path: Path) -> Fingerprint:
    try:
        if not path.is_file():
            return Fingerprint()
        with path.open("rb") as file:
            size_bytes = os.fstat(file.fileno()).st_size
            head_hash = hashlib.sha256(file.read(_HEAD_BYTES))
            body_hash = hashlib.sha256(str(size_bytes).encode())
            for offset in range(0, size_bytes, max(_BLOCK_BYTES, size_bytes // _BLOCK_COUNT)):
                file.seek(offset)
                body_hash.update(file.read(_BLOCK_BYTES))
            content_digest = f"{head_hash.hexdigest()[:12]}-{body_hash.hexdigest()[:20]}"
            return Fingerprint(content_digest, size_bytes, _compute_tail_digest(file, size_bytes))
    except OSError:
        return Fingerprint()


def has_file_grown(path: Path, size_bytes: int, tail_digest: str | None) -> bool:
    """Whether `path` is a longer version of a file that had this size and tail digest.

    The header is not compared: recorders rewrite it when they close a file, and different
    recordings of one camera can share it.
    """
    try:
        with path.open("rb") as file:
            is_longer = os.fstat(file.fileno()).st_size > size_bytes
            return is_longer and _compute_tail_digest(file, size_bytes) == tail_digest
    except OSError:
        return False


def get_head_digest(content_digest: str) -> str:
    """The part of a content digest that appending to the file does not change."""
    return content_digest.partition("-")[0]


def compute_stat_digest(path: Path) -> str:
    """Changes whenever the file is written, even if its modification time is then set back."""
    try:
        stat = path.stat()
    except OSError:
        return ""
    return compute_digest((stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))


def compute_url_digest(url: str) -> str:
    """Ignores the scheme, the user and the password."""
    parts = urlsplit(url)
    return compute_digest((parts.netloc.rpartition("@")[2], parts.path, parts.query))[:10]


def _compute_tail_digest(file: BinaryIO, size_bytes: int) -> str:
    """Digest of the bytes before the offset `size_bytes`, all in the second half."""
    offset = file.seek(max(size_bytes // 2, size_bytes - _TAIL_BYTES))
    return hashlib.sha256(file.read(size_bytes - offset)).hexdigest()[:16]
