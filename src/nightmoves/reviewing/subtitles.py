"""A WebVTT file for each source."""

import html
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from nightmoves.core.storage import compute_digest, write_text_atomically
from nightmoves.events.event import Event
from nightmoves.store import Store
from nightmoves.store.sources import StoredSource

_MAX_STEM_LENGTH = 200  # file systems limit a name to 255


def write_subtitles(store: Store, sources: Sequence[StoredSource], cues: Mapping[str, str]) -> None:
    """Write the files that have changed, and delete the generated ones that have no source.

    `cues` has an entry for each of `sources`, by its ID.
    """
    started = [source for source in sources if source.width or source.seconds or cues[source.id]]
    texts = {
        file_name: "WEBVTT\n" + cues[source_id]
        for source_id, file_name in _choose_file_names(started).items()
    }
    directory = store.directory / "subtitles"
    previous_digests = store.database.get_setting("subtitles", {})
    for file_name in previous_digests.keys() - texts.keys():
        (directory / Path(file_name).name).unlink(missing_ok=True)
    digests = {file_name: compute_digest(text) for file_name, text in texts.items()}
    for file_name, text in texts.items():
        path = directory / file_name
        if previous_digests.get(file_name) != digests[file_name] or not path.exists():
            write_text_atomically(path, text)
    if digests != previous_digests:
        store.database.set_setting("subtitles", digests)


def format_timestamp(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


def _choose_file_names(sources: Sequence[StoredSource]) -> dict[str, str]:
    """By source ID, the first unique one of: the stem (which players look for), name, stem.ID."""
    candidates = {}
    for source in sources:
        name = Path(source.name).name if source.path else re.sub(r"[:/\\]+", "-", source.name)
        stem = (Path(name).stem if source.path else name)[:_MAX_STEM_LENGTH]
        candidates[source.id] = [stem, name[:_MAX_STEM_LENGTH], f"{stem}.{source.id}"]
    use_counts = Counter(
        key for names in candidates.values() for key in {*map(str.casefold, names)}
    )
    return {
        source_id: next((name for name in names if use_counts[name.casefold()] == 1), source_id)
        + ".vtt"
        for source_id, names in candidates.items()
    }


def format_cue(event: Event) -> str:
    label = html.escape(" ".join(event.label.split()), quote=False)
    interval = f"{format_timestamp(event.start)} --> {format_timestamp(event.end)}"
    return f"\n{interval}\n{label} ({event.score:.0%})\n"
