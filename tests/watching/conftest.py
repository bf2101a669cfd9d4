import base64
import json
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from mjpeg_camera import run_mjpeg_camera
from servers import run_http_server

import nightmoves
from nightmoves.store import Store
from nightmoves.watching.directory_index import PollingConfig


def decode_attachments(message):
    files = (base64.b64decode(attachment["base64"]) for attachment in message["attachments"])
    return [cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE) for data in files]


@pytest.fixture
def camera(monkeypatch):
    """An MJPEG camera. Its `table` configures it as `gate`, with a password."""
    monkeypatch.setenv("GATE_PASSWORD", "s3cret/@")
    with run_mjpeg_camera() as server:
        server.table = f'[cameras.gate]\nsource = "http://ann:${{GATE_PASSWORD}}@{server.host}/"\n'
        yield server


@pytest.fixture
def webhook():
    """Its `rule` starts an alert rule that posts to it. It refuses all while `is_failing`."""

    def respond(request):
        message = json.loads(request.rfile.read(int(request.headers["Content-Length"])))
        if not (is_failing := server.is_failing):
            server.messages.append(message)
        request.begin(500 if is_failing else 200)

    with run_http_server(respond) as server:
        server.messages, server.is_failing = [], False
        server.rule = f'[[alerts]]\nnotify = ["json://bob:s3cret@{server.host}/"]\ncooldown = 0\n'
        server.get_titles = lambda: [message["title"] for message in server.messages]
        server.get_images = lambda: [decode_attachments(message) for message in server.messages]
        yield server


@pytest.fixture
def write_config(tmp_path):
    def write_file(text):
        (tmp_path / "watch.toml").write_text(f'out = "out"\n{text}')
        return tmp_path / "watch.toml"

    return write_file


@pytest.fixture
def run_watch(tmp_path, write_config, monkeypatch):
    """Runs `watch` on a thread, and gives its `store` and the `events` that it has yielded."""
    polling_config = PollingConfig(settling_seconds=0.1)
    monkeypatch.setattr("nightmoves.watching.directory_index.POLLING_CONFIG", polling_config)

    @contextmanager
    def run_thread(config_text):
        stop, events = threading.Event(), []
        iterator = nightmoves.watch(write_config(config_text), stop=stop)
        thread = threading.Thread(target=lambda: [events.append(event) for event in iterator])
        thread.start()
        try:
            with Store.open(tmp_path / "out") as store:
                yield SimpleNamespace(store=store, events=events)
        finally:
            stop.set()
            thread.join()

    return run_thread
