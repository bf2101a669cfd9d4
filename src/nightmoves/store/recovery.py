"""Detecting a database that has lost its contents, and setting a damaged store aside."""

import re
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from nightmoves.store.database import STORE_FILE
from nightmoves.store.deletions import MEDIA_DIRECTORY
from nightmoves.store.migrations.format1 import RECORDS_DIRECTORY

_VIEW_SIGNATURES = {
    "events.csv": re.compile(rb"\bid\W+revision\b"),
    "events.jsonl": re.compile(rb'"id": "v[0-9a-f]{11}"'),
}
_SIGNATURE_SEARCH_BYTES = 2**14
# The database moves last, so that an interrupted move is detected and completed at the next start.
_STORE_ENTRIES = (
    RECORDS_DIRECTORY,
    MEDIA_DIRECTORY,
    "subtitles",
    "report.html",
    *_VIEW_SIGNATURES,
    *(STORE_FILE + suffix for suffix in ("-journal", "-wal", "-shm", "")),
)


def has_published_views(directory: Path) -> bool:
    """Whether a database has written its tables to `directory`."""
    for name, signature in _VIEW_SIGNATURES.items():
        with suppress(OSError), (directory / name).open("rb") as file:
            if signature.search(file.read(_SIGNATURE_SEARCH_BYTES)):
                return True
    return False


def set_store_aside(directory: Path) -> Path:
    """Move the database, its views and its media into a new subdirectory, and return that.

    They move together, so that the old `report.html` still plays its excerpts, and so that the
    new store neither overwrites the old tables nor counts the old media against retention.
    """
    paths = (directory / f"damaged-{datetime.now():%Y-%m-%d}-{index}" for index in count(1))
    backup_directory = next(path for path in paths if not path.exists())
    backup_directory.mkdir()
    for name in _STORE_ENTRIES:
        with suppress(FileNotFoundError):
            (directory / name).rename(backup_directory / name)
    return backup_directory
