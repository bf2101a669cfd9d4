"""Noticing the new files of a recorder, without listing a month of old ones on every poll."""

import math
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatch
from itertools import islice, takewhile
from pathlib import Path

from nightmoves.core.log import log_warning
from nightmoves.video.files import list_directory

_GLOB_CHARACTERS = frozenset("*?[")


@dataclass(frozen=True)
class PollingConfig:
    settling_seconds: float = 2.0
    """A file is complete once it has not changed for this long."""
    relist_seconds: float = 5.0
    """A directory is listed again for this long after a change, as its timestamp may be coarse."""
    active_seconds: float = 600.0
    """A directory that changed this recently is checked on every poll, and so is the newest."""
    sweep_interval_seconds: float = 15.0
    """All other directories are checked at this interval."""
    sweep_file_count: int = 2000
    """Each sweep also checks this many files in turn, in case one was rewritten under its name."""
    recent_file_count: int = 4
    """So many of the latest files are checked on every poll, in case they grow again."""


POLLING_CONFIG = PollingConfig()


@dataclass
class _Listing:
    modified_ns: int = -1
    change_time: float = -math.inf
    """When `modified_ns` was last seen to change, by the monotonic clock."""
    subdirectories: list[Path] = field(default_factory=list)
    signatures: dict[str, int] = field(default_factory=dict)
    """A hash of each video's size and modification time, by file name."""


