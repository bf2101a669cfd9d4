"""A worker thread for tasks that the caller must not wait for."""

import heapq
import itertools
import os
import sys
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import partial
from typing import Self

from nightmoves.core.log import log_warning
from nightmoves.core.retry import Backoff, retry_with_backoff

type Task = Callable[[], object]

_RETRY_BACKOFF = Backoff(initial_seconds=0.25, max_seconds=1.0)


class TaskQueue:
    """Runs tasks in FIFO order on one thread. Any thread may submit, and none blocks.

    Args:
        name: The subject of the queue's warnings, and the name of its thread.
        max_size: A task that is submitted while this many are waiting is dropped with a warning.
        niceness: Lowers the thread's scheduling priority, on Linux.
        drain_timeout: The seconds that leaving the `with` block waits for the remaining tasks
            before it drops them. None waits for all of them.
        retry_on: A task that raises one of these is retried, and blocks the tasks behind it, until
            it succeeds or the queue is closed. Any other exception drops that task with a warning.
    """

    def __init__(
        self,
        name: str,
        max_size: int,
        *,
        niceness: int = 0,
        drain_timeout: float | None = 20.0,
        retry_on: tuple[type[Exception], ...] = (),
    ) -> None:
        self._name = name
        self._max_size = max_size
        self._niceness = niceness
        self._drain_timeout = drain_timeout
        self._retry_on = retry_on
        self._ready: OrderedDict[Hashable, Task] = OrderedDict()
        self._delayed: list[tuple[float, int, Task]] = []
        """A heap of (monotonic due time, sequence number, task)."""
        self._sequence = itertools.count()
        self._condition = threading.Condition()
        self._closed = threading.Event()
        self._is_retrying = False
        self._thread = threading.Thread(target=self._run_tasks, name=name, daemon=True)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
        if dropped_count := self.drain(self._drain_timeout):
            log_warning(
                self._name,
                f"dropped {dropped_count} tasks after drain_timeout={self._drain_timeout} s",
            )
        self._thread.join()

    @property
    def is_retrying(self) -> bool:
        """Whether a task has failed with one of `retry_on`, and the queue has not emptied since."""
        return self._is_retrying

    def start(self) -> None:
        self._thread.start()

    def submit(self, task: Task, key: Hashable = None) -> None:
        """Append `task`, or put it in the position of a waiting task with the same `key`."""
        with self._condition:
            if key in self._ready or self._check_capacity():
                self._ready[object() if key is None else key] = task
                self._condition.notify()

    def schedule(self, task: Task, delay: float) -> None:
        """Run `task` after `delay` seconds, when no submitted task is waiting."""
        with self._condition:
            if self._check_capacity():
                entry = (time.monotonic() + delay, next(self._sequence), task)
                heapq.heappush(self._delayed, entry)
                self._condition.notify()

    def close(self) -> None:
        """Make the thread exit once no task is due. Does not block."""
        with self._condition:
            self._closed.set()
            self._condition.notify()

    def drain(self, timeout: float | None) -> int:
        """After `close`, wait up to `timeout` seconds, and return the number of tasks dropped."""
        self._thread.join(timeout)
        return self._clear_tasks()

    def _check_capacity(self) -> bool:
        is_full = len(self._ready) + len(self._delayed) >= self._max_size
        if is_full:
            log_warning(
                self._name, f"dropped a task: the queue is full (max_size={self._max_size})"
            )
        return not is_full

    def _clear_tasks(self) -> int:
        with self._condition:
            task_count = len(self._ready)
            self._ready.clear()
            self._delayed.clear()
        return task_count

    def _run_tasks(self) -> None:
        if self._niceness and sys.platform == "linux":  # Elsewhere, nice() affects all threads.
            os.nice(self._niceness)
        while task := self._wait_for_task():
            if not retry_with_backoff(partial(self._try_task, task), self._closed, _RETRY_BACKOFF):
                dropped_count = self._clear_tasks() + 1
                log_warning(
                    self._name, f"dropped {dropped_count} tasks that still fail at shutdown"
                )
            del task  # Release its frames before waiting.

    def _wait_for_task(self) -> Task | None:
        with self._condition:
            while not self._ready:
                self._is_retrying = False
                timeout = self._delayed[0][0] - time.monotonic() if self._delayed else None
                if timeout is not None and timeout <= 0:
                    return heapq.heappop(self._delayed)[-1]
                if self._closed.is_set():
                    return None
                self._condition.wait(timeout)
            return self._ready.popitem(last=False)[1]

    def _try_task(self, task: Task) -> bool:
        """Return False if `task` must be retried."""
        try:
            task()
        except self._retry_on as error:
            if not self._is_retrying:
                log_warning(self._name, f"tasks wait in memory until they succeed: {error}")
            self._is_retrying = True
            return False
        except Exception as error:  # One failed task must not end the thread.
            log_warning(self._name, f"dropped a task: {type(error).__name__}: {error}")
        return True
