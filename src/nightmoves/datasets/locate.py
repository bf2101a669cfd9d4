"""Resolving the names in a list to the files of a download."""

from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from nightmoves.core.errors import DatasetError
from nightmoves.core.labels import normalize_label
from nightmoves.video.files import walk_files

type _NameKey = tuple[str, ...]
"""The normalized components of a relative path, without its suffix."""
type _Matches = dict[tuple[Path, _NameKey], list[Path]]
"""Video files by base directory and key."""


def locate_files(
    names: list[str], root: Path, get_related_names: Callable[[], list[str]] = list
) -> list[Path]:
    """Return the file of each name, ignoring case and video suffix, or its expected path.

    All names are resolved against one base: the directory under `root` that contains most of them.
    A missing clip is therefore never replaced by a file of the same name elsewhere. If no name is
    on disk, the base is that of `get_related_names()`, the other lists of the same download.
    """
    if not root.is_dir():
        raise DatasetError(f"{root} is not a directory")
    literal_paths = [root / name for name in names]
    if all(path.is_file() for path in literal_paths):
        return literal_paths
    videos = list(walk_files(root))
    if not videos:
        return literal_paths
    matches = _match_names(names, videos, root)
    base = _choose_base(matches or _match_names(get_related_names(), videos, root), root)
    return [_resolve_name(name, base, matches) for name in names]


def _match_names(names: list[str], videos: list[Path], root: Path) -> _Matches:
    keys = set(map(_compute_key, names))
    depths = set(map(len, keys))
    matches = defaultdict(list)
    for path in videos:
        video_key = _compute_key(path.relative_to(root).as_posix())
        for depth in depths:
            if depth <= len(video_key) and video_key[-depth:] in keys:
                matches[path.parents[depth - 1], video_key[-depth:]].append(path)
    return matches


def _choose_base(matches: _Matches, root: Path) -> Path:
    match_counts = Counter(base for base, _ in matches)
    if not match_counts or root in match_counts:
        return root
    (base, count), *runner_up = match_counts.most_common(2)
    if runner_up and runner_up[0][1] == count:
        raise DatasetError(f"both {base} and {runner_up[0][0]} hold the listed clips; pass --root")
    return base


def _resolve_name(name: str, base: Path, matches: _Matches) -> Path:
    literal_path = base / name
    candidates = matches.get((base, _compute_key(name)), [])
    if not candidates or literal_path.is_file():
        return literal_path
    suffix = literal_path.suffix.lower()
    candidates = [path for path in candidates if path.suffix.lower() == suffix] or candidates
    if len(candidates) > 1:
        raise DatasetError(f"the listed {name} could be {candidates[0]} or {candidates[1]}")
    return candidates[0]


def _compute_key(name: str) -> _NameKey:
    return tuple(normalize_label(part) for part in PurePosixPath(name).with_suffix("").parts)
