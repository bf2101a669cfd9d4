"""Health, links and states through `watch`, with loopback servers and a fake analyzer."""

import json
import os
import re
import socket
import time
from dataclasses import replace
from datetime import datetime, timedelta

import httpx
import numpy as np
import pytest
from flashes import FakeAnalyzer, draw_flash
from servers import get_free_port, run_http_server, wait_until

from nightmoves.alerts.states import StateConfig
from nightmoves.core.geometry import Box
from nightmoves.events.zones import Zone
from nightmoves.store.status import StatusReader
from nightmoves.watching import blindness
from nightmoves.watching.states import locate_person

pytestmark = pytest.mark.usefixtures("fake_event_finder")


@pytest.fixture
def server(tmp_path):
    """A client without the token. Its `table` is a `[server]` table for it."""
    port = get_free_port()
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client:
        client.table = f'[server]\nport = {port}\npublic_url = "http://localhost:{port}"\n'
        client.get_with_token = lambda path: client.get(
            path,
            headers={"Authorization": f"Bearer {(tmp_path / 'out/.token').read_text().strip()}"},
        )
        yield client


def get_camera_states(store):
    status = StatusReader(store).get_status()
    return [(camera.state, camera.cause) for camera in status.cameras] if status else []


def test_a_black_camera_is_offline_everywhere_and_ends_no_state(
    run_watch, camera, webhook, server, monkeypatch
):
    blank_config = replace(
        blindness.BLINDNESS_CONFIG, min_detail=0.05, min_blank_seconds=0.5, samples_per_second=20
    )
    monkeypatch.setattr(blindness, "BLINDNESS_CONFIG", blank_config)
    monkeypatch.setattr(
        "nightmoves.alerts.states.STATE_CONFIG", StateConfig(lying_lost_seconds=0.6)
    )
    monkeypatch.setattr("nightmoves.watching.monitor._MIN_RECOVERY_SECONDS", 0)
    camera.image = draw_flash("Fall")
    with run_http_server(lambda request: request.begin()) as monitor:
        config = f'ping_url = "http://{monitor.host}/"\nping_interval = 0.1\n'
        config += camera.table + server.table
        config += f"{webhook.rule}lying_for = 0.5\n{webhook.rule}offline_for = 1.5"
        with run_watch(config) as watch:
            wait_until(lambda: webhook.messages and monitor.calls)
            assert (server.get("healthz").text, server.get("api/status").status_code) == ("ok", 401)
            [status] = server.get_with_token("api/status").json()["cameras"]
            assert (status["people"], status["fps"] > 0) == (["lying"], True)
            camera.image = np.zeros_like(camera.image)
            wait_until(
                lambda: get_camera_states(watch.store) == [("offline", "the image is black")]
            )
            wait_until(lambda: len(webhook.messages) >= 2)
            ping_count = monitor.calls
            assert server.get("healthz").status_code == 503
            assert server.get_with_token("api/view?camera=gate").content.startswith(b"\xff\xd8")
            assert monitor.calls == ping_count
            camera.image = draw_flash("Fall")
            wait_until(lambda: len(webhook.messages) >= 3 and monitor.calls > ping_count)
    assert [message["kind"] for message in webhook.messages] == ["lying", "offline", "online"]
    assert "the image is black" in webhook.messages[1]["message"]


def test_a_state_alerts_once_across_a_restart_and_its_link_outlasts_that(
    tmp_path, run_watch, camera, webhook, server, monkeypatch
):
    monkeypatch.setattr("nightmoves.alerts.states.STATE_CONFIG", StateConfig(debounce_seconds=0.3))
    bed = "zones.bed = [[0.6, 0], [1, 0], [1, 1], [0.6, 1]]\n"
    config = (
        f'{camera.table}{bed}{server.table}{webhook.rule}lying_for = 0.5\nexclude_zones = "bed"'
    )
    camera.image = draw_flash("Fall")
    with run_watch(config):
        [message] = wait_until(lambda: webhook.messages)
    with run_watch(config) as watch:
        link = message["link"]
        [event] = wait_until(lambda: server.get(f"{link}api/page").json()["events"])
        assert server.get(link + event["excerpt"]).status_code == 200
        wait_until(lambda: get_camera_states(watch.store) == [("online", None)])
        camera.image = draw_flash("Walk")
        wait_until(lambda: len(webhook.messages) == 2)
    assert [(m["kind"], m["event_id"]) for m in webhook.messages] == [
        ("lying", event["id"]),
        ("lying_ended", event["id"]),
    ]
    assert message["message"].splitlines()[1:] == [link, f"[lying {event['id']}]"]
    assert (tmp_path / "out/.token").read_text().strip() not in json.dumps(webhook.messages)
    assert [event.label for event in watch.events][-1] == "Walk"  # The bed's zone hides nothing.
    assert not (tmp_path / "out/.token").stat().st_mode & 0o077


