"""The clips of `falls.py`: real falls, which FFmpeg darkens, delays, prolongs and relights."""

import csv
import json
from dataclasses import dataclass, replace
from pathlib import Path

from measure import run_command

import nightmoves
from nightmoves.video.reader import VideoReader

HELD_OUT_SUBJECTS = ("S07", "S10")
"""Of CAUCAFall's lit clips. The other subjects serve for training and tuning."""
FPS = 15
DIM = "lutyuv=y='16+(val-16)*0.2'"
NOISE = "noise=c0s=4:c0f=t"
HOME_FALL_SECONDS = 1.3
"""The table of the home videos gives only the start of a fall. It lands about this much later."""


@dataclass(frozen=True)
class Clip:
    path: Path
    landing_time: float | None = None
    """None if nobody falls."""
    is_dark: bool = False

    @property
    def duration_seconds(self) -> float:
        with VideoReader(self.path) as reader:
            return reader.get_duration_seconds()


def list_caucafall(directory: Path, part: str) -> list[Clip]:
    """`part` is "held-out", "training" or "infrared"."""
    labels = json.loads((directory / "labels.json").read_bytes())
    is_infrared = part == "infrared"
    clips = []
    for path in sorted((directory / ("infrared" if is_infrared else "lit")).glob("*.avi")):
        if is_infrared or path.stem.endswith(HELD_OUT_SUBJECTS) == (part == "held-out"):
            states = labels[path.stem] if path.stem.startswith("Fall") else []
            landing_time = next((state["time"] for state in states if state["state"] == 1), None)
            clips.append(Clip(path, landing_time, is_infrared))
    return clips


def list_home(directory: Path) -> list[Clip]:
    rows = csv.DictReader((directory / "falls.csv").read_text().splitlines())
    landing_times = {row["video"]: float(row["start"]) + HOME_FALL_SECONDS for row in rows}
    return [Clip(path, landing_times.get(path.name)) for path in sorted(directory.glob("*.mp4"))]


def darken_clip(clip: Clip, work_directory: Path) -> Clip:
    """By the sensor model."""
    directory = work_directory / "dark" / clip.path.parent.name
    if not directory.exists():
        nightmoves.darken_files(clip.path.parent, directory, "sensor")
    return replace(clip, path=next(directory.glob(f"{clip.path.stem}.*")), is_dark=True)


def filter_clip(
    clip: Clip,
    directory: Path,
    *,
    start_frame: int = 0,
    hold_seconds: int = 0,
    lighting: str = "null",
) -> Clip:
    """Dim the clip, unless it is dark, and add noise. Its last frame lasts for `hold_seconds`."""
    path = directory / f"{clip.path.stem}.mp4"
    if not path.exists():
        directory.mkdir(parents=True, exist_ok=True)
        filters = (
            f"fps={FPS},scale=-2:360,format=yuv420p,trim=start_frame={start_frame}",
            f"setpts=PTS-STARTPTS,fps={FPS},tpad=stop_mode=clone:stop_duration={hold_seconds}",
            "null" if clip.is_dark else DIM,
            lighting,
            NOISE,
        )
        arguments = ("-i", clip.path, "-an", "-vf", ",".join(filters), "-preset", "veryfast")
        temporary_path = path.with_suffix(".partial.mp4")
        run_command("ffmpeg", "-v", "error", "-y", *arguments, "-crf", 20, temporary_path)
        temporary_path.rename(path)
    landing_time = clip.landing_time and clip.landing_time - start_frame / FPS
    return Clip(path, landing_time, is_dark=True)


def build_light_switch(clip: Clip) -> str:
    """Return filters that switch the light 5 s after the clip's end, and back 15 s later.

    A dark clip gets dimmer. A dimmed one gets an infrared look: bright, grey and vignetted.
    """
    start = clip.duration_seconds + 5
    enable = f"enable='between(t,{start},{start + 15})'"
    if clip.is_dark:
        return f"{DIM}:{enable}"
    return f"lutyuv=y='16+30*sqrt(max(val-16,0))':u=128:v=128:{enable},vignette=PI/3:{enable}"
