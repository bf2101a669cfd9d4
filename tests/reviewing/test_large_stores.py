"""The page's window of time, and how often the views of a `watch` are written."""

import json
import math
import os
import threading
import time
from concurrent.futures import CancelledError
from contextlib import chdir
from datetime import timedelta
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect
from sample_store import START_TIME, add_camera, create_event, run_review_server
from stores import open_test_store

from nightmoves.reviewing.page_data import PageSnapshot
from nightmoves.reviewing.schedule import ViewScheduler
from nightmoves.reviewing.views import publish_views
from nightmoves.reviewing.window import TimeWindow
from nightmoves.store import Store

VIEW_NAMES = ("events.csv", "events.jsonl", "report.html")


def add_events(store, source_id, starts):
    with store.database.begin_transaction():
        events = (create_event(start, "Walk", track=index) for index, start in enumerate(starts))
        return [store.events.upsert_event(source_id, event).id for event in events]


@pytest.fixture
def watched_store(tmp_path):
    with open_test_store(tmp_path) as store:
        store.database.set_setting("config_zones", {})
        store.source_id = add_camera(store, "gate")
        yield store


@given(st.lists(st.integers(0, 8), max_size=12), st.integers(1, 5))
def test_consecutive_windows_hold_each_event_once(starts, count):
    # An in-memory store probes its lock file in the working directory.
    with TemporaryDirectory() as directory, chdir(directory), Store(None) as store:
        event_ids, end, listed_ids = (
            add_events(store, add_camera(store, "gate"), starts),
            math.inf,
            [],
        )
        while end > -math.inf:
            window = TimeWindow.from_latest_events(store, count, end)
            snapshot = PageSnapshot.from_store(store, window)
            assert len({stored.timestamp for stored in snapshot.events}) <= count
            listed_ids += [stored.id for stored in snapshot.events]
            end = window.start
    assert sorted(listed_ids) == sorted(event_ids)


def test_a_recorders_empty_files_limit_the_window_and_get_no_subtitles(watched_store):
    store = watched_store
    add_events(store, store.source_id, [1])
    for hours in range(3, 72, 3):
        source = store.sources.add_stream(
            f"rtsp://{hours}", "hall", START_TIME + timedelta(hours=hours)
        )
        store.sources.update_progress(source.id, 10, (64, 48))
    snapshot = PageSnapshot.from_store(store, TimeWindow.from_latest_events(store, 1))
    assert len(snapshot.sources) == 9  # one day
    publish_views(store)
    assert len([*store.directory.glob("subtitles/*")]) == 1


@pytest.mark.slow
def test_the_page_reaches_earlier_events_by_button_and_by_address(page, watched_store):
    store = watched_store
    event_ids = add_events(store, store.source_id, range(0, 7014, 7))
    with run_review_server(store.directory) as url:
        page.goto(url)
        expect(page.locator("#headline")).to_have_text("1,000 visits")
        page.click("#show-earlier")
        expect(page.locator("#headline")).to_have_text("2 visits")
        page.click("#show-latest")
        expect(page.locator("#headline")).to_have_text("1,000 visits")
        page.evaluate(f"location.hash = 'event={event_ids[1]}'")
        expect(page.locator("#event-details")).to_contain_text("23:00:07")


def test_a_heartbeat_rewrites_no_table_and_large_views_wait_for_their_budget(
    watched_store, monkeypatch
):
    def publish_after(seconds):
        """Return the names of the views that were rewritten."""
        paths = [store.directory / name for name in VIEW_NAMES]
        for path in paths:
            os.utime(path, (time.time() - seconds,) * 2)
        times = [path.stat().st_mtime_ns for path in paths]
        scheduler.publish_if_due(threading.Event())
        return {p.name for p, old in zip(paths, times, strict=True) if p.stat().st_mtime_ns != old}

    monkeypatch.setattr("nightmoves.reviewing.schedule._MAX_UNLIMITED_BYTES", 0)
    monkeypatch.setattr("nightmoves.reviewing.schedule._MAX_ACTIVE_BYTES_PER_SECOND", 1000)
    store, scheduler = watched_store, ViewScheduler(watched_store)
    [event_id] = add_events(store, store.source_id, [1])
    scheduler.publish_if_due(threading.Event())
    store.sources.update_progress(store.source_id, 7300, (160, 120))
    assert publish_after(300) == set()
    assert publish_after(3600) == {"report.html"}
    add_events(store, store.source_id, [9])
    assert publish_after(30) == set()
    assert publish_after(300) == {*VIEW_NAMES}
    store.events.delete_events([event_id])
    assert publish_after(300) == {*VIEW_NAMES}


def test_batches_give_whole_tables_and_a_cancelled_run_changes_no_view(watched_store, monkeypatch):
    monkeypatch.setattr("nightmoves.store.events._READ_BATCH_SIZE", 2)
    store, stop = watched_store, threading.Event()
    add_events(store, store.source_id, [4000, 30, 20, 10, 5])
    publish_views(store)
    add_events(store, store.source_id, [50])
    stop.set()
    with pytest.raises(CancelledError):
        publish_views(store, stop)
    lines = (store.directory / "events.jsonl").read_text().splitlines()
    assert sorted(json.loads(line)["start"] for line in lines) == [5, 10, 20, 30, 4000]
    assert len((store.directory / "events.csv").read_text().splitlines()) == 6
    cues = [
        s for s in next(store.directory.glob("subtitles/*")).read_text().splitlines() if "-->" in s
    ]
    assert (len(cues), cues) == (5, sorted(cues))
