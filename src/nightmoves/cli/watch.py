"""The `watch` command."""

import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

import nightmoves
from nightmoves.cli import options
from nightmoves.cli.output import print_json, print_message, print_result
from nightmoves.cli.repeated_options import StrictCommand
from nightmoves.cli.scan import print_event
from nightmoves.cli.signals import handle_stop_signals

app = Typer()


@app.command(cls=StrictCommand)
def watch(
    config: Annotated[Path, Argument(help="A TOML file of cameras and alerts.")],
    check: Annotated[
        bool,
        Option("--check", help="Try each camera, send a test alert to each address, and exit."),
    ] = False,
    json: options.Json = False,
) -> None:
    """Monitor cameras, store their events and send alerts, until Ctrl-C."""
    if check:
        _print_checks(config, json=json)
        return
    urls: list[str] = []
    with handle_stop_signals() as stop:
        events = nightmoves.watch(config, stop=stop, ready=urls.append)
        print_message("Watching. Ctrl-C stops it.")
        for url in urls:
            _print_page_url(url)
        for event in events:
            print_event(event, event.camera, json=json)


def _print_checks(config: Path, *, json: bool) -> None:
    results, failure_count = nightmoves.check_watch(config), 0
    print_message("Checking. This takes about half a minute.")
    for result in results:
        failure_count += not result.ok
        if json:
            print_json(asdict(result))
        else:
            print_result(f"{'ok' if result.ok else 'FAILED':6}  {result.subject}: {result.message}")
    if failure_count:
        raise Exit(1)


def _print_page_url(url: str) -> None:
    """The token stays out of systemd's journal, which people paste into bug reports."""
    if "JOURNAL_STREAM" in os.environ and "NOTIFY_SOCKET" in os.environ:
        url = f"{url.partition('=')[0]}=TOKEN (from NIGHTMOVES_TOKEN, or the file .token in out)"
    print(f"The page is at {url}", file=sys.stderr, flush=True)
