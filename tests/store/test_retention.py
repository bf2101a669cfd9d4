from pathlib import Path

import pytest
from stores import NIGHT, make_event, open_test_store

from nightmoves.store.events import Media
from nightmoves.store.outbox import Alert
from nightmoves.store.retention import RetentionConfig, apply_retention

DAY_SECONDS = 86_400
NOW = NIGHT.timestamp() + 10 * DAY_SECONDS


@pytest.fixture
def store(tmp_path):
    """One event on each of ten days, each with an excerpt of 1,000 bytes."""
    with open_test_store(tmp_path) as store:
        (tmp_path / "media").mkdir()
        source = store.sources.add_stream("s", "gate", NIGHT)
        for day in range(10):
            (tmp_path / f"media/{day}.mp4").write_bytes(bytes(1000))
            media = Media(excerpt=f"media/{day}.mp4")
            store.events.upsert_event(source.id, make_event(day * DAY_SECONDS), media)
        yield store


def list_event_days(store):
    return [stored.event.start / DAY_SECONDS for stored in store.events.list_events()]


def list_media_stems(store):
    return {path.stem for path in store.directory.glob("media/*")}


@pytest.mark.parametrize(
    ("limits", "expected_days", "expected_to_fit"),
    [
        (RetentionConfig(days=5.5), [0, 1, 2, 5, 6, 7, 8, 9], True),
        (RetentionConfig(gigabytes=5.5e-6), [0, 1, 2, 8, 9], True),
        (RetentionConfig(days=0.1, gigabytes=1e-9), [0, 1, 2], False),
    ],
)
def test_protected_events_and_due_alerts_are_kept(store, limits, expected_days, expected_to_fit):
    event_ids = [stored.id for stored in store.events.list_events()]
    store.events.set_kept(event_ids[0])
    store.events.review_event(event_ids[1], "corrected", label="Sit")
    store.events.review_event(event_ids[2], "confirmed")
    for key, due in (("sent", None), ("due", 0)):
        image_path = f"media/{key}.jpg"
        (store.directory / image_path).touch()
        alert = Alert(key, "t", "gate", NIGHT.timestamp(), "", "", image_path=image_path, due=due)
        store.outbox.add_alert(alert)
    assert apply_retention(store, limits, NOW) == expected_to_fit
    assert list_event_days(store) == expected_days
    assert list_media_stems(store) == {*map(str, expected_days), "due"}


def test_deleting_events_needs_no_additional_disk_space(store):
    paths = list(store.directory.glob("events.db*"))
    source = store.sources.list_sources()[0]
    for index in range(300):
        media = Media(path=[(0.0, 1, 2, 3, 4)] * 50)
        store.events.upsert_event(source.id, make_event(index + 1), media)
    sizes = [path.stat().st_size for path in paths]
    apply_retention(store, RetentionConfig(days=0.1), NOW)
    assert (len(store.events), [path.stat().st_size for path in paths]) == (0, sizes)


def test_event_reviewed_after_it_was_listed_is_not_deleted(store):
    deletable = store.events.list_deletable_events(before=NIGHT.timestamp() + 1.5 * DAY_SECONDS)
    store.events.review_event(deletable[0].id, "dismissed")
    assert store.events.delete_events(stored.id for stored in deletable) == 1
    assert list_event_days(store)[:2] == [0, 2]


def test_open_excerpt_is_deleted_later_and_costs_no_other_event(store, monkeypatch):
    """Windows refuses to delete a file that a player has open."""
    unlink = Path.unlink

    def unlink_unless_open(path, **options):
        if path.name == "0.mp4":
            raise PermissionError
        unlink(path, **options)

    limits = RetentionConfig(gigabytes=8.5e-6)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", unlink_unless_open)
        for _ in range(2):
            assert apply_retention(store, limits, NOW)
    assert list_media_stems(store) == set("023456789")
    apply_retention(store, limits, NOW)
    assert list_media_stems(store) == set("23456789")
