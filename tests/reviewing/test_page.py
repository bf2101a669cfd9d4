"""report.html in Chromium: the headline, cards, filters, timeline and player."""

import re
import shutil
import time
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pytest
from playwright.sync_api import expect
from sample_store import FRAME_SIZE, add_camera, create_event

from nightmoves.events.zones import Zone
from nightmoves.reviewing.views import publish_views
from nightmoves.store import Store
from nightmoves.store.sources import SourceFile

PHONE_VIEWPORT = {"width": 360, "height": 740}
CARD_TITLES = ".card:visible h3"


@pytest.fixture
def empty_store(tmp_path):
    with Store.open_or_create(tmp_path / "report") as store:
        yield store


def open_report(page, store):
    publish_views(store)
    page.goto((store.directory / "report.html").as_uri())


def add_files(store, cameras_by_path):
    files = [SourceFile(Path(path), camera) for path, camera in cameras_by_path.items()]
    return store.sources.add_files(files)


@contextmanager
def use_system_timezone(name):
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", name)
            time.tzset()
            yield
    finally:
        time.tzset()


def wait_for_video(page, condition):
    page.wait_for_function(f"() => document.querySelector('#player video').{condition}")


def test_falls_come_first_motion_is_collapsed_and_nothing_is_fetched(page, sample_store):
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    open_report(page, sample_store)
    expect(page.locator("h1")).to_have_text("3 visits, 1 fall")
    expect(page.locator(CARD_TITLES)).to_have_text(["00:10:00yard", "23:05:00gate", "00:40:00gate"])
    expect(page.locator("#clock .row")).to_have_text(["gate", "yard"])
    expect(page.locator("#clock .axis .date")).to_contain_text("3 Jan")
    page.click("#motion summary")
    expect(page.locator(CARD_TITLES)).to_have_count(4)
    expect(page.locator("#edit-zones")).to_be_hidden()
    assert all(url.startswith(("file:", "data:")) for url in urls)


def test_an_outage_is_a_gap_in_its_row(page, sample_store):
    open_report(page, sample_store)
    get_alpha = """(canvas, minutes) => canvas.width &&
        canvas.getContext('2d').getImageData(canvas.width * minutes / 120, 1, 1, 1).data[3]"""
    gate, yard = page.locator("#clock canvas").element_handles()
    page.wait_for_function(f"canvas => ({get_alpha})(canvas, 31)", arg=yard)
    assert [row.evaluate(get_alpha, 16) for row in (gate, yard)] == [255, 0]


def test_filters_hide_what_does_not_match_and_survive_a_reload(page, sample_store):
    open_report(page, sample_store)
    page.select_option("[name=camera]", "gate")
    page.select_option("[name=sure]", "no")
    page.reload()
    expect(page.locator(".card:visible .chip")).to_have_text(["Run?"])
    expect(page.locator("#clock .row")).to_have_text(["gate"])
    page.click("#clear-filters")
    page.click("#label-filters >> text=Fall")
    page.reload()
    expect(page.locator(CARD_TITLES)).to_have_text(["00:10:00yard"])
    page.click("#clear-filters")
    row = page.locator("#clock canvas").first.bounding_box()
    page.mouse.move(row["x"] + 0.7 * row["width"], row["y"] + 2)
    page.mouse.down()
    page.mouse.move(row["x"] + 0.9 * row["width"], row["y"] + 2, steps=2)
    page.mouse.up()
    page.reload()
    expect(page.locator(CARD_TITLES)).to_have_text(["00:40:00gate"])
    page.fill("[name=from]", "2027-01-03T00:05")
    expect(page.locator(CARD_TITLES)).to_have_count(2)


def test_kept_events_have_a_badge_and_a_filter(page, sample_store):
    sample_store.events.set_kept(sample_store.events.list_events()[1].id)
    open_report(page, sample_store)
    expect(page.locator(".card:has(.badge.kept) h3")).to_have_text(["23:05:00gate"])
    page.select_option("[name=state]", label="Kept")
    expect(page.locator(".card:visible .chip")).to_have_text(["Run?"])


