"""The review server's page in Chromium: verdicts, zones and live updates."""

import shutil
from dataclasses import replace
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect
from sample_store import START_TIME, create_event, run_review_server

from nightmoves.events.zones import Zone
from nightmoves.store import Store
from nightmoves.store.events import Media
from nightmoves.store.outbox import Alert
from nightmoves.video.images import write_image

CARD_TITLES = ".card:visible h3"
LEFT_HALF = ((0.1, 0.1), (0.5, 0.1), (0.5, 0.9), (0.1, 0.9))
TOP_RIGHT_CORNER = ((0.7, 0.1), (0.9, 0.1), (0.9, 0.3))


@pytest.fixture
def served_page(page, sample_store):
    with run_review_server(sample_store.directory) as url:
        page.goto(url)
        yield page


def list_reviews(store):
    """Return (verdict, label) of each reviewed event, by its predicted label."""
    return {
        stored.detected.label: (stored.verdict, stored.event.label)
        for stored in store.events.list_events()
        if stored.verdict
    }


def press_and_wait(page, key, expected_status):
    page.keyboard.press(key)
    expect(page.locator("#save-status")).to_have_text(expected_status)


def open_zone_editor(page, camera):
    page.click("#edit-zones")
    page.select_option("#zone-camera", camera)
    page.wait_for_function("() => document.querySelector('#zone-background video').videoWidth")


def click_vertices(page, vertices):
    canvas = page.locator("#zone-canvas").bounding_box()
    for x, y in vertices:
        page.mouse.click(canvas["x"] + x * canvas["width"], canvas["y"] + y * canvas["height"])


def save_zones(page):
    page.click("#save-zones")
    expect(page.locator("#zone-editor")).to_be_hidden()


def test_one_key_confirms_relabels_or_dismisses(served_page, sample_store):
    served_page.click("#urgent .cover")
    press_and_wait(served_page, "c", "Fall confirmed")
    press_and_wait(served_page, "x", "Walk dismissed")
    press_and_wait(served_page, "1", "Run is now Walk")
    served_page.keyboard.type("l<i>Limp")
    press_and_wait(served_page, "Enter", "Person is now <i>Limp")
    assert list_reviews(sample_store) == {
        "Fall": ("confirmed", "Fall"),
        "Walk": ("dismissed", "Walk"),
        "Run": ("corrected", "Walk"),
        "Person": ("corrected", "<i>Limp"),
    }
    press_and_wait(served_page, "u", "Undone")
    assert list_reviews(sample_store).keys() == {"Fall", "Walk", "Run"}
    with served_page.expect_download() as download:
        served_page.click("#download")
    assert download.value.suggested_filename == "gate 2027-01-03 00-40-00 Person.mp4"


def test_undo_reverts_only_the_latest_change(served_page, sample_store):
    fall_id = sample_store.events.list_events()[3].id
    served_page.click("#urgent .cover")
    press_and_wait(served_page, "2", "Fall is now Run")
    served_page.keyboard.press("ArrowLeft")
    press_and_wait(served_page, "k", "Kept for good")
    assert sample_store.events[fall_id].kept
    press_and_wait(served_page, "u", "Undone")
    assert not sample_store.events[fall_id].kept
    assert list_reviews(sample_store) == {"Fall": ("corrected", "Run")}
    press_and_wait(served_page, "r", "Verdict cleared")
    assert list_reviews(sample_store) == {}
    press_and_wait(served_page, "u", "Undone")
    # With an empty undo stack, U must not erase the correction.
    served_page.keyboard.press("Escape")
    served_page.click(".card:has-text('yard') .cover")
    served_page.keyboard.press("u")
    press_and_wait(served_page, "k", "Kept for good")
    assert list_reviews(sample_store) == {"Fall": ("corrected", "Run")}


