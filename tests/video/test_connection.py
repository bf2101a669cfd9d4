"""RTSP, RTMP and TLS against MediaMTX, and what is asked of each system's camera driver."""

import json
import ssl
import sys
import threading
from base64 import b64encode
from contextlib import contextmanager
from itertools import count, islice
from types import SimpleNamespace
from urllib.parse import unquote

import av
import numpy as np
import pytest
import trustme
from media import create_indexed_images, encode_video
from servers import get_free_port, run_http_server, run_server_process, wait_until

from nightmoves.core.errors import MediaError
from nightmoves.core.parallel import run_in_background
from nightmoves.video.connection import open_stream
from nightmoves.video.live import StreamReader
from nightmoves.video.source import VideoSource


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    directory, authority = tmp_path_factory.mktemp("keys"), trustme.CA()
    authority.cert_pem.write_to_path(directory / "ca.pem")
    certificate = authority.issue_cert("127.0.0.1")
    certificate.private_key_and_cert_chain_pem.write_to_path(directory / "server.pem")
    return directory


def publish_video(url):
    """Simulates a camera of 10 fps."""

    def publish_frames(stop):
        with av.open(url, "w", "flv") as out:
            options = {"tune": "zerolatency", "g": "2", "preset": "ultrafast"}
            stream = out.add_stream("libx264", 10, options, width=64, height=48)
            for index in count():
                frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), index % 200, np.uint8))
                frame.pts = index
                out.mux(stream.encode(frame))
                if stop.wait(0.1):
                    return

    return run_in_background(publish_frames)


@contextmanager
def run_mediamtx(directory, keys, transport):
    ports = {scheme: get_free_port() for scheme in ("rtsp", "rtsps", "rtmp")}
    rtp = get_free_port() // 2 * 2
    user = {"user": "ann", "pass": "s3#cret", "permissions": [{"action": "read"}]}
    settings = {
        **dict.fromkeys(["hls", "webrtc", "srt"], False),
        **{f"{scheme}Address": f"127.0.0.1:{port}" for scheme, port in ports.items()},
        **dict.fromkeys(["rtspServerKey", "rtspServerCert"], str(keys / "server.pem")),
        "rtpAddress": f"127.0.0.1:{rtp}",
        "rtcpAddress": f"127.0.0.1:{rtp + 1}",
        "rtspEncryption": "optional" if transport == "tcp" else "no",
        "rtspTransports": [transport],
        "authInternalUsers": [user, {"user": "any", "permissions": [{"action": "publish"}]}],
        "paths": {"cam": {}},
    }
    (directory / "mediamtx.yml").write_text(json.dumps(settings))
    with (
        run_server_process("mediamtx", port=ports["rtmp"], cwd=directory),
        publish_video(f"rtmp://127.0.0.1:{ports['rtmp']}/cam"),
    ):
        wait_until(lambda: "is publishing" in (directory / "mediamtx.log").read_text())
        yield {
            scheme: f"{scheme}://ann:s3#cret@127.0.0.1:{port}/cam?user=ann&pass=s3%23cret"
            for scheme, port in ports.items()
        }


@pytest.fixture(scope="module")
def tcp_urls(tmp_path_factory, keys):
    with run_mediamtx(tmp_path_factory.mktemp("mediamtx"), keys, "tcp") as urls:
        yield urls


def assert_read_at_10_fps(url, keys):
    source = VideoSource.from_address(url, ca_file=keys / "ca.pem")
    reader = StreamReader(source, 15, threading.Event())
    times = [frame.time for frame in islice(reader.iter_frames(poll_seconds=60), 8)]
    assert reader.is_live
    assert "cret" not in reader.name
    assert np.median(np.diff(times)) == pytest.approx(0.1, abs=0.002)


@pytest.mark.parametrize("scheme", ["rtsp", "rtsps", "rtmp"])
def test_a_real_server_is_read_at_its_own_rate(tcp_urls, keys, scheme):
    assert_read_at_10_fps(tcp_urls[scheme], keys)


def test_rtsp_falls_back_to_udp(tmp_path, keys):
    with run_mediamtx(tmp_path, keys, "udp") as urls:
        assert_read_at_10_fps(urls["rtsp"], keys)


def test_a_wrong_password_and_an_unknown_certificate_are_named(tcp_urls):
    with pytest.raises(MediaError, match="CA file"):
        open_stream(VideoSource(tcp_urls["rtsps"]))
    with pytest.raises(MediaError, match="401") as raised:
        open_stream(VideoSource(tcp_urls["rtsp"].replace("cret", "cret2")))
    assert "cret" not in str(raised.value)
    assert raised.value.__context__ is None


@pytest.mark.parametrize("path", ["/a", "/a?by=bob@home"])
@pytest.mark.parametrize("password", ["a#b", "12#b", "a/b?c", "p@ss#1", "a%23b", "plain"])
def test_a_password_may_hold_url_delimiters(password, path):
    requests = []

    def respond(request):
        requests.append((request.path, request.headers["Authorization"]))
        request.begin(401, WWW_Authenticate='Basic realm="camera"', Content_Length=0)

    with run_http_server(respond) as server, pytest.raises(MediaError, match="401"):
        open_stream(VideoSource(f"http://ann:{password}@{server.host}{path}"))
    assert requests[-1] == (
        path,
        f"Basic {b64encode(unquote(f'ann:{password}').encode()).decode()}",
    )


def test_https_trusts_the_usual_list_or_the_users_own(tmp_path, keys, monkeypatch):
    data, tls = (
        encode_video(tmp_path / "a.ts", create_indexed_images()).read_bytes(),
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
    )
    tls.load_cert_chain(keys / "server.pem")

    def respond(request):
        request.begin(Content_Length=len(data))
        request.wfile.write(data)

    def count_frames(ca_file=None):
        source = VideoSource.from_address(f"https://{server.host}/a.ts", ca_file=ca_file)
        return len(list(StreamReader(source, 15, threading.Event()).iter_frames(60)))

    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    with run_http_server(respond, tls) as server:
        with pytest.raises(MediaError, match="CA file"):
            count_frames()
        assert count_frames(keys / "ca.pem") == 30
        with monkeypatch.context() as patch:
            patch.setenv("SSL_CERT_FILE", str(keys / "ca.pem"))
            assert count_frames() == 30
        monkeypatch.setattr("certifi.where", lambda: str(keys / "ca.pem"))
        assert count_frames() == 30


@pytest.mark.parametrize(
    ("platform", "name", "expected"),
    [
        ("linux", "1", ("/dev/video1", "v4l2", {})),
        ("darwin", "0", ("0:none", "avfoundation", {"framerate": "25"})),
        ("win32", "1", ("video=Back", "dshow", {})),
        ("win32", "USB Camera", ("video=USB Camera", "dshow", {})),
    ],
)
def test_each_system_is_asked_for_a_camera_in_its_own_way(monkeypatch, platform, name, expected):
    def open_device(address, _, kind, options, timeout):
        if options.get("framerate") == "30":
            raise av.FFmpegError(5, "this camera has only 25 fps")
        return address, kind, options

    kinds = {"Microphone": "audio", "Front": "video", "Back": "video"}
    devices = [SimpleNamespace(name=device, media_types=[kind]) for device, kind in kinds.items()]
    monkeypatch.setattr(av, "open", open_device)
    monkeypatch.setattr(av, "enumerate_input_devices", lambda _: devices)
    monkeypatch.setattr(sys, "platform", platform)
    assert open_stream(VideoSource(f"camera:{name}")) == expected
