"""One SQLite file, shared by threads and by processes."""

import json
import os
import re
import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from nightmoves.core.errors import NightmovesError

STORE_FILE = "events.db"
_BUSY_TIMEOUT_SECONDS = 30
_JOURNAL_BYTES = 2**20  # enough to delete one batch of events
_CORRUPTION_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_PRIMARY_CODE_MASK = 0xFF  # the higher bits of an extended result code give details
_SURROGATE_PATTERN = re.compile("[\ud800-\udfff]")

type Row = dict[str, Any]


class StoreError(NightmovesError):
    """The store cannot be read or written, as on a full disk. Committed changes are intact."""


class DamagedStoreError(StoreError):
    """The database file is corrupt, or has lost its contents."""


class Database:
    def __init__(self, path: Path | None) -> None:
        """With `path=None` the database is in memory."""
        self.path = path
        self._lock = threading.RLock()
        self._commit_callbacks: set[Callable[[], None]] = set()
        with self._lock_connection():
            self._connection = sqlite3.connect(
                path or ":memory:",
                timeout=_BUSY_TIMEOUT_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
        self._connection.row_factory = _decode_row

    def configure_connection(self) -> None:
        """Select a rollback journal, because WAL needs memory that machines cannot share."""
        try:
            self.execute_sql("PRAGMA journal_mode = PERSIST")
        except StoreError as error:
            if _get_result_code(error.__cause__) != sqlite3.SQLITE_BUSY:
                raise
            raise StoreError(
                f"{self.path} cannot be upgraded while another program has it open; "
                "stop any older scan, watch or review of this directory"
            ) from error
        self.execute_sql(f"PRAGMA journal_size_limit = {_JOURNAL_BYTES}")
        self.execute_sql("PRAGMA synchronous = FULL")
        self.execute_sql("PRAGMA foreign_keys = ON")

    def preallocate_journal(self) -> None:
        """Reserve disk blocks, so that retention can still delete events on a full disk.

        SQLite ignores the bytes after a persistent journal's last record.
        """
        with (
            self.begin_transaction(),  # no other process writes the journal meanwhile
            suppress(OSError),
            Path(f"{self.path}-journal").open("ab") as journal,
        ):
            journal.write(bytes(max(_JOURNAL_BYTES - journal.tell(), 0)))

    def verify_integrity(self) -> None:
        """Read every page, and raise DamagedStoreError if one is corrupt."""
        result = self.execute_sql("PRAGMA quick_check(1)")[0]["quick_check"]
        if result != "ok":
            raise DamagedStoreError(f"{self.path}: {result.splitlines()[-1]}")

    @property
    def format_version(self) -> int:
        """0 until the schema has been created."""
        return self.execute_sql("PRAGMA user_version")[0]["user_version"]

    @property
    def revision(self) -> int:
        """Increases with every change that the views show, whichever process made it."""
        return self.get_setting("revision")

    def close(self) -> None:
        with self._lock_connection():
            self._connection.close()

    def execute_sql(self, sql: str, *values: object) -> list[Row]:
        with self._lock_connection():
            return self._connection.execute(sql, [*map(_encode_parameter, values)]).fetchall()

    def execute_script(self, script: str) -> None:
        """Unlike sqlite3's `executescript`, this does not commit the open transaction."""
        for statement in script.split(";\n"):
            self.execute_sql(statement)

    def insert_row(self, table: str, row: Mapping[str, object]) -> bool:
        """Return False, and change nothing, if the primary key exists."""
        placeholders = ", ".join("?" * len(row))
        sql = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({placeholders})"
        return bool(self.execute_sql(f"{sql} ON CONFLICT DO NOTHING RETURNING 1", *row.values()))

    def update_row(self, table: str, id: object, **columns: object) -> None:
        assignments = ", ".join(f"{name} = ?" for name in columns)
        self.execute_sql(f"UPDATE {table} SET {assignments} WHERE id = ?", *columns.values(), id)

    @contextmanager
    def begin_transaction(self, *, writing: bool = True) -> Iterator[None]:
        """An atomic, isolated block. A nested transaction joins the outer one.

        A reading transaction blocks other processes' commits, so keep it short.
        """
        with self._lock_connection():
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            with self._connection:
                yield
            while self._commit_callbacks:
                self._commit_callbacks.pop()()

    @contextmanager
    def begin_revision(self) -> Iterator[int]:
        """A transaction that increments the revision, and yields the new one."""
        with self.begin_transaction():
            yield self.increment_revision()

    def increment_revision(self) -> int:
        """Call it within a transaction."""
        self.set_setting("revision", revision := self.revision + 1)
        return revision

    def call_after_commit(self, callback: Callable[[], None]) -> None:
        """Call `callback` once, after the next commit of an outermost transaction."""
        self._commit_callbacks.add(callback)

    def get_setting(self, name: str, default: Any = None) -> Any:
        rows = self.execute_sql("SELECT value FROM settings WHERE name = ?", name)
        return json.loads(rows[0]["value"]) if rows else default

    def set_setting(self, name: str, value: object) -> None:
        self.execute_sql("REPLACE INTO settings VALUES (?, ?)", name, json.dumps(value))

    @contextmanager
    def _lock_connection(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.DatabaseError as error:
                is_corrupt = _get_result_code(error) in _CORRUPTION_CODES
                error_type = DamagedStoreError if is_corrupt else StoreError
                raise error_type(f"{self.path}: {error}") from error


def _get_result_code(error: BaseException | None) -> int:
    return getattr(error, "sqlite_errorcode", 0) & _PRIMARY_CODE_MASK


def _encode_parameter(value: object) -> object:
    """SQLite's text is UTF-8, so a file name in another encoding is stored as bytes."""
    has_surrogates = isinstance(value, str) and _SURROGATE_PATTERN.search(value)
    return os.fsencode(str(value)) if has_surrogates else value


def _decode_row(cursor: sqlite3.Cursor, values: tuple[Any, ...]) -> Row:
    return {
        column[0]: os.fsdecode(value) if isinstance(value, bytes) else value
        for column, value in zip(cursor.description, values, strict=True)
    }