@pytest.mark.parametrize("repeat", ["Space", "Enter", "double click"])
def test_a_click_on_dismiss_is_not_repeated_on_the_next_event(served_page, sample_store, repeat):
    served_page.click("#urgent .cover")
    served_page.click("#dismiss")
    expect(served_page.locator("#event-title")).to_contain_text("Walk")
    if repeat == "double click":
        served_page.mouse.down(click_count=2)
        served_page.mouse.up(click_count=2)
    else:
        served_page.keyboard.press(repeat)
    press_and_wait(served_page, "k", "Kept for good")  # changes are saved in input order
    assert list_reviews(sample_store) == {"Fall": ("dismissed", "Fall")}


def test_a_failed_verdict_stays_visible_until_it_is_saved(served_page, sample_store):
    player_errors = served_page.locator("#player .save-errors")
    served_page.click("#urgent .cover")
    served_page.fill("#custom-label input", "a/b")
    served_page.keyboard.press("Enter")
    expect(player_errors).to_contain_text("Not saved (Fall at 00:10:00, yard): the label")
    expect(served_page.locator("#event-title")).to_contain_text("Fall")
    served_page.keyboard.press("ArrowRight")
    press_and_wait(served_page, "c", "Walk confirmed")
    expect(player_errors).to_be_visible()
    served_page.keyboard.press("Escape")
    expect(served_page.locator("main .save-errors")).to_be_visible()
    served_page.click("#urgent .cover")
    press_and_wait(served_page, "c", "Fall confirmed")
    expect(served_page.locator(".save-errors:visible")).to_have_count(0)


def test_a_second_verdict_is_ignored_while_the_first_is_being_saved(served_page, sample_store):
    served_page.click("#urgent .cover")
    with sample_store.database.begin_transaction():  # blocks the server's write
        press_and_wait(served_page, "c", "Saving…")
        served_page.keyboard.press("x")
    expect(served_page.locator("#event-title")).to_contain_text("Walk")
    press_and_wait(served_page, "k", "Kept for good")
    assert list_reviews(sample_store) == {"Fall": ("confirmed", "Fall")}


def test_new_alerted_and_deleted_events_appear_without_a_reload(served_page, sample_store):
    expect(served_page.locator(CARD_TITLES)).to_have_count(3)
    source_id = sample_store.sources.list_sources()[0].id
    stored = sample_store.events.upsert_event(source_id, create_event(7000, "Run", track=9))
    alert = Alert("a", "hook", "gate", START_TIME.timestamp(), "", "", stored.visit_id, "Run")
    sample_store.outbox.add_alert(alert)
    expect(served_page.locator("#urgent h3")).to_have_text(["00:10:00yard", "00:56:40gate"])
    sample_store.events.delete_events([stored.id])
    expect(served_page.locator(CARD_TITLES)).to_have_count(3)


def test_a_pending_excerpt_is_announced_and_plays_once_written(page, sample_store):
    walk, _, _, fall, _ = sample_store.events.list_events()
    excerpt = fall.media.excerpt
    video_bytes = (sample_store.directory / excerpt).read_bytes()
    message = page.locator("#media-message")
    with (
        Store.open_or_create(sample_store.directory) as writer,
        run_review_server(sample_store.directory) as url,
    ):
        writer.events.attach_media(walk.id, Media())
        writer.events.attach_media(fall.id, Media(), is_excerpt_pending=True)
        page.goto(url)
        page.click("#visits .cover")
        expect(message).to_have_text("No video was kept of this event.")
        page.keyboard.press("ArrowLeft")
        expect(message).to_contain_text("still being written")
        (sample_store.directory / excerpt).write_bytes(video_bytes)
        writer.events.attach_media(fall.id, Media(excerpt=excerpt))
        page.wait_for_function("() => document.querySelector('#player video').currentTime > 0")
        expect(message).to_be_hidden()


