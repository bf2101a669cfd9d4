"""Which source a file is, and what reading it again does to its events and reviews."""

import os
import sys
from dataclasses import replace
from datetime import datetime
from itertools import permutations
from types import SimpleNamespace

import pytest
from stores import (
    DEFAULT_SETTINGS,
    NIGHT,
    WALK,
    list_labels,
    make_event,
    open_test_store,
    record_scan,
    use_time_zone,
    write_source_file,
)

from nightmoves.core.geometry import Box
from nightmoves.store import Store
from nightmoves.store.events import Media
from nightmoves.store.settings import ScanSettings
from nightmoves.store.sources import SourceFile

SHARED_HEADER = b"h" * 10_000


@pytest.fixture
def store():
    with Store(None) as store:
        yield store


def test_moved_file_keeps_its_source_and_copies_get_their_own(store, tmp_path):
    event_ids = record_scan(store, write_source_file(tmp_path / "a/1.mp4"), WALK)
    (tmp_path / "a").rename(tmp_path / "b")
    files = [write_source_file(tmp_path / "b/0.mp4"), SourceFile(tmp_path / "b/1.mp4", "gate")]
    (moved,) = store.sources.add_files(files[1:])
    assert (moved.state, moved.path) == ("finished", str(tmp_path / "b/1.mp4"))
    assert [source.state for source in store.sources.add_files(files)] == ["waiting", "finished"]
    assert [stored.id for stored in store.events.list_events()] == event_ids


def test_files_that_swap_names_keep_their_events(store, tmp_path):
    first, second = tmp_path / "1.mp4", tmp_path / "2.mp4"
    record_scan(store, write_source_file(first, seed=0), WALK)
    record_scan(store, write_source_file(second, seed=1))
    store.sources.add_files([write_source_file(first, seed=1), write_source_file(second, seed=0)])
    assert [stored.event.video for stored in store.events.list_events()] == [str(second)]


@pytest.mark.parametrize("new_header", [b"open", b"done"])
def test_grown_file_keeps_ids_and_reviews_and_drops_other_events(store, tmp_path, new_header):
    file = write_source_file(tmp_path / "1.mkv", header=b"open")
    walk_id, _, confirmed_id = record_scan(store, file, WALK, make_event(7), make_event(9))
    store.events.review_event(walk_id, "corrected", label="Run")
    store.events.review_event(confirmed_id, "confirmed")
    write_source_file(file.path, header=new_header, size=50_000)
    assert record_scan(store, file, replace(WALK, start=2.2, label="Turn")) == [walk_id]
    assert [(s.id, s.event.label, s.detected.label) for s in store.events.list_events()] == [
        (walk_id, "Run", "Turn"),
        (confirmed_id, "Walk", "Walk"),
    ]


@pytest.mark.parametrize("header", [b"", SHARED_HEADER], ids=["own header", "shared header"])
@pytest.mark.parametrize("size", [30_000, 40_000, 50_000])
def test_other_footage_under_an_old_name_keeps_the_old_events(store, tmp_path, header, size):
    path = tmp_path / "night.mp4"
    walk_id, _ = record_scan(
        store, write_source_file(path, header=header), WALK, make_event(7, "Fall")
    )
    store.events.review_event(walk_id, "corrected", label="Run")
    record_scan(store, write_source_file(path, seed=1, header=header, size=size), WALK)
    assert [(s.event.label, s.event.video) for s in store.events.list_events()] == [
        ("Run", f"{path} (replaced)"),
        ("Fall", f"{path} (replaced)"),
        ("Walk", str(path)),
    ]


def test_preallocated_file_with_a_clock_stays_one_source(store, tmp_path):
    for seed in range(2):
        file = write_source_file(tmp_path / "1.ts", seed, header=SHARED_HEADER, clock=NIGHT)
        record_scan(store, file, WALK)
    assert (len(store.sources.list_sources()), len(store.events)) == (1, 1)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_each_reading_of_a_pipe_is_a_new_source(store, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for label in ("Fall", "Walk"):
        record_scan(store, SourceFile(tmp_path / "pipe", "gate"), make_event(1, label))
    assert list_labels(store) == ["Fall", "Walk"]


def test_temporarily_missing_file_keeps_its_source(store, tmp_path):
    file = write_source_file(tmp_path / "1.mp4")
    event_ids = record_scan(store, file, WALK)
    file.path.unlink()
    store.sources.record_failure(store.sources.add_files([file])[0].id, "no such file")
    assert record_scan(store, write_source_file(file.path), WALK) == event_ids
    assert len(store.events) == 1


def test_url_is_a_new_source_only_if_its_first_frame_differs(store):
    url = "http://127.0.0.1/night.mp4"
    source_ids = [
        store.sources.add_stream(url, "gate", None, key=url, first_frame_digest=digest).id
        for digest in "aab"
    ]
    assert source_ids[0] == source_ids[1] != source_ids[2]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_non_utf8_file_name_round_trips(store, tmp_path):
    file = write_source_file(tmp_path / os.fsdecode(b"caf\xe9.mp4"))
    record_scan(store, file, WALK)
    assert store.events.list_events()[0].event.video == str(file.path)
    assert store.sources.add_files([file])[0].state == "finished"


@pytest.mark.parametrize(
    "change",
    [
        {"model": "sim"},
        {"classes": ("Run",)},
        {"ignore": ((0, 0, 9, 9),)},
        {"fps": 5.0},
        {"decode": "all"},
    ],
)
def test_other_settings_invalidate_only_the_named_source(store, tmp_path, change):
    files = [write_source_file(tmp_path / f"{seed}.mp4", seed) for seed in range(2)]
    for file in files:
        record_scan(store, file, WALK)
    settings = replace(DEFAULT_SETTINGS, **change)
    store.sources.add_files(files[:1], settings)
    store.sources.add_files(files[1:], settings, by_camera=True)
    assert [(source.state, source.settings) for source in store.sources.list_sources()] == [
        ("waiting", settings),
        ("finished", DEFAULT_SETTINGS),
    ]
    assert [store.sources.is_file_finished(file.path, "gate") for file in files] == [False, True]


def test_model_is_identified_by_its_graph_and_not_its_path(store, tmp_path):
    def write_model(name, graph):
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name / "model.onnx").write_bytes(graph)
        model = SimpleNamespace(directory=tmp_path / name, labels=("Walk",))
        return ScanSettings.from_model(model, ["Walk"])

    file = write_source_file(tmp_path / "1.mp4")
    record_scan(store, file, settings=write_model("first", b"graph"))
    (source,) = store.sources.add_files([file], moved_settings := write_model("moved", b"graph"))
    assert (source.state, source.settings.model) == ("finished", str(tmp_path / "moved"))
    assert moved_settings.is_model_available()
    assert store.sources.add_files([file], write_model("moved", b"retrained"))[0].state == "waiting"
    assert not moved_settings.is_model_available()


