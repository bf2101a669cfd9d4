"""Deleting media files only after the rows that refer to them are gone."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from nightmoves.store.database import Database, StoreError

MEDIA_DIRECTORY = "media"


class DeletionQueue:
    """A persistent queue of paths, relative to the store's directory.

    A file stays queued while it cannot be deleted, as on Windows while a player has it open.
    """

    def __init__(self, database: Database, directory: Path | None) -> None:
        self._database = database
        self._directory = directory

    def queue_files(self, paths: Iterable[str]) -> None:
        """Delete `paths` when the transaction commits. Those outside `media/` are ignored."""
        with self._database.begin_transaction():
            for path in paths:
                if self._directory and Path(path).parent == Path(MEDIA_DIRECTORY):
                    self._database.insert_row("pending_deletions", {"path": path})
                    self._database.call_after_commit(self.delete_queued_files)

    def dequeue_files(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._database.execute_sql("DELETE FROM pending_deletions WHERE path = ?", path)

    def list_queued_files(self) -> list[str]:
        rows = self._database.execute_sql("SELECT path FROM pending_deletions")
        return [row["path"] for row in rows]

    def delete_queued_files(self) -> None:
        if self._directory is None:
            return
        # The queue is retried, so a failure must not make a committed transaction seem failed.
        with suppress(StoreError), self._database.begin_transaction():
            for path in self.list_queued_files():
                with suppress(OSError):
                    (self._directory / MEDIA_DIRECTORY / Path(path).name).unlink(missing_ok=True)
                    self.dequeue_files([path])
