"""Whether `watch` sends each alert exactly once, also across stream breaks and `kill -9`.

    python benchmarks/watch_alerts.py HOME_CLIPS

HOME_CLIPS is a directory of GMDCSA24's videos, named like `s1-fall-15.mp4`. Each is darkened,
and its first and last frames are held under fresh noise. Two further scenes are simulated. The
networks are the bundled ones, and the cameras run in real time on the loopback address.
"""

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import batched, chain, cycle, islice
from pathlib import Path

import numpy as np
from loopback_cameras import (
    FPS,
    FRAME_SIZE,
    CameraServer,
    darken_images,
    hold_image,
    read_images,
    run_command,
    write_camera_video,
)
from measure import print_row

from nightmoves import Model
from nightmoves.events.analyzer import Analyzer
from nightmoves.simulation.scenes import (
    Block,
    GetUp,
    Perform,
    Person,
    Scene,
    Stay,
    Viewpoint,
    WalkTo,
    lie_down,
    render_scene,
)
from nightmoves.video.frames import iter_array_frames

LEAD_SECONDS = 3
STILL_SECONDS = 12
STATE_SECONDS = 25
RUN_SECONDS = 75
VIDEO_SECONDS = RUN_SECONDS + 10
INTERRUPTION_SECONDS = (22, 55)
"""One while each state is counting, and one after its alert."""
BREAK_SECONDS = 8
RULES = {
    "fall": 'labels = "Fall"\nexclude_zones = "bed"',
    "lying": f'lying_for = {STATE_SECONDS}\nexclude_zones = "bed"',
    "absent": f'absent_for = {STATE_SECONDS}\nzones = "bed"',
    "present": f'present_for = {STATE_SECONDS}\nzones = "door"',
}
NOWHERE = (0, 0, 0.01, 0.01)

type Rectangle = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the frame."""


@dataclass(frozen=True)
class Scenario:
    create_images: Callable[[Path], Iterable[np.ndarray]]
    expected_kinds: Sequence[str]
    bed: Rectangle = NOWHERE
    door: Rectangle = NOWHERE


def play_clip(name: str, directory: Path, *, frames: slice = slice(None)) -> Iterable[np.ndarray]:
    images = read_images(directory / f"{name}.mp4")[frames]
    lead, tail = hold_image(images[0], LEAD_SECONDS), hold_image(images[-1], VIDEO_SECONDS)
    return darken_images([*lead, *images, *tail])


def loop_clip(name: str, directory: Path) -> Iterable[np.ndarray]:
    images = read_images(directory / f"{name}.mp4")
    return darken_images(cycle([*images, *reversed(images)]))


def simulate_bedroom(_: Path, *, is_leaving: bool) -> Iterable[np.ndarray]:
    """Someone walks to a mattress on the floor, and lies down on it."""
    script = [WalkTo((0.6, 0)), Perform(partial(lie_down, direction="backwards"), 3), Stay(4)]
    script += [GetUp(), WalkTo((-5.5, 0))] if is_leaving else [Stay(8)]
    scenery = [
        Block((20, 20, 1), (0, 0, -0.5), (0.42, 0.33, 0.24)),
        Block((20, 0.4, 6), (0, 2.8, 3), (0.6, 0.6, 0.55)),
        Block((3, 1.4, 0.04), (0.3, 0, 0), (0.7, 0.7, 0.8)),
    ]
    camera = Viewpoint((0.3, -4.2, 2.3), (0, 0, 0.7), 1.2)
    scene = Scene([Person((-4.2, 0), script, start=1)], 22, scenery, camera)
    images = [frame.picture for frame in render_scene(scene, FRAME_SIZE, FPS)]
    return chain(images, cycle(images[-2 * FPS :]))


SIMULATED_BED = (0.3, 0.5, 0.85, 0.9)
REAL_BED = (0.25, 0.3, 0.75, 0.62)
LAST_FRAME = slice(-1, None)
SCENARIOS = {
    "fall": Scenario(partial(play_clip, "s1-fall-15"), ["fall", "lying"]),
    "to-bed": Scenario(partial(play_clip, "s2-fall-14"), [], REAL_BED),
    "already-lying": Scenario(partial(play_clip, "s1-fall-15", frames=LAST_FRAME), ["lying"]),
    "fall-by-bed": Scenario(partial(play_clip, "s2-fall-13"), ["fall", "lying"], REAL_BED),
    "simulated-to-bed": Scenario(partial(simulate_bedroom, is_leaving=False), [], SIMULATED_BED),
    "from-bed": Scenario(
        partial(play_clip, "s2-fall-14", frames=slice(None, None, -1)), ["absent"], REAL_BED
    ),
    "loitering": Scenario(partial(loop_clip, "s1-adl-10"), ["present"], door=(0.35, 0.5, 0.85, 1)),
    "simulated-from-bed": Scenario(
        partial(simulate_bedroom, is_leaving=True), ["absent"], SIMULATED_BED
    ),
    # One of the clips whose still person `--still-people` finds.
    "already-lying-2": Scenario(partial(play_clip, "s1-fall-14", frames=LAST_FRAME), ["lying"]),
}


def format_polygon(rectangle: Rectangle) -> str:
    left, top, right, bottom = rectangle
    return str([[left, top], [right, top], [right, bottom], [left, bottom]])


def run_watch(names: Sequence[str], condition: str, video_directory: Path) -> dict[str, list[str]]:
    """Return the kinds of each camera's alerts."""
    with (
        tempfile.TemporaryDirectory() as directory,
        CameraServer(video_directory) as server,
        ExitStack() as process,
    ):
        config = ['out = "out"']
        for name in names:
            config += [f"[cameras.{name}]", f'source = "http://{server.host}/{name}"']
            config += [f"zones.bed = {format_polygon(SCENARIOS[name].bed)}"]
            config += [f"zones.door = {format_polygon(SCENARIOS[name].door)}"]
        config += [
            f'[[alerts]]\nnotify = "json://{server.host}/"\n{keys}' for keys in RULES.values()
        ]
        (config_path := Path(directory, "watch.toml")).write_text("\n".join(config))
        process.enter_context(run_command("watch", config_path))
        while not server.start_times:
            time.sleep(0.1)
        start_time = min(server.start_times.values())
        for seconds in INTERRUPTION_SECONDS:
            time.sleep(max(0, start_time + seconds - time.time()))
            if condition == "kill":
                process.close()
                process.enter_context(run_command("watch", config_path))
            elif condition == "break":
                server.is_streaming = False
                time.sleep(BREAK_SECONDS)
                server.is_streaming = True
        time.sleep(max(0, start_time + RUN_SECONDS - time.time()))
        return {n: [m["kind"] for _, m in server.alerts if m["camera"] == n] for n in names}


