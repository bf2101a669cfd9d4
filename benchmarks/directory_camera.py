"""The CPU time of a directory camera beside a stream's: directory_camera.py VIDEO

The first minute of VIDEO is darkened, and arrives once as a stream and once as ten-second segments.
Each segment is written only when `watch` has analyzed the one before, as a recorder would.
"""

import shutil
import sys
import tempfile
import threading
import time
from datetime import datetime, timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import groupby, takewhile
from pathlib import Path

from measure import print_row

import nightmoves
from nightmoves.store import Store
from nightmoves.video.frames import resize_image
from nightmoves.video.reader import VideoReader
from nightmoves.video.writer import write_video

FRAME_SIZE = (640, 360)
DURATION_SECONDS = 60
SEGMENT_SECONDS = 10
GAIN = 0.2


def write_footage(video: Path, directory: Path) -> list[Path]:
    """Write `whole.mkv`, and return its segments, which are named by their start times."""
    with VideoReader(video) as reader:
        fps = float(reader.fps)
        images = [
            (frame.time, (resize_image(frame.rgb(), FRAME_SIZE) * GAIN).astype("uint8"))
            for frame in takewhile(lambda frame: frame.time < DURATION_SECONDS, reader)
        ]
    write_video(directory / "whole.mkv", images, fps)
    paths = []
    for index, group in groupby(images, lambda item: item[0] // SEGMENT_SECONDS):
        offset = index * SEGMENT_SECONDS
        paths.append(
            directory / f"{datetime(2027, 1, 2) + timedelta(seconds=offset):%Y%m%d_%H%M%S}.mp4"
        )
        write_video(paths[-1], [(seconds - offset, image) for seconds, image in group], fps)
    return paths


def scan_as_stream(directory: Path, name: str) -> int:
    handler = partial(SimpleHTTPRequestHandler, directory=directory)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/whole.mkv"
        event_count = len(list(nightmoves.scan(url, out=directory / name)))
        server.shutdown()
    return event_count


def watch_as_directory(directory: Path, segments: list[Path]) -> int:
    (directory / "camera").mkdir()
    (directory / "watch.toml").write_text('out = "out"\n[cameras.hall]\nsource = "camera"')
    stop, events = threading.Event(), []
    thread = threading.Thread(
        target=events.extend, args=[nightmoves.watch(directory / "watch.toml", stop=stop)]
    )
    thread.start()
    with Store.open(directory / "out") as store:
        for count, segment in enumerate(segments, 1):
            shutil.copy(segment, directory / "camera")
            while (
                sum(s.seconds > SEGMENT_SECONDS - 1 for s in store.sources.list_sources()) < count
            ):
                time.sleep(0.5)
    stop.set()
    thread.join()
    return len(events)


def main(video: str) -> None:
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        segments = write_footage(Path(video), directory)
        scan_as_stream(directory, "warm-up")
        print_row("Source", "Events", "CPU seconds")
        for name, run in (
            ("stream", partial(scan_as_stream, directory, "stream")),
            ("directory", partial(watch_as_directory, directory, segments)),
        ):
            start = time.process_time()
            print_row(name, run(), time.process_time() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
