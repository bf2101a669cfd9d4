"""Writes the views in one pass over the events, with only a batch of them in memory."""

import json
import shutil
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import ExitStack

from filelock import FileLock, Timeout

from nightmoves.core.errors import DatasetError
from nightmoves.core.labels import normalize_label
from nightmoves.core.log import log_warning
from nightmoves.core.storage import TEMPORARY_PREFIX, write_atomically, write_text_atomically
from nightmoves.reviewing.page import render_offline_page
from nightmoves.reviewing.subtitles import format_cue, write_subtitles
from nightmoves.reviewing.table import TABLE_FILE, TableWriter, import_table_edits
from nightmoves.store import Store
from nightmoves.store.events import StoredEvent
from nightmoves.video.files import get_natural_sort_key

PAGE_FILE = "report.html"
LINES_FILE = "events.jsonl"
_LOCK_FILE = ".views.lock"
_LOCK_POLL_SECONDS = 0.2
_STATE_SETTING = "published_events"

type _EventFilter = Callable[[StoredEvent], bool]


def publish_views(store: Store, stop: threading.Event | None = None) -> int:
    """Import the edits of `events.csv`, write every view, and return the revision that they show.

    An invalid table is not overwritten, and causes a warning. Setting `stop` raises
    `CancelledError`, and leaves each view as it was.
    """
    stop, lock = stop or threading.Event(), FileLock(store.directory / _LOCK_FILE)
    try:
        lock.acquire(poll_interval=_LOCK_POLL_SECONDS, cancel_check=stop.is_set)
    except Timeout:
        raise CancelledError from None
    try:
        for path in store.directory.glob(f"{TEMPORARY_PREFIX}*/{LINES_FILE}"):  # left by a kill
            shutil.rmtree(path.parent, ignore_errors=True)
        try:
            import_table_edits(store)
        except DatasetError as error:
            message = f"events.csv is not updated until this is corrected: {error}"
            log_warning(store.directory, message)
        revision = store.database.revision  # read first, so that no later change is taken as shown
        event_state = _get_event_state(store)
        _write_tables(store, revision, stop)
        if event_state != store.database.get_setting(_STATE_SETTING):
            store.database.set_setting(_STATE_SETTING, event_state)
        publish_page(store)
    finally:
        lock.release()
    return revision


def publish_page(store: Store) -> None:
    page = render_offline_page(store, _create_label_filter(store))
    write_text_atomically(store.directory / PAGE_FILE, page)


def are_tables_current(store: Store) -> bool:
    """Whether no event has changed since any process wrote them."""
    has_files = all((store.directory / name).exists() for name in (TABLE_FILE, LINES_FILE))
    return has_files and store.database.get_setting(_STATE_SETTING) == _get_event_state(store)


def _get_event_state(store: Store) -> list[object]:
    only_labels = store.database.get_setting("only")
    return [store.events.latest_revision, store.events.deletion_count, only_labels]


def _create_label_filter(store: Store) -> _EventFilter:
    if (only_labels := store.database.get_setting("only")) is None:
        return lambda _: True
    label_keys = {normalize_label(label) for label in only_labels}
    return lambda stored: normalize_label(stored.event.label) in label_keys


def _write_tables(store: Store, revision: int, stop: threading.Event) -> None:
    """In a `watch`, a source without events gets no subtitles, as a recorder adds thousands."""
    has_label = _create_label_filter(store)
    sources = (
        store.sources.list_sources_with_events()
        if store.is_watched
        else store.sources.list_sources()
    )
    sources.sort(key=lambda source: get_natural_sort_key(source.name))

    def is_listed(stored: StoredEvent) -> bool:
        return stored.is_visible and has_label(stored)

    noted_events = filter(is_listed, store.events.list_protected_events())
    note_columns = list(dict.fromkeys(column for stored in noted_events for column in stored.notes))
    cues = dict.fromkeys((source.id for source in sources), "")
    with ExitStack() as stack:
        lines_path = stack.enter_context(write_atomically(store.directory / LINES_FILE))
        lines_file, table_file = (
            stack.enter_context(path.open("w", encoding="utf-8", errors="backslashreplace"))
            for path in (lines_path, lines_path.with_suffix(".csv"))
        )
        table = TableWriter(store, table_file, revision, note_columns)
        for source in sources:
            cue_texts = []
            for events in store.events.iter_source_batches(source.id):
                if stop.is_set():
                    raise CancelledError
                listed = sorted(filter(is_listed, events), key=lambda stored: stored.event.start)
                table.write_rows(source, listed, [e for e in events if not is_listed(e)])
                lines_file.writelines(json.dumps(vars(stored.event)) + "\n" for stored in listed)
                cue_texts += [format_cue(stored.event) for stored in listed]
            cues[source.id] = "".join(sorted(cue_texts, key=_get_cue_start))
        try:
            table.replace_table()
        except PermissionError:  # Windows locks a file that is open in a spreadsheet
            message = "events.csv is not updated while another program has it locked"
            log_warning(store.directory, message)
    write_subtitles(store, sources, cues)


def _get_cue_start(cue: str) -> tuple[int, str]:
    """The text of a time sorts as the time does, once its hours have the same number of digits."""
    return cue.index(":"), cue[: cue.index(" ")]
