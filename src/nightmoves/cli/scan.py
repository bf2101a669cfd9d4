"""The `demo` and `scan` commands."""

from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Argument, Exit, Option, Typer

import nightmoves
from nightmoves.cli import options
from nightmoves.cli.output import (
    print_json,
    print_message,
    print_result,
    print_table,
    show_progress,
)
from nightmoves.cli.repeated_options import StrictCommand
from nightmoves.cli.signals import handle_stop_signals
from nightmoves.core.errors import Failure, UsageError
from nightmoves.core.labels import is_generic_label

if TYPE_CHECKING:
    from nightmoves.events.event import Event
    from nightmoves.video.skipping.skipper import DecodeMode

app = Typer()


@app.command(cls=StrictCommand)
def demo(
    out: Annotated[
        Path | None, Option(help="The output directory; default nightmoves-demo.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Simulate a night on two cameras, scan it and write the report. Works offline."""
    with show_progress() as progress:
        result = nightmoves.demo(out, overwrite=overwrite, progress=progress)
    print_result("Simulated: " + ", ".join(label for label, *_ in result.acted))
    rows = (
        [e.camera, e.label, f"{e.start:.1f}", f"{e.end:.1f}", f"{e.score:.0%}"]
        for e in result.events
    )
    print_table(["Camera", "Found", "Start", "End", "Score"], rows, text_column_count=2)
    print_result(f"Open {result.report}")


@app.command(cls=StrictCommand)
def scan(
    sources: Annotated[
        list[str],
        Argument(metavar="VIDEO...", help="Files or directories, or one URL or camera:0."),
    ],
    model: options.ModelName = "default",
    classes: Annotated[
        str | None, Option(metavar="A,B", help="Name only these actions; others are Person.")
    ] = None,
    only: Annotated[str | None, Option(metavar="A,B", help="List only these labels.")] = None,
    out: Annotated[
        Path | None, Option(help="A directory for the report, CSV and subtitles.")
    ] = None,
    json: options.Json = False,
    ignore: Annotated[list[str] | None, Option(metavar="X,Y,W,H", help="A zone to ignore.")] = None,
    decode: Annotated[
        str,
        Option(
            help="auto skips what is safely still, and all skips nothing. keyframes skips more, "
            "but can miss someone who passes between two keyframes."
        ),
    ] = "auto",
    start: Annotated[str | None, Option(help="When it began, as 2027-01-02T23:15:00.")] = None,
    timezone: Annotated[
        str | None,
        Option(
            metavar="NAME", help="The zone of --start and of times in file names, as Europe/Paris."
        ),
    ] = None,
    export: Annotated[
        Path | None, Option(help="Write each event's clip to class directories.")
    ] = None,
    fps: options.Fps = None,
    rotate: options.Rotate = 0,
    ca_file: options.CaFile = None,
    device: options.RunDevice = None,
    ray: options.Ray = None,
    overwrite: options.Overwrite = False,
) -> None:
    """List what happened, where and when. With --out, the same command resumes."""
    from nightmoves.video.source import is_stream

    try:
        zones = [[int(number) for number in zone.split(",")] for zone in ignore or ()]
        start_time = datetime.fromisoformat(start) if start else None
    except ValueError as error:
        raise UsageError(
            f"--ignore takes x,y,width,height and --start an ISO time: {error}"
        ) from error
    has_failure, event_count = False, 0
    with show_progress() as progress, handle_stop_signals(graceful=is_stream(sources[0])) as stop:
        for result in nightmoves.scan(
            sources,
            model=model,
            classes=classes,
            only=only,
            fps=fps,
            rotate=rotate,
            ca_file=ca_file,
            ignore=zones,
            decode=cast("DecodeMode", decode),
            start=start_time,
            timezone=timezone,
            out=out,
            export=export,
            device=device,
            ray=ray,
            overwrite=overwrite,
            stop=stop,
            progress=progress,
        ):
            if isinstance(result, Failure):
                has_failure = True
                if json:
                    print_json(asdict(result))
                print_message(f"error: {result.video}: {result.error}")
            else:
                event_count += 1
                print_event(result, result.video, json=json)
    hint = f"; open {out / 'report.html'}" if out else ""
    print_message(f"{event_count} event{'s' * (event_count != 1)}{hint}")
    raise Exit(int(has_failure))


def print_event(event: Event, source_name: str | None, *, json: bool) -> None:
    from nightmoves.reviewing.subtitles import format_timestamp

    if json:
        print_json({key: value for key, value in asdict(event).items() if value is not None})
        return
    start_text = event.clock or format_timestamp(event.start)[:-2]
    description = f"{event.label} {event.score:.0%}"
    if not event.sure and not is_generic_label(event.label):
        description += " (not sure)"
    if event.down:
        description += f", then down for {event.down:.0f} s"
    print_result(f"{source_name}: {start_text} {description}, for {event.end - event.start:.1f} s")
