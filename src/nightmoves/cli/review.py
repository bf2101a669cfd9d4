"""The `review` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import nightmoves
from nightmoves.cli.output import print_message, print_result
from nightmoves.cli.repeated_options import StrictCommand
from nightmoves.cli.signals import handle_stop_signals

app = Typer()


@app.command("review", cls=StrictCommand)
def run_review(
    directory: Annotated[Path, Argument(metavar="DIR", description="The output of scan or watch.")],
    host: Annotated[
        str, Option(description="Listen on this address; 0.0.0.0 for all.")
    ] = "127.0.0.1",
    port: Annotated[
        int | None, Option(ge=0, le=65535, description="8765 if it is free, or else any.")
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", description="A name by which this machine is reached."),
    ] = None,
) -> None:
    """Serve the page of a scan or a watch, live, and take corrections."""

    def print_url(url: str) -> None:
        print_result(url)
        print_message(
            "Open that address. Anyone who has it can see the footage. Ctrl-C stops the server."
        )

    with handle_stop_signals() as stop:
        nightmoves.review(
            directory,
            host=host,
            port=port,
            allow_hosts=allow_host or (),
            ready=print_url,
            stop=stop,
        )
