"""Joins the bookkeeping of many files into one commit, since each commit writes some 70 kB."""

import threading
from collections.abc import Hashable, Sequence
from functools import partial

from nightmoves.core.task_queue import Task
from nightmoves.store.database import Database
from nightmoves.store.output import TaskRunner


class WriteBatch:
    """A thread-safe `TaskRunner` that holds its tasks back until `flush`."""

    def __init__(self, database: Database, writes: TaskRunner) -> None:
        self._database, self._writes = database, writes
        self._tasks: list[Task] = []
        self._lock = threading.Lock()

    def submit(self, task: Task, key: Hashable = None) -> None:
        with self._lock:
            self._tasks.append(task)

    def flush(self) -> None:
        with self._lock:
            if self._tasks:
                self._writes.submit(partial(self._run_transaction, self._tasks))
                self._tasks = []

    def _run_transaction(self, tasks: Sequence[Task]) -> None:
        with self._database.begin_transaction():
            for task in tasks:
                task()


class FlushingRunner:
    """A `TaskRunner` whose tasks are not held back, and follow those that `batch` holds."""

    def __init__(self, batch: WriteBatch, writes: TaskRunner) -> None:
        self.task_count = 0
        self._batch, self._writes = batch, writes

    def submit(self, task: Task, key: Hashable = None) -> None:
        self.task_count += 1
        self._batch.flush()
        self._writes.submit(task, key)
