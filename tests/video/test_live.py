"""Live streams, served on the loopback address."""

import json
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from datetime import UTC
from itertools import islice
from types import SimpleNamespace

import av
import cv2
import flashes
import numpy as np
import pytest
from media import create_indexed_images, create_sliding_square_images, encode_video
from mjpeg_camera import run_mjpeg_camera
from servers import run_http_server, wait_until

from nightmoves.video import live
from nightmoves.video.live import MAX_QUEUE_SECONDS, StreamReader

START_TIMESTAMP = 1.8e9


@pytest.fixture
def clock(monkeypatch):
    """The reader's clocks: `elapsed` advances both, and `step` shifts only the system clock."""
    clock = SimpleNamespace(elapsed=0.0, step=0.0)
    system_time = SimpleNamespace(
        time=lambda: START_TIMESTAMP + clock.elapsed + clock.step, monotonic=time.monotonic
    )
    monkeypatch.setattr(live, "time", system_time)
    monkeypatch.setattr(live, "get_monotonic_seconds", lambda: clock.elapsed)
    return clock


@pytest.fixture
def camera(tmp_path):
    """Sends six seconds of video to each client at once, and then disconnects."""
    images = create_indexed_images(45) * 2
    data = encode_video(tmp_path / "a.ts", images, fps=15, options={"g": "15"}).read_bytes()

    def respond(request):
        request.begin(server.status)
        request.wfile.write(data)

    with run_http_server(respond) as server:
        server.url, server.status = f"http://ann:s3cret@{server.host}/live?token=s3cret", 200
        yield server


@contextmanager
def open_mjpeg_camera(**options):
    """Yields a reader, and a function that sends one frame and returns it as it was read."""
    jpeg = cv2.imencode(".jpg", create_sliding_square_images([0])[0])[1].tobytes()
    header = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
    part, connections, finished = header.encode() + jpeg + b"\r\n", [], threading.Event()

    def respond(request):
        request.begin(Content_Type="multipart/x-mixed-replace;boundary=frame")
        connections.append(request.wfile)
        request.wfile.write(part)
        finished.wait(60)

    def send_frame():
        connections[-1].write(part)
        return next(frames)

    with run_http_server(respond) as server:
        reader = StreamReader(f"http://{server.host}", 15, threading.Event(), threads=1, **options)
        with closing(reader.iter_frames(poll_seconds=20)) as frames:
            try:
                assert next(frames).time == 0
                yield reader, send_frame
            finally:
                finished.set()


def test_a_slow_consumer_loses_old_frames_and_the_reader_reconnects(camera, caplog):
    reader = StreamReader(camera.url, 15, threading.Event(), name="gate")
    with closing(reader.iter_frames(poll_seconds=60)) as frames:
        first = next(frames)
        wait_until(lambda: camera.calls >= 3)
        times = [frame.time for frame in islice(frames, 15 * MAX_QUEUE_SECONDS + 5)]
    assert times[0] - first.time > 3
    assert (np.diff(times) > 0).all()
    assert reader.dropped_frame_count > 0
    assert caplog.messages[0] == "gate: the stream broke off; connecting again"


def test_an_outage_yields_none_and_reports_its_cause_and_duration(camera, clock):
    reader = StreamReader(camera.url, 15, threading.Event())
    camera.status = 404
    with closing(reader.iter_frames(poll_seconds=0.01)) as frames:
        wait_until(lambda: next(frames))
        wait_until(lambda: "404" in (reader.last_error or ""))
        while next(frames):
            pass
        clock.elapsed = 40
        assert (next(frames), reader.silence_seconds) == (None, 40)
        camera.status = 200
        assert wait_until(lambda: next(frames)).time >= 40
        assert reader.silence_seconds == 0


def test_a_stream_that_cannot_be_opened_is_named_without_its_password(run_command, camera):
    camera.status = 404
    result = run_command("scan", camera.url)
    assert result.status == 1
    assert "404" in result.err
    assert "s3cret" not in result.err


