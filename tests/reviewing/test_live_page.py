"""Addresses of events, links and the health of `watch`, in a browser."""

import re
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from playwright.sync_api import expect
from sample_store import run_review_server

from nightmoves.reviewing.server import PageServer, ServerConfig
from nightmoves.store import Store
from nightmoves.store.status import CameraStatus, StatusWriter, WatchStatus
from nightmoves.video.images import encode_image

IS_PLAYING = "() => document.querySelector('#player video').currentTime > 0"


def test_an_events_address_opens_its_player_and_follows_it(page, sample_store):
    walk, _, _, fall, _ = sample_store.events.list_events()
    with run_review_server(sample_store.directory) as url:
        page.goto(f"{url}#event={fall.id}")
        expect(page.locator("#event-title")).to_contain_text("Fall")
        page.keyboard.press("ArrowRight")
        expect(page).to_have_url(re.compile(f"/#event={walk.id}$"))
        page.keyboard.press("Escape")
        page.wait_for_function("() => !location.hash && !history.state")
        page.evaluate("location.hash = 'event=<b>'")
        expect(page.locator("#address-notice")).to_contain_text("There is no event <b>.")
        page.evaluate(f"location.hash = 'event={fall.id}'")
        expect(page.locator("#player")).to_be_visible()
        expect(page.locator("#event-title")).to_contain_text("Fall")


def test_a_link_plays_its_event_in_the_cameras_time_zone(page, sample_store):
    fall = sample_store.events.list_events()[3]
    with (
        PageServer(sample_store, ServerConfig(port=0, public_url="/")) as server,
        server.serve(None),
    ):
        page.goto(server.url.partition("/?")[0] + server.create_link(fall.id)[1:-1])
        expect(page.locator("#event-details")).to_contain_text("yard · Sun 3 Jan, 00:10:00")
        page.wait_for_function(IS_PLAYING)
        expect(page.locator("#review")).to_be_hidden()


def test_the_page_shows_each_cameras_state_and_a_watch_that_has_died(
    page, sample_store, monkeypatch
):
    monkeypatch.setattr("nightmoves.store.status._HEARTBEAT_SECONDS", 0)
    monkeypatch.setattr("nightmoves.store.status.MAX_HEARTBEAT_AGE_SECONDS", 600)
    cameras = (
        CameraStatus("gate", "online", fps=14.8, people=("lying",)),
        CameraStatus("<i>shed", "offline", "the image is black", 0.1),
    )
    status, writer = WatchStatus("running", time.time(), 3600, cameras), StatusWriter(sample_store)
    source = SimpleNamespace(get_view=lambda _: encode_image(np.zeros((9, 16, 3), np.uint8)))
    with run_review_server(sample_store.directory) as url:
        with Store.open_or_create(sample_store.directory):
            writer.publish_status(status, source)
            with page.expect_response(re.compile("api/view")):
                page.goto(url)
            expect(page.locator("#connection")).to_have_text("1 camera offline")
            expect(page.locator("#health-notices")).to_have_text(
                re.compile("<i>shed has been offline since .*, 01:00:00: the image is black")
            )
            expect(page.locator(".camera h3").first).to_contain_text("lying · 15 fps")
            writer.publish_status(replace(status, cameras=cameras[:1]), source)
            expect(page.locator("#connection")).to_have_text("Live")
            page.wait_for_function("() => document.querySelector('.camera img').naturalWidth")
        expect(page.locator("#connection")).to_have_text("Not watching")
        expect(page.locator(".camera")).to_contain_text("watch is not running")
