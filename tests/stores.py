"""Helpers that fill a store directly, without decoding any video."""

import random
import time
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from nightmoves import Event
from nightmoves.core.geometry import Box
from nightmoves.events.event import format_clock
from nightmoves.store import Store
from nightmoves.store.settings import ScanSettings
from nightmoves.store.sources import SourceFile

WALK = Event(None, 2.0, 5.0, "Walk", 0.9, True, 1, Box(10, 20, 30, 60))
NIGHT = datetime(2027, 1, 2, 23, tzinfo=UTC)
DEFAULT_SETTINGS = ScanSettings("default")


@contextmanager
def open_test_store(directory):
    """A writer that does not wait for the disk, which only a power failure would show."""
    with Store.open_or_create(directory) as store:
        store.database.execute_sql("PRAGMA synchronous = OFF")
        yield store


@contextmanager
def use_time_zone(name):
    if not hasattr(time, "tzset"):
        pytest.skip("this system cannot change a process's time zone")
    try:
        with pytest.MonkeyPatch.context() as monkeypatch:
            monkeypatch.setenv("TZ", name)
            time.tzset()
            yield
    finally:
        time.tzset()


def write_source_file(path, seed=0, *, header=b"", size=40_000, clock=None):
    """Random bytes. With the same seed, a larger `size` appends to a smaller one."""
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(header + random.Random(seed).randbytes(size))
    return SourceFile(path, "gate", clock)


def make_event(start, label="Walk", **fields):
    return replace(WALK, start=start, end=start + 1, label=label, **fields)


def record_scan(store, file, *events, settings=DEFAULT_SETTINGS):
    """Store `events` as one complete reading of `file`, and return their IDs."""
    (source,) = store.sources.add_files([file], settings)
    store.sources.begin_reading(source.id)
    event_ids = []
    for event in events:
        clocked_event = replace(event, clock=format_clock(source.compute_clock(event.start)))
        event_ids.append(store.events.upsert_event(source.id, clocked_event).id)
    store.sources.update_progress(source.id, 60, (640, 360))
    store.sources.finish_reading(source.id)
    return event_ids


def list_labels(store):
    return [stored.event.label for stored in store.events.list_events()]
