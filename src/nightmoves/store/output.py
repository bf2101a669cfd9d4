"""Where the results of analyzing footage go, and on which threads they are written."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from nightmoves.core.errors import Failure
from nightmoves.core.task_queue import Task
from nightmoves.store import Store
from nightmoves.store.events import StoredEvent

type ScanResult = StoredEvent | Failure


class TaskRunner(Protocol):
    def submit(self, task: Task, key: Hashable = None) -> None:
        """Run `task`, now or later. It may replace a waiting task that has the same `key`."""


class InlineRunner:
    """Runs each task on the caller's thread, and lets its exceptions propagate."""

    def submit(self, task: Task, key: Hashable = None) -> None:
        task()


INLINE_RUNNER = InlineRunner()


@dataclass(frozen=True)
class MediaOptions:
    directory: Path
    has_excerpts: bool = True
    """If false, only the clips for training are written."""


@dataclass(frozen=True)
class Output:
    """`scan` does all the work inline. `watch` queues it, so that no alert waits for the disk."""

    store: Store
    report_result: Callable[[ScanResult], None]
    """Called with each complete event once it is stored, and with each unreadable source."""
    media: MediaOptions | None = None
    stores_open_events: bool = False
    """Whether each event is stored when first seen. Otherwise only falls are stored early."""
    writes: TaskRunner = INLINE_RUNNER
    thumbnails: TaskRunner = INLINE_RUNNER
    excerpts: TaskRunner = INLINE_RUNNER
    progress_writes: TaskRunner | None = None
    """Takes the place of `writes` for how far each source has been read."""

    @property
    def has_excerpts(self) -> bool:
        return self.media is not None and self.media.has_excerpts
