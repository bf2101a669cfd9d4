"""Output directories that a repeated command resumes."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nightmoves.core.errors import OutputExistsError
from nightmoves.core.storage import (
    StrPath,
    compute_digest,
    validate_output_directory,
    write_text_atomically,
)

JOB_FILE = ".nightmoves-job.json"
_MARKER_DIRECTORY = ".nightmoves-done"


class ResumableJob:
    """An output directory that is new, or was started with the same `settings`.

    Each finished file gets a marker with the digest of its source, and is rewritten only if that
    digest changes. `overwrite=True` deletes the markers. Pass None if the command has no
    `--overwrite`, so that errors do not suggest it.
    """

    def __init__(
        self, directory: StrPath, settings: dict[str, Any], *, overwrite: bool | None
    ) -> None:
        self.directory = Path(directory)
        text = json.dumps(settings, default=str, sort_keys=True)
        job_path = self.directory / JOB_FILE
        if job_path.is_file() and not overwrite:
            stored, requested = json.loads(job_path.read_bytes()), json.loads(text)
            require_same_settings(
                self.directory, stored, requested, replaceable=overwrite is not None
            )
            return
        validate_output_directory(self.directory, overwrite=bool(overwrite))
        shutil.rmtree(self.directory / _MARKER_DIRECTORY, ignore_errors=True)
        write_text_atomically(job_path, text)

    def is_done(self, target: Path, source: object = None) -> bool:
        """`source` describes the input that `target` is made from, where that can change."""
        marker = self._get_marker_path(target)
        return target.exists() and marker.exists() and marker.read_text() == compute_digest(source)

    def mark_done(self, target: Path, source: object = None) -> None:
        write_text_atomically(self._get_marker_path(target), compute_digest(source))

    def write_if_outdated(
        self, target: Path, write: Callable[[], object], source: object = None
    ) -> Path:
        if not self.is_done(target, source):
            write()
            self.mark_done(target, source)
        return target

    def _get_marker_path(self, target: Path) -> Path:
        return (
            self.directory
            / _MARKER_DIRECTORY
            / compute_digest(target.relative_to(self.directory).as_posix())
        )


def require_same_settings(
    directory: Path, stored: dict[str, Any], requested: dict[str, Any], *, replaceable: bool = True
) -> None:
    changes = [
        f"{name} was {stored.get(name, 'the default')}, "
        f"and is now {requested.get(name, 'the default')}"
        for name in sorted(stored | requested)
        if stored.get(name) != requested.get(name)
    ]
    if changes:
        raise OutputExistsError(
            f"{directory} holds the output of another job ({'; '.join(changes)}); "
            "choose another name" + ", or pass --overwrite" * replaceable
        )
