"""The split lists inside a download of ARID or HMDB51."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Literal

from nightmoves.core.errors import DatasetError
from nightmoves.datasets.lists import ListEntry, read_list, resolve_class_names
from nightmoves.video.files import walk_files

Subset = Literal["train", "test", "other"]
"""`other` contains the clips that a split does not use."""
SUBSETS: tuple[Subset, ...] = ("train", "test", "other")

_ARID_LIST_PATTERN = re.compile(
    r"(?:.*_)?split(?P<split>\d+)_(train|test|others?)\.txt", re.IGNORECASE
)
_HMDB51_LIST_PATTERN = re.compile(r"(?P<label>.+)_test_split(?P<split>\d+)\.txt", re.IGNORECASE)
_HMDB51_SUBSET_BY_FLAG = {"0": "other", "1": "train", "2": "test"}


def find_split_lists(root: Path) -> dict[int, list[Path]]:
    """Return the list files under `root`, by the split number in their names."""
    splits = defaultdict(list)
    for path in walk_files(root, {".txt"}):
        name = path.name
        if match := _HMDB51_LIST_PATTERN.fullmatch(name) or _ARID_LIST_PATTERN.fullmatch(name):
            splits[int(match["split"])].append(path)
    return dict(sorted(splits.items()))


def read_subset(
    list_paths: list[Path], subset: Subset, labels_path: Path | None = None
) -> list[ListEntry]:
    """Return the entries of `subset` from the list files of one split. There may be none."""
    directories = sorted({path.parent for path in list_paths})
    if len(directories) > 1:
        raise DatasetError(
            f"both {directories[0]} and {directories[1]} hold split lists; pass one of them, "
            "and the directory of clips as --root"
        )
    entries = []
    for path in list_paths:
        if match := _HMDB51_LIST_PATTERN.fullmatch(path.name):
            for entry in read_list(path):
                if entry.label not in _HMDB51_SUBSET_BY_FLAG:
                    raise DatasetError(f"{path}: the flag of {entry.name} must be 0, 1 or 2")
                if _HMDB51_SUBSET_BY_FLAG[entry.label] == subset:
                    entries.append(ListEntry(f"{match['label']}/{entry.name}", match["label"]))
        elif path.stem.lower().rstrip("s").endswith(subset):
            entries += resolve_class_names(read_list(path), path, labels_path)
    return entries