def test_the_player_draws_the_box_and_steps_by_keyboard(page, sample_store):
    open_report(page, sample_store)
    page.dblclick("#urgent .cover")
    wait_for_video(page, "currentTime > 0.1")
    expect(page.locator("#event-source")).to_have_text("1:10:00 into rtsp://cam")
    page.keyboard.press("Space")
    page.locator("#player video").evaluate("video => { video.currentTime = 4 }")
    expect(page.locator("#overlay rect")).to_have_attribute("x", "50")
    expect(page.locator("#current-time")).to_have_text("00:10:01")
    page.keyboard.press("b")
    wait_for_video(page, "currentSrc.endsWith('original.mp4')")
    wait_for_video(page, "currentTime == 4")
    assert "yard_2027-01-03_00-10-00" in page.get_attribute("#download", "href")
    for key, label in (("ArrowRight", "Walk"), ("ArrowRight", "Run"), ("ArrowLeft", "Walk")):
        page.keyboard.press(key)
        expect(page.locator("#event-title")).to_contain_text(label)
    page.keyboard.press("Escape")
    expect(page.locator("#player")).to_be_hidden()


def test_a_deleted_excerpt_is_reported_as_missing(page, sample_store):
    shutil.rmtree(sample_store.directory / "media")
    open_report(page, sample_store)
    page.click("#urgent .cover")
    expect(page.locator("#media-message")).to_contain_text("is missing")


def test_on_a_phone_back_closes_the_player_and_the_filters_fit(page, sample_store):
    page.set_viewport_size(PHONE_VIEWPORT)
    open_report(page, sample_store)
    page.select_option("[name=camera]", "yard")
    expect(page.locator("#clear-filters")).to_be_in_viewport(ratio=1)
    page.click("h1 >> text=1 fall")
    expect(page.locator("#urgent .card")).to_be_in_viewport(ratio=1)
    page.click("#urgent .cover")
    page.go_back()
    expect(page.locator("#player")).to_be_hidden()
    expect(page.locator(CARD_TITLES)).to_have_text(["00:10:00yard"])
    # Closing the player in another way removes its history entry.
    page.click("#urgent .cover")
    page.click("#close-player")
    page.wait_for_function("() => history.state === null")
    page.go_back()
    assert page.url == "about:blank"


def test_a_card_shows_the_time_and_date_of_its_fall(page, empty_store):
    source_id = add_camera(empty_store, "hall")
    for start, label, track in [
        (0, "Walk", 1),
        (60, "Fall", 2),
        (5400, "Fall", 1),
        (6000, "Fall", 1),
    ]:
        empty_store.events.upsert_event(source_id, create_event(start, label, track=track))
    open_report(page, empty_store)
    expect(page.locator(CARD_TITLES)).to_have_text(["23:01:00hall", "00:30:00hall"])
    expect(page.locator(".badge.date")).to_contain_text(["2 Jan", "3 Jan"])
    expect(page.locator(".card").last.locator(".chip")).to_have_text(
        ["Walk", "Fall", "Fall00:40:00"]
    )


def test_times_do_not_depend_on_the_time_zone_of_the_reader(page, empty_store):
    with use_system_timezone("America/New_York"):
        source = empty_store.sources.add_stream("rtsp://cam", "hall", datetime(2027, 1, 2, 23))
        empty_store.sources.update_progress(source.id, 7200, FRAME_SIZE)
        event = replace(create_event(300, "Walk"), clock="2027-01-02T23:05:00")
        empty_store.events.upsert_event(source.id, event)
    with use_system_timezone("Europe/Berlin"):
        open_report(page, empty_store)
    expect(page.locator(CARD_TITLES)).to_have_text(["23:05:00hall"])
    expect(page.locator("#period")).to_contain_text(re.compile("2 Jan, 23:00 to .*3 Jan, 01:00"))


def test_a_card_lists_every_action_and_prefers_a_sure_one(page, empty_store):
    source_id = add_camera(empty_store, "hall")
    labels = ["Run", "Run", "Walk", "Sit", "Stand", "Wave", "Jump"]
    for index, label in enumerate(labels):
        event = create_event(10 * index, label, sure=index not in (0, 2))
        empty_store.events.upsert_event(source_id, event)
    open_report(page, empty_store)
    expect(page.locator(".card .chip")).to_have_text(["Run×2", "Walk?", *labels[3:]])
    page.click(".card .chip")
    expect(page.locator("#event-details")).to_contain_text("23:00:10")


