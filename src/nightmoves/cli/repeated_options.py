"""Rejecting a repeated single-valued option, of which Click would silently keep the last value."""

from collections import Counter
from typing import Any, override

from typer.core import TyperCommand, TyperOption

from nightmoves.core.errors import UsageError


class StrictCommand(TyperCommand):
    @override
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, occurrences = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(occurrences).items():
            is_single = isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
            if is_single and count > 1:
                raise UsageError(f"{option.opts[0]} takes one value, but was given {count} times")
        return super().parse_args(ctx, args)
