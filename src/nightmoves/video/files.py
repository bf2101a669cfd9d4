"""Finding videos and images in directories."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from nightmoves.core.errors import UsageError
from nightmoves.core.log import log_warning
from nightmoves.core.storage import StrPath
from nightmoves.video.source import VideoSource

VIDEO_SUFFIXES = frozenset(
    [
        ".264",
        ".265",
        ".3g2",
        ".3gp",
        ".asf",
        ".avi",
        ".dav",
        ".divx",
        ".f4v",
        ".flv",
        ".h264",
        ".h265",
        ".hevc",
        ".ifv",
        ".m2t",
        ".m2ts",
        ".m4v",
        ".mjpeg",
        ".mjpg",
        ".mkv",
        ".mod",
        ".mov",
        ".mp4",
        ".mpeg",
        ".mpg",
        ".mts",
        ".mxf",
        ".ogv",
        ".ps",
        ".ts",
        ".vob",
        ".webm",
        ".wmv",
        ".y4m",
    ]
)
IMAGE_SUFFIXES = frozenset([".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"])
_FRAGMENT_SUFFIX = ".m4s"
_SYSTEM_DIRECTORIES = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information")
_MIN_RECORDING_BYTES = 1_000_000  # a larger file with an unknown suffix may be a recording


def get_natural_sort_key(name: str) -> list[str | int]:
    """Sorts `clip_2` before `clip_10`."""
    parts = re.split(r"([0-9]{1,18})", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def list_directory(
    directory: Path, reported: set[Path] | None = None
) -> tuple[list[Path], list[Path]]:
    """The videos and the subdirectories directly in `directory`, in natural order.

    Raises OSError if it cannot be read. MP4 fragments are skipped with a warning. A caller that
    polls passes the same `reported` set each time, to get that warning once.
    """
    entries = _list_entries(directory, VIDEO_SUFFIXES, reported)
    return (
        [path for path, is_directory in entries if not is_directory],
        [path for path, is_directory in entries if is_directory],
    )


def walk_files(
    directory: Path, suffixes: Collection[str] | None = VIDEO_SUFFIXES
) -> Iterator[Path]:
    """The files at any depth with one of `suffixes`, or with any, in natural order.

    An unreadable subdirectory is skipped with a warning.
    """
    return _walk_directory(directory, suffixes, frozenset())


def _walk_directory(
    directory: Path, suffixes: Collection[str] | None, ancestors: frozenset[Path]
) -> Iterator[Path]:
    if (resolved := directory.resolve()) in ancestors:  # a cycle of symbolic links
        return
    for path, is_directory in _list_entries(directory, suffixes):
        if not is_directory:
            yield path
            continue
        try:
            yield from _walk_directory(path, suffixes, ancestors | {resolved})
        except FileNotFoundError:  # a recorder has just deleted its oldest directory
            pass
        except OSError as error:
            log_warning(path, f"skipped, because it cannot be read: {error.strerror}")


def _list_entries(
    directory: Path, suffixes: Collection[str] | None, reported: set[Path] | None = None
) -> list[tuple[Path, bool]]:
    """Each path and whether it is a directory, without hidden files and system directories."""
    with os.scandir(directory) as listing:
        entries = [
            (directory / entry.name, _is_directory(entry))
            for entry in listing
            if not entry.name.startswith(".") and entry.name not in _SYSTEM_DIRECTORIES
        ]
    reported = set() if reported is None else reported
    if directory not in reported and any(
        path.suffix.lower() == _FRAGMENT_SUFFIX for path, _ in entries
    ):
        reported.add(directory)
        log_warning(
            directory,
            "its .m4s fragments are not read; "
            "concatenate their header (init.mp4) and the fragments into one .mp4 file",
        )
    selected = (
        (path, is_directory)
        for path, is_directory in entries
        if is_directory or suffixes is None or path.suffix.lower() in suffixes
    )
    return sorted(selected, key=lambda entry: (get_natural_sort_key(entry[0].name), entry[0].name))


def _is_directory(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to an inaccessible target, which is reported when it is listed
        return True


def list_files(directory: Path, suffixes: Collection[str] = VIDEO_SUFFIXES) -> list[Path]:
    """Like `walk_files`, with a warning if other files are large enough to be recordings."""
    paths, known_suffixes = (
        list(walk_files(directory, None)),
        VIDEO_SUFFIXES | IMAGE_SUFFIXES | {_FRAGMENT_SUFFIX},
    )
    unknown = [
        path for path in paths if path.suffix.lower() not in known_suffixes and path.is_file()
    ]
    if large := [path for path in unknown if path.stat().st_size >= _MIN_RECORDING_BYTES]:
        count = f"{len(large)} large file{'s' * (len(large) > 1)}"
        log_warning(
            directory, f"skipped {count} with no known video suffix, such as {large[0].name}"
        )
    return [path for path in paths if path.suffix.lower() in suffixes]


def find_videos(sources: StrPath | Iterable[StrPath]) -> list[Path]:
    """Each named file, whatever its suffix, and the videos in each named directory."""
    videos: list[Path] = []
    for source in [sources] if isinstance(sources, str | os.PathLike) else sources:
        # A URL is reduced to its redacted name, and fails when it is read, like a missing file.
        path = Path(VideoSource.from_address(source).name)
        paths = list_files(path) if path.is_dir() else [path]
        if not paths:
            raise UsageError(f"{path} holds no videos")
        videos += paths
    return videos
