"""Edits of events.csv, made as people and spreadsheets make them."""

import csv
import io
import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from stores import WALK, make_event, open_test_store, record_scan, write_source_file

from nightmoves import UsageError
from nightmoves.datasets.tables import unescape_formula
from nightmoves.datasets.temporal_annotations import read_temporal_annotations
from nightmoves.report.tables import format_csv
from nightmoves.reviewing.table import import_table_edits
from nightmoves.reviewing.views import publish_views

TABLE_PATH = Path("out/events.csv")
VIDEO_PATH = Path("a;b.mp4")
EVENTS = [replace(WALK, start=1.2, end=2.0), make_event(3.0, "Person"), make_event(5.0, "Run")]
ADDED_ROW = {"video": VIDEO_PATH.name, "start": 7, "end": 8, "score": 0, "label": "Wave"}
SPREADSHEET_STYLES = [
    (",", str),
    (";", lambda number: f"{number:.3f}".replace(".", ",")),
    ("\t", lambda number: f"{number:.3f}".replace(".", ",")),
    (",", lambda number: f"{number:.3E}"),
    (";", lambda number: f"{number:.3E}".replace(".", ",")),
]


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with open_test_store("out") as store:
        store.database.set_setting("labels", ["Walk", "Run", "Fall"])
        record_scan(store, write_source_file(VIDEO_PATH), *EVENTS)
        publish_views(store)
        yield store


@pytest.fixture
def rows(store):
    """The first version of the table, as in a spreadsheet that stays open."""
    return read_rows()


def read_rows():
    return list(csv.DictReader(io.StringIO(TABLE_PATH.read_text())))


def read_columns(*names):
    return [tuple(row[name] for name in names) for row in read_rows()]


def read_labels():
    return [row["label"] for row in read_rows()]


def write_rows(rows, delimiter=",", format_number=str):
    columns = list(dict.fromkeys(name for row in rows for name in row))
    with TABLE_PATH.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, columns, delimiter=delimiter)
        writer.writeheader()
        for row in rows:
            numbers = {name: format_number(float(row[name])) for name in ("start", "end", "score")}
            writer.writerow(row | numbers)


def save_and_publish(store, rows):
    write_rows(rows)
    publish_views(store)


def review_and_publish(store, row, verdict, **correction):
    store.events.review_event(row["id"], verdict, **correction)
    publish_views(store)


def add_later_fall(store):
    record_scan(store, write_source_file(Path("later.mp4"), seed=1), make_event(0.0, "Fall"))
    publish_views(store)


def list_verdicts(store):
    return [stored.verdict for stored in store.events.list_events()]


@pytest.mark.parametrize("style", SPREADSHEET_STYLES)
def test_corrected_label_reaches_every_view_and_a_dataset(store, rows, style):
    rows[2]["label"] = " fall"
    write_rows(rows[::-1], *style)
    annotations = read_temporal_annotations(TABLE_PATH, Path())
    assert [(a.start, a.end, a.label) for a in annotations] == [(5, 6, "fall"), (1.2, 2, "Walk")]
    for _ in range(2):
        publish_views(store)
        assert read_labels() == ["Walk", "Person", "Fall"]
    assert list_verdicts(store) == [None, None, "corrected"]
    assert json.loads(Path("out/events.jsonl").read_text().splitlines()[2])["label"] == "Fall"
    assert "Fall" in Path("out/subtitles/a;b.vtt").read_text()


def test_changed_deleted_and_added_rows_and_columns_are_stored(store, rows):
    changed_row = rows[0] | {"end": 2.5, "x": 9, "Group": "=ann"}
    copied_row = rows[2] | {"start": 6, "end": 6.5, "label": "Turn"}
    save_and_publish(store, [changed_row, rows[2], copied_row, ADDED_ROW])
    add_later_fall(store)
    assert read_columns("label", "end", "x", "Group") == [
        ("Walk", "2.5", "9", "'=ann"),
        ("Run", "6.0", "10", ""),
        ("Turn", "6.5", "10", ""),
        ("Wave", "8.0", "0", ""),
        ("Fall", "1.0", "10", ""),
    ]
    save_and_publish(store, [*read_rows(), rows[1]])
    assert "Person" in read_labels()


def test_old_table_applies_its_edit_and_undoes_nothing(store, rows):
    review_and_publish(store, rows[0], "corrected", label="Limp")
    add_later_fall(store)
    save_and_publish(store, [*rows[:2], rows[2] | {"label": "Jog"}])
    assert read_labels() == ["Limp", "Person", "Jog", "Fall"]


@pytest.mark.parametrize(
    ("verdict", "correction", "expected_label"),
    [("corrected", {"label": "Fall"}, "Fall"), ("dismissed", {}, "Limp"), (None, {}, "Walk")],
)
def test_old_table_with_an_earlier_correction_reverts_no_review(
    store, rows, caplog, verdict, correction, expected_label
):
    review_and_publish(store, rows[0], "corrected", label="Limp")
    old_rows = read_rows()
    review_and_publish(store, rows[0], verdict, **correction)
    save_and_publish(store, old_rows)
    stored = store.events[rows[0]["id"]]
    assert (stored.verdict, stored.event.label, caplog.text) == (verdict, expected_label, "")


