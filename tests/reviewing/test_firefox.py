"""The page in Firefox, in another time zone than the scan's. Playwright needs a patched build."""

import os
import shutil
import time
from types import SimpleNamespace

import numpy as np
import pytest
from sample_store import run_review_server
from servers import wait_until

from nightmoves.reviewing.tokens import create_grant
from nightmoves.reviewing.views import publish_views
from nightmoves.store import Store
from nightmoves.store.status import CameraStatus, StatusWriter, WatchStatus
from nightmoves.video.images import encode_image

pytestmark = pytest.mark.slow


class FirefoxPage:
    def __init__(self, driver):
        self.driver = driver

    def evaluate(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def click(self, selector):
        wait_until(lambda: self.driver.find_elements("css selector", selector))[0].click()

    def wait_for_text(self, selector, text):
        wait_until(
            lambda: text in self.evaluate(f"document.querySelector('{selector}')?.innerText ?? ''")
        )

    def wait_for_playback(self):
        wait_until(lambda: self.evaluate("document.querySelector('#player video').currentTime"))


@pytest.fixture(scope="module")
def firefox():
    webdriver = pytest.importorskip("selenium.webdriver")
    if not (driver_path := shutil.which("geckodriver")):
        pytest.skip("needs geckodriver and Firefox on the PATH")
    options = webdriver.FirefoxOptions()
    options.add_argument("--headless")
    # A proxy that does not exist keeps Firefox's own requests on this machine.
    for name, value in {"type": 1, "socks": "127.0.0.1", "socks_port": 9}.items():
        options.set_preference(f"network.proxy.{name}", value)
    service = webdriver.FirefoxService(driver_path, env=os.environ | {"TZ": "America/Los_Angeles"})
    with webdriver.Firefox(options, service) as driver:
        page = FirefoxPage(driver)
        assert page.evaluate("new Date(2027, 0).getTimezoneOffset()") == 480
        yield page


def test_the_report_on_disk_filters_and_plays(firefox, sample_store):
    publish_views(sample_store)
    firefox.driver.get((sample_store.directory / "report.html").as_uri())
    firefox.wait_for_text("#period", "Sat 2 Jan, 23:00 to Sun 3 Jan, 01:00")
    firefox.click("#label-filters [value=Walk]")
    firefox.click("#visits .cover")
    firefox.wait_for_text("#event-details", "gate · Sat 2 Jan, 23:05:00")
    firefox.wait_for_playback()
    firefox.driver.back()
    wait_until(lambda: firefox.evaluate("!document.querySelector('#player').open"))
    assert firefox.evaluate("location.hash") == "#label=Walk"


def test_an_address_and_a_link_play_their_event_and_a_verdict_is_stored(firefox, sample_store):
    fall = sample_store.events.list_events()[3]
    with run_review_server(sample_store.directory) as url:
        origin, _, token = url.partition("/?token=")
        link = f"{origin}/shared/{create_grant(token, fall.id, round(time.time()) + 600)}/"
        for address in (link, f"{url}#event={fall.id}"):
            firefox.driver.get(address)
            firefox.wait_for_text("#event-details", "yard · Sun 3 Jan, 00:10:00")
            firefox.wait_for_playback()
        firefox.click("#confirm")
        wait_until(lambda: sample_store.events[fall.id].verdict == "confirmed")


def test_cameras_and_a_dead_watch_show(firefox, sample_store, monkeypatch):
    monkeypatch.setattr("nightmoves.store.status._HEARTBEAT_SECONDS", 0)
    writer = StatusWriter(sample_store)
    source = SimpleNamespace(get_view=lambda _: encode_image(np.zeros((9, 16, 3), np.uint8)))

    def has_view():
        status = WatchStatus("running", time.time(), 0, (CameraStatus("gate", "online"),))
        writer.publish_status(status, source)
        return firefox.evaluate("document.querySelector('.camera img')?.naturalWidth")

    with run_review_server(sample_store.directory) as url:
        with Store.open_or_create(sample_store.directory):
            firefox.driver.get(url)
            wait_until(has_view)
            firefox.wait_for_text("#connection", "Live")
        firefox.wait_for_text("#connection", "Not watching")
    firefox.wait_for_text("#connection", "Not connected")
