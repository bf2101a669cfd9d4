"""H.264 cameras and a webhook on the loopback address, and a `watch` process to follow them."""

import json
import subprocess
import sys
import threading
import time
from collections.abc import Generator, Iterable
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from typing import Any

import av
import numpy as np

from nightmoves.video.frames import resize_image, sample_frames
from nightmoves.video.reader import VideoReader

FRAME_SIZE = (640, 360)
FPS = 15
_BIT_RATE = 1_000_000
_MPEG_TS_CLOCK_HZ = 90_000
_NIGHT_GAIN = 0.2
_NIGHT_NOISE_LEVELS = 2.0
_NOISE_FRAME_COUNT = 31


def write_camera_video(path: Path, images: Iterable[np.ndarray]) -> None:
    with av.open(str(path), "w") as container:
        options = {"preset": "veryfast", "tune": "zerolatency", "g": "30"}
        width, height = FRAME_SIZE
        stream = container.add_stream("libx264", FPS, options, width=width, height=height)
        stream.cctx.bit_rate = _BIT_RATE
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def read_images(path: Path) -> list[np.ndarray]:
    with VideoReader(path) as reader:
        return [resize_image(frame.rgb(), FRAME_SIZE) for frame in sample_frames(reader, FPS)]


def hold_image(image: np.ndarray, seconds: float) -> list[np.ndarray]:
    return [image] * round(seconds * FPS)


def darken_images(images: Iterable[np.ndarray]) -> Generator[np.ndarray]:
    """Scale the brightness, and add Gaussian noise that differs from frame to frame."""
    random = np.random.default_rng(0)
    noise_shape = (_NOISE_FRAME_COUNT, *FRAME_SIZE[::-1], 1)
    noise = random.normal(0.5, _NIGHT_NOISE_LEVELS, noise_shape).astype(np.float32)
    for index, image in enumerate(images):
        levels = image * np.float32(_NIGHT_GAIN) + noise[index % len(noise)]
        yield levels.clip(0, 255).astype(np.uint8)


class CameraServer(ThreadingHTTPServer):
    """`GET /NAME/ID` streams `NAME.ts` in a real-time loop. A POST is an alert.

    A camera's clock starts at its first request, and runs on while nobody is connected.
    """

    def __init__(self, video_directory: Path) -> None:
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.video_directory, self.host = video_directory, f"127.0.0.1:{self.server_port}"
        self.start_times: dict[str, float] = {}
        self.alerts: list[tuple[float, dict[str, Any]]] = []
        self.is_streaming = True
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.is_streaming = False
        self.shutdown()
        self.server_close()


class _RequestHandler(BaseHTTPRequestHandler):
    server: CameraServer

    def do_GET(self) -> None:
        if not self.server.is_streaming:
            return
        self.send_response(200)
        self.end_headers()
        path = self.server.video_directory / f"{self.path.split('/')[1]}.ts"
        with suppress(OSError, av.FFmpegError), av.open(str(path)) as source:
            packets = [(bytes(p), p.is_keyframe) for p in source.demux(video=0) if p.size]
            with av.open(self.wfile, "w", "mpegts", {"flush_packets": "1"}) as container:
                stream = container.add_stream_from_template(source.streams.video[0])
                start_time = self.server.start_times.setdefault(self.path, time.time())
                index = int((time.time() - start_time) * FPS)
                first_index = next(i for i in count(index) if packets[i % len(packets)][1])
                for index in count(first_index):
                    time.sleep(max(0, start_time + index / FPS - time.time()))
                    if not self.server.is_streaming:
                        return
                    data, is_keyframe = packets[index % len(packets)]
                    packet = av.Packet(data)
                    packet.stream, packet.time_base = stream, source.streams.video[0].time_base
                    packet.pts = packet.dts = index * _MPEG_TS_CLOCK_HZ // FPS
                    packet.is_keyframe = is_keyframe
                    container.mux(packet)

    def do_POST(self) -> None:
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.alerts.append((time.time(), message))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def run_command(*arguments: object) -> Generator[subprocess.Popen[bytes]]:
    """Run `nightmoves`, and kill it with SIGKILL if it is still running when the block ends."""
    command = [sys.executable, "-m", "nightmoves", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()
