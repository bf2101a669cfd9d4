"""Tables that label time intervals of raw footage."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from nightmoves.core.errors import DatasetError
from nightmoves.core.geometry import Box
from nightmoves.core.labels import is_generic_label, validate_label
from nightmoves.core.log import log_warning
from nightmoves.datasets.lists import LABEL_COLUMNS, is_video_name, read_video_table
from nightmoves.datasets.locate import locate_files
from nightmoves.datasets.tables import Table, TableRow, parse_integer, unescape_formula

MAX_CLIP_SECONDS = 60
REPLACED_SUFFIX = " (replaced)"
"""Ends the `video` of a scan's event if other footage has since overwritten that file."""
_TIME_PATTERN = re.compile(
    r"(?:(?:(\d{1,9}):)?(\d{1,9}):)?\+?((?:\d{1,9}(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?0?\d)?)\s*s?"
)
_DECIMAL_PATTERN = re.compile(r"\d+[.,]\d+")
_AMBIGUOUS_THOUSANDS_PATTERN = re.compile(r"[1-9]\d{0,2},\d{3}")
_GROUPED_DECIMAL_PATTERN = re.compile(r"(\d{1,3})(?!\.\d{3}\.|,\d{3},)[.,\s](\d{3}[.,]\d+)")
_COLUMN_ALIASES = {
    "start": ("start", "starttime", "starts", "startseconds", "from", "begin"),
    "end": ("end", "endtime", "ends", "endseconds", "to", "stop"),
    "label": LABEL_COLUMNS,
}


@dataclass(frozen=True)
class TemporalAnnotation:
    """One table row. `start` and `end` are seconds from the start of `video`."""

    video: Path
    start: float
    end: float
    label: str
    group: str
    line_number: int
    box: Box | None = None
    """The actor's bounding box, around which the clip is cropped."""


class TimedLabel(NamedTuple):
    start: float
    end: float
    label: str
    box: Box | None


class TimedLabelParser:
    """Parses the start, end, label and box columns of one table."""

    def __init__(self, table: Table) -> None:
        columns = {
            name: column
            for name, aliases in _COLUMN_ALIASES.items()
            if (column := table.find_column(aliases)) is not None
        }
        if missing_names := [name for name in _COLUMN_ALIASES if name not in columns]:
            raise DatasetError(
                f"{table.path} has no column called {' or '.join(missing_names)}; "
                "its header should be video,start,end,label,group"
            )
        self._columns = columns
        self._box_columns = [
            column for name in Box._fields if (column := table.find_column([name])) is not None
        ]
        self._decimal_comma = _has_decimal_commas(table)

    def parse_label(self, row: TableRow) -> str:
        return " ".join(unescape_formula(row[self._columns["label"]]).split())

    def parse_row(self, row: TableRow) -> TimedLabel:
        """Raises `ValueError` with the cause if a cell is invalid."""
        start = parse_seconds(row[self._columns["start"]], self._decimal_comma)
        end = parse_seconds(row[self._columns["end"]], self._decimal_comma)
        if end < start:
            raise ValueError("the end must follow the start")
        box = _parse_box([row[column] for column in self._box_columns])
        return TimedLabel(start, end, validate_label(self.parse_label(row)), box)


def read_temporal_annotations(
    path: Path, root: Path, *, as_clips: bool = True
) -> list[TemporalAnnotation]:
    """Read the columns `video`, `start`, `end`, `label` and `group` (default: the video's stem).

    With `as_clips`, a row may last at most `MAX_CLIP_SECONDS`, and rows labelled `Person` or
    `Motion` are skipped. Rows whose video was replaced are always skipped.
    """
    table, video_column = read_video_table(
        path, lambda cell: is_video_name(cell.removesuffix(REPLACED_SUFFIX))
    )
    parser = TimedLabelParser(table)
    current_rows = [row for row in table.rows if not row[video_column].endswith(REPLACED_SUFFIX)]
    if replaced_count := len(table.rows) - len(current_rows):
        log_warning(path, f"skipped {replaced_count} rows whose video has been replaced")
    if not current_rows:
        raise DatasetError(f"{path} has only rows whose video has been replaced")
    rows = [
        row for row in current_rows if not (as_clips and is_generic_label(parser.parse_label(row)))
    ]
    timed_labels, errors = [], []
    for row in rows:
        try:
            timed_label = parser.parse_row(row)
            if not is_video_name(row[video_column]):
                raise ValueError(f"{row[video_column]!r} is not the name of a video")
            if as_clips and not 0 < timed_label.end - timed_label.start <= MAX_CLIP_SECONDS:
                raise ValueError(f"the end must follow the start, by at most {MAX_CLIP_SECONDS} s")
            timed_labels.append(timed_label)
        except ValueError as error:
            errors.append((row.line_number, str(error)))
    table.raise_row_errors(errors)
    if not rows:
        raise DatasetError(f"{path} has only rows of Person or Motion; name their actions")
    if skipped_count := len(current_rows) - len(rows):
        log_warning(
            path, f"skipped {skipped_count} rows of Person or Motion, which are not actions"
        )
    names = [unescape_formula(row[video_column]).replace("\\", "/") for row in rows]
    videos = locate_files(names, root)
    group_column = table.find_column(["group"])
    annotations = []
    for video, row, (start, end, label, box) in zip(videos, rows, timed_labels, strict=True):
        group = (group_column is not None and row[group_column]) or video.stem
        annotations.append(
            TemporalAnnotation(video, start, end, label, group, row.line_number, box)
        )
    return annotations


def _has_decimal_commas(table: Table) -> bool:
    """Infer the decimal separator from unambiguous numbers, or else from a `;` delimiter."""
    unambiguous_numbers = [
        cell
        for row in table.rows
        for cell in row.cells
        if _DECIMAL_PATTERN.fullmatch(cell)
        if not _AMBIGUOUS_THOUSANDS_PATTERN.fullmatch(cell.replace(".", ","))
    ]
    if any("." in cell for cell in unambiguous_numbers):
        return False
    return table.separator == ";" or bool(unambiguous_numbers)


def _parse_box(cells: list[str]) -> Box | None:
    if not any(cells):
        return None
    values = [value for value in map(parse_integer, cells) if value is not None]
    if len(values) != len(Box._fields) or not all(values[2:]):
        raise ValueError("a box needs x, y, width and height, in whole pixels")
    return Box(*values)


def parse_seconds(cell: str, decimal_comma: bool = False) -> float:
    """Parse `75.5`, `75,5`, `1,075.5`, `7.55E+01`, `1:15.5` or `0:01:15.5`."""
    if grouped := _GROUPED_DECIMAL_PATTERN.fullmatch(cell):
        cell = grouped[1] + grouped[2]
    if not decimal_comma and _AMBIGUOUS_THOUSANDS_PATTERN.fullmatch(cell):
        raise ValueError(f"{cell} could be thousands or a fraction; write it with a decimal point")
    match = _TIME_PATTERN.fullmatch(cell)
    if not match:
        raise ValueError(f"{cell!r} is not a time; write seconds, m:ss or h:mm:ss")
    hours, minutes, seconds = (float((part or "0").replace(",", ".")) for part in match.groups())
    return 3600 * hours + 60 * minutes + seconds