def test_media_is_not_called_missing_and_loads_again_after_a_server_restart(page, sample_store):
    fall = sample_store.events.list_events()[3]
    thumbnail = fall.media.excerpt.replace(".mp4", ".jpg")
    sample_store.events.attach_media(fall.id, replace(fall.media, thumbnail=thumbnail))
    message = page.locator("#media-message")
    with run_review_server(sample_store.directory) as first_url:
        page.goto(first_url)
        expect(page.locator("#urgent img[hidden]")).to_be_attached()  # not written yet
    write_image(sample_store.directory / thumbnail, np.zeros((8, 8, 3), np.uint8))
    page.click("#urgent .cover")
    expect(message).to_contain_text("the server does not answer")
    (sample_store.directory / ".token").unlink()
    with run_review_server(sample_store.directory, port=urlsplit(first_url).port) as second_url:
        page.keyboard.press("ArrowRight")
        expect(message).to_contain_text("has another token")
        expect(page.locator("#connection-notice")).to_contain_text("has another token")
        page.request.get(second_url)  # sets the new cookie, as opening it in another tab does
        page.wait_for_function("() => document.querySelector('#player video').currentTime > 0")
        expect(message).to_be_hidden()
        page.wait_for_function("() => document.querySelector('#urgent img').naturalWidth")
        shutil.rmtree(sample_store.directory / "media")
        page.keyboard.press("ArrowRight")
        expect(message).to_contain_text("is missing")


def test_a_watched_zone_hides_events_outside_it_except_falls(served_page, sample_store):
    open_zone_editor(served_page, "gate")
    click_vertices(served_page, [*LEFT_HALF, LEFT_HALF[0]])
    served_page.fill("#zone-list input", "drive")
    served_page.select_option("#zone-camera", "yard")
    served_page.wait_for_function("() => document.querySelector('#zone-editor video').videoWidth")
    click_vertices(served_page, [*TOP_RIGHT_CORNER, TOP_RIGHT_CORNER[0]])
    save_zones(served_page)
    expect(served_page.locator(CARD_TITLES)).to_have_text(["00:10:00yard", "23:05:00gate"])
    (zone,) = sample_store.zones.get_zones_by_camera()["gate"]
    assert (zone.name, zone.points[2]) == ("drive", pytest.approx((0.5, 0.9), abs=0.01))
    served_page.select_option("[name=state]", "outside")
    expect(served_page.locator(CARD_TITLES)).to_have_text(["00:40:00gate"])
    ignored_zone = Zone("everything", ((0, 0), (1, 0), (1, 1), (0, 1)), "ignore")
    sample_store.zones.set_zones("yard", [ignored_zone])
    expect(served_page.locator(CARD_TITLES)).to_have_text(["00:10:00yard", "00:40:00gate"])


def test_saving_zones_preserves_those_saved_on_another_device(page, sample_store):
    old_zone = Zone("old", TOP_RIGHT_CORNER, "ignore")
    remote_zone = Zone("remote", LEFT_HALF)
    sample_store.zones.set_zones("gate", [old_zone])
    with run_review_server(sample_store.directory) as url:
        page.goto(url)
        open_zone_editor(page, "gate")
        sample_store.zones.set_zones("gate", [old_zone, remote_zone])
        sample_store.zones.set_zones("yard", [remote_zone])
        expect(page.locator(CARD_TITLES)).to_have_count(2)  # the page has polled the new zones
        page.fill("#zone-list input", "renamed")
        save_zones(page)
    assert sample_store.zones.get_zones_by_camera() == {
        "gate": [remote_zone, replace(old_zone, name="renamed")],
        "yard": [remote_zone],
    }


def test_an_unclosed_outline_is_not_saved(served_page, sample_store):
    open_zone_editor(served_page, "gate")
    click_vertices(served_page, LEFT_HALF)
    served_page.click("#save-zones")
    expect(served_page.locator("#zone-status")).to_contain_text("Not saved: close the outline")
    served_page.click("#discard-outline")
    save_zones(served_page)
    assert sample_store.zones.get_zones_by_camera() == {}
