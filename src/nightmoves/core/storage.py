"""Atomic writes, validation of output paths, and digests."""

import hashlib
import math
import os
import secrets
import shutil
import time
from collections.abc import Generator, Iterable, Mapping
from contextlib import contextmanager
from pathlib import Path

from nightmoves.core.errors import MediaError, ModelError, OutputExistsError

StrPath = str | os.PathLike[str]
TEMPORARY_PREFIX = ".nightmoves-draft-"
_TEMPORARY_NAME_BYTES = 6
"""Enough that concurrent writers never collide, and short enough for Windows' path limit."""


def get_file_age_seconds(path: Path) -> float:
    """A missing file is infinitely old. After the clock was set back, its distance counts."""
    try:
        return abs(time.time() - path.stat().st_mtime)
    except FileNotFoundError:
        return math.inf


def _is_occupied(path: Path) -> bool:
    """Temporary directories left by a killed process do not count as content."""
    if path.is_dir():
        return any(not entry.name.startswith(TEMPORARY_PREFIX) for entry in path.iterdir())
    return path.exists()


def validate_output_path(path: Path, *, overwrite: bool, inputs: Iterable[StrPath] = ()) -> None:
    """Raise if `path` is one of `inputs`, or has content and `overwrite` is false."""
    if not _is_occupied(path):
        return
    if any(Path(input_path).exists() and path.samefile(input_path) for input_path in inputs):
        raise OutputExistsError(f"{path} is also an input; choose another name")
    if not overwrite:
        raise OutputExistsError(f"{path} exists; choose another name, or pass --overwrite")


def validate_output_directory(path: StrPath, *, overwrite: bool) -> Path:
    """Return `path` if it is a new or empty directory, or any directory with `overwrite`."""
    if Path(path).is_file():
        raise OutputExistsError(f"{path} is a file, but a directory is needed")
    validate_output_path(Path(path), overwrite=overwrite)
    return Path(path)


def validate_replaceable_directory(path: StrPath, marker: str, *, overwrite: bool) -> Path:
    """Return `path` if it may be replaced entirely. One with content needs the file `marker`."""
    directory = validate_output_directory(path, overwrite=overwrite)
    if _is_occupied(directory) and not (directory / marker).is_file():
        raise OutputExistsError(f"{directory} holds no {marker}, so it is not replaced")
    if Path.cwd().is_relative_to(directory.resolve()):
        raise OutputExistsError(f"{directory} cannot be replaced from inside; name a new directory")
    return directory


@contextmanager
def _create_temporary_directory(parent: Path, reported_path: Path) -> Generator[Path]:
    """Yield a hidden directory in `parent`. An `OSError` about it names `reported_path`."""
    parent.mkdir(parents=True, exist_ok=True)
    temporary_directory = parent / f"{TEMPORARY_PREFIX}{secrets.token_hex(_TEMPORARY_NAME_BYTES)}"
    try:
        # Not `mkdtemp`: on Windows its mode 0o700 sets an owner-only ACL, which the outputs keep.
        temporary_directory.mkdir()
        try:
            yield temporary_directory
        finally:
            shutil.rmtree(temporary_directory, ignore_errors=True)
    except OSError as error:  # ENOSPC has no filename, and a temporary name does not help users.
        if error.errno and (not error.filename or TEMPORARY_PREFIX in str(error.filename)):
            raise OSError(error.errno, error.strerror, str(reported_path)) from error
        raise


@contextmanager
def write_atomically(path: Path) -> Generator[Path]:
    """Yield a temporary path for a file or directory, and rename it to `path` on success."""
    path = path.resolve()
    with _create_temporary_directory(path.parent, reported_path=path) as temporary_directory:
        temporary_path = temporary_directory / path.name
        yield temporary_path
        if temporary_path.is_dir() and path.is_dir():
            # A rename cannot replace a directory, so move the old one away first.
            backup_path = path.rename(f"{temporary_directory}.old")
            temporary_path.rename(path)
            shutil.rmtree(backup_path)
        else:
            temporary_path.replace(path)


@contextmanager
def stage_files(directory: Path) -> Generator[Path]:
    """Yield a temporary directory, and move its files into `directory` on success."""
    with _create_temporary_directory(directory, reported_path=directory) as staging_directory:
        yield staging_directory
        for file in list(staging_directory.iterdir()):
            file.replace(directory / file.name)


def write_text_atomically(path: Path, text: str) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", errors="backslashreplace")


def compute_digest(value: object) -> str:
    """Return 16 hexadecimal digits of the SHA-256 of `ascii(value)`, which must be stable."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def compute_file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise MediaError.from_os_error(path, error) from error


def verify_checksum(path: Path, checksums: Mapping[str, str]) -> Path:
    """Return the model file `path`, or raise if its SHA-256 differs from `checksums[name]`."""
    if not path.is_file():
        raise ModelError(f"{path} is missing")
    if path.name in checksums and compute_file_digest(path) != checksums[path.name]:
        raise ModelError(f"{path} is damaged: its checksum is not the one in the model's card")
    return path
