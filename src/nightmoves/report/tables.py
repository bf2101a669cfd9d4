"""Writing CSV and JSON files."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from nightmoves.core.storage import write_text_atomically


def write_json(path: Path, value: object) -> None:
    write_text_atomically(path, json.dumps(value, indent=1, default=str) + "\n")


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    write_text_atomically(path, format_csv(rows))


def format_csv(rows: Iterable[Sequence[object]]) -> str:
    return "".join(",".join(map(_format_cell, row)) + "\n" for row in rows)


def _format_cell(value: object) -> str:
    """Quote text that contains any common delimiter; `csv.writer` would consider only its own.

    Text that a spreadsheet would evaluate as a formula is prefixed with an apostrophe.
    """
    if not isinstance(value, str):
        return "" if value is None else str(value)
    if value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r")):
        value = f"'{value}"
    return '"{}"'.format(value.replace('"', '""')) if re.search(r'[,;|"\t\r\n]', value) else value
