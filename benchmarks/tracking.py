"""How well people are detected and followed: tracking.py DATA [cctv|arid|floor|visits|others]...

Darkness is simulated with the sensor model and H.264. The boxes of `cctv` are model-labelled.
"""

import csv
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

import av
import numpy as np
from analysis import find_events
from measure import print_row

import nightmoves
from nightmoves.core.geometry import compute_box_iou
from nightmoves.core.labels import MOTION
from nightmoves.core.parallel import map_in_order
from nightmoves.simulation.scenes import draw_scene, render_scene
from nightmoves.video.frames import iter_array_frames
from nightmoves.video.reader import read_frames

ONE_BY_ONE = "daylight/one-by-one-person-detection.mp4"
CARS = "daylight/car-detection.mp4"


def prepare_light_variants(source: Path, scratch: Path) -> dict[str, Path]:
    dark = scratch / "dark" / source.name
    if not dark.exists():
        nightmoves.darken_files(source, dark, "sensor")
    return {"as it is": source, "darkened": dark}


def track_videos(path: Path) -> dict[str, list[nightmoves.People]]:
    videos: dict[str, list[nightmoves.People]] = {}
    for frame in nightmoves.track(path):
        videos.setdefault(Path(frame.video).name, []).append(frame)
    return videos


def measure_cctv(data: Path, scratch: Path) -> None:
    labels = json.loads((data / "cctv/people.json").read_bytes())
    print_row("CCTV", "Clear people", "Found", "Our boxes", "On a person")
    for light, directory in prepare_light_variants(data / "cctv", scratch).items():
        is_detected, is_correct = [], []
        for name, frames in track_videos(directory).items():
            frame = min(frames, key=lambda frame: abs(frame.time - labels[name]["time"]))
            size = next(read_frames(directory / name)).size
            boxes = np.array([person.box.xyxy for person in frame.people]).reshape(-1, 4)
            true_boxes = np.array(labels[name]["people"]).reshape(-1, 5)
            corners = np.hstack([true_boxes[:, :2], true_boxes[:, :2] + true_boxes[:, 2:4]]) * (
                size * 2
            )
            overlaps, clear = (
                compute_box_iou(boxes, corners),
                (true_boxes[:, 4] > 0.95) & (true_boxes[:, 3] >= 0.15),
            )
            is_detected += list(overlaps[:, clear].max(0, initial=0) >= 0.4)
            is_correct += list(overlaps.max(1, initial=0) >= 0.3)
        print_row(
            light, len(is_detected), np.mean(is_detected), len(is_correct), np.mean(is_correct)
        )


def measure_arid(data: Path, scratch: Path) -> None:
    print_row("ARID group", "Clips", "Frames", "With a person")
    groups: dict[str, list[list[bool]]] = {"all": []}
    for name, frames in track_videos(data / "arid6/train").items():
        for group in ("all", name.rpartition("_")[0]):
            groups.setdefault(group, []).append([bool(frame.people) for frame in frames])
    for group, clips in groups.items():
        print_row(group, len(clips), sum(map(len, clips)), np.mean(np.concatenate(clips)))


def measure_floor(data: Path, scratch: Path) -> None:
    """Kept: the track from before the fall is in every frame from the fall's start to the end."""
    falls = list(csv.DictReader((data / "home/falls.csv").read_text().splitlines()))
    print_row("Falls", "People", "Kept on the floor", "Lost in")
    for light, directory in prepare_light_variants(data / "home", scratch).items():
        lost = []
        for fall in falls:
            (frames,) = track_videos(directory / fall["video"]).values()
            after = [frame for frame in frames if frame.time >= float(fall["start"])]
            if not set.intersection(*({p.track for p in frame.people} for frame in after)):
                lost.append(fall["video"])
        print_row(light, len(falls), len(falls) - len(lost), " ".join(lost))


def write_segments(source: Path, directory: Path) -> Path:
    """At 200 kbit/s, in ten-second files that are named as a recorder names them."""
    directory.mkdir(parents=True, exist_ok=True)
    with av.open(str(source)) as video:
        frames = list(video.decode(video=0))
    for first in range(0, len(frames), 100):
        minutes, seconds = divmod(first // 10, 60)
        with av.open(str(directory / f"cam_20270102_23{minutes:02}{seconds:02}.mp4"), "w") as out:
            options = {"b": "200k", "maxrate": "200k", "bufsize": "400k", "preset": "faster"}
            stream = out.add_stream("libx264", 10, options | {"g": "20"})
            stream.cctx.width, stream.cctx.height = frames[0].width, frames[0].height
            for frame in frames[first : first + 100]:
                out.mux(stream.encode(av.VideoFrame.from_ndarray(frame.to_ndarray(), "yuv420p")))
            out.mux(stream.encode(None))
    return directory


def measure_visits(data: Path, scratch: Path) -> None:
    print_row("Six people in turn", "Visits", "Events")
    for light, path in prepare_light_variants(data / ONE_BY_ONE, scratch).items():
        for form, source in (("", path), (", in segments", write_segments(path, scratch / light))):
            events = list(nightmoves.scan(source))
            labels = dict(Counter(event.label for event in events))
            print_row(light + form, len({event.track for event in events}), labels)


def measure_others(data: Path, scratch: Path) -> None:
    print_row("No person", "Videos", "Motion events", "Human labels")
    for light, path in prepare_light_variants(data / CARS, scratch).items():
        labels = [event.label for event in nightmoves.scan(path)]
        print_row(f"cars, {light}", 1, labels.count(MOTION), len(labels) - labels.count(MOTION))
    model = nightmoves.Model()
    for kind in ("animals", "vehicles", "plants"):

        def scan_scene(seed: int, kind: str = kind) -> list[str]:
            counts = {"people": 0, "animals": 0, "vehicles": 0, "plants": 0, kind: 1 + seed % 2}
            shots = render_scene(
                draw_scene(2 * 10**6 + seed, seconds=5, **counts), (480, 270), colour=False
            )
            frames = iter_array_frames((shot.picture for shot in shots), 15)
            return [event.label for event in find_events(frames, model)]

        labels = [label for result in map_in_order(scan_scene, range(30)) for label in result]
        print_row(f"simulated {kind}", 30, labels.count(MOTION), len(labels) - labels.count(MOTION))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        for part in (measure_cctv, measure_arid, measure_floor, measure_visits, measure_others):
            if part.__name__.removeprefix("measure_") in sys.argv[2:] or not sys.argv[2:]:
                part(Path(sys.argv[1]), Path(temporary))
