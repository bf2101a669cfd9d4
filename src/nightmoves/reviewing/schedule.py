"""Decides when the views are written again.

A `scan` ends, so its views follow it within seconds. A `watch` runs for months, often from an SD
card, so its views are written at a limited number of bytes an hour.
"""

import math
import time
from collections.abc import Generator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event

from nightmoves.core.errors import NightmovesError
from nightmoves.core.log import log_warning
from nightmoves.core.parallel import run_in_background
from nightmoves.core.storage import get_file_age_seconds
from nightmoves.reviewing.table import TABLE_FILE, is_table_being_saved, is_table_edited
from nightmoves.reviewing.views import (
    LINES_FILE,
    PAGE_FILE,
    are_tables_current,
    publish_page,
    publish_views,
)
from nightmoves.store import Store
from nightmoves.store.cameras import Outage
from nightmoves.store.identity import compute_stat_digest

_MIN_INTERVAL_SECONDS = 2.0
_IDLE_TO_WORK_RATIO = 30  # limits publishing to about 3% of one core
_MAX_ACTIVE_BYTES_PER_SECOND = 30e6 / 3600
"""For all views, while events change."""
_MAX_IDLE_BYTES_PER_SECOND = 1e6 / 3600
"""For the page, while only the time that was watched grows."""
_MAX_UNLIMITED_BYTES = 250_000
_MAX_EXIT_EVENT_COUNT = 50_000
"""More take so long to write that a service manager would kill the process."""


class ViewScheduler:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._page_revision = -1
        self._open_outages: list[Outage] = []
        self._table_digest: str | None = None

    @property
    def byte_count(self) -> int:
        return sum(
            _get_size(self._store.directory / n) for n in (PAGE_FILE, LINES_FILE, TABLE_FILE)
        )

    def publish_if_due(self, stop: Event) -> None:
        store = self._store
        if is_table_being_saved(store):
            return
        revision, table_digest = (
            store.database.revision,
            compute_stat_digest(store.directory / TABLE_FILE),
        )
        is_edited = table_digest != self._table_digest and is_table_edited(store)
        if is_edited or revision != self._page_revision:
            if is_edited or not store.is_watched:
                self._page_revision = publish_views(store, stop)
            else:
                self._publish_within_budget(revision, stop)
        self._table_digest = table_digest

    def _publish_within_budget(self, revision: int, stop: Event) -> None:
        store, directory = self._store, self._store.directory
        active_seconds = (self.byte_count - _MAX_UNLIMITED_BYTES) / _MAX_ACTIVE_BYTES_PER_SECOND
        is_due = get_file_age_seconds(directory / LINES_FILE) >= active_seconds
        if is_due and not are_tables_current(store):
            self._page_revision = publish_views(store, stop)
            return
        page_seconds = _get_size(directory / PAGE_FILE) / _MAX_IDLE_BYTES_PER_SECOND
        open_outages = store.outages.list_outages(math.inf)
        if open_outages != self._open_outages:
            page_seconds = min(page_seconds, active_seconds)
        if get_file_age_seconds(directory / PAGE_FILE) >= page_seconds:
            publish_page(store)
            self._page_revision, self._open_outages = revision, open_outages


@contextmanager
def publish_in_background(store: Store, *, delays_exit: bool = True) -> Generator[None]:
    """Keep the views current from a background thread, and publish once more on exit.

    Without `delays_exit`, large views are left as they are on exit.
    """
    scheduler = ViewScheduler(store)

    def publish_until_stopped(stop: Event) -> None:
        interval_seconds = _MIN_INTERVAL_SECONDS
        while not stop.wait(interval_seconds):
            start_time = time.monotonic()
            try:
                with suppress(CancelledError):
                    scheduler.publish_if_due(stop)
            except (NightmovesError, OSError) as error:
                log_warning(store.directory, f"the report cannot be updated: {error}")
            work_seconds = time.monotonic() - start_time
            interval_seconds = max(_MIN_INTERVAL_SECONDS, _IDLE_TO_WORK_RATIO * work_seconds)

    try:
        with run_in_background(publish_until_stopped):
            yield
    finally:
        if delays_exit or len(store.events) <= _MAX_EXIT_EVENT_COUNT:
            publish_views(store)


def _get_size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
