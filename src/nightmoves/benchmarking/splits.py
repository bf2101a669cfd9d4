"""The training and test clips of each split of a benchmark."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from nightmoves.core.errors import DatasetError
from nightmoves.core.jobs import ResumableJob
from nightmoves.core.log import log_warning
from nightmoves.core.storage import compute_digest
from nightmoves.datasets.clips import Clip, canonicalize_labels, list_labels
from nightmoves.datasets.source import Data, require_any_clip_file


@dataclass(frozen=True)
class BenchmarkSplit:
    train: list[Clip]
    test: list[Clip]
    listed_train: list[Clip]
    listed_test: list[Clip]
    """The listed clips include those that `Data.available_only` excludes."""

    @property
    def listed_counts(self) -> dict[str, int] | None:
        """The lengths of the two lists, or None if no listed clip is excluded."""
        counts = {"train": len(self.listed_train), "test": len(self.listed_test)}
        return None if counts == {"train": len(self.train), "test": len(self.test)} else counts

    @property
    def unseen_test(self) -> list[Clip]:
        """The test clips whose group has no training clip."""
        training_groups = {clip.group for clip in self.train if clip.group}
        return [clip for clip in self.test if clip.group not in training_groups]


def load_splits(data: Data, test_data: Data | None = None) -> dict[int, BenchmarkSplit]:
    """Return the splits by number. With `test_data`, there is only split 1."""
    sources = (
        {1: (data, test_data)}
        if test_data
        else {number: (source, source) for number, source in data.get_splits().items()}
    )
    if not sources:
        raise DatasetError(
            f"{data.path} has no split lists; create them with `dataset split`, or pass --test"
        )
    splits = {}
    for number, (train_source, test_source) in sources.items():
        train, test = train_source.select_clips("train"), test_source.select_clips("test")
        if data.available_only and not (train.used and test.used):
            subset = "test" if train.used else "training"
            log_warning(data.path, f"skipped split {number}: none of its {subset} clips is on disk")
            continue
        require_any_clip_file(train.used)
        require_any_clip_file(test.used)
        training_labels = list_labels(train.used)
        test_clips = canonicalize_labels(test.used, training_labels)
        if missing_labels := set(list_labels(test_clips)) - set(training_labels):
            raise DatasetError(
                f"split {number} has test clips of {min(missing_labels)}, but no training clip"
            )
        splits[number] = BenchmarkSplit(train.used, test_clips, train.listed, test.listed)
    if not splits:
        raise DatasetError(
            f"{data.path}: no split has both training and test clips on disk; "
            "pass --root with the directory that contains them"
        )
    return splits


def register_splits(splits: Mapping[int, BenchmarkSplit], output_directory: Path) -> None:
    """Record a digest of each split's clips, and raise if an earlier call recorded another."""
    for number, split in splits.items():
        entries = sorted(
            (subset, clip.label, clip.path.name)
            for subset, clips in (("train", split.train), ("test", split.test))
            for clip in clips
        )
        directory = output_directory / "splits" / str(number)
        ResumableJob(directory, {"clips": compute_digest(entries)}, overwrite=None)
