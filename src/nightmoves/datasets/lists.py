"""List files: ARID's `index label path`, the UG2+ CSVs, `path label`, and tables with a header."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from nightmoves.core.errors import DatasetError
from nightmoves.datasets.tables import (
    Cells,
    Table,
    normalize_column_name,
    parse_integer,
    read_table,
)
from nightmoves.video.files import VIDEO_SUFFIXES

LABEL_COLUMNS = ("label", "labels", "class", "classname", "action", "category")
_CLASS_ID_COLUMNS = ("classid", "labelid")
_CLASS_NAME_COLUMNS = ("name", "names", "classes", "label", "labels", "class", "classname")
_INDEX_COLUMNS = ("videoid", "id", "index")
_MAX_REPORTED_CLASS_IDS = 12
_SUFFIX_PATTERN = "|".join(re.escape(suffix) for suffix in sorted(VIDEO_SUFFIXES))
_SPACE_SEPARATED_ROW_PATTERN = re.compile(
    rf"\s*(?:(\d+)\s+(\d+)\s+)?\"?(.*(?:{_SUFFIX_PATTERN}))\"?(?:\s+(.*))?", re.IGNORECASE
)


@dataclass(frozen=True)
class ListEntry:
    name: str
    """The clip's path as listed, with forward slashes."""
    label: str
    """A class name, a class ID, or empty in a list without labels."""
    group: str = ""


def is_video_name(cell: str) -> bool:
    _, dot, suffix = cell.rpartition(".")
    return f"{dot}{suffix}".lower() in VIDEO_SUFFIXES


def read_video_table(
    path: Path, is_video: Callable[[str], bool] = is_video_name
) -> tuple[Table, int]:
    """Read a table with one video per row. Return it and the index of the video column."""
    table = read_table(path, lambda cells: any(map(is_video, cells)), _split_at_spaces)
    video_counts = Counter(
        index for row in table.rows for index, cell in enumerate(row.cells) if is_video(cell)
    )
    if not video_counts:
        raise DatasetError(f"{path} lists no videos; expected rows such as `Walk/clip.mp4 Walk`")
    return table, video_counts.most_common(1)[0][0]


def read_list(path: Path) -> list[ListEntry]:
    table, video_column = read_video_table(path)
    label_column = _find_label_column(table, video_column)
    group_column = table.find_column(["group"])
    entries: dict[str, ListEntry] = {}
    errors = {}
    for row in table.rows:
        entry = ListEntry(
            row[video_column].replace("\\", "/"),
            "" if label_column is None else row[label_column],
            "" if group_column is None else row[group_column],
        )
        if not is_video_name(entry.name):
            errors[row.line_number] = (
                f"column {video_column + 1} should name a video, not {row[video_column]!r}"
            )
        elif label_column is not None and not entry.label:
            errors[row.line_number] = f"{entry.name} has no label"
        elif (first_entry := entries.setdefault(entry.name, entry)).label != entry.label:
            errors[row.line_number] = f"{entry.name} is already listed as {first_entry.label}"
    table.raise_row_errors(list(errors.items()))
    return list(entries.values())


def resolve_class_names(
    entries: list[ListEntry], path: Path, labels_path: Path | None
) -> list[ListEntry]:
    """Replace the class IDs of the list at `path` with names, from `labels_path` if it is set."""
    if not entries[0].label:
        raise DatasetError(f"{path} has no labels")
    class_ids = {
        entry: class_id for entry in entries if (class_id := parse_integer(entry.label)) is not None
    }
    if not class_ids:
        return entries
    if named_entry := next((entry for entry in entries if entry not in class_ids), None):
        raise DatasetError(
            f"{path} mixes class numbers with names: {named_entry.name} is {named_entry.label!r}"
        )
    names = read_class_names(labels_path) if labels_path else _infer_class_names(class_ids, path)
    if unknown_ids := sorted(set(class_ids.values()) - names.keys()):
        cause = f"{labels_path} does not name" if labels_path else "pass --labels FILE to name"
        id_list = ", ".join(map(str, unknown_ids[:_MAX_REPORTED_CLASS_IDS]))
        raise DatasetError(f"{path}: {cause} class {id_list}")
    return [ListEntry(entry.name, names[class_ids[entry]], entry.group) for entry in entries]


