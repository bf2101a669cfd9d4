"""The store's repositories, its writer lock, and its behaviour when the disk or a process fails."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest
from stores import NIGHT, WALK, list_labels, make_event, open_test_store

from nightmoves import UsageError
from nightmoves.core.errors import ResourceUnavailableError
from nightmoves.core.geometry import Box
from nightmoves.core.storage import TEMPORARY_PREFIX
from nightmoves.events.zones import Zone, is_event_watched
from nightmoves.reviewing.views import publish_views
from nightmoves.store import Store
from nightmoves.store.database import DamagedStoreError, StoreError
from nightmoves.store.events import Media
from nightmoves.store.outbox import Alert

LEFT_HALF = Zone("drive", ((0, 0), (0.5, 0), (0.5, 1), (0, 1)))
WRITER_SCRIPT = """
import sys
from itertools import count
from nightmoves.core.geometry import Box
from nightmoves.events.event import Event
from nightmoves.store import Store
store = Store.open_or_create(sys.argv[1])
source = store.sources.add_stream("camera:0", "gate", None)
for index in count():
    event = Event(None, index, index + 1, "Walk", 1, True, index, Box(0, 0, 9, 9))
    print(store.events.upsert_event(source.id, event, is_excerpt_pending=True).id, flush=True)
    if index == 4:
        sys.stdin.readline()
"""


@pytest.fixture
def store(tmp_path):
    with open_test_store(tmp_path / "out") as store:
        (store.directory / "media").mkdir()
        yield store


def add_event_with_thumbnail(store):
    source = store.sources.add_stream("camera:0", "gate", NIGHT)
    (store.directory / "media/1.jpg").write_text("thumbnail")
    return store.events.upsert_event(source.id, WALK, Media("media/1.jpg"))


def test_alert_is_queued_once_and_waits_for_its_retry(store):
    alert = Alert("fall-1", "hook", "gate", 100.0, "Fall", "at the gate")
    assert [store.outbox.add_alert(alert), store.outbox.add_alert(alert)] == [True, False]
    store.outbox.record_attempt(alert, "refused", retry_at=130.0)
    with Store.open(store.directory) as reader:
        assert [len(reader.outbox.list_due_alerts(now)) for now in (120, 130)] == [0, 1]
        reader.outbox.record_attempt(alert)
    assert store.outbox.list_due_alerts(1e12) == []


def test_outage_is_closed(store):
    store.outages.add_outage("gate", "offline", 10.0)
    store.outages.close_outages("gate", 25.0)
    assert [(outage.since, outage.until) for outage in store.outages.list_outages()] == [(10, 25)]


def test_zones_select_events_by_position():
    ignored = replace(LEFT_HALF, kind="ignore")
    for zones, expected in ([], [1, 1]), ([LEFT_HALF], [1, 0]), ([ignored], [0, 1]):
        boxes = [Box(x, 40, 10, 60) for x in (5, 70)]
        assert [is_event_watched(zones, "Walk", [box], (100, 100)) for box in boxes] == expected
    with pytest.raises(UsageError, match="between 0 and 1"):
        Zone("pixels", ((0, 0), (640, 0), (640, 360)))


def test_zones_are_stored_for_each_camera(store):
    for camera, zones in (("gate", [LEFT_HALF]), ("yard", [LEFT_HALF]), ("yard", [])):
        store.zones.set_zones(camera, zones)
    assert store.zones.get_zones_by_camera() == {"gate": [LEFT_HALF], "yard": []}


def test_checkpoint_persists_without_a_new_revision(store):
    revision = store.database.revision
    for state in ('{"down": 1}', '{"down": 2}'):
        store.checkpoints.save_checkpoint("gate", state)
    with Store.open(store.directory) as reader:
        assert reader.checkpoints.load_checkpoint("gate") == '{"down": 2}'
        assert reader.checkpoints.load_checkpoint("yard") is None
        assert reader.database.revision == revision


def test_keeping_is_independent_of_the_review(store):
    event_id = add_event_with_thumbnail(store).id
    store.events.review_event(event_id, "corrected", label="Run")
    store.events.set_kept(event_id)
    stored = store.events.set_kept(event_id, kept=False)
    assert (stored.verdict, stored.event.label, stored.kept) == ("corrected", "Run", False)


def test_excerpt_is_pending_until_it_is_attached(store):
    source = store.sources.add_stream("camera:0", "gate", NIGHT)
    stored = store.events.upsert_event(source.id, WALK, is_excerpt_pending=True)
    assert store.events.upsert_event(source.id, replace(stored.event, end=9)).is_excerpt_pending
    store.events.attach_media(stored.id, Media(excerpt="media/1.mp4"))
    assert not store.events[stored.id].is_excerpt_pending


def test_attaching_media_deletes_the_replaced_files(store):
    store.events.attach_media(add_event_with_thumbnail(store).id, Media("media/2.jpg"))
    assert not (store.directory / "media/1.jpg").exists()


def test_rolled_back_deletion_keeps_the_media(store):
    stored = add_event_with_thumbnail(store)
    with pytest.raises(KeyError), store.database.begin_transaction():  # noqa: PT012
        store.events.delete_events([stored.id])
        raise KeyError
    store.events.set_kept(stored.id)
    assert (store.directory / "media/1.jpg").exists()


def test_second_writer_is_refused_and_deletes_no_temporary_file(tmp_path):
    temporary_directory = tmp_path / f"media/{TEMPORARY_PREFIX}1"
    with open_test_store(tmp_path), Store.open(tmp_path) as reader:
        temporary_directory.mkdir(parents=True)
        with pytest.raises(ResourceUnavailableError, match="another scan or watch"):
            Store.open_or_create(tmp_path)
        assert temporary_directory.exists()
        assert reader.is_writer_running()


def test_killed_writer_loses_no_committed_event_and_is_cleaned_up(tmp_path):
    command = [sys.executable, "-c", WRITER_SCRIPT, tmp_path]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, bufsize=1) as writer:
        try:
            event_ids = [writer.stdout.readline().strip() for _ in range(5)]
            with Store.open(tmp_path) as reader:
                reader.events.review_event(event_ids[0], "confirmed")
            writer.stdin.write("\n")
            event_ids += [writer.stdout.readline().strip() for _ in range(5)]
        finally:
            writer.kill()
        event_ids += writer.stdout.read().split()
    (tmp_path / f"media/{TEMPORARY_PREFIX}1").mkdir(parents=True)
    with Store.open(tmp_path) as reader:
        assert not reader.is_writer_running()
    with open_test_store(tmp_path) as store:
        events = store.events.list_events()
        assert not list(tmp_path.glob("media/*"))
    assert [stored.id for stored in events][: len(event_ids)] == event_ids
    assert events[0].verdict == "confirmed"
    assert not any(stored.is_excerpt_pending for stored in events)


def test_write_to_a_full_disk_can_be_retried(store):
    source = store.sources.add_stream("camera:0", "gate", None)
    large_event = replace(WALK, label="x" * 100_000)
    store.database.execute_sql("PRAGMA max_page_count = 1")
    with pytest.raises(StoreError, match="full"):
        store.events.upsert_event(source.id, large_event)
    store.database.execute_sql("PRAGMA max_page_count = 100000")
    for _ in range(2):
        store.events.upsert_event(source.id, large_event)
    assert len(store.events) == 1


def test_database_file_alone_holds_every_commit(store, tmp_path):
    """Another machine on a network share sees the file, but not this one's shared memory."""
    add_event_with_thumbnail(store)
    shutil.copy(store.directory / "events.db", tmp_path)
    with Store.open(tmp_path) as copy:
        assert list_labels(copy) == ["Walk"]


