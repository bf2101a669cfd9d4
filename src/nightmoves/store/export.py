"""`--export`: each event's clip in the directory of its label, written once."""

import json
import shutil
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import msgspec

from nightmoves.core.geometry import Box
from nightmoves.core.storage import (
    validate_output_directory,
    write_atomically,
    write_text_atomically,
)
from nightmoves.events.event import compute_event_similarity
from nightmoves.store.events import StoredEvent
from nightmoves.store.identity import get_head_digest
from nightmoves.store.migrations import format1
from nightmoves.store.sources import StoredSource
from nightmoves.video.files import walk_files

EXPORT_MANIFEST_FILE = ".nightmoves-exported.jsonl"


@dataclass(frozen=True)
class _ManifestEntry:
    """Stored as JSON under these field names."""

    clip: str
    content: str
    """The head digest of the source's file, or a stream's source ID."""
    start: float
    end: float
    box: Box


class ClipExporter:
    """A manifest lists the exported clips, so that one the user moved or deleted is not restored.

    With `overwrite`, all clips except the moved ones are exported again.
    """

    def __init__(self, directory: Path, *, overwrite: bool) -> None:
        self._directory = directory
        self._manifest_path = directory / EXPORT_MANIFEST_FILE
        entries = []
        if self._manifest_path.exists():
            lines = self._manifest_path.read_text("utf-8").split("\n")[:-1]
            entries = [msgspec.convert(json.loads(line), _ManifestEntry) for line in lines]
        elif not format1.is_output_directory(directory):
            validate_output_directory(directory, overwrite=overwrite)
        if overwrite and entries:
            entries = self._delete_unmoved_clips(entries)
        write_text_atomically(self._manifest_path, "".join(map(_encode_entry, entries)))
        self._entries_by_content: defaultdict[str, list[_ManifestEntry]] = defaultdict(list)
        for entry in entries:
            self._entries_by_content[entry.content].append(entry)
        self._files_without_manifest = format1.ExportIndex(directory)

    def is_file_exported(self, path: Path) -> bool:
        """Whether all events of `path` were exported before the directory had a manifest."""
        return path in self._files_without_manifest

    def export_clip(self, stored: StoredEvent, source: StoredSource, clip_path: Path) -> None:
        """Copy `clip_path`, unless a similar event of the same source was exported before."""
        detected = stored.detected
        content = get_head_digest(source.content_digest) or source.id
        entries = self._entries_by_content[content]
        if any(compute_event_similarity(entry, detected) for entry in entries):
            return
        if source.path and self.is_file_exported(Path(source.path)):
            return
        label = stored.event.label
        clip_number = f"{round(detected.start * 1000)}{detected.track:03}"
        clip_name = f"{label}/{label}_{source.id}_{clip_number}.mp4"
        with write_atomically(self._directory / clip_name) as temporary_path:
            shutil.copyfile(clip_path, temporary_path)
        entry = _ManifestEntry(clip_name, content, detected.start, detected.end, detected.box)
        with self._manifest_path.open("a", encoding="utf-8") as file:
            file.write(_encode_entry(entry))

    def _delete_unmoved_clips(self, entries: list[_ManifestEntry]) -> list[_ManifestEntry]:
        """Return the entries of the clips that the user has moved within the export."""
        for entry in entries:
            clip_path = self._directory / entry.clip
            if clip_path.resolve().is_relative_to(self._directory.resolve()):
                clip_path.unlink(missing_ok=True)
        moved_names = {path.name for path in walk_files(self._directory)}
        return [entry for entry in entries if Path(entry.clip).name in moved_names]


def _encode_entry(entry: _ManifestEntry) -> str:
    return json.dumps(vars(entry)) + "\n"
