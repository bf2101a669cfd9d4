"""`watch` under load: dropped frames, memory, CPU and alert latency. Linux only.

    python benchmarks/watch_load.py --minutes 30

Simulated cameras of 640×360 at 15 fps are served as H.264 on the loopback address. In each busy
one, a person is always in the frame. The servers share the machine with `watch`.
"""

import argparse
import math
import os
import re
import signal
import statistics
import tempfile
import time
from pathlib import Path

from loopback_cameras import FPS, FRAME_SIZE, CameraServer, run_command, write_camera_video
from measure import print_row

from nightmoves.simulation import ACTIONS
from nightmoves.simulation.scenes import Perform, Person, Scene, Stay, WalkTo, render_scene
from nightmoves.store import Store

SAMPLE_COUNT = 10
PERFORM_BY_LABEL = {action.label: action.perform for action in ACTIONS}
SCRIPT = [
    WalkTo((1, -1)),
    Stay(1.5),
    Perform(PERFORM_BY_LABEL["Jump"], 2.4),
    Stay(1.5),
    Perform(PERFORM_BY_LABEL["Wave"], 2.6),
    Stay(1.5),
    WalkTo((-3, -1)),
]
SCENES = {"busy": Scene([Person((-3, -1), SCRIPT, 0, detailed=False)], 18), "quiet": Scene([], 4)}
LABELS = [action.label for action in ACTIONS if action.label != "Idle"]


def read_process_usage(pid: int) -> tuple[float, float]:
    """Return the resident megabytes and the cumulative CPU seconds of process `pid`."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6, seconds


def compute_alert_latencies(
    store: Store, server: CameraServer, paths: dict[str, str]
) -> list[float]:
    """Seconds from sending an event's last frame to receiving its alert."""
    return [
        timestamp - server.start_times[paths[message["camera"]]] - stored.event.end
        for timestamp, message in server.alerts
        if (stored := store.events.find_event(message["event_id"]))
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--cameras", type=int, default=8)
    parser.add_argument("--busy", type=int, default=2)
    parser.add_argument(
        "--video-cache", type=Path, help="a directory that caches the rendered videos"
    )
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        CameraServer(arguments.video_cache or Path(temporary_directory)) as server,
    ):
        directory, host = Path(temporary_directory), server.host
        server.video_directory.mkdir(parents=True, exist_ok=True)
        for name, scene in SCENES.items():
            if not (path := server.video_directory / f"{name}.ts").exists():
                write_camera_video(path, (f.picture for f in render_scene(scene, FRAME_SIZE, FPS)))
        paths = {
            f"c{index}": f"/{'busy' if index < arguments.busy else 'quiet'}/{index}"
            for index in range(arguments.cameras)
        }
        config = ['out = "out"', "[[alerts]]", f"labels = {LABELS}", "cooldown = 0"]
        config += [f'notify = "json://{host}/"']
        config += [
            f'[cameras.{name}]\nsource = "http://{host}{path}"' for name, path in paths.items()
        ]
        (directory / "watch.toml").write_text("\n".join(config))
        with run_command("watch", directory / "watch.toml") as watch:
            try:
                print_row("Minute", "Megabytes", "Cores")
                interval = arguments.minutes * 60 / SAMPLE_COUNT
                previous_cpu_seconds = 0.0
                for sample_index in range(1, SAMPLE_COUNT + 1):
                    time.sleep(interval)
                    megabytes, seconds = read_process_usage(watch.pid)
                    print_row(
                        sample_index * interval / 60,
                        megabytes,
                        (seconds - previous_cpu_seconds) / interval,
                    )
                    previous_cpu_seconds = seconds
                status = Path(f"/proc/{watch.pid}/status").read_text()
                print_row(
                    "Peak megabytes", int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6
                )
            finally:
                watch.send_signal(signal.SIGTERM)
                watch.wait()
        with Store.open(directory / "out") as store:
            outages, events = store.outages.list_outages(), store.events.list_events()
            dropped = [
                int(outage.cause.split()[0]) for outage in outages if outage.kind == "dropped"
            ]
            print_row("Dropped frames", sum(dropped))
            print_row("Other outages", len(outages) - len(dropped))
            print_row("Events", len(events))
            print_row(
                "Events on quiet cameras",
                sum("quiet" in paths[stored.event.camera] for stored in events),
            )
            print_row(
                "Events without an excerpt", sum(not stored.media.excerpt for stored in events)
            )
            latencies = compute_alert_latencies(store, server, paths) or [math.nan]
            print_row("Alerts", len(server.alerts))
            print_row(
                "Seconds from an event's end to its alert, median", statistics.median(latencies)
            )
            print_row("Seconds from an event's end to its alert, maximum", max(latencies))


if __name__ == "__main__":
    main()