@pytest.mark.parametrize("step", [0, -3600, 3600])
def test_frames_are_timed_by_arrival_whatever_the_system_clock_does(clock, step):
    frames = []
    with open_mjpeg_camera(timezone=UTC, buffer_frames=True) as (reader, send_frame):
        for index in range(1, 7):
            clock.elapsed, clock.step = index / 10, step * (index > 3)
            frames.append(send_frame())
            wall_time = reader.get_wall_time(frames[-1].time)
            expected = START_TIMESTAMP + clock.elapsed + clock.step
            assert (wall_time.timestamp(), wall_time.tzinfo) == (
                pytest.approx(expected, abs=1e-3),
                UTC,
            )
    assert [frame.time for frame in frames] == pytest.approx(np.arange(1, 7) / 10)
    assert reader.has_known_rate
    assert len(list(reader.ring_buffer.read_between(0, 1))) == 7


@pytest.fixture
def joined_stream(tmp_path, clock):
    """Its function returns the first frame, 11 s after joining, and the silence at each packet."""
    options = {"g": "180", "sc_threshold": "0", "bf": "0"}
    path = encode_video(tmp_path / "a.ts", create_indexed_images(70) * 3, fps=15, options=options)
    with av.open(str(path)) as container:
        data = path.read_bytes()
        positions = [packet.pos for packet in container.demux() if packet.size]

    def respond(request):
        request.begin()
        request.wfile.write(data[positions[15] :])

    def read_first_frame():
        reader, silences = (
            StreamReader(f"http://{server.host}", 15, threading.Event(), threads=1),
            [],
        )
        on_packet = reader._on_packet

        def advance_clock(packet):
            clock.elapsed += 1 / 15
            silences.append(reader.silence_seconds)
            on_packet(packet)

        reader._on_packet = advance_clock
        with closing(reader.iter_frames(poll_seconds=60)) as frames:
            return next(frames), silences

    with run_http_server(respond) as server:
        yield read_first_frame


def test_waiting_for_a_keyframe_is_no_outage(joined_stream, caplog):
    frame, silences = joined_stream()
    assert frame.time == pytest.approx(11, abs=0.3)
    assert max(silences) == 0
    assert "decodable" not in caplog.text


def test_packets_that_never_decode_become_an_outage(joined_stream, monkeypatch, caplog):
    monkeypatch.setattr(live, "MAX_KEYFRAME_WAIT_SECONDS", 5)
    _, silences = joined_stream()
    assert max(silences) == pytest.approx(6, abs=0.3)
    assert caplog.text.count("no packet was decodable for 5 s") == 1


def test_a_file_from_a_server_without_ranges_is_read_once(tmp_path):
    data = encode_video(tmp_path / "a.ts", create_indexed_images(60)).read_bytes()

    def respond(request):
        request.begin(Content_Length=len(data))
        request.wfile.write(data)

    with run_http_server(respond) as server:
        reader = StreamReader(
            f"http://{server.host}/a.ts", 15, threading.Event(), buffer_frames=True
        )
        assert not reader.is_live
        assert [frame.time for frame in reader.iter_frames(60)] == pytest.approx(np.arange(60) / 30)
    assert (server.calls, reader.warning) == (1, None)
    assert len(list(reader.ring_buffer.read_between(0, 2))) == 30


def test_ctrl_c_keeps_the_open_event_and_no_password_is_written(tmp_path):
    with run_mjpeg_camera() as camera:
        camera.image = flashes.draw_flash("Walk")
        url = f"http://ann:s3cret@{camera.host}/live?token=s3cret"
        command = [
            sys.executable,
            flashes.__file__,
            "scan",
            url,
            "--out",
            tmp_path / "out",
            "--json",
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as scan:
            try:
                wait_until(lambda: list(tmp_path.glob("out/media/camera-*.jpg")))
            finally:
                scan.send_signal(signal.SIGINT)
            out, err = scan.communicate(timeout=60)
    assert scan.returncode == 0, err
    events = [json.loads(line) for line in out.splitlines()]
    assert events[0]["video"] == f"http://127.0.0.1:{camera.server_port}"
    assert events[0]["clock"]
    assert len((tmp_path / "out/events.jsonl").read_text().splitlines()) == len(events)
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert not any(
        b"s3cret" in data for data in [out, err, *(f.read_bytes() + bytes(f) for f in files)]
    )
