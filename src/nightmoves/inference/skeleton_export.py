"""`dataset skeletons`: a dataset's keypoints in the annotation format of PYSKL and MMAction2."""

import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any, override

import numpy as np

from nightmoves.core.errors import Failure, UsageError
from nightmoves.core.parallel import ProgressCallback, ignore_progress, map_files
from nightmoves.core.storage import (
    StrPath,
    validate_output_path,
    write_atomically,
    write_text_atomically,
)
from nightmoves.datasets.clips import Clip, canonicalize_labels, list_labels
from nightmoves.datasets.source import ClipSelection, Data, require_any_clip_file
from nightmoves.inference.skeletons import ClipSkeletons, extract_skeletons
from nightmoves.report.names import shorten_paths

_PICKLE_PROTOCOL = 4  # the newest that Python 3.7, which PYSKL's environment pins, can read


@dataclass(frozen=True)
class SkeletonExport:
    labels: tuple[str, ...]
    """The class names, indexed by each annotation's `label`."""
    labels_path: Path
    splits: dict[str, int]
    """The number of exported clips in each split."""
    listed_clips: int
    used_clips: int
    without_person: list[str]
    """The paths of the exported clips whose keypoints are all zero."""
    failed: list[Failure]


class _NumPy1Pickler(pickle.Pickler):
    """Pickles arrays as `numpy.ndarray(shape, dtype, buffer)`.

    NumPy 2's own pickles import `numpy._core`, which NumPy before 1.26.1 does not have.
    """

    @override
    def reducer_override(self, obj: object) -> Any:
        if isinstance(obj, np.ndarray):
            return np.ndarray, (obj.shape, obj.dtype.str, bytearray(obj.tobytes()))
        return NotImplemented


def export_skeletons(
    data: Data | StrPath,
    out: StrPath,
    *,
    test: Data | StrPath | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> SkeletonExport:
    """Write the keypoints of every frame, with labels and splits, to the pickle `out`.

    The splits are `trainN` and `testN` for official splits, `train` and `test` if `test` is given,
    and otherwise `all`. The class names are written beside `out`, to `NAME.labels.txt`.
    """
    path = Path(out)
    if path.suffix != ".pkl":
        raise UsageError(f"{path} must end in .pkl, which PYSKL and MMAction2 require")
    data = Data.from_path(data)
    test_data = None if test is None else Data.from_path(test)
    labels_path = path.with_suffix(".labels.txt")
    inputs = [
        input_path
        for source in filter(None, (data, test_data))
        for input_path in filter(None, (source.path, source.labels))
    ]
    for output_path in (path, labels_path):
        validate_output_path(output_path, overwrite=overwrite, inputs=inputs)
    selections = _select_splits(data, test_data)
    listed_clips = canonicalize_labels(
        list({c.path: c for selection in selections.values() for c in selection.listed}.values())
    )
    require_any_clip_file(listed_clips)
    # Labels and IDs depend on the listed clips only, so a partial download gets the same ones.
    labels = list_labels(listed_clips)
    clip_ids = _assign_clip_ids(listed_clips)
    used_paths = {clip.path for selection in selections.values() for clip in selection.used}
    clips = [clip for clip in listed_clips if clip.path in used_paths]
    annotations, failures = {}, []
    results = map_files(extract_skeletons, [clip.source for clip in clips], "Tracking", progress)
    for clip, result in zip(clips, results, strict=True):
        if isinstance(result, Failure):
            failures.append(result)
        else:
            label_index = labels.index(clip.label)
            annotations[clip.path] = _build_annotation(clip_ids[clip.path], label_index, result)
    splits = {
        name: [clip_ids[clip.path] for clip in selection.used if clip.path in annotations]
        for name, selection in selections.items()
    }
    if annotations:
        with write_atomically(path) as temporary_path:
            with temporary_path.open("wb") as file:
                content = {"split": splits, "annotations": list(annotations.values())}
                _NumPy1Pickler(file, _PICKLE_PROTOCOL).dump(content)
            write_text_atomically(labels_path, "".join(f"{label}\n" for label in labels))
    return SkeletonExport(
        labels=labels,
        labels_path=labels_path,
        splits={name: len(ids) for name, ids in splits.items()},
        listed_clips=len(listed_clips),
        used_clips=len(annotations),
        without_person=[
            str(clip_path)
            for clip_path, annotation in annotations.items()
            if not annotation["keypoint_score"].any()
        ],
        failed=failures,
    )


def _select_splits(data: Data, test_data: Data | None) -> dict[str, ClipSelection]:
    if test_data:
        return {"train": data.select_clips("train"), "test": test_data.select_clips("test")}
    selections = {}
    for number, split_data in data.get_splits().items():
        selections[f"train{number}"] = split_data.select_clips("train")
        selections[f"test{number}"] = split_data.select_clips("test")
    return selections or {"all": data.select_clips("train")}


def _assign_clip_ids(clips: list[Clip]) -> dict[Path, str]:
    """Return the file stems, with as many directories as are needed to make them distinct."""
    paths = [clip.path for clip in clips]
    stems = [path.with_suffix("") for path in paths]
    names = shorten_paths(stems if len(set(stems)) == len(paths) else paths)
    return dict(zip(paths, names, strict=True))


def _build_annotation(clip_id: str, label_index: int, skeletons: ClipSkeletons) -> dict[str, Any]:
    width, height = map(int, skeletons.frame_size)
    return {
        "frame_dir": clip_id,
        "label": label_index,
        "img_shape": (height, width),
        "original_shape": (height, width),
        "total_frames": skeletons.keypoints.shape[1],
        "keypoint": skeletons.keypoints[..., :2],
        "keypoint_score": skeletons.keypoints[..., 2],
    }