def print_still_people(directory: Path) -> None:
    """Show the analyzer only the last frame of each fall, so that the person never moves."""
    model = Model()
    print_row("Clip", "Found lying")
    for path in sorted(directory.glob("*-fall-*.mp4")):
        images = darken_images(hold_image(read_images(path)[-1], STILL_SECONDS))
        with Analyzer(model) as analyzer:
            postures = set()
            for frame in iter_array_frames(images, FPS):
                analyzer.push(frame)
                postures |= {visitor.posture for visitor in analyzer.get_visitors()}
        print_row(path.stem, "yes" if "lying" in postures else "no")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path)
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=[*SCENARIOS])
    parser.add_argument("--conditions", nargs="+", default=["steady", "break", "kill"])
    parser.add_argument("--cameras", type=int, default=3, help="how many run at once")
    parser.add_argument("--video-cache", type=Path, help="a directory that caches the videos")
    parser.add_argument("--still-people", action="store_true", help="only look for those who lie")
    arguments = parser.parse_args()
    if arguments.still_people:
        print_still_people(arguments.clips)
        return
    with tempfile.TemporaryDirectory() as temporary_directory:
        video_directory = arguments.video_cache or Path(temporary_directory)
        video_directory.mkdir(parents=True, exist_ok=True)
        for name in arguments.scenarios:
            if not (path := video_directory / f"{name}.ts").exists():
                images = SCENARIOS[name].create_images(arguments.clips)
                write_camera_video(path, islice(images, VIDEO_SECONDS * FPS))
        print_row("Scenario", "Condition", "Expected", "Alerts", "Correct")
        for condition in arguments.conditions:
            for names in batched(arguments.scenarios, arguments.cameras, strict=False):
                for name, kinds in run_watch(names, condition, video_directory).items():
                    expected_kinds = SCENARIOS[name].expected_kinds
                    is_correct = Counter(kinds) == Counter(expected_kinds)
                    texts = (", ".join(items) or "none" for items in (expected_kinds, kinds))
                    print_row(name, condition, *texts, "yes" if is_correct else "no")


if __name__ == "__main__":
    main()