def test_a_dead_camera_a_dead_address_and_a_stopped_watch_are_reported(
    tmp_path, run_watch, webhook, monkeypatch
):
    monkeypatch.setenv("WATCHDOG_USEC", "300000")
    monkeypatch.setenv("NOTIFY_SOCKET", "notify")
    webhook.is_failing = True
    config = f'[cameras.shed]\nsource = "rtsp://127.0.0.1:{get_free_port()}/"\n'
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("notify")
        systemd.settimeout(60)
        with run_watch(f"{config}{webhook.rule}offline_for = 0.1") as watch:
            reader = StatusReader(watch.store)
            wait_until(lambda: systemd.recv(99) == b"READY=1")
            assert systemd.recv(99) == b"WATCHDOG=1"
            status = wait_until(
                lambda: (status := reader.get_status()) and status.problems and status
            )
            assert "Connection refused" in status.cameras[0].cause
            assert "alerts[0].notify[0] are not delivered" in status.problems[0]
            with monkeypatch.context() as patch:
                patch.setattr("nightmoves.store.status.MAX_HEARTBEAT_AGE_SECONDS", 0)
                assert reader.get_status().state == "unresponsive"
    assert reader.get_status().state == "stopped"
    assert re.search(
        r'"camera": "shed".*Connection refused', (tmp_path / "out/report.html").read_text()
    )


def test_an_overloaded_camera_is_offline(run_watch, camera, monkeypatch):
    push = FakeAnalyzer.push
    monkeypatch.setattr(
        FakeAnalyzer, "push", lambda *arguments: time.sleep(0.5) or push(*arguments)
    )
    monkeypatch.setattr("nightmoves.video.live.MAX_QUEUE_SECONDS", 1)
    monkeypatch.setattr("nightmoves.watching.stream._OVERLOAD_WINDOW_SECONDS", 1)
    with run_watch(camera.table) as watch:
        wait_until(lambda: "overloaded" in str(get_camera_states(watch.store)))


def test_a_recorder_that_writes_damaged_files_is_offline(tmp_path, run_watch):
    (tmp_path / "hall").mkdir()
    for path in (tmp_path / "hall/a.mp4", tmp_path / "hall/b.mp4"):
        path.write_text(path.name)
        os.utime(path, (time.time() - 400,) * 2)
    with run_watch('[cameras.hall]\nsource = "hall"') as watch:
        wait_until(lambda: "its files cannot be read" in str(get_camera_states(watch.store)))


@pytest.mark.slow
def test_the_summary_is_sent_once_and_reports_a_restart(run_watch, camera, webhook):
    due_time = datetime.now() + timedelta(seconds=15)
    config = f"{camera.table}{webhook.rule}summary_at = {due_time:%H:%M:%S}"
    with run_watch(config) as watch:
        wait_until(lambda: get_camera_states(watch.store))
    wait_until(lambda: datetime.now() > due_time)
    for _ in range(2):
        with run_watch(config) as watch:
            wait_until(
                lambda: webhook.messages and get_camera_states(watch.store)[0][0] == "online"
            )
    [message] = webhook.messages
    assert "watch was not running" in message["message"]


@pytest.mark.parametrize(
    ("posture", "expected_names"),
    [("upright", ["floor"]), ("lying", ["bed"]), ("sitting", ["bed", "floor"])],
)
def test_a_person_is_where_their_feet_are_unless_they_lie(posture, expected_names):
    zones = [
        Zone("bed", ((0, 0), (1, 0), (1, 0.5), (0, 0.5))),
        Zone("floor", ((0, 0.5), (1, 0.5), (1, 1), (0, 1))),
    ]
    found_zones = locate_person(zones, Box(10, 20, 40, 40), posture, (100, 100))
    assert [zone.name for zone in found_zones] == expected_names