@pytest.mark.parametrize("order", [*permutations(range(3))])
@pytest.mark.parametrize("was_detected", [True, False])
def test_review_stays_with_its_person_when_people_overlap(store, tmp_path, order, was_detected):
    people = [
        replace(WALK, track=1 + index, label=label, box=Box(10 + 8 * index, 20, 30, 60))
        for index, label in enumerate(["Walk", "Person", "Run"])
    ]
    file = write_source_file(tmp_path / "1.mp4")
    walk_id, *_ = record_scan(store, file, *(people if was_detected else people[:1]))
    store.events.review_event(walk_id, "confirmed")
    store.reset(keep_source_ids=[store.events[walk_id].source_id])
    record_scan(store, file, *(people[index] for index in order))
    assert sorted(
        (s.event.track, s.event.label, s.verdict) for s in store.events.list_events()
    ) == [
        (1, "Walk", "confirmed"),
        (2, "Person", None),
        (3, "Run", None),
    ]
    assert store.events[walk_id].event.track == 1


def test_second_reading_deletes_only_media_that_no_event_uses(tmp_path):
    with open_test_store(tmp_path / "out") as store:
        (store.directory / "media").mkdir()
        source = store.sources.add_stream("s", "gate", None)
        for reading in ([(1, "shared"), (5, "old")], [(9, "shared")]):
            store.sources.begin_reading(source.id)
            for start, stem in reading:
                (store.directory / f"media/{stem}.jpg").touch()
                store.events.upsert_event(source.id, make_event(start), Media(f"media/{stem}.jpg"))
            store.sources.finish_reading(source.id)
        assert [path.stem for path in store.directory.glob("media/*")] == ["shared"]


def test_reset_keeps_protected_events_of_every_source(store, tmp_path):
    labels = ["Walk", "Run", "Fall", "Sit"]
    events = [make_event(2 * index, label) for index, label in enumerate(labels)]
    event_ids = record_scan(store, write_source_file(tmp_path / "1.mp4"), *events)
    record_scan(store, write_source_file(tmp_path / "2.mp4", seed=1), WALK)
    store.events.review_event(event_ids[0], "confirmed")
    store.events.set_kept(event_ids[1])
    store.events.set_notes(event_ids[2], {"group": "ann"})
    store.outages.add_outage("gate", "offline", 10.0, 20.0)
    store.reset(keep_source_ids=[])
    assert list_labels(store) == labels[:3]
    assert (len(store.sources.list_sources()), len(store.outages.list_outages())) == (1, 1)


@pytest.mark.parametrize("reader_zone", ["America/New_York", "UTC", "Asia/Kathmandu"])
def test_times_do_not_depend_on_the_time_zone_of_the_reader(store, tmp_path, reader_zone):
    file = write_source_file(tmp_path / "1.mp4", clock=datetime(2027, 1, 2, 18))
    with use_time_zone("America/New_York"):
        (event_id,) = record_scan(store, file, WALK)
    with use_time_zone(reader_zone):
        (source,) = store.sources.add_files([file], DEFAULT_SETTINGS)
        stored = store.events.review_event(event_id, "corrected", start=4.0)
        assert (source.state, source.timestamp) == ("finished", NIGHT.timestamp())
        assert source.compute_clock(60) == datetime(2027, 1, 2, 18, 1)
        assert (stored.event.clock, stored.timestamp) == (
            "2027-01-02T18:00:04",
            source.timestamp + 4,
        )
        assert source.utc_offset_seconds == stored.utc_offset_seconds == -5 * 3600


def test_event_offsets_follow_daylight_saving_within_a_file(store, tmp_path):
    file = write_source_file(tmp_path / "1.mp4", clock=datetime(2027, 3, 14, 1, 59))
    with use_time_zone("America/New_York"):
        record_scan(store, file, make_event(30), make_event(90))
    with use_time_zone("UTC"):
        offsets = [stored.utc_offset_seconds / 3600 for stored in store.events.list_events()]
    assert offsets == [-5, -4]


def test_new_start_time_moves_a_reviewed_event_that_is_not_detected_again(store, tmp_path):
    file = write_source_file(tmp_path / "1.mp4", clock=NIGHT)
    (event_id,) = record_scan(store, file, WALK)
    store.events.review_event(event_id, "confirmed")
    record_scan(store, file._replace(clock=NIGHT.replace(hour=22)))
    stored = store.events[event_id]
    assert stored.timestamp == NIGHT.timestamp() - 3598
    assert datetime.fromisoformat(stored.event.clock).timestamp() == stored.timestamp
