"""`watch` with a directory that a recorder fills, and a fake analyzer."""

import os
import shutil
import time
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

import pytest
from flashes import draw_flash
from media import encode_video
from servers import wait_until

from nightmoves.store import Store
from nightmoves.store.database import StoreError
from nightmoves.store.sources import SourceRepository
from nightmoves.watching import directory_index
from nightmoves.watching.directory import DirectoryConfig
from nightmoves.watching.directory_index import DirectoryIndex, PollingConfig

pytestmark = pytest.mark.usefixtures("fake_event_finder")
YARD = '[cameras.yard]\nsource = "yard"\n'


def write_segment(name, *labels):
    """One label for each second. The file appears whole, as from a recorder that renames it."""
    images = [draw_flash(label) for label in labels for _ in range(10)]
    Path("yard").mkdir(exist_ok=True)
    return encode_video(Path("temporary.mp4"), images, fps=10).rename(f"yard/{name}.mp4")


def test_each_segment_is_read_once_and_each_event_is_reported_once(
    run_watch, webhook, fake_event_finder
):
    config = YARD + webhook.rule + 'labels = ["Walk", "Run"]'
    start = datetime.now().replace(microsecond=0)
    old_path = write_segment("yesterday", None, "Run", None)
    os.utime(old_path, (time.time() - 86_400,) * 2)
    with run_watch(config) as watch:
        [old_event] = wait_until(lambda: watch.events)
        expected_timestamp = old_path.stat().st_mtime - 2
        assert watch.store.events[old_event.id].timestamp == pytest.approx(
            expected_timestamp, abs=0.1
        )
        write_segment(f"{start:%Y%m%d_%H%M%S}", None, None, "Walk")
        wait_until(lambda: webhook.messages)
        write_segment(f"{start + timedelta(seconds=3):%Y%m%d_%H%M%S}", "Walk", "Walk", "Walk")
        write_segment(f"{start + timedelta(seconds=6):%Y%m%d_%H%M%S}", "Walk", None, None)
        wait_until(
            lambda: [s.state for s in watch.store.sources.list_sources()] == ["finished"] * 4
        )
    assert [(e.label, e.start, e.end) for e in watch.events] == [("Run", 1, 2), ("Walk", 2, 7)]
    with run_watch(config) as watch:
        write_segment("later", None, "Run", None)
        wait_until(lambda: len(webhook.messages) == 2 and watch.events)
    assert [event.label for event in watch.events] == ["Run"]
    assert webhook.get_titles() == ["Walk at yard", "Run at yard"]
    assert [len(times) for times in fake_event_finder.frame_times_by_call] == [30, 90, 30]


@pytest.fixture
def immediate_batching(monkeypatch):
    config = DirectoryConfig(batching_delay_seconds=0, late_segment_margin_seconds=600)
    monkeypatch.setattr("nightmoves.watching.directory.DIRECTORY_CONFIG", config)


@pytest.mark.usefixtures("immediate_batching")
def test_quiet_files_are_stored_with_the_next_event_or_at_the_end(run_watch, fake_event_finder):
    def add_segment(index, label=None):
        write_segment(f"{start + timedelta(seconds=2 * index):%Y%m%d_%H%M%S}", label, None)
        wait_until(lambda: sum(map(len, fake_event_finder.frame_times_by_call)) == 20 * (index + 1))

    start = datetime.now()
    with run_watch(YARD) as watch:
        list_sources = watch.store.sources.list_sources
        add_segment(0)
        add_segment(1)
        assert list_sources() == []
        add_segment(2, "Walk")
        wait_until(lambda: [source.state for source in list_sources()] == ["finished"] * 3)
        add_segment(3)
    with Store.open("out") as store:
        assert [source.width for source in store.sources.list_sources()] == [96] * 4
    assert [event.label for event in watch.events] == ["Walk"]


@pytest.mark.usefixtures("immediate_batching")
@pytest.mark.parametrize("first_label", ["Walk", None])
def test_a_file_that_grows_after_a_pause_is_continued(run_watch, fake_event_finder, first_label):
    labels = None, first_label, None, "Run", None
    expected_events = [("Walk", 1), ("Run", 3)][not first_label :]
    images = [draw_flash(label) for label in labels for _ in range(10)]
    data = encode_video(Path("whole.ts"), images, fps=10, options={"bf": "0"}).read_bytes()
    (path := Path(f"yard/{datetime.now():%Y%m%d_%H%M%S}.ts")).parent.mkdir()
    size = len(data) // 188 * 11 // 20 * 188
    path.write_bytes(data[:size])
    with run_watch(YARD) as watch:
        wait_until(lambda: sum(map(len, fake_event_finder.frame_times_by_call)) > 20)
        with path.open("ab") as file:
            file.write(data[size:])
        wait_until(lambda: len(watch.events) == len(expected_events))
        assert len(watch.store.events) == len(expected_events)
        assert len(watch.store.sources.list_sources()) == 1
    assert [(event.label, event.start) for event in watch.events] == expected_events
    (times,) = fake_event_finder.frame_times_by_call
    assert all(earlier < later for earlier, later in pairwise(times))


