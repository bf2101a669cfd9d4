"""Deleting events by age and by total media size. Protected events are never deleted."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec

from nightmoves.store import Store
from nightmoves.store.deletions import MEDIA_DIRECTORY

_SECONDS_PER_DAY = 86_400
_BYTES_PER_GIGABYTE = 1e9
_MIN_EVENT_AGE_SECONDS = 900  # a younger event may still be open, or wait for its excerpt

_Limit = Annotated[float, msgspec.Meta(gt=0, le=1e9)]


class RetentionConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The `[retention]` table of a watch config."""

    days: _Limit = 30
    """The maximum age of an event."""
    gigabytes: _Limit = 10
    """The maximum total size of the media files."""


def apply_retention(store: Store, limits: RetentionConfig, now: float) -> bool:
    """Return whether the media fit `limits.gigabytes` afterwards. `now` is in Unix seconds."""
    store.deletions.delete_queued_files()
    max_timestamp = now - _MIN_EVENT_AGE_SECONDS
    cutoff = now - limits.days * _SECONDS_PER_DAY
    while expired := store.events.list_deletable_events(before=min(cutoff, max_timestamp)):
        store.events.delete_events(stored.id for stored in expired)
    _delete_alerts(store, before=cutoff)
    store.outages.delete_outages(before=cutoff)
    _delete_empty_sources(store, before=cutoff)

    # Files that are only waiting to be deleted must not cost further events.
    media_paths = set((store.directory / MEDIA_DIRECTORY).glob("*"))
    media_paths -= {store.directory / name for name in store.deletions.list_queued_files()}
    excess_bytes = _sum_file_sizes(media_paths) - limits.gigabytes * _BYTES_PER_GIGABYTE
    while excess_bytes > 0 and (events := store.events.list_deletable_events(before=max_timestamp)):
        with store.database.begin_transaction():  # one commit for the batch
            for stored in events:
                if excess_bytes > 0 and store.events.delete_events([stored.id]):
                    paths = (store.directory / name for name in stored.media.files)
                    excess_bytes -= _sum_file_sizes(paths)
                    excess_bytes -= _delete_alerts(store, before=stored.timestamp or 0)
    return excess_bytes <= 0


def _delete_empty_sources(store: Store, *, before: float) -> None:
    for source in store.sources.list_expired_sources(before=before):
        # Without its row, a file that still exists would be scanned again.
        is_in_use = Path(source.path).exists() if source.path else source.state == "reading"
        if not is_in_use:
            store.sources.delete_source(source.id)


def _delete_alerts(store: Store, *, before: float) -> int:
    """Delete finished alerts and their images, and return the images' size in bytes."""
    with store.database.begin_transaction():
        image_paths = {alert.image_path for alert in store.outbox.delete_alerts(before=before)}
        if image_paths:
            image_paths -= store.outbox.list_image_paths()
        unused_paths = [path for path in image_paths if path]
        store.deletions.queue_files(unused_paths)
        return _sum_file_sizes(store.directory / path for path in unused_paths)


def _sum_file_sizes(paths: Iterable[Path]) -> int:
    total_bytes = 0
    for path in paths:
        with suppress(FileNotFoundError):
            total_bytes += path.stat().st_size if path.is_file() else 0
    return total_bytes