def test_newer_format_is_refused_and_not_set_aside(tmp_path):
    with closing(sqlite3.connect(tmp_path / "events.db")) as connection:
        connection.execute("PRAGMA user_version = 4")
    for open_store in (Store.open, Store.open_or_create):
        with pytest.raises(StoreError, match="format 4; upgrade"):
            open_store(tmp_path)
    assert not list(tmp_path.glob("damaged-*"))


def test_directory_with_a_copied_table_is_no_store(store, tmp_path):
    add_event_with_thumbnail(store)
    publish_views(store)
    shutil.copy(store.directory / "events.csv", tmp_path)
    with pytest.raises(UsageError, match="exists"):
        Store.open_or_create(tmp_path)


def create_schemaless_database(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")


def overwrite_last_page(path):
    path.write_bytes(path.read_bytes()[:-4096] + b"\xff" * 4096)


DAMAGES = {
    "empty": lambda path: path.write_bytes(b""),
    "missing": lambda path: path.unlink(),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:20_000]),
    "not a database": lambda path: path.write_text("not a database" * 100),
    "no schema": create_schemaless_database,
    "bad page": overwrite_last_page,
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_damaged_store_is_refused_by_a_reader_and_set_aside_by_a_writer(tmp_path, damage, caplog):
    with open_test_store(tmp_path) as store:
        (tmp_path / "media").mkdir()
        add_event_with_thumbnail(store)
        publish_views(store)
    names = ("events.csv", "events.jsonl", "report.html", "media/1.jpg")
    expected_contents = [(tmp_path / name).read_bytes() for name in names]
    DAMAGES[damage](tmp_path / "events.db")
    if damage != "bad page":  # only a writer checks every page
        with pytest.raises(DamagedStoreError, match="Restore it from a backup"):
            Store.open(tmp_path)
    with open_test_store(tmp_path) as store:
        source = store.sources.add_stream("camera:0", "gate", NIGHT)
        store.events.upsert_event(source.id, make_event(1, "Fall"))
        publish_views(store)
        assert list_labels(store) == ["Fall"]
    (backup_directory,) = tmp_path.glob("damaged-*")
    assert [(backup_directory / name).read_bytes() for name in names] == expected_contents
    assert str(backup_directory) in caplog.text
    assert "Fall" in (tmp_path / "events.csv").read_text()
