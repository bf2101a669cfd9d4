"""Scan directories of every format must open whole. Never regenerate `stored/`."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from stores import DEFAULT_SETTINGS, list_labels, record_scan, use_time_zone, write_source_file

import nightmoves
from nightmoves.reviewing.views import publish_views
from nightmoves.store import Store, database
from nightmoves.store.export import ClipExporter
from nightmoves.store.identity import compute_fingerprint, compute_stat_digest
from nightmoves.store.migrations import format1
from nightmoves.store.settings import ScanSettings
from nightmoves.store.sources import SourceFile

STORED_DIRECTORY = Path(__file__).parents[1] / "stored"
GATE_TIMESTAMP = 1798931700
"""2027-01-02T23:15:00, as the format 2 fixture was scanned in UTC."""


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    """Holds `footage`, and its scans `report` (format 1) and `format2`, all moved since."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(STORED_DIRECTORY / "format1/scan", ".", dirs_exist_ok=True)
    shutil.copytree(STORED_DIRECTORY / "format2/scan", "format2")


def read_json_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def replace_text(path, old, new):
    Path(path).write_text(Path(path).read_text().replace(old, new))


def execute_sql(sql, *values, directory="format2"):
    with closing(sqlite3.connect(f"{directory}/events.db")) as connection, connection:
        return connection.execute(sql, values).fetchall()


def scan_without_reading(directory):
    """Scan `footage`, and check that its sources were all finished already."""
    events = list(nightmoves.scan("footage", out=directory))
    assert not list(Path(directory).glob("media/*-clip.mp4"))
    return events


def test_format_1_opens_whole():
    expected_lines = read_json_lines("report/events.jsonl")
    with Store.open("report") as store:
        publish_views(store)
        events = store.events.list_events()
        sources = store.sources.list_sources()
    assert sorted((source.seconds, source.state, source.settings) for source in sources) == [
        (23 / 15, "finished", DEFAULT_SETTINGS),
        (2.6, "finished", DEFAULT_SETTINGS),
    ]
    lines = read_json_lines("report/events.jsonl")
    assert [{key: line[key] for key in expected_lines[0]} for line in lines] == expected_lines
    assert [stored.verdict for stored in events] == [None, None]
    assert all(Path("report", name).is_file() for stored in events for name in stored.media.files)


def test_format_1_edits_survive_the_migration_and_a_second_reading():
    replace_text("report/events.csv", "Sit", "Slump")
    with Store.open("report") as store:
        publish_views(store)
        for stored in store.events.list_events():
            file = SourceFile(Path(stored.event.video), "gate")
            record_scan(store, file, replace(stored.detected, id=None, label="Turn"))
        assert sorted(list_labels(store)) == ["Slump", "Turn"]


def test_format_1_resumes_where_its_files_are_unchanged():
    for record_path in Path("report/records").iterdir():
        header = read_json_lines(record_path)[0]
        scanned_path = Path("/tmp/night", header["video"]).resolve()
        file_key = format1.compute_file_key(Path(header["video"]), scanned_path)
        replace_text(record_path, f'"key": "{header["key"]}"', f'"key": "{file_key}"')
    assert [event.label for event in scan_without_reading("report")] == ["Jump", "Sit"]


def test_format_1_events_survive_other_footage_under_their_name():
    path = Path("footage/porch.mp4").resolve()
    (record_path,) = (p for p in Path("report/records").iterdir() if "porch" in p.read_text())
    record_path.rename(record_path.with_stem(format1._compute_key(path)))
    with Store.open("report") as store:
        record_scan(store, write_source_file(path))
        assert sorted(list_labels(store)) == ["Jump", "Sit"]


def test_format_1_record_truncated_by_a_kill_keeps_its_events():
    for record_path in Path("report/records").iterdir():
        record_path.write_bytes(record_path.read_bytes()[:-9])
    with Store.open("report") as store:
        assert [source.state for source in store.sources.list_sources()] == ["reading"] * 2
        assert len(store.events) == 2


def test_format_1_export_is_not_repeated():
    gate, porch = sorted(Path("footage").iterdir())
    Path("clips/Jump").mkdir(parents=True)
    Path(f"clips/Jump/Jump_{format1.compute_file_key(gate, gate.resolve())}_1.mp4").touch()
    shutil.copy("report/.nightmoves-job.json", "clips")
    exporter = ClipExporter(Path("clips"), overwrite=False)
    assert [exporter.is_file_exported(path) for path in (gate, porch)] == [True, False]


def test_format_2_opens_whole_and_resumes():
    events = scan_without_reading("format2")
    assert [(event.label, event.camera, event.clock) for event in events] == [
        ("Jump", "gate", "2027-01-02T23:15:00"),
        ("Slump", "porch", None),
    ]
    with Store.open("format2") as store:
        assert [store.events[event.id].kept for event in events] == [True, False]
        assert store.zones.get_zones_by_camera()["gate"][0].points == ((0, 0), (1, 0), (0.5, 1))
        assert [outage.cause for outage in store.outages.list_outages()] == ["timed out"]
        assert [alert.title for alert in store.outbox.list_due_alerts(1e10)] == ["Jump at gate"]