def test_a_missing_directory_and_an_unfinished_file_are_waited_for(run_watch, webhook, caplog):
    with run_watch(YARD + webhook.rule) as watch:
        wait_until(lambda: "yard: " in caplog.text)
        path = write_segment("first", None, "Walk", None)
        path.with_stem("second").write_bytes(path.read_bytes()[:500])
        wait_until(lambda: watch.events)
        write_segment("second", None, "Run", None)
        wait_until(lambda: len(watch.events) == 2)
        assert {source.problem for source in watch.store.sources.list_sources()} == {None}


def test_a_store_that_refuses_the_file_stops_no_alert(run_watch, webhook, monkeypatch):
    def refuse_files(*_, **__):
        raise StoreError("database or disk is full")

    monkeypatch.setattr(SourceRepository, "describe_new_file", refuse_files)
    path = write_segment("first", None, "Walk", None)
    with run_watch(YARD + webhook.rule) as watch:
        wait_until(lambda: webhook.messages and watch.events)
        wait_until(lambda: watch.store.sources.is_file_finished(path, "yard"))


@pytest.fixture
def create_index(tmp_path, monkeypatch):
    def create_for_pattern(pattern, **options):
        config = PollingConfig(settling_seconds=0, relist_seconds=0, **options)
        monkeypatch.setattr(directory_index, "POLLING_CONFIG", config)
        return DirectoryIndex(tmp_path / pattern, tmp_path / "nvr/out")

    return create_for_pattern


def create_file(name, age_seconds=0):
    (path := Path(name).absolute()).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(name)
    if age_seconds:
        for entry in (path, *path.parents[:3]):
            os.utime(entry, (time.time() - age_seconds,) * 2)
    return path


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("nvr/*/*/bedroom", ["a"]),
        ("nvr/**/bedroom", ["a", "d"]),
        ("nvr/*/*/*/b.mp4", ["b"]),
        ("nvr/[old]", ["c", "d"]),
        ("nvr", ["a", "b", "c", "d"]),
    ],
)
def test_a_source_may_be_a_glob(create_index, pattern, expected):
    for name in ("01/23/bedroom/a", "01/23/hall/b", "[old]/c", "[old]/bedroom/d", "out/e"):
        create_file(f"nvr/{name}.mp4")
    index = create_index(pattern)
    assert sorted(path.stem for path in index.poll_files()) == expected
    assert index.poll_files() == []


def test_a_poll_does_not_visit_a_month_of_old_directories(create_index, monkeypatch):
    for hour in range(240):
        create_file(f"nvr/{hour // 24:02}/{hour % 24:02}/bedroom/0.mp4", 3600 * (240 - hour))
    index, visited, stat = create_index("nvr/*/*/bedroom"), [], Path.stat
    assert len(index.poll_files()) == 240
    new_path = create_file("nvr/10/00/bedroom/0.mp4")
    monkeypatch.setattr(Path, "stat", lambda path, **kw: visited.append(path) or stat(path, **kw))
    assert index.poll_files() == [new_path]
    assert len(visited) < 25


def test_a_sweep_finds_a_file_that_was_rewritten_under_an_old_name(create_index):
    paths = [create_file(f"nvr/ring/0/{number}.mp4", 7200) for number in range(9)]
    index = create_index("nvr", sweep_interval_seconds=0)
    index.poll_files()
    index.poll_files()
    paths[0].write_text("new footage")
    assert index.poll_files() == paths[:1]
    shutil.rmtree("nvr/ring")
    assert index.poll_files() == []


def test_an_unreadable_subdirectory_is_skipped_with_one_warning(create_index, monkeypatch, caplog):
    path, scandir = create_file("nvr/a.mp4"), os.scandir

    def refuse_listing(directory):
        if Path(directory).name == "lost+found":
            raise PermissionError(13, "Permission denied")
        return scandir(directory)

    Path("nvr/lost+found").mkdir()
    monkeypatch.setattr(os, "scandir", refuse_listing)
    index = create_index("nvr", sweep_interval_seconds=0)
    assert [index.poll_files(), index.poll_files()] == [[path], []]
    assert caplog.text.count("lost+found") == 1