class DirectoryIndex:
    """The videos at any depth below the directories that match `pattern`, an absolute path or glob.

    `excluded_directory` is left out.
    """

    def __init__(self, pattern: Path, excluded_directory: Path) -> None:
        self.activity_time = -math.inf
        """When a file last appeared or changed, by the monotonic clock."""
        self._pattern, self._excluded_directory = pattern, excluded_directory
        self._config = POLLING_CONFIG
        self._root, self._glob_parts = pattern, tuple[str, ...]()
        self._listings: dict[Path, _Listing] = {}
        self._unsettled: dict[Path, float] = {}
        """When each file that has not been reported last changed."""
        self._recent_files: deque[Path] = deque(maxlen=self._config.recent_file_count)
        self._active_directories: set[Path] = set()
        self._unreadable_paths: set[Path] = set()
        self._sweep_files: Iterator[Path] = iter(())
        self._sweep_time = -math.inf

    def poll_files(self) -> list[Path]:
        """Return the files that are new or changed, and have settled. Raises for a missing root."""
        now = time.monotonic()
        is_first_poll = self._sweep_time == -math.inf
        if is_first_poll:
            self._split_pattern()
        is_sweep = is_first_poll or now - self._sweep_time > self._config.sweep_interval_seconds
        self._check_directory(self._root, now, is_sweep=is_sweep, is_first_poll=is_first_poll)
        if is_sweep:
            self._sweep_time = now
            self._select_active_directories(now)
        files = [*self._unsettled, *self._recent_files]
        for path in files + (self._select_sweep_files() if is_sweep else []):
            if not (is_first_poll and path in self._unsettled):
                self._check_file(path, now)
        max_change_time = now - self._config.settling_seconds
        settled = [path for path, changed in self._unsettled.items() if changed <= max_change_time]
        for path in settled:
            del self._unsettled[path]
        self._recent_files.extend(settled)
        return settled

    def defer_file(self, path: Path) -> None:
        """Report `path` again after it has settled once more."""
        self._unsettled[path] = time.monotonic()

    def _split_pattern(self) -> None:
        parts = self._pattern.parts
        literal_parts = tuple(takewhile(lambda part: _GLOB_CHARACTERS.isdisjoint(part), parts))
        if self._pattern.exists():
            literal_parts = parts
        self._root, self._glob_parts = Path(*literal_parts), parts[len(literal_parts) :]

    def _is_on_pattern(self, path: Path, *, is_file: bool) -> bool:
        """Whether `path` lies in a match of the glob or, for a directory, may lead to one."""
        parts, glob_parts = path.relative_to(self._root).parts, self._glob_parts
        if is_file:
            return not glob_parts or any(
                Path(*parts[:depth]).full_match(Path(*glob_parts))
                for depth in range(1, len(parts) + 1)
            )
        fixed_parts = takewhile(lambda part: part != "**", glob_parts)
        return all(map(fnmatch, parts, fixed_parts, strict=False))

    def _check_directory(
        self, directory: Path, now: float, *, is_sweep: bool, is_first_poll: bool
    ) -> None:
        listing = self._listings.setdefault(directory, _Listing())
        try:
            modified_ns = directory.stat().st_mtime_ns
            if modified_ns != listing.modified_ns:
                listing.modified_ns, listing.change_time = modified_ns, now
                if is_first_poll:
                    listing.change_time -= max(time.time() - modified_ns / 1e9, 0)
                self._active_directories.update([directory, *directory.parents])
                self._update_listing(directory, listing, now, is_first_poll=is_first_poll)
            elif now - listing.change_time < self._config.relist_seconds:
                self._update_listing(directory, listing, now, is_first_poll=False)
        except OSError as error:
            listing.modified_ns = -1
            if directory == self._root:
                raise
            if directory not in self._unreadable_paths and not isinstance(error, FileNotFoundError):
                self._unreadable_paths.add(directory)
                log_warning(directory, f"skipped an unreadable directory: {error.strerror}")
            return
        for child in listing.subdirectories:
            if is_sweep or child in self._active_directories or child not in self._listings:
                self._check_directory(child, now, is_sweep=is_sweep, is_first_poll=is_first_poll)

    def _update_listing(
        self, directory: Path, listing: _Listing, now: float, *, is_first_poll: bool
    ) -> None:
        files, subdirectories = list_directory(directory, self._unreadable_paths)
        real_directory = directory.resolve()
        subdirectories = [
            child
            for child in subdirectories
            if self._is_on_pattern(child, is_file=False)
            and child.resolve() != self._excluded_directory
            and not real_directory.is_relative_to(child.resolve())  # a link that leads back up
        ]
        for child in set(listing.subdirectories).difference(subdirectories):
            self._remove_listing(child)
        listing.subdirectories = subdirectories
        for name in listing.signatures.keys() - {path.name for path in files}:
            del listing.signatures[name]
        for path in files:
            if path.name not in listing.signatures and self._is_on_pattern(path, is_file=True):
                self._check_file(path, now, is_first_poll=is_first_poll)

    def _remove_listing(self, directory: Path) -> None:
        if listing := self._listings.pop(directory, None):
            for child in listing.subdirectories:
                self._remove_listing(child)

    def _check_file(self, path: Path, now: float, *, is_first_poll: bool = False) -> None:
        with suppress(OSError, KeyError):  # the recorder deletes its oldest files and directories
            status, signatures = path.stat(), self._listings[path.parent].signatures
            signature = hash((status.st_size, status.st_mtime_ns))
            if signatures.get(path.name) != signature:
                signatures[path.name] = signature
                age = max(time.time() - status.st_mtime, 0) if is_first_poll else 0
                self._unsettled[path] = now - age
                self.activity_time = max(self.activity_time, now - age)

    def _select_active_directories(self, now: float) -> None:
        newest_time = max(listing.change_time for listing in self._listings.values())
        min_time = min(now, newest_time) - self._config.active_seconds
        self._active_directories = {
            path
            for directory, listing in self._listings.items()
            if listing.change_time >= min_time
            for path in (directory, *directory.parents)
        }

    def _select_sweep_files(self) -> list[Path]:
        count = self._config.sweep_file_count
        if not (files := list(islice(self._sweep_files, count))):
            self._sweep_files = (
                directory / name
                for directory, listing in list(self._listings.items())
                for name in list(listing.signatures)
            )
            files = list(islice(self._sweep_files, count))
        return files
