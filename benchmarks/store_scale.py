"""What a large store costs: `python benchmarks/store_scale.py [EVENTS...]`. Linux only.

The events are made up, and spread over four weeks and eight cameras. With `--idle-minutes`, a
`watch` then follows empty rooms on each store, and its writes to the disk are counted.
"""

import argparse
import json
import re
import resource
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import httpx
from loopback_cameras import FPS, FRAME_SIZE, CameraServer, run_command, write_camera_video
from measure import print_row

from nightmoves import Event
from nightmoves.core.geometry import Box
from nightmoves.reviewing.server import PageServer, ServerConfig
from nightmoves.reviewing.views import publish_views
from nightmoves.simulation.scenes import Scene, render_scene
from nightmoves.store import Store
from nightmoves.store.events import Media
from nightmoves.store.status import StatusReader

DURATION_SECONDS = 28 * 86400
CAMERA_COUNT = 8
REPEAT_COUNT = 15
SETTLING_SECONDS = 90
SEGMENT_SECONDS = 10
NULL_PACKET_HEADER = b"\x47\x1f\xff\x10"
MEDIA = Media(path=[(step / 3, 200, 100, 60, 99) for step in range(12)])
COPY_SQL = """WITH RECURSIVE numbers(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers LIMIT ?1)
    INSERT INTO events (id, source_id, visit_id, timestamp, detection, media, changed_revision)
    SELECT printf('v%011x', n), json_extract(?2, printf('$[%d]', n % json_array_length(?2))), n,
        timestamp + n * ?3, json_set(detection, '$.start', n * ?3, '$.end', n * ?3 + 4), media, 1
    FROM numbers, (SELECT * FROM events LIMIT 1)"""


def create_event(start: float) -> Event:
    clock = datetime.now(UTC).isoformat(timespec="seconds")
    return Event(None, start, start + 4, "Walk", 0.9, True, 1, Box(9, 9, 60, 99), clock)


def fill_store(store: Store, event_count: int) -> str:
    """Return the ID of one source."""
    start = datetime.now(UTC) - timedelta(seconds=DURATION_SECONDS)
    source_ids = [
        store.sources.add_stream("rtsp://cam", f"c{i}", start).id for i in range(CAMERA_COUNT)
    ]
    for source_id in source_ids:
        store.sources.update_progress(source_id, DURATION_SECONDS, FRAME_SIZE)
    store.events.upsert_event(source_ids[0], create_event(0), MEDIA)
    interval = DURATION_SECONDS / event_count
    store.database.execute_sql(COPY_SQL, event_count - 1, json.dumps(source_ids), interval)
    store.database.set_setting("config_zones", {})
    return source_ids[0]


def measure_milliseconds(task: Callable[[], object]) -> float:
    """The median CPU time of this process, which includes the server."""
    durations = []
    for _ in range(REPEAT_COUNT):
        start_seconds = time.process_time()
        task()
        durations.append(time.process_time() - start_seconds)
    return 1000 * statistics.median(durations)


def measure_requests(store: Store, source_id: str) -> list[float]:
    starts = count(DURATION_SECONDS)
    with (
        PageServer(store, ServerConfig(port=0)) as server,
        server.serve(StatusReader(store)),
        httpx.Client(trust_env=False, follow_redirects=True, timeout=600) as client,
    ):
        url = client.get(server.url).url
        response = client.get(f"{url}api/page")
        window_start = response.json()["window"]["start"] or 0

        def add_event() -> None:
            """As `watch` stores it, and as an open page then fetches it."""
            query = {"after": store.database.revision, "start": window_start}
            event = replace(create_event(start := next(starts)), id=f"vf{start:010}")
            store.events.upsert_event(source_id, event, MEDIA)
            client.get(f"{url}api/page", params=query).raise_for_status()

        def store_verdict() -> None:
            client.patch(f"{url}api/events/v00000000007", json={"label": "Run"}).raise_for_status()

        first_load = measure_milliseconds(lambda: client.get(f"{url}api/page").raise_for_status())
        megabytes = len(response.content) / 1e6
        return [first_load, megabytes, *map(measure_milliseconds, (add_event, store_verdict))]


def measure_idle_writes(directory: Path, minutes: float, camera_count: int) -> float:
    """Return the megabytes that `watch` writes in an hour, for streams and one directory."""

    def record_segments(seconds: float) -> None:
        for _ in range(round(seconds / SEGMENT_SECONDS)):
            time.sleep(max(0, (start := next(segment_starts)) + SEGMENT_SECONDS - time.time()))
            name = f"{datetime.fromtimestamp(start):%Y-%m-%d_%H-%M-%S}.ts"
            # A first packet of padding gives each file its own content.
            padding = NULL_PACKET_HEADER + name.encode().ljust(184)
            (directory / "recordings" / name).write_bytes(padding + segment_bytes)

    def read_written_bytes() -> int:
        return int(re.search(r"\nwrite_bytes: (\d+)", Path(f"/proc/{watch.pid}/io").read_text())[1])

    scene_frames = render_scene(Scene([], SEGMENT_SECONDS), FRAME_SIZE, FPS)
    write_camera_video(directory / "quiet.ts", (frame.picture for frame in scene_frames))
    segment_bytes = (directory / "quiet.ts").read_bytes()
    (directory / "recordings").mkdir()
    with CameraServer(directory) as server:
        config = ['out = "out"', "[server]\nport = 0", '[cameras.files]\nsource = "recordings"']
        config += [
            f'[cameras.c{i}]\nsource = "http://{server.host}/quiet/{i}"'
            for i in range(camera_count)
        ]
        (directory / "watch.toml").write_text("\n".join(config))
        with run_command("watch", directory / "watch.toml") as watch:
            while not server.start_times:
                time.sleep(0.1)
            segment_starts = count(int(time.time()), SEGMENT_SECONDS)
            record_segments(SETTLING_SECONDS)
            start_bytes = read_written_bytes()
            record_segments(60 * minutes)
            return (read_written_bytes() - start_bytes) / 1e6 * 60 / minutes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("event_counts", type=int, nargs="*", default=[1000, 1_000_000])
    parser.add_argument("--idle-minutes", type=float, default=0)
    parser.add_argument("--cameras", type=int, default=2)
    arguments = parser.parse_args()
    print_row(
        "Events", "First load, ms", "MB", "New event, ms", "Verdict, ms", "Views, s", "Peak MB"
    )
    for event_count in arguments.event_counts:
        with tempfile.TemporaryDirectory() as directory:
            with Store.open_or_create(Path(directory, "out")) as store:
                results = measure_requests(store, fill_store(store, event_count))
                start_seconds = time.process_time()
                publish_views(store)
            peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
            print_row(event_count, *results, time.process_time() - start_seconds, peak_megabytes)
            if arguments.idle_minutes:
                rate = measure_idle_writes(
                    Path(directory), arguments.idle_minutes, arguments.cameras
                )
                print_row("Idle writes, MB an hour", rate)


if __name__ == "__main__":
    main()