def _infer_class_names(class_ids: dict[ListEntry, int], path: Path) -> dict[int, str]:
    """Use the clips' directories if they match the IDs one to one, or else a mapping table."""
    pairs = {
        (class_id, PurePosixPath(entry.name).parent.name) for entry, class_id in class_ids.items()
    }
    class_count = len(set(class_ids.values()))
    is_one_to_one = len(pairs) == class_count == len({name for _, name in pairs if name})
    mappings = [read_class_names(table) for table in sorted(path.parent.glob("mapping_table*"))]
    if is_one_to_one and (class_count > 1 or not mappings):
        return dict(pairs)
    return mappings[0] if len(mappings) == 1 else {}


def read_class_names(path: Path) -> dict[int, str]:
    """Read rows of a class ID and a name in either order, or one name per line, indexed from 0."""

    def has_class_id(cells: Cells) -> bool:
        return len(cells) > 1 and any(parse_integer(cell) is not None for cell in cells)

    def split_line(line: str) -> Cells:
        match = re.fullmatch(r"\s*(\d+)\s+(\S.*)|(.*\S)\s+(\d+)\s*", line)
        return [cell for cell in match.groups() if cell] if match else [line]

    table = read_table(path, has_class_id, split_line)
    if not table.rows:
        return _read_unnumbered_class_names(path)
    # With a header, the name may stand beside other text, such as a description.
    name_column = table.find_column(_CLASS_NAME_COLUMNS)
    names: dict[int, str] = {}
    errors = []
    for row in table.rows:
        ids = [class_id for class_id in map(parse_integer, row.cells) if class_id is not None]
        words = [cell for cell in row.cells if cell and parse_integer(cell) is None]
        if name_column is not None and row[name_column] in words:
            words = [row[name_column]]
        if len(ids) != 1 or len(words) != 1:
            errors.append((row.line_number, "expected one class number and one name"))
        elif names.setdefault(ids[0], words[0]) != words[0]:
            errors.append((row.line_number, f"class {ids[0]} is already {names[ids[0]]}"))
    table.raise_row_errors(errors)
    return names


def _read_unnumbered_class_names(path: Path) -> dict[int, str]:
    table = read_table(path, lambda cells: len(cells) == 1, lambda line: [line])
    rows = table.rows
    if rows and normalize_column_name(rows[0][0]) in _CLASS_NAME_COLUMNS:
        rows = rows[1:]  # a header would shift every class ID by one
    table.raise_row_errors(
        [
            (row.line_number, f"expected a class name, not {row[0]!r}")
            for row in rows
            if not any(map(str.isalpha, row[0]))
        ]
    )
    return {class_id: row[0] for class_id, row in enumerate(rows)}


def _find_label_column(table: Table, video_column: int) -> int | None:
    for names in (LABEL_COLUMNS, _CLASS_ID_COLUMNS):
        if (column := table.find_column(names)) is not None:
            return column
    candidates = {index for row in table.rows for index, cell in enumerate(row.cells) if cell}
    candidates.discard(video_column)
    if table.find_column(_INDEX_COLUMNS) is not None:
        candidates -= {
            index for index, name in enumerate(table.header) if not name or name in _INDEX_COLUMNS
        }
    if len(candidates) > 2 or (len(candidates) == 2 and min(candidates) > video_column):
        raise DatasetError(f"{table.path}: add a header row that names one column 'label'")
    return max(candidates, default=None)


def _split_at_spaces(line: str) -> Cells:
    """Split a list row, keeping the spaces within its path and its label."""
    match = _SPACE_SEPARATED_ROW_PATTERN.fullmatch(line.rstrip())
    return [cell for cell in match.groups() if cell] if match else line.split()
