"""The output directory of `scan` and `watch`: an SQLite database, and each event's media.

All other files in the directory are views of the database, which `reviewing` writes.
"""

import re
import shutil
from collections.abc import Collection
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from nightmoves.core.errors import ResourceUnavailableError, UsageError
from nightmoves.core.log import log_warning
from nightmoves.core.storage import TEMPORARY_PREFIX, StrPath, validate_output_directory
from nightmoves.store.cameras import CheckpointRepository, OutageRepository, ZoneRepository
from nightmoves.store.database import STORE_FILE as STORE_FILE
from nightmoves.store.database import DamagedStoreError, Database, StoreError
from nightmoves.store.deletions import MEDIA_DIRECTORY, DeletionQueue
from nightmoves.store.events import EventRepository
from nightmoves.store.export import EXPORT_MANIFEST_FILE
from nightmoves.store.migrations import (
    create_indexes,
    format1,
    require_supported_format,
    upgrade_database,
)
from nightmoves.store.outbox import Outbox
from nightmoves.store.recovery import has_published_views, set_store_aside
from nightmoves.store.snapshots import SnapshotRepository
from nightmoves.store.sources import SourceRepository

MEDIA_NAME_PATTERN = re.compile(
    rf"(([\w-]*_)?v[0-9a-f]{{11}}(-\w+)?|camera-[0-9a-f]{{16}}|{format1.MEDIA_STEM_PATTERN})"
    r"\.(mp4|jpg)"
)
"""The names of the excerpts, thumbnails and camera stills in the media directory."""
_LOCK_FILE = ".writer.lock"
_LOCK_TIMEOUT_SECONDS = 0.5  # outlasts the probe of `is_writer_running`


def is_store_directory(directory: Path) -> bool:
    """True for a store of any format, and for one that has lost its database."""
    return (
        (directory / STORE_FILE).is_file()
        or (has_published_views(directory) and (directory / "report.html").is_file())
        or bool(format1.list_records(directory))
    )


def is_output_directory(directory: Path) -> bool:
    """Whether `directory` is a store or an export, whose videos are not footage."""
    has_marker = any((directory / name).exists() for name in (STORE_FILE, EXPORT_MANIFEST_FILE))
    return has_marker or format1.is_output_directory(directory)


