"""The `nightmoves` command: parse, call the API, print."""

import io
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

import nightmoves
from nightmoves.cli import benchmark, data, learn, light, recognise, review, scan, track, watch
from nightmoves.cli.output import WarningHandler, print_message, print_result
from nightmoves.cli.root_group import RootGroup
from nightmoves.core.errors import NightmovesError, UsageError
from nightmoves.core.log import logger
from nightmoves.core.redaction import redact_address

app = typer.Typer(
    name="nightmoves",
    cls=RootGroup,
    help="Recognise human actions in dark video.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command_module in (scan, watch, review, track, recognise, learn, benchmark, light, data):
    app.add_typer(command_module.app)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print_result(f"nightmoves {nightmoves.__version__}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> None:
    """Exit with 0 on success, 1 if an input, output or resource failed, and 2 for bad usage."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logger.addHandler(handler := WarningHandler())
    try:
        app(
            _redact_arguments(sys.argv[1:] if arguments is None else arguments),
            prog_name="nightmoves",
        )
    except NightmovesError as error:
        print_message(f"error: {error}", multiline=True)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        prefix = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        print_message(f"error: {prefix}{error.strerror or error}")
        sys.exit(1)
    finally:
        logger.removeHandler(handler)


def _redact_arguments(arguments: Sequence[str]) -> list[str]:
    """Redact URL arguments so that no message can echo them. Only `scan` opens a URL."""
    reads_urls = list(arguments[:1]) == ["scan"]
    return [
        argument
        if reads_urls or "://" not in argument or os.path.lexists(argument)
        else redact_address(argument)
        for argument in arguments
    ]