def test_files_with_similar_names_are_distinguishable(page, empty_store):
    long_name = "garden_camera_beside_the_north_entrance_recording_000"
    cameras_by_path = {f"{long_name}{index}.mp4": f"{long_name}{index}" for index in (1, 2)}
    cameras_by_path |= {"front/15.mp4": "15", "back/15.mp4": "15"}
    for source in add_files(empty_store, cameras_by_path):
        empty_store.sources.update_progress(source.id, 60, FRAME_SIZE)
        empty_store.events.upsert_event(source.id, replace(create_event(0, "Walk"), clock=None))
    open_report(page, empty_store)
    expected_names = [f"{long_name}1", f"{long_name}2", "front/15.mp4", "back/15.mp4"]
    names = page.locator(".name")
    expect(names).to_have_text(expected_names * 2)
    is_clipped = """node => node.scrollWidth > node.clientWidth
        || node.getBoundingClientRect().right > node.parentNode.getBoundingClientRect().right"""
    for viewport in (page.viewport_size, PHONE_VIEWPORT):
        page.set_viewport_size(viewport)
        assert not names.evaluate_all(f"nodes => nodes.some({is_clipped})")
    page.locator(".cover").last.click()
    expect(page.locator("#event-source")).to_have_text("0:00 into back/15.mp4")


def test_the_headline_says_nobody_was_seen_only_without_events(page, empty_store):
    def assert_headline(expected_text):
        open_report(page, empty_store)
        expect(page.locator("h1")).to_have_text(expected_text)

    source_id = add_camera(empty_store, "hall")
    assert_headline("Nobody was seen")
    motion = empty_store.events.upsert_event(source_id, create_event(0, "Motion"))
    assert_headline("1 unexplained movement")
    expect(page.locator(CARD_TITLES)).to_have_count(1)
    empty_store.events.review_event(motion.id, "dismissed")
    assert_headline("All events dismissed")
    empty_store.events.upsert_event(source_id, create_event(60, "Walk", track=2))
    empty_store.zones.set_zones("hall", [Zone("door", ((0.8, 0), (1, 0), (1, 1)))])
    assert_headline("No visits in the watched zones")
    empty_store.database.set_setting("only", ["Fall", "Run"])
    assert_headline("No Fall or Run found")
    expect(page.locator("#notices")).to_contain_text("lists only Fall and Run. To see 2 other")


def test_names_are_escaped_and_unread_files_are_reported(page, empty_store):
    name = "<!--<b>x<script>"
    sources = add_files(empty_store, {f"{name}{index}.mp4": name for index in range(3)})
    empty_store.sources.begin_reading(sources[0].id)
    empty_store.sources.update_progress(sources[0].id, 61, FRAME_SIZE)
    empty_store.sources.record_failure(sources[1].id, "</script><b>bad")
    open_report(page, empty_store)
    expect(page.locator("h1")).to_have_text("No visits so far")
    expect(page.locator("#period")).to_contain_text("0 of 3 files read")
    expect(page.locator(".notice li")).to_have_text(
        [f"{name}0.mp4: read as far as 1:01", f"{name}1.mp4: </script><b>bad"]
    )
    expect(page.locator("b")).to_have_count(0)


def test_many_events_in_many_files_make_a_short_page_on_a_phone(page, empty_store):
    file_count = 150
    with empty_store.database.begin_transaction():
        sources = add_files(
            empty_store, {f"{index}.mp4": f"clip {index}" for index in range(file_count)}
        )
        for source in sources:
            empty_store.sources.update_progress(source.id, 210, FRAME_SIZE)
        for index in range(1200):
            label = "Run" if index == 149 else "Walk"
            event = replace(create_event(3 * (index // file_count), label, track=index), clock=None)
            empty_store.events.upsert_event(sources[index % file_count].id, event)
    page.set_viewport_size(PHONE_VIEWPORT)
    open_report(page, empty_store)
    expect(page.locator("h1")).to_have_text("1,200 visits")
    expect(page.locator(CARD_TITLES)).to_have_count(36)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE_VIEWPORT["width"]
    assert page.evaluate("document.body.offsetHeight") < 8 * PHONE_VIEWPORT["height"]
    page.click("#label-filters >> text=Run")
    expect(page.locator("#files .row")).to_have_text(["clip 149"])
    expect(page.locator(CARD_TITLES)).to_have_count(1)
