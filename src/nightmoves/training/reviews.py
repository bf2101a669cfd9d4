"""Labelled clips from the reviewed events in a scan's or a watch's output directory."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from nightmoves.core.errors import DatasetError
from nightmoves.core.geometry import Box
from nightmoves.core.labels import IDLE, is_generic_label
from nightmoves.core.log import log_warning
from nightmoves.core.parallel import ProgressCallback
from nightmoves.core.storage import StrPath, compute_digest
from nightmoves.datasets.clips import Clip, canonicalize_labels
from nightmoves.datasets.cutting import build_dataset
from nightmoves.datasets.temporal_annotations import MAX_CLIP_SECONDS
from nightmoves.models.directory import find_model_directory
from nightmoves.report.tables import write_csv
from nightmoves.reviewing.table import import_table_edits
from nightmoves.store import Store
from nightmoves.store.events import StoredEvent
from nightmoves.store.settings import ScanSettings

_CUTS_DIRECTORY = ".training"
_MIN_CUT_SECONDS = 0.5
_MAX_CUT_SECONDS = MAX_CLIP_SECONDS - 1
_HOLD_OUT_FRACTION = 0.25  # of each label's visits
_MIN_TRAINING_VISITS = 2  # of each label; holding out never leaves fewer


@dataclass(frozen=True)
class Reviews:
    training: list[Clip]
    held_out: list[Clip]
    model: str
    """The name or directory of the model that produced the events."""


def read_reviews(directory: StrPath, progress: ProgressCallback) -> Reviews:
    """Each clip's group is its visit, and whole visits are held out."""
    with Store.open(directory) as store:
        import_table_edits(store)
        examples = [
            (stored, label)
            for stored in store.events.list_events()
            if (label := _get_training_label(stored))
        ]
        paths = _collect_clip_files(store, [stored for stored, _ in examples], progress)
        settings = _find_scan_settings(store, {stored.source_id for stored, _ in examples})
    clips = canonicalize_labels(
        [
            Clip(paths[stored.id], label, f"visit-{stored.visit_id}")
            for stored, label in examples
            if stored.id in paths
        ]
    )
    if not clips:
        raise DatasetError(
            f"{directory} has no reviewed actions to learn from; confirm, relabel or dismiss some "
            "with `nightmoves review`, or correct events.csv"
        )
    if missing_count := len(examples) - len(clips):
        log_warning(directory, f"skipped {missing_count} reviewed events whose footage is missing")
    held_out_visits = _select_held_out_visits(clips)
    return Reviews(
        [clip for clip in clips if clip.group not in held_out_visits],
        [clip for clip in clips if clip.group in held_out_visits],
        _select_initial_model(settings, directory),
    )


def _find_scan_settings(store: Store, source_ids: set[str]) -> ScanSettings | None:
    """The settings of the most recently added of these sources that recorded any."""
    sources = (source for source in store.sources.list_sources()[::-1] if source.id in source_ids)
    return next((source.settings for source in sources if source.settings), None)


def _select_initial_model(settings: ScanSettings | None, store_directory: StrPath) -> str:
    """Return the recorded model, or with a warning the closest substitute."""
    if settings and settings.is_model_available():
        return settings.model
    if not settings or not settings.model:
        model, cause = "default", "is not recorded"
    elif find_model_directory(settings.model):
        model, cause = settings.model, "has been replaced"
    else:
        model, cause = "default", f"is no longer at {settings.model}"
    log_warning(store_directory, f"the model that found these events {cause}; using {model}")
    return model


def _get_training_label(stored: StoredEvent) -> str | None:
    """An action that the reviewer rejected is an example of Idle. None if it teaches nothing."""
    if stored.verdict in (None, "removed"):
        return None
    if stored.is_visible and not is_generic_label(stored.event.label):
        return stored.event.label
    return None if is_generic_label(stored.detected.label) else IDLE


def _collect_clip_files(
    store: Store, events: list[StoredEvent], progress: ProgressCallback
) -> dict[str, Path]:
    """Map event ids to clips: the stored crop, or a new cut if it is missing or outdated."""
    paths, rows = {}, []
    for stored in events:
        event, detected = stored.event, stored.detected
        video = store.sources[stored.source_id].path
        is_moved = (event.start, event.end) != (detected.start, detected.end)
        crop_path = stored.media.clip and store.directory / stored.media.clip
        if crop_path and crop_path.is_file():
            paths[stored.id] = crop_path
        needs_cut = is_moved or event.box != detected.box or stored.id not in paths
        if needs_cut and video and Path(video).is_file():
            end = min(
                max(event.end, event.start + _MIN_CUT_SECONDS), event.start + _MAX_CUT_SECONDS
            )
            box = event.box if event.track else [None] * 4  # an event added by a user has no box
            rows.append([video, event.start, end, "Event", stored.id, *box])
    if rows:
        directory = store.directory / _CUTS_DIRECTORY
        table = directory / "events.csv"
        write_csv(table, [["video", "start", "end", "label", "group", *Box._fields], *rows])
        for result in build_dataset(table, directory / "clips", overwrite=True, progress=progress):
            if isinstance(result, Path):
                paths[result.stem.split("_")[1]] = result  # named LABEL_GROUP_INDEX
    return paths


def _select_held_out_visits(clips: list[Clip]) -> set[str | None]:
    """Select for the rarest labels first. A visit may have clips of several labels."""
    visits_by_label: defaultdict[str, set[str | None]] = defaultdict(set)
    for clip in clips:
        visits_by_label[clip.label].add(clip.group)
    held_out: set[str | None] = set()
    for visits in sorted(visits_by_label.values(), key=len):
        target_count = max(1, round(len(visits) * _HOLD_OUT_FRACTION))
        for visit in sorted(visits - held_out, key=compute_digest):
            leaves_enough = all(
                len(label_visits - held_out) > _MIN_TRAINING_VISITS
                for label_visits in visits_by_label.values()
                if visit in label_visits
            )
            if leaves_enough and len(visits & held_out) < target_count:
                held_out.add(visit)
    return held_out
