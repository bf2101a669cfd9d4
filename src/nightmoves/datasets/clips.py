"""The `Clip` record that every dataset reader returns, and its label and group conventions."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from nightmoves.core.labels import find_canonical_label, merge_labels, normalize_label
from nightmoves.video.source import VideoSource

_NUMBERED_GROUP_PATTERN = re.compile(r"\d+|sim\d+-\d+")


@dataclass(frozen=True)
class Clip:
    path: Path
    """May not exist: a missing clip stays in the dataset so that it can be reported."""
    label: str
    group: str | None = None
    """Clips of one group share an actor and a scene, so a split must keep them in one subset."""
    fps: float | None = None

    @property
    def source(self) -> VideoSource:
        return VideoSource.from_address(self.path, self.fps)

    @property
    def sampling_unit(self) -> str:
        """The key by which intervals and tests resample. An ungrouped clip is its own unit."""
        return self.group or f"{self.label}/{self.path.name}"


def list_labels(clips: list[Clip]) -> tuple[str, ...]:
    """Return the distinct labels in case-insensitive alphabetical order."""
    return tuple(sorted(merge_labels(clip.label for clip in clips), key=normalize_label))


def canonicalize_labels(clips: list[Clip], known_labels: tuple[str, ...] = ()) -> list[Clip]:
    """Merge labels such as `jump` and `Jump`, preferring `known_labels`, then the first seen."""
    labels = merge_labels(known_labels, (clip.label for clip in clips))
    canonical_labels = {
        label: find_canonical_label(labels, label) or label
        for label in {clip.label for clip in clips}
    }
    return [replace(clip, label=canonical_labels[clip.label]) for clip in clips]


def normalize_group_name(name: str) -> str:
    """Normalize a user-defined group name for use in a file name. Such a group spans classes."""
    name = re.sub(r"[\W_]+", "-", normalize_label(name))
    return f"group-{name}" if _NUMBERED_GROUP_PATTERN.fullmatch(name) else name


def infer_group(path: Path, label: str) -> str | None:
    """Return the group in the file name, or else the subdirectory of the class directory."""
    if group := parse_group_from_filename(path, label):
        return group
    directories = [normalize_label(part) for part in path.parts[:-1]]
    is_nested = directories[-2:-1] == [normalize_label(label)]
    return normalize_group_name(directories[-1]) if is_nested else None


def parse_group_from_filename(path: Path, label: str) -> str | None:
    """Parse `Walk_ann_3`, ARID's `Walk_10_3` or HMDB51's `Film_walk_f_cm_np1`.

    ARID, HMDB51 and `simulate` define groups within each class, so those are prefixed with `label`.
    """
    stem, label = normalize_label(path.stem), normalize_label(label)
    if match := re.fullmatch(rf"{re.escape(label)}_([^_]+)_\d+", stem):
        is_numbered = _NUMBERED_GROUP_PATTERN.fullmatch(match[1])
        return f"{label}_{match[1]}" if is_numbered else normalize_group_name(match[1])
    match = re.fullmatch(rf"(.+)_{re.escape(label)}_[fhul]_[cn]m_np\d.*", stem)
    return f"{label}_{match[1]}" if match else None