def test_old_table_reverts_no_edit_of_a_newer_table(store, rows):
    old_rows = [rows[0] | {"label": "Limp", "group": "ann"}, *rows[1:]]
    save_and_publish(store, old_rows)
    new_rows = read_rows()
    save_and_publish(store, [new_rows[0] | {"label": "Jog", "group": "bob"}, new_rows[2]])
    save_and_publish(store, old_rows)
    assert read_columns("label", "group") == [("Jog", "bob"), ("Run", "")]


def test_old_table_reverts_no_second_reading(store, rows):
    record_scan(store, write_source_file(VIDEO_PATH), *EVENTS[:2], make_event(5.2, "Fall"))
    publish_views(store)
    save_and_publish(store, rows)
    assert (read_labels()[2], list_verdicts(store)) == ("Fall", [None] * 3)


def test_edit_that_conflicts_with_a_newer_review_is_reported_and_kept(store, rows, caplog):
    for row in rows[:2]:
        review_and_publish(store, row, "confirmed")
    save_and_publish(store, [rows[0] | {"label": "Limp"}, rows[2] | {"label": "Jog"}])
    assert read_labels() == ["Walk", "Person", "Jog"]
    (backup_path,) = Path("out").glob("events-unapplied-*.csv")
    assert "Limp" in backup_path.read_text()
    for text in (backup_path.name, f"line 2: event {rows[0]['id']}", rows[1]["id"]):
        assert text in caplog.text


def test_current_table_changes_a_confirmed_event(store, rows):
    for row in rows[:2]:
        review_and_publish(store, row, "confirmed")
    current_rows = read_rows()
    save_and_publish(store, [current_rows[0] | {"label": "Limp"}, current_rows[2]])
    assert read_labels() == ["Limp", "Run"]


def test_incremented_revision_in_an_added_row_hides_no_newer_event(store, rows):
    add_later_fall(store)
    save_and_publish(store, [*rows, ADDED_ROW | {"revision": store.database.revision}])
    assert read_labels() == ["Walk", "Person", "Run", "Wave", "Fall"]


def test_second_save_of_one_table_takes_its_edits_back(store, rows):
    save_and_publish(store, [rows[0] | {"label": "Limp"}, rows[2], ADDED_ROW])
    save_and_publish(store, [*rows, ADDED_ROW | {"end": 8.2}])
    assert read_columns("label", "end") == [
        ("Walk", "2.0"),
        ("Person", "4.0"),
        ("Run", "6.0"),
        ("Wave", "8.2"),
    ]


@pytest.mark.parametrize(
    ("changed_cells", "message"),
    [({"label": "../x"}, "line 2: the label"), ({"revision": 9999}, "from another database")],
)
def test_invalid_table_is_reported_and_never_lost(store, rows, caplog, changed_cells, message):
    write_rows([row | changed_cells for row in rows[:2]])
    saved_bytes = TABLE_PATH.read_bytes()
    with pytest.raises(UsageError, match=message):
        import_table_edits(store)
    publish_views(store)
    assert (TABLE_PATH.read_bytes(), list_verdicts(store)) == (saved_bytes, [None] * 3)
    assert "not updated" in caplog.text
    import_table_edits(store, discard_invalid=True)
    publish_views(store)
    assert read_labels() == ["Walk", "Person", "Run"]
    assert [path.read_bytes() for path in Path("out").glob("events-*.csv")] == [saved_bytes]


def test_untouched_deleted_or_empty_table_changes_nothing(store):
    expected_bytes = TABLE_PATH.read_bytes()
    for alter_table in (Path.touch, Path.unlink, lambda path: path.write_bytes(b"")):
        alter_table(TABLE_PATH)
        publish_views(store)
        assert (TABLE_PATH.read_bytes(), list_verdicts(store)) == (expected_bytes, [None] * 3)


def test_row_of_units_and_zero_width_non_joiner_are_accepted(store):
    label = "راه\u200cرفتن"
    header, *lines = TABLE_PATH.read_text().replace("Walk", label).splitlines()
    TABLE_PATH.write_text("\n".join([header, ",s,s", *lines]), "utf-8")
    assert [a.label for a in read_temporal_annotations(TABLE_PATH, Path())] == [label, "Run"]
    import_table_edits(store)
    assert list_verdicts(store) == ["corrected", None, None]


@given(st.lists(st.text('a=+;,|"\t\r\n ', max_size=6), min_size=2, max_size=3))
def test_any_cell_round_trips_and_is_no_formula(cells):
    text = format_csv([cells])
    (parsed_cells,) = csv.reader(io.StringIO(text, newline=""))
    assert [cell.removeprefix("'") for cell in parsed_cells] == cells
    assert not any(cell.lstrip().startswith(("=", "+")) for cell in parsed_cells)
    assert not set("".join(text[:-1].split('"')[::2])) & set(";|\t\r\n")
    assert unescape_formula(format_csv([["=1"]]).strip()) == "=1"