class Store:
    """Thread-safe. One writer process and any number of reviewing processes share a directory.

    An older format is migrated on opening. With `directory=None` the store is in memory.
    """

    def __init__(self, directory: StrPath | None, *, verify_integrity: bool = False) -> None:
        self.directory = Path(directory or "")
        disk_directory = None if directory is None else self.directory
        path = disk_directory and disk_directory / STORE_FILE
        if path and not (path.is_file() and path.stat().st_size):
            _require_no_views(path)  # before connecting, which creates the file
        with ExitStack() as resources:
            self.database = Database(path)
            resources.callback(self.database.close)
            require_supported_format(self.database)
            if path and not self.database.format_version:
                _require_no_views(path)
            if verify_integrity:
                self.database.verify_integrity()
            self.database.configure_connection()
            self.deletions = DeletionQueue(self.database, disk_directory)
            self.events = EventRepository(self.database, self.deletions)
            self.sources = SourceRepository(self.database, self.events)
            self.outages = OutageRepository(self.database)
            self.zones = ZoneRepository(self.database)
            self.checkpoints = CheckpointRepository(self.database)
            self.snapshots = SnapshotRepository(self.database)
            self.outbox = Outbox(self.database)
            upgrade_database(self.database, self.sources, self.events)
            with suppress(StoreError):  # on a full or read-only disk, queries are only slower
                create_indexes(self.database)
            self._resources = resources.pop_all()

    @classmethod
    def open_or_create(cls, directory: StrPath, *, overwrite: bool = False) -> Self:
        """Open the store as its only writer. A damaged store is set aside, with a warning.

        In a directory that holds other files, a store is created only with `overwrite`.
        """
        directory = Path(directory)
        if not is_store_directory(directory):
            was_started = (
                format1.is_output_directory(directory) or (directory / _LOCK_FILE).exists()
            )
            validate_output_directory(directory, overwrite=overwrite or was_started)
            directory.mkdir(parents=True, exist_ok=True)
        with ExitStack() as resources:
            lock = FileLock(directory / _LOCK_FILE, _LOCK_TIMEOUT_SECONDS, thread_local=False)
            try:
                resources.enter_context(lock)
            except Timeout:
                message = f"another scan or watch is writing to {directory}"
                raise ResourceUnavailableError(message) from None
            store = cls._open_or_replace(directory)
            resources.enter_context(store._resources)
            store.database.preallocate_journal()
            store._clean_up_after_writer()
            resources.callback(store._clean_up_after_writer)
            store._resources = resources.pop_all()
        return store

    @classmethod
    def open(cls, directory: StrPath) -> Self:
        """Open an existing store to read and review it, alongside its writer if there is one."""
        if not is_store_directory(Path(directory)):
            raise UsageError(f"{directory} is not the output directory of a scan or a watch")
        try:
            return cls(directory)
        except DamagedStoreError as error:
            raise DamagedStoreError(
                f"{error}. Restore it from a backup, or run scan or watch, which sets the damaged "
                "store aside and starts a new one. report.html and events.csv are unchanged"
            ) from error

    @property
    def is_watched(self) -> bool:
        """Whether `watch` has written to it, and not only `scan`."""
        return self.database.get_setting("config_zones") is not None

    def is_writer_running(self) -> bool:
        """Whether a `scan` or `watch`, in this process or another, has the store open."""
        try:
            with FileLock(self.directory / _LOCK_FILE, timeout=0):
                return False
        except Timeout:
            return True
        except OSError:  # a read-only directory
            return False

    def reset(self, *, keep_source_ids: Collection[str]) -> None:
        """Mark `keep_source_ids` for reading again, and delete all other sources' results.

        Protected events always stay, with their sources and those cameras' outages.
        """
        source_ids = set(keep_source_ids)
        with self.database.begin_revision():
            for source in self.sources.list_sources():
                if source.id in source_ids or not self.sources.delete_source(source.id):
                    self.database.update_row("sources", source.id, state="waiting")
            for table in ("outages", "alerts"):
                sql = f"DELETE FROM {table} WHERE camera NOT IN (SELECT camera FROM sources)"
                self.database.execute_sql(sql)
            media_files = {
                f"{MEDIA_DIRECTORY}/{path.name}"
                for path in self.directory.glob(f"{MEDIA_DIRECTORY}/*")
                if MEDIA_NAME_PATTERN.fullmatch(path.name)
            }
            for stored in self.events.list_events():
                media_files -= stored.media.files
            self.deletions.queue_files(media_files)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @classmethod
    def _open_or_replace(cls, directory: Path) -> Self:
        try:
            return cls(directory, verify_integrity=True)
        except DamagedStoreError as error:
            backup_directory = set_store_aside(directory)
            log_warning(
                directory,
                f"the store is damaged ({error}), so a new one was started. The old database, "
                f"events.csv, report.html and media are in {backup_directory}",
            )
        return cls(directory)

    def _clean_up_after_writer(self) -> None:
        """Run when a writer stops, and when one starts, in case its predecessor was killed."""
        for path in self.directory.glob(f"{MEDIA_DIRECTORY}/{TEMPORARY_PREFIX}*"):
            shutil.rmtree(path, ignore_errors=True)
        self.deletions.delete_queued_files()
        with suppress(StoreError):  # on a full disk, alerts must still be sent
            self.events.clear_pending_excerpts()


def _require_no_views(database_path: Path) -> None:
    """A database without contents must not overwrite the views of the one that it replaced."""
    if has_published_views(database_path.parent):
        raise DamagedStoreError(f"{database_path} is missing or empty")
