"""Falls, time down and posture through `scan` and `track`: falls.py DATA WORK [PART]...

DATA holds `caucafall`, `animals`, `home` and `cctv`. WORK keeps the altered clips for the next run.
The parts are falls, offsets, down, long, lying and animals. It needs the `ffmpeg` command.
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from fall_clips import (
    FPS,
    Clip,
    build_light_switch,
    darken_clip,
    filter_clip,
    list_caucafall,
    list_home,
)
from measure import print_row

import nightmoves
from nightmoves.core.labels import FALL, MOTION
from nightmoves.events.event import Event

OFFSET_COUNT = 12
HELD_OUT_ANIMAL_STRIDE = 3
"""The first of every three animal clips is held out. The others may serve for training."""
MAX_LANDING_ERROR_SECONDS = 1.5
"""A Fall event is true if it comes this close to the landing."""
MAX_DOWN_ERROR_SECONDS = 3.0
LYING_SECONDS = 10
MIN_LYING_FRACTION = 0.8
"""A person counts as `lying` if they are in this fraction of the frames."""


def scan_events(path: Path) -> list[Event]:
    return [event for event in nightmoves.scan(path) if isinstance(event, Event)]


def scan_falls(clip: Clip) -> tuple[Event | None, int]:
    """Return the event of the clip's fall, and the number of other Fall events."""
    falls = [event for event in scan_events(clip.path) if event.label == FALL]
    time, margin = clip.landing_time, MAX_LANDING_ERROR_SECONDS
    matches = (f for f in falls if time is not None and f.start - margin <= time <= f.end + margin)
    match = next(matches, None)
    return match, len(falls) - bool(match)


def list_postures(clip: Clip) -> list[list[str]]:
    """Return the postures of the people in each frame."""
    frames = (f for f in nightmoves.track(clip.path) if isinstance(f, nightmoves.People))
    return [[person.posture for person in frame.people] for frame in frames]


def print_pass_count(name: str, clips: Sequence[Clip], is_passed: Callable[[Clip], bool]) -> None:
    failures = [clip.path.stem for clip in clips if not is_passed(clip)]
    print_row(name, len(clips), len(clips) - len(failures), " ".join(failures))


def print_fall_counts(name: str, clips: Sequence[Clip]) -> None:
    results = {clip: scan_falls(clip) for clip in clips}
    falls = [clip for clip in clips if clip.landing_time is not None]
    misses = [clip.path.stem for clip in falls if not results[clip][0]]
    errors = [clip.path.stem for clip in clips for _ in range(results[clip][1])]
    counts = len(clips), len(falls), len(falls) - len(misses), len(errors)
    print_row(name, *counts, " ".join(misses), " ".join(errors))


def list_held_out(data: Path) -> dict[str, list[Clip]]:
    return {
        "CAUCAFall": list_caucafall(data / "caucafall", "held-out"),
        "infrared": list_caucafall(data / "caucafall", "infrared"),
        "home": list_home(data / "home"),
    }


def list_held_out_falls(data: Path) -> dict[str, list[Clip]]:
    return {
        name: [clip for clip in clips if clip.landing_time is not None]
        for name, clips in list_held_out(data).items()
    }


def list_dark_clips(data: Path, work: Path) -> dict[str, list[Clip]]:
    held_out, cctv = list_held_out(data), list(map(Clip, sorted(data.glob("cctv/*.mp4"))))
    return {
        "CAUCAFall, darkened": [darken_clip(clip, work) for clip in held_out["CAUCAFall"]],
        "infrared": held_out["infrared"],
        "home, noisy": [filter_clip(clip, work / "offset0") for clip in held_out["home"]],
        "CCTV": cctv,
        "CCTV, darkened": [darken_clip(clip, work) for clip in cctv],
    }


