"""`dataset split`: three train/test splits that keep each group in one subset."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from nightmoves.core.arrays import Array
from nightmoves.core.errors import DatasetError, UsageError
from nightmoves.core.storage import (
    StrPath,
    stage_files,
    validate_output_directory,
    write_text_atomically,
)
from nightmoves.datasets.class_directories import read_class_directories
from nightmoves.datasets.clips import Clip, infer_group, list_labels
from nightmoves.datasets.source import Data, require_any_clip_file

SPLIT_COUNT = 3  # as in ARID and HMDB51
TEST_FRACTION = 0.3  # of each class's clips, as in ARID and HMDB51
_MAX_SHUFFLES = 200


@dataclass(frozen=True)
class Split:
    train: list[Clip]
    test: list[Clip]


def split_dataset(
    data: Data | StrPath, out: StrPath, *, seed: int = 0, overwrite: bool = False
) -> list[Split]:
    """Write three 70/30 splits by group to the directory `out`, as lists in ARID's format."""
    if seed < 0:
        raise UsageError(f"the seed must not be negative, not {seed}")
    data = Data.from_path(data)
    directory = validate_output_directory(out, overwrite=overwrite)
    path = Path(data.path)
    is_inside_data = path.is_dir() and directory.resolve().is_relative_to(path.resolve())
    # The lists that are being replaced would make `Data` treat `path` as a download with splits.
    replaces_lists = is_inside_data and any(directory.glob("split*_train.txt"))
    clips = read_class_directories(path) if replaces_lists else data.list_clips("train")
    if data.available_only:
        require_any_clip_file(clips)
    splits = split_by_group(clips, seed)
    write_splits(splits, Path(data.root or (path if path.is_dir() else path.parent)), directory)
    return splits


def split_by_group(
    clips: list[Clip], seed: int, test_fraction: float = TEST_FRACTION
) -> list[Split]:
    """Test about `test_fraction` of each class, and every group once before any group twice."""
    rng = np.random.default_rng(seed)
    group_keys = dict.fromkeys(clip.group or clip.path for clip in clips)
    labels = dict.fromkeys(clip.label for clip in clips)
    group_indices = {key: index for index, key in enumerate(group_keys)}
    label_indices = {label: index for index, label in enumerate(labels)}
    rows = np.array([group_indices[clip.group or clip.path] for clip in clips])
    columns = [label_indices[clip.label] for clip in clips]
    counts = coo_array((np.ones(len(clips), int), (rows, columns))).tocsr()
    for label, group_count in zip(labels, (counts > 0).sum(0), strict=True):
        if group_count < 2:
            raise DatasetError(f"{label} has only one group, so it cannot be on both sides")
    test_masks = np.zeros((SPLIT_COUNT, len(group_keys)), bool)
    # Classes that share a group form a connected component, which is split as a whole.
    component_count, label_components = connected_components(counts.T @ counts, directed=False)
    for component in range(component_count):
        component_counts = counts[:, label_components == component]
        members = np.flatnonzero(component_counts.sum(1))
        test_groups = _choose_test_groups(component_counts[members].toarray(), test_fraction, rng)
        for mask, indices in zip(test_masks, test_groups, strict=True):
            mask[members[indices]] = True
    return [
        Split(list(compress(clips, ~mask)), list(compress(clips, mask)))
        for mask in test_masks[:, rows]
    ]


def _choose_test_groups(
    counts: Array, test_fraction: float, rng: np.random.Generator
) -> list[list[int]]:
    """Return each split's test groups: consecutive slices of the best cyclic permutation.

    `counts` has the shape (groups, classes). The error of a slice is the squared deviation from
    `test_fraction`, plus a penalty for each untested class. Every class keeps training clips.
    """
    totals = counts.sum(0)
    candidates = []
    for _ in range(_MAX_SHUFFLES):
        order = rng.permutation(len(counts))
        test_groups, total_error = [], 0.0
        for _ in range(SPLIT_COUNT):
            test_counts = np.cumsum(counts[order], axis=0)[:-1]
            penalties = (test_counts == 0) * totals.sum() ** 2
            errors = ((test_counts - test_fraction * totals) ** 2 + penalties).sum(1)
            errors[(test_counts == totals).any(1)] = np.inf
            group_count = int(errors.argmin()) + 1
            test_groups.append(order[:group_count].tolist())
            order = np.roll(order, -group_count)
            total_error += errors.min()
        candidates.append((total_error, test_groups))
        if total_error < 1:
            break
    return min(candidates)[1]


def write_splits(splits: list[Split], root: Path, directory: Path) -> None:
    """Write ARID-format lists with paths relative to `root`.

    A header and a `group` column are added if any group cannot be inferred from its clip's path.
    """
    all_clips = splits[0].train + splits[0].test
    labels = list_labels(all_clips)
    names = {clip: _format_list_path(clip.path, root) for clip in all_clips}
    group_cells = {
        clip: [clip.group]
        for clip in all_clips
        if clip.group and clip.group != infer_group(Path(names[clip]), clip.label)
    }
    rows_by_file: dict[str, list[Sequence[object]]] = {"mapping_table.txt": list(enumerate(labels))}
    for number, split in enumerate(splits, 1):
        for subset, clips in (("train", split.train), ("test", split.test)):
            rows_by_file[f"split{number}_{subset}.txt"] = [
                *([("index", "label", "path", "group")] if group_cells else []),
                *(
                    (index, labels.index(clip.label), names[clip], *group_cells.get(clip, ()))
                    for index, clip in enumerate(clips)
                ),
            ]
    with stage_files(directory) as staging_directory:
        for filename, rows in rows_by_file.items():
            text = "".join("\t".join(map(str, row)) + "\n" for row in rows)
            write_text_atomically(staging_directory / filename, text)


def _format_list_path(path: Path, root: Path) -> str:
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
