"""Corrections to Typer's help and usage errors, for every command."""

from typing import Any

from typer import TyperException
from typer.core import TyperGroup

from nightmoves.core.redaction import redact_text


class RootGroup(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _hide_flag_types(self, ctx)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except TyperException as error:  # It quotes the bad argument, which may hold a password.
            error.message = redact_text(error.message)
            raise


def _hide_flag_types(command: Any, context: Any) -> None:
    """Remove the `<bool>` beside each flag in `--help`, which suggests that it takes a value."""
    for parameter in command.get_params(context):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for subcommand in getattr(command, "commands", {}).values():
        _hide_flag_types(subcommand, context)