def measure_falls(data: Path, work: Path) -> None:
    print_row("Footage", "Clips", "Falls", "Found", "False falls", "Missed in", "False in")
    for name, clips in list_dark_clips(data, work).items():
        print_fall_counts(name, clips)
    training_clips = list_caucafall(data / "caucafall", "training")
    print_fall_counts("training subjects, darkened", [darken_clip(c, work) for c in training_clips])


def measure_offsets(data: Path, work: Path) -> None:
    print_row("Home, noisy", "Clips", "Falls", "Found", "False falls", "Missed in", "False in")
    for offset in range(OFFSET_COUNT):
        clips = [
            filter_clip(clip, work / f"offset{offset}", start_frame=offset)
            for clip in list_held_out_falls(data)["home"]
        ]
        print_fall_counts(f"from frame {offset}", clips)


def is_down_correct(clip: Clip) -> bool:
    fall, _ = scan_falls(clip)
    expected = clip.duration_seconds - (clip.landing_time or 0)
    return fall is not None and abs((fall.down or 0) - expected) <= MAX_DOWN_ERROR_SECONDS


def measure_down(
    data: Path,
    work: Path,
    hold_seconds: int = 30,
    lightings: Sequence[str] = ("steady", "switch"),
    clip_stride: int = 1,
) -> None:
    print_row(f"Held for {hold_seconds} s", "Falls", "Right `down`", "Wrong in")
    for lighting in lightings:
        directory = work / f"{lighting}{hold_seconds}"
        for name, clips in list_held_out_falls(data).items():
            held_clips = [
                filter_clip(
                    clip,
                    directory,
                    hold_seconds=hold_seconds,
                    lighting=build_light_switch(clip) if lighting == "switch" else "null",
                )
                for clip in clips[::clip_stride]
            ]
            print_pass_count(f"{name}, {lighting}", held_clips, is_down_correct)


def cut_lying_clip(clip: Clip, work: Path) -> Clip:
    """Keep only the last half second, and prolong it."""
    start_frame = round((clip.duration_seconds - 0.5) * FPS)
    return filter_clip(clip, work / "lying", start_frame=start_frame, hold_seconds=LYING_SECONDS)


def is_lying(clip: Clip) -> bool:
    frames = list_postures(clip)
    return sum("lying" in postures for postures in frames) >= MIN_LYING_FRACTION * len(frames)


def measure_lying(data: Path, work: Path) -> None:
    print_row("On the floor from the start", "People", "Right", "Wrong in")
    for name, clips in list_held_out_falls(data).items():
        lying_clips = [cut_lying_clip(clip, work) for clip in clips]
        print_pass_count(f"{name}: `lying`", lying_clips, is_lying)
        print_pass_count(f"{name}: an event", lying_clips, lambda c: bool(scan_events(c.path)))
    print_row("Nobody falls", "Clips", "Postures", "`lying`")
    for name, clips in list_dark_clips(data, work).items():
        others = [clip for clip in clips if clip.landing_time is None]
        postures = [p for clip in others for frame in list_postures(clip) for p in frame]
        print_row(name, len(others), len(postures), postures.count("lying"))


def has_only_motion(clip: Clip) -> bool:
    return all(event.label == MOTION for event in scan_events(clip.path))


def measure_animals(data: Path, work: Path) -> None:
    print_row("Animals", "Clips", "Without a human label", "With one")
    clips = list(map(Clip, sorted(data.glob("animals/*.mp4"))))
    held_out = clips[::HELD_OUT_ANIMAL_STRIDE]
    print_pass_count("held out", held_out, has_only_motion)
    print_pass_count("others", [clip for clip in clips if clip not in held_out], has_only_motion)


PARTS: dict[str, Callable[[Path, Path], None]] = {
    "falls": measure_falls,
    "offsets": measure_offsets,
    "down": measure_down,
    "long": partial(measure_down, hold_seconds=300, lightings=("switch",), clip_stride=3),
    "lying": measure_lying,
    "animals": measure_animals,
}

if __name__ == "__main__":
    for part in sys.argv[3:] or PARTS:
        PARTS[part](Path(sys.argv[1]), Path(sys.argv[2]))
