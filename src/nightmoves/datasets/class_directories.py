"""Datasets laid out as `root/CLASS/clip` or `root/CLASS/GROUP/clip`."""

from pathlib import Path

from nightmoves.core.errors import DatasetError
from nightmoves.datasets.clips import Clip, infer_group, parse_group_from_filename
from nightmoves.video.files import walk_files

_SUBSET_NAMES = {"train", "training", "test", "testing", "val", "valid", "validate", "validation"}


def read_class_directories(root: Path) -> list[Clip]:
    paths = [path.relative_to(root) for path in walk_files(root)]
    if not paths:
        raise DatasetError(f"{root} holds no videos")
    if unlabelled_paths := [path for path in paths if len(path.parts) == 1]:
        raise DatasetError(
            f"{root / unlabelled_paths[0]} is in no class directory; "
            f"the expected layout is {root}/CLASS/clip"
        )
    top_names = sorted({path.parts[0] for path in paths})
    if all(len(path.parts) > 2 for path in paths) and (
        any(name.casefold() in _SUBSET_NAMES for name in top_names)
        or all(parse_group_from_filename(path, path.parts[-2]) for path in paths)
    ):
        raise DatasetError(
            f"the class directories of {root} are one level down; pass one of "
            + ", ".join(str(root / name) for name in top_names)
        )
    return [
        Clip(root / path, path.parts[0].strip(), infer_group(path, path.parts[0])) for path in paths
    ]
