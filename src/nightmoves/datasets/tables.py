"""Delimited text tables, with the titles, comments and separators that real files contain."""

import csv
import io
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from nightmoves.core.errors import DatasetError

MAX_TABLE_BYTES = 200 * 2**20
_SEPARATORS = "\t;,|"
_SEPARATOR_SAMPLE_LENGTH = 100_000  # characters from which the separator is inferred
_COMMENT_PREFIXES = ("#", "```")
_MAX_REPORTED_ERRORS = 20

type Cells = list[str]


@dataclass(frozen=True)
class TableRow:
    line_number: int
    cells: Cells

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class Table:
    path: Path
    header: Cells
    """The column names after `normalize_column_name`; empty if the table has no header."""
    rows: list[TableRow]
    raw_header: Cells
    separator: str

    def find_column(self, names: Collection[str]) -> int | None:
        """Return the index of the leftmost column whose normalized name is in `names`."""
        return next((index for index, name in enumerate(self.header) if name in names), None)

    def raise_row_errors(self, errors: list[tuple[int, str]]) -> None:
        """Raise one `DatasetError` for all (line number, cause) pairs, if there are any."""
        if not errors:
            return
        lines = [
            f"{self.path}, line {line_number}: {cause}"
            for line_number, cause in errors[:_MAX_REPORTED_ERRORS]
        ]
        if len(errors) > _MAX_REPORTED_ERRORS:
            lines.append(f"and {len(errors) - _MAX_REPORTED_ERRORS} more lines")
        raise DatasetError("\n".join(lines))


def read_table(
    path: Path, is_data: Callable[[Cells], bool], split_at_spaces: Callable[[str], Cells]
) -> Table:
    """Read the rows from the first that satisfies `is_data`. A title and a header may precede it.

    The separator is the one that yields most data rows. `split_at_spaces` is the fallback.
    """
    text = _read_text(path)
    sample = text[:_SEPARATOR_SAMPLE_LENGTH]

    def count_data_rows(rows: list[TableRow]) -> int:
        return sum(len(row.cells) > 1 and is_data(row.cells) for row in rows)

    try:
        row_counts = {
            separator: count_data_rows(_parse_csv(sample, separator)) for separator in _SEPARATORS
        }
        separator = max(_SEPARATORS, key=row_counts.__getitem__)
        row_count = row_counts[separator]
        if row_count and 2 * row_count >= count_data_rows(_parse_lines(sample, split_at_spaces)):
            rows = _parse_csv(text, separator)
        else:
            rows, separator = _parse_lines(text, split_at_spaces), " "
    except csv.Error as error:
        raise DatasetError(f"{path} is not a table: {error}") from error
    rows = [row for row in rows if is_data(row.cells) or not row[0].startswith(_COMMENT_PREFIXES)]
    start = next((index for index, row in enumerate(rows) if is_data(row.cells)), len(rows))
    # A numeric row above the first data row is a malformed data row to report, not a title.
    while 0 < start < len(rows) and _has_same_layout(rows[start - 1], rows[start]):
        start -= 1
    # The header is the last of the fullest rows, because a sparser row of units may follow it.
    candidates = [row.cells for row in reversed(rows[:start]) if _count_filled(row.cells) > 1]
    raw_header = max(candidates, key=_count_filled, default=[])
    header = [normalize_column_name(cell) for cell in raw_header]
    data_rows = [row for row in rows[start:] if row.cells != raw_header]
    return Table(path, header, data_rows, raw_header, separator)


def normalize_column_name(name: str) -> str:
    """Keep only letters and digits, case-folded."""
    return re.sub(r"[\W_]", "", name.casefold())


def unescape_formula(cell: str) -> str:
    """Remove the leading apostrophe that stops a spreadsheet from evaluating `cell`."""
    return re.sub(r"^'(?=\s*[=+@-])", "", cell)


def parse_integer(cell: str) -> int | None:
    """Parse a non-negative integer, also in spreadsheet forms such as `3.0`, `3,00` or `3E+00`."""
    if not re.fullmatch(r"\+?\d{1,15}([.,]\d{1,2}|([.,]\d+)?[eE]\+\d\d?)?", cell):
        return None
    value = float(cell.replace(",", "."))
    return int(value) if value.is_integer() else None


def _count_filled(cells: Cells) -> int:
    return sum(map(bool, cells))


def _has_same_layout(row: TableRow, data_row: TableRow) -> bool:
    """Whether both rows have the same length, and an integer in the same column."""
    return len(row.cells) == len(data_row.cells) and any(
        parse_integer(cell) is not None and parse_integer(data_cell) is not None
        for cell, data_cell in zip(row.cells, data_row.cells, strict=True)
    )


def _read_text(path: Path) -> str:
    encoding_error = DatasetError(
        f"{path} is not UTF-8 text; save it as UTF-8 (in Excel, 'CSV UTF-8')"
    )
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise DatasetError(
                f"{path} is larger than the limit for a list, {MAX_TABLE_BYTES // 2**20} MB"
            )
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise DatasetError(f"{path}: {(error.strerror or str(error)).lower()}") from error
    except UnicodeDecodeError as error:
        raise encoding_error from error
    if "\0" in text:
        raise encoding_error
    return text


def _parse_csv(text: str, separator: str) -> list[TableRow]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    return [row for cells in reader if (row := _create_row(reader.line_num, cells)).cells]


def _parse_lines(text: str, split_line: Callable[[str], Cells]) -> list[TableRow]:
    lines = enumerate(text.split("\n"), 1)
    return [row for number, line in lines if (row := _create_row(number, split_line(line))).cells]


def _create_row(line_number: int, cells: Cells) -> TableRow:
    """Strip whitespace and invisible characters from `cells`, and drop trailing empty cells."""
    cells = [cell.strip(" \t\xa0\u200b\ufeff\x1a") for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return TableRow(line_number, cells)
