"""`demo`: simulate a night on two cameras and scan it, offline."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

from nightmoves.core.jobs import ResumableJob
from nightmoves.core.parallel import ProgressCallback, ignore_progress, report_progress
from nightmoves.core.storage import StrPath
from nightmoves.events.event import Event
from nightmoves.reviewing.views import PAGE_FILE
from nightmoves.scanning.scan import scan
from nightmoves.simulation import ACTIONS
from nightmoves.simulation.scenes import (
    Block,
    Furniture,
    Perform,
    Person,
    Scene,
    Stay,
    Viewpoint,
    WalkTo,
    fall,
    render_scene,
)
from nightmoves.video.writer import write_video

_FRAME_SIZE = (768, 432)
_FPS = 15
_CRF = 14
_ACTIONS = {action.label: action for action in ACTIONS}
_YARD_ACTIONS = (  # label, start, seconds, position, facing
    ("Walk", 0.8, 3.0, (-4.5, 1.5), 0.0),
    ("Jump", 2.0, 2.4, (4.2, 0.5), math.pi),
    ("Sit", 6.0, 2.4, (-0.9, -1.6), -0.5),
    ("Wave", 10.0, 2.6, (1.2, -2.0), -1.6),
    ("Run", 14.0, 2.6, (5.5, 3.2), math.pi),
)
_YARD = Scene(
    [
        Person(position, [Perform(_ACTIONS[label].perform, seconds)], start, facing, detailed=False)
        for label, start, seconds, position, facing in _YARD_ACTIONS
    ],
    18,
)
_KITCHEN_FALL = ("Fall", 4.4, 6.4)
_KITCHEN = Scene(
    [
        Person(
            (-3.2, 0.6),
            [WalkTo((-0.4, 0)), Perform(partial(fall, direction="forwards"), 2), Stay(6)],
            start=1.5,
        )
    ],
    12,
    scenery=[
        Block((20, 20, 1), (0, 0, -0.5), (0.42, 0.33, 0.24)),
        Block((20, 0.4, 6), (0, 2.8, 3), (0.6, 0.6, 0.55)),
        Block((1.3, 0.1, 0.9), (-0.6, 2.6, 1.6), (0.9, 1.1, 1.6)),
        Furniture("cupboard", (-2.4, 2.2)),
        Furniture("table", (1.9, 1.6)),
        Furniture("chair", (3, 1.5), math.pi),
    ],
    camera=Viewpoint((0.3, -4.2, 2.3), (0, 0, 0.7), 1.2),
)
_CAMERAS = {"yard_2027-01-02_23-15-00": _YARD, "kitchen_2027-01-02_23-15-06": _KITCHEN}


@dataclass(frozen=True)
class DemoResult:
    acted: list[tuple[str, float, float]]
    """The label, start and end of what was simulated, in seconds into its camera's file."""
    events: list[Event]
    report: Path


def demo(
    out: StrPath | None = None,
    *,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> DemoResult:
    """Simulate five people in a yard and a fall in a kitchen, scan both, and write the report."""
    if out is None:
        names = (Path("nightmoves-demo" + (f"-{n}" if n > 1 else "")) for n in count(1))
        out = next(name for name in names if not name.exists())
    directory = ResumableJob(out, {"command": "demo"}, overwrite=overwrite).directory
    videos = [directory / "footage" / f"{name}.mp4" for name in _CAMERAS]
    for video, scene in zip(videos, _CAMERAS.values(), strict=True):
        frames = render_scene(scene, _FRAME_SIZE, _FPS)
        frames = report_progress(frames, "Simulating", round(scene.seconds * _FPS), progress)
        write_video(video, ((frame.time, frame.picture) for frame in frames), _FPS, crf=_CRF)
    results = scan(videos, out=directory / "report", overwrite=overwrite, progress=progress)
    events = [event for event in results if isinstance(event, Event)]
    return DemoResult(
        [
            *((label, start, start + seconds) for label, start, seconds, *_ in _YARD_ACTIONS),
            _KITCHEN_FALL,
        ],
        sorted(events, key=lambda event: (videos.index(Path(event.video or "")), event.start)),
        directory / "report" / PAGE_FILE,
    )
