"""`watch` with a stream, a webhook and a broker on the loopback address, and a fake analyzer."""

import json
import resource
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import flashes
import numpy as np
import pytest
from flashes import FakeAnalyzer, draw_flash
from paho.mqtt.client import CallbackAPIVersion, Client
from servers import get_free_port, run_server_process, wait_until

import nightmoves
from nightmoves.events.zones import Zone
from nightmoves.store import Store
from nightmoves.video.reader import read_frames
from nightmoves.watching.stream import StreamWorker

pytestmark = pytest.mark.usefixtures("fake_event_finder")
LEFT_HALF = "[[0, 0], [0.5, 0], [0.5, 1], [0, 1]]"


@contextmanager
def run_watch_process(config_path):
    command = [sys.executable, flashes.__file__, "watch", config_path, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.log = [process.stderr.readline()]
        assert b"Watching" in process.log[0], process.log + process.stderr.readlines()
        threading.Thread(target=lambda: [process.log.append(s) for s in process.stderr]).start()
        try:
            with Store.open(config_path.parent / "out") as process.store:
                yield process
        finally:
            process.kill()
            print(b"".join(process.log).decode())  # pytest shows it if the test fails


def list_labels(store):
    return [stored.event.label for stored in store.events.list_events()]


def has_frames(store, source_count=1):
    return sum(source.width > 0 for source in store.sources.list_sources()) >= source_count


def show_image(camera, analyzer_control, image):
    """Return once the analyzer has seen `image` for several frames."""
    camera.image, times = image, analyzer_control.frame_times_by_call[-1]
    frame_count = len(times)
    wait_until(lambda: len(times) > frame_count + 6)


def test_an_alert_leaves_while_the_event_is_open_and_all_is_kept(
    tmp_path, run_watch, camera, webhook, caplog, fake_event_finder
):
    dead_camera = f'[cameras.shed]\nsource = "rtsp://ann:s3cret@127.0.0.1:{get_free_port()}/"\n'
    rule = webhook.rule + 'labels = ["run"]\nsnapshot = "image"'
    with run_watch(dead_camera + camera.table + rule) as watch:
        store = watch.store
        wait_until(lambda: has_frames(store))
        show_image(camera, fake_event_finder, draw_flash())
        camera.image = draw_flash("Run")
        [[image]] = wait_until(webhook.get_images)
        [stored] = wait_until(lambda: [e for e in store.events.list_events() if e.media.thumbnail])
        assert (watch.events, stored.is_excerpt_pending) == ([], True)
        camera.image = draw_flash()
        [event] = wait_until(lambda: watch.events)
        stored = wait_until(lambda: (latest := store.events[event.id]).media.excerpt and latest)
        assert (list_labels(store), stored.is_excerpt_pending) == (["Run"], False)
        assert store.sources[stored.source_id].settings.model == "default"
    assert webhook.get_titles() == ["Run at gate"]
    assert (event.camera, event.video) == ("gate", f"http://{camera.host}")
    assert abs(datetime.fromisoformat(event.clock).timestamp() - time.time()) < 300
    assert (image.shape, np.median(image) > 30) == (draw_flash().shape[:2], True)
    peaks = [frame.rgb().max() for frame in read_frames(tmp_path / "out" / stored.media.original)]
    assert peaks[0] < 20 < 100 < max(peaks)
    assert event.id in (tmp_path / "out/events.csv").read_text()
    assert "shed" in caplog.text
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert not any(
        b"s3cret" in data for data in [caplog.text.encode(), *map(Path.read_bytes, files)]
    )


def test_the_default_snapshot_is_the_same_whatever_the_camera_shows(
    run_watch, camera, webhook, fake_event_finder
):
    config = f'{camera.table}{webhook.rule}{webhook.rule}snapshot = "none"'
    with run_watch(config) as watch:
        wait_until(lambda: has_frames(watch.store))
        for label in ("Walk", "Run"):  # their grey levels differ
            show_image(camera, fake_event_finder, draw_flash(label))
            show_image(camera, fake_event_finder, draw_flash())
        wait_until(lambda: len(webhook.messages) == 4)
    [first_skeleton], [], [second_skeleton], [] = webhook.get_images()
    assert np.array_equal(first_skeleton, second_skeleton)


def test_watched_zones_hide_no_fall_and_ignored_zones_hide_everything(
    tmp_path, run_watch, camera, webhook, fake_event_finder
):
    with Store.open_or_create(tmp_path / "out") as store:
        store.zones.set_zones(
            "gate", [Zone("road", ((0.7, 0), (1, 0), (1, 1), (0.7, 1)), "ignore")]
        )
    rules = f'{webhook.rule}zones = "door"\nlabels = "Person"\n{webhook.rule}labels = "Fall"'
    with run_watch(f"{camera.table}zones.door = {LEFT_HALF}\n{rules}") as watch:
        wait_until(lambda: has_frames(watch.store))
        for label, x in (("Fall", 70), ("Run", 44), ("Fall", 44), ("Walk", 8)):
            show_image(camera, fake_event_finder, draw_flash(label, x))
            show_image(camera, fake_event_finder, draw_flash())
        wait_until(lambda: len(webhook.messages) == len(watch.events) == 2)
        assert [(event.label, event.box.x) for event in watch.events] == [("Fall", 44), ("Walk", 8)]
    assert webhook.get_titles() == ["Fall at gate", "Person at gate"]
    assert "Walk 90% in door" in webhook.messages[1]["message"]


def test_a_stalled_camera_is_an_outage_and_an_alert(run_watch, camera, webhook, monkeypatch):
    monkeypatch.setattr("nightmoves.scanning.stream_source.MAX_GAP_SECONDS", 1.5)
    monkeypatch.setattr(StreamWorker, "min_outage_seconds", 1.0)
    camera.image = draw_flash("Walk")
    with run_watch(camera.table + webhook.rule + "offline_for = 1.5") as watch:
        list_outages = watch.store.outages.list_outages
        wait_until(lambda: len(watch.store.events))
        camera.is_sending.clear()
        stall_timestamp = time.time()
        wait_until(lambda: webhook.messages and watch.events)
        camera.image = draw_flash()
        camera.is_sending.set()
        wait_until(lambda: len(webhook.messages) == 2 and list_outages()[-1].until)
        outage = list_outages()[-1]
        assert list_labels(watch.store) == ["Walk"]
    assert webhook.get_titles() == ["gate is offline", "gate is back online"]
    assert outage.since < stall_timestamp + 1.3 < outage.until


@pytest.mark.parametrize("step_seconds", [-3600, 86_400])
def test_a_step_of_the_system_clock_loses_no_frame_and_times_later_events_rightly(
    run_watch, camera, webhook, fake_event_finder, monkeypatch, step_seconds
):
    get_time = time.time
    with run_watch(camera.table + webhook.rule) as watch:
        wait_until(lambda: has_frames(watch.store))
        monkeypatch.setattr(time, "time", lambda: get_time() + step_seconds)
        show_image(camera, fake_event_finder, draw_flash("Walk"))
        camera.image = draw_flash()
        [event] = wait_until(lambda: webhook.messages and watch.events)
        assert watch.store.events[event.id].timestamp == pytest.approx(time.time(), abs=100)
        assert not watch.store.outages.list_outages()


@pytest.mark.parametrize("command", ["scan", "watch"])
def test_dropped_frames_are_an_outage_and_a_warning(
    tmp_path, run_watch, camera, monkeypatch, caplog, command
):
    push, stop, frames = FakeAnalyzer.push, threading.Event(), []

    def push_slowly(analyzer, frame):
        frames.append(frame)
        if len(frames) == 1:
            frame_count = camera.frame_count
            wait_until(lambda: camera.frame_count > frame_count + 25)
        if len(frames) > 5:
            stop.set()
        return push(analyzer, frame)

    monkeypatch.setattr(FakeAnalyzer, "push", push_slowly)
    monkeypatch.setattr("nightmoves.video.live.MAX_QUEUE_SECONDS", 1)
    if command == "scan":
        list(nightmoves.scan(f"http://{camera.host}/", out=tmp_path / "out", stop=stop))
    else:
        with run_watch(camera.table):
            wait_until(stop.is_set)
    with Store.open(tmp_path / "out") as store:
        assert [outage.kind for outage in store.outages.list_outages()] == ["dropped"]
    assert "frames were dropped" in caplog.text


def test_kill_9_and_a_dead_webhook_lose_and_duplicate_nothing(
    write_config, run_watch, camera, webhook
):
    config, webhook.is_failing, camera.image = camera.table + webhook.rule, True, draw_flash("Walk")
    with run_watch_process(config_path := write_config(config)) as process:
        [open_event] = wait_until(lambda: webhook.calls >= 2 and process.store.events.list_events())
        with pytest.raises(nightmoves.NightmovesError, match="another scan or watch"):
            nightmoves.watch(config_path)
    camera.image, webhook.is_failing = draw_flash(), False
    for source_count in (2, 3):
        with run_watch(config) as watch:
            wait_until(lambda n=source_count: webhook.messages and has_frames(watch.store, n))
            assert [stored.id for stored in watch.store.events.list_events()] == [open_event.id]
    assert webhook.get_titles() == ["Person at gate"]
    assert webhook.messages[0]["attachments"]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="it limits another process")