def test_format_2_migration_keeps_every_cell_and_gives_the_current_schema():
    tables = ("sources", "events", "outages", "zones", "alerts")
    old_rows = {table: execute_sql(f"SELECT * FROM {table}") for table in tables}
    with Store.open("format2"), Store.open_or_create("new"):
        pass
    for table, rows in old_rows.items():
        assert [row[: len(rows[0])] for row in execute_sql(f"SELECT * FROM {table}")] == rows
    sql = """SELECT object.name, object.type, column.* FROM sqlite_schema AS object
        LEFT JOIN pragma_table_xinfo(object.name) AS column ORDER BY 1, 3"""
    assert execute_sql(sql) == execute_sql(sql, directory="new")


def test_format_2_recovers_the_time_zone_of_its_scan():
    execute_sql("DELETE FROM events WHERE at IS NULL")
    execute_sql("UPDATE sources SET clock = '2027-01-02T23:16:00' WHERE clock IS NULL")
    with use_time_zone("Asia/Tokyo"), Store.open("format2") as store:
        timestamps = [source.timestamp for source in store.sources.list_sources()]
    assert timestamps == [GATE_TIMESTAMP, GATE_TIMESTAMP + 60]


def test_format_2_keeps_a_trained_model_and_its_options():
    scan = {"model": "0123456789", "classes": ["Run"], "ignore": [[1, 2, 3, 4]], "fps": 5}
    for name, value in (("scan", scan | {"decode": "all"}), ("model", "/models/mine")):
        execute_sql("REPLACE INTO settings VALUES (?, ?)", name, json.dumps(value))
    expected = ScanSettings("/models/mine", "0123456789", ("Run",), ((1, 2, 3, 4),), 5.0, "all")
    with Store.open("format2") as store:
        assert store.sources.find_latest_settings() == expected


def test_format_2_file_that_grows_after_the_migration_keeps_its_source():
    path = write_source_file(Path("porch.ts").resolve()).path
    sql = "UPDATE sources SET path = ?, content = ?, stamp = ? WHERE camera = 'porch'"
    execute_sql(sql, str(path), compute_fingerprint(path).content_digest, compute_stat_digest(path))
    with Store.open("format2") as store:
        (source,) = store.sources.add_files([write_source_file(path, size=50_000)])
        assert len(store.events.list_source_events(source.id)) == 1


def test_format_2_table_edit_is_imported_and_its_outdated_row_is_not():
    replace_text("format2/events.csv", "Jump", "Hop")
    with Store.open("format2") as store:
        publish_views(store)
        assert list_labels(store) == ["Hop", "Slump"]


def test_format_2_is_not_migrated_while_an_older_program_has_it_open(monkeypatch):
    monkeypatch.setattr(database, "_BUSY_TIMEOUT_SECONDS", 0)
    with closing(sqlite3.connect("format2/events.db")) as connection:
        connection.execute("SELECT * FROM events").fetchall()
        with pytest.raises(database.StoreError, match="stop any older scan, watch or review"):
            Store.open("format2")
    assert execute_sql("PRAGMA user_version") == [(2,)]


def test_format_3_opens_whole():
    shutil.copytree(STORED_DIRECTORY / "format3/scan", "format3")
    replace_text("format3/events.csv", "Jump", "Hop")
    with use_time_zone("Asia/Tokyo"), Store.open("format3") as store:
        publish_views(store)
        gate, porch = store.events.list_events()
        assert (gate.event.label, gate.detected.label, gate.kept) == ("Hop", "Jump", True)
        assert (gate.timestamp, gate.utc_offset_seconds) == (GATE_TIMESTAMP + 5 * 3600, -5 * 3600)
        assert (porch.event.label, porch.notes) == ("Crouch", {"group": "ann"})
        assert [len(stored.media.files) for stored in (gate, porch)] == [4, 4]
        assert not list(Path("format3").glob("events-unapplied-*"))
        assert store.zones.get_zones_by_camera()["gate"][0].points == ((0, 0), (1, 0), (0.5, 1))
        assert [outage.cause for outage in store.outages.list_outages()] == ["timed out"]
        assert [alert.event_id for alert in store.outbox.list_due_alerts(1e10)] == [gate.id]
        assert store.checkpoints.load_checkpoint("example") == "{}"
        sources = store.sources.list_sources()
        assert [source.settings for source in sources] == [
            DEFAULT_SETTINGS,
            ScanSettings("sim", None, ("Sit", "Walk"), ((0, 0, 4, 4),), None, "all"),
        ]
        for source in sources:
            file = SourceFile(Path(source.name), source.camera, source.clock)
            (moved,) = store.sources.add_files([file], source.settings)
            assert (moved.id, moved.state) == (source.id, "finished")
