"""`scan` and `predict` on 1080p nights, compared with decoding alone: scan_speed.py [DVR_SCAN]

DVR_SCAN is the path of that program, to time it too. The nights are simulated, at 25 frames a
second and 4 Mbit/s, with a clock overlay. They are cached in build/nights.
"""

import sys
from collections.abc import Callable
from pathlib import Path

from measure import NIGHTMOVES_EXECUTABLE, decode_video, measure_best_times, print_row, run_command
from nights import (
    Passage,
    concatenate_videos,
    list_encoders,
    render_passages,
    render_three_people,
    write_night_video,
)

import nightmoves
from nightmoves.core.parallel import get_core_count

CACHE_DIRECTORY = Path("build/nights")
FRAME_SIZE = (1920, 1080)
BITRATE_KILOBITS = 4000
ENCODER_NAMES = ("H.264, constant", "H.264, constant, B-frames")
EMPTY_SECONDS = 60
EMPTY_REPEAT_COUNT = 10
VISIT_SECONDS = 8
BUSY_SECONDS = 20
BUSY_REPEAT_COUNT = 3


def write_quiet_night(encoder_index: int) -> Path:
    """One empty minute, repeated, with a single passage of one person."""
    encoder = list_encoders(BITRATE_KILOBITS)[ENCODER_NAMES[encoder_index]]
    empty_path, visit_path = (
        write_night_video(
            CACHE_DIRECTORY / f"quiet-{encoder_index}-{seconds}.mp4",
            render_passages(seconds, passages),
            FRAME_SIZE,
            encoder,
            clock=True,
        )
        for seconds, passages in ((EMPTY_SECONDS, []), (VISIT_SECONDS, [Passage(2, 4, 5, 7)]))
    )
    paths = [empty_path, visit_path, *[empty_path] * (EMPTY_REPEAT_COUNT - 1)]
    return concatenate_videos(CACHE_DIRECTORY / f"quiet-{encoder_index}.mp4", paths)


def write_busy_night() -> Path:
    encoder = list_encoders(BITRATE_KILOBITS)[ENCODER_NAMES[0]]
    images = render_three_people(BUSY_SECONDS)
    path = write_night_video(CACHE_DIRECTORY / "busy.mp4", images, FRAME_SIZE, encoder, clock=True)
    return concatenate_videos(CACHE_DIRECTORY / "busy-minute.mp4", [path] * BUSY_REPEAT_COUNT)


def compare_with_decoding(
    title: str, path: Path, video_seconds: float, jobs: dict[str, Callable[[], object]]
) -> None:
    baseline = {"Decoding alone": lambda: decode_video(path, get_core_count())}
    times = measure_best_times(baseline | jobs, rounds=2)
    print_row(title, "Seconds", "Times real time", "Rate over decoding")
    for name, seconds in times.items():
        print_row(name, seconds, video_seconds / seconds, times["Decoding alone"] / seconds)


def measure_quiet_night(encoder_index: int, dvr_scan_path: str) -> None:
    path = write_quiet_night(encoder_index)
    events_by_mode = {}
    command = (NIGHTMOVES_EXECUTABLE, "scan", path)
    jobs = {
        "scan": lambda: events_by_mode.update(default=list(nightmoves.scan(path))),
        "nightmoves scan": lambda: run_command(*command),
        "--decode keyframes": lambda: run_command(*command, "--decode", "keyframes"),
        "decode all": lambda: events_by_mode.update(all=list(nightmoves.scan(path, decode="all"))),
    }
    if dvr_scan_path:
        dvr_scan_command = (dvr_scan_path, "-i", path, "-so", "-q", "-df", 6, "-fs", 1)
        jobs["DVR-Scan"] = lambda: run_command(*dvr_scan_command)
    video_seconds = EMPTY_REPEAT_COUNT * EMPTY_SECONDS + VISIT_SECONDS
    compare_with_decoding(ENCODER_NAMES[encoder_index], path, video_seconds, jobs)
    for mode, events in events_by_mode.items():
        print_row("Events", mode, [(event.label, event.start) for event in events])


def measure_busy_night() -> None:
    path = write_busy_night()
    jobs = {
        "scan": lambda: list(nightmoves.scan(path)),
        "nightmoves scan": lambda: run_command(NIGHTMOVES_EXECUTABLE, "scan", path),
        "predict": lambda: nightmoves.predict(path),
    }
    compare_with_decoding("Three people", path, BUSY_REPEAT_COUNT * BUSY_SECONDS, jobs)


def main(dvr_scan_path: str = "") -> None:
    CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for encoder_index in range(len(ENCODER_NAMES)):
        measure_quiet_night(encoder_index, dvr_scan_path)
    measure_busy_night()


if __name__ == "__main__":
    main(*sys.argv[1:])
