"""`Data`: resolves every form of the DATA argument to a list of clips."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from nightmoves.core.errors import DatasetError
from nightmoves.core.labels import is_generic_label
from nightmoves.core.log import log_warning
from nightmoves.core.storage import StrPath
from nightmoves.datasets.class_directories import read_class_directories
from nightmoves.datasets.clips import Clip, canonicalize_labels, infer_group, normalize_group_name
from nightmoves.datasets.lists import ListEntry, is_video_name, read_list, resolve_class_names
from nightmoves.datasets.locate import locate_files
from nightmoves.datasets.official import SUBSETS, Subset, find_split_lists, read_subset
from nightmoves.video.source import VideoSource, is_stream


@dataclass(frozen=True)
class ClipSelection:
    listed: list[Clip]
    used: list[Clip]
    """With `Data.available_only`, the listed clips that are on disk (maybe none); otherwise all."""


@dataclass(frozen=True)
class Data:
    """Labelled clips: a directory of class directories, a list file, or a download with splits."""

    path: StrPath
    split: int | None = None
    """The number of an official split of a download."""
    root: StrPath | None = None
    """The directory of a list's clips, if they are not in or below the list's directory."""
    labels: StrPath | None = None
    """A file that maps a list's class numbers to names."""
    fps: float | None = None
    """The frame rate of clips that have no timestamps."""
    available_only: bool = False
    """Use only the listed clips that are on disk, instead of reporting the others as failures."""

    def __post_init__(self) -> None:
        if is_stream(source := VideoSource.from_address(self.path, self.fps)):
            raise DatasetError(f"{source} is a stream, not labelled clips")

    @classmethod
    def from_path(cls, data: Data | StrPath, fps: float | None = None) -> Data:
        """Wrap a path; a `Data` is passed through. `fps`, if set, overrides that of `data`."""
        data = data if isinstance(data, Data) else cls(data)
        return data if fps is None else replace(data, fps=fps)

    def get_splits(self) -> dict[int, Data]:
        """Return the split `self.split` if it is set, or else every official split, by number."""
        if self.split is not None:
            return {self.split: self}
        numbers = find_split_lists(Path(self.path)) if Path(self.path).is_dir() else {}
        return {number: replace(self, split=number) for number in numbers}

    def select_clips(self, subset: Subset) -> ClipSelection:
        """Return the clips of `subset`, or all clips if the data has no official splits.

        Clips labelled `Person` or `Motion` by a scan have no action label, and are skipped.
        """
        all_clips = [replace(clip, fps=self.fps) for clip in self._read_clips(subset)]
        clips = [clip for clip in all_clips if not is_generic_label(clip.label)]
        if all_clips and not clips:
            raise DatasetError(
                f"{self.path} holds only clips of Person or Motion; name their actions"
            )
        if skipped_count := len(all_clips) - len(clips):
            message = f"skipped {skipped_count} clips of Person or Motion, which are not actions"
            log_warning(self.path, message)
        if self.available_only:
            return ClipSelection(clips, [clip for clip in clips if clip.path.is_file()])
        return ClipSelection(clips, clips)

    def list_clips(self, subset: Subset) -> list[Clip]:
        """Return `select_clips(subset).used`, and log the counts if any listed clip is excluded."""
        selection = self.select_clips(subset)
        if len(selection.used) < len(selection.listed):
            counts = format_clip_counts(len(selection.used), len(selection.listed))
            log_warning(self.path, f"using {counts}; the others are not on disk")
        return selection.used

    def _read_clips(self, subset: Subset) -> list[Clip]:
        path = Path(self.path)
        labels_path = Path(self.labels) if self.labels else None
        if not path.exists():
            raise DatasetError(f"{path} does not exist")
        if split_lists := find_split_lists(path) if path.is_dir() else {}:
            if self.split not in split_lists:
                numbers = ", ".join(map(str, split_lists))
                raise DatasetError(f"{path} holds official splits; pass --split, one of {numbers}")
            return self._read_split(split_lists[self.split], subset, labels_path)
        if self.split is not None:
            raise DatasetError(f"--split was given, but {path} holds no split lists")
        if path.is_dir():
            return canonicalize_labels(read_class_directories(path))
        if is_video_name(path.name):
            raise DatasetError(
                f"{path} is one video; pass a directory of class directories, or a list"
            )
        entries = resolve_class_names(read_list(path), path, labels_path)
        return _locate_clips(entries, Path(self.root or path.parent))

    def _read_split(
        self, list_paths: list[Path], subset: Subset, labels_path: Path | None
    ) -> list[Clip]:
        def list_other_names() -> list[str]:
            return [
                entry.name
                for other_subset in SUBSETS
                if other_subset != subset
                for entry in read_subset(list_paths, other_subset, labels_path)
            ]

        entries = read_subset(list_paths, subset, labels_path)
        if not entries and subset != "other":
            raise DatasetError(f"{list_paths[0].parent} has no {subset} list for this split")
        return _locate_clips(entries, Path(self.root or self.path), list_other_names)


def _locate_clips(
    entries: list[ListEntry], root: Path, get_related_names: Callable[[], list[str]] = list
) -> list[Clip]:
    paths = locate_files([entry.name for entry in entries], root, get_related_names)
    clips = []
    for path, entry in zip(paths, entries, strict=True):
        group = normalize_group_name(entry.group) or infer_group(Path(entry.name), entry.label)
        clips.append(Clip(path, entry.label, group))
    return canonicalize_labels(clips)


def locate_listed_videos(path: StrPath, root: StrPath | None = None) -> list[Path]:
    """Return the files that the list at `path` names. The list needs no labels."""
    names = [entry.name for entry in read_list(Path(path))]
    return locate_files(names, Path(root or Path(path).parent))


def require_any_clip_file(clips: list[Clip]) -> None:
    """Raise `DatasetError` unless at least one clip is on disk."""
    advice = "pass --root with the directory that holds them"
    if not clips:
        raise DatasetError(f"none of the listed clips is on disk; {advice}")
    if not any(clip.path.is_file() for clip in clips):
        raise DatasetError(
            f"none of the {len(clips)} listed clips was found (the first would be "
            f"{clips[0].path}); {advice}"
        )


def format_clip_counts(used_count: int, listed_count: int) -> str:
    return f"{used_count} of the {listed_count} listed clips"
