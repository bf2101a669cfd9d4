"""The `track` command."""

from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import nightmoves
from nightmoves.cli import options
from nightmoves.cli.output import (
    exit_on_failures,
    print_json,
    print_message,
    print_result,
    show_progress,
)
from nightmoves.cli.repeated_options import StrictCommand
from nightmoves.core.errors import Failure

app = Typer()


@app.command(cls=StrictCommand)
def track(
    videos: Annotated[list[str], Argument(metavar="VIDEO...", help="Files or directories.")],
    json: options.Json = False,
    out: Annotated[Path | None, Option(help="Draw the people on the brightened video.")] = None,
    fps: options.Fps = None,
    rotate: options.Rotate = 0,
    device: options.RunDevice = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Follow every person, moving or not, with box, keypoints and posture."""
    failures = []
    with show_progress() as progress:
        results = nightmoves.track(
            videos,
            out=out,
            fps=fps,
            rotate=rotate,
            device=device,
            overwrite=overwrite,
            progress=progress,
        )
        for video, frames in groupby(results, lambda result: result.video):
            spans: dict[int, tuple[float, float]] = {}
            for frame in frames:
                if json:
                    print_json(asdict(frame))
                if isinstance(frame, Failure):
                    failures.append(frame)
                    continue
                for person in frame.people:
                    spans[person.track] = spans.get(person.track, [frame.time])[0], frame.time
            if not json and not isinstance(frame, Failure):
                lines = [f"person {n} from {a:.1f} s to {b:.1f} s" for n, (a, b) in spans.items()]
                for line in lines or ["nobody"]:
                    print_result(f"{video}: {line}")
    if out and not failures:
        print_message(f"Wrote {out}")
    exit_on_failures(failures)