def test_a_full_disk_stops_no_alert_and_loses_no_event(write_config, camera, webhook):
    camera.image = draw_flash("Walk")
    with run_watch_process(write_config(camera.table + webhook.rule)) as process:
        store = process.store
        wait_until(lambda: webhook.messages)
        camera.image = draw_flash()
        lines = [process.stdout.readline()]
        limits = resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        camera.image = draw_flash("Run")
        wait_until(
            lambda: len(webhook.messages) == 2 and b"wait in memory" in b"".join(process.log)
        )
        assert list_labels(store) == ["Walk"]
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, limits)
        process.send_signal(signal.SIGTERM)
        lines += process.stdout.readlines()
        assert process.wait() == 0, process.log
        assert [json.loads(line)["id"] for line in lines] == [
            e.id for e in store.events.list_events()
        ]
        assert list_labels(store) == ["Walk", "Run"]
        assert [alert.due for alert in store.outbox.list_alerts()] == [None, None]
    assert len(webhook.messages) == 2
    assert webhook.messages[1]["attachments"]


def test_mqtt_carries_states_events_and_alerts(tmp_path, run_watch, camera):
    port, payloads = get_free_port(), {}
    (tmp_path / "broker.conf").write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\n")
    config = f'{camera.table}[mqtt]\nhost = "127.0.0.1"\nport = {port}\n[[alerts]]\nlabels = "Run"'
    listener = Client(CallbackAPIVersion.VERSION2)
    listener.on_message = lambda _, __, message: payloads.update({message.topic: message.payload})
    listener.on_connect = lambda *_: listener.subscribe("#", 1)
    with run_server_process("mosquitto", "-c", "broker.conf", port=port, cwd=tmp_path):
        listener.connect("127.0.0.1", port)
        listener.loop_start()
        with run_watch(config):
            wait_until(lambda: payloads.get("nightmoves/gate/online") == b"ON")
            wait_until(lambda: payloads.get("nightmoves/gate/person") == b"OFF")
            assert payloads["nightmoves/status"] == b"online"
            camera.image = draw_flash("Run")
            wait_until(lambda: payloads["nightmoves/gate/person"] == b"ON")
            wait_until(lambda: "nightmoves/gate/alert" in payloads)
        wait_until(lambda: payloads["nightmoves/status"] == b"offline")
        listener.disconnect()
        listener.loop_stop()
    entities = [
        json.loads(p) for topic, p in payloads.items() if topic.startswith("homeassistant/")
    ]
    assert len({entity["unique_id"] for entity in entities}) == 6
    assert all(e[key] in payloads for e in entities for key in e if key.endswith("topic"))
    assert json.loads(payloads["nightmoves/gate/alert"])["title"] == "Run at gate"
    assert json.loads(payloads["nightmoves/gate/event"])["label"] == "Run"
    [skeleton_path] = tmp_path.glob("out/*/alert-*-skeleton.jpg")
    assert payloads["nightmoves/gate/picture"] == skeleton_path.read_bytes()
