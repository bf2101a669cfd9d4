"""Spreading jobs over the cores, with results in order.

Threads are enough: decoding, OpenCV, ONNX Runtime and the Numba kernels all release the GIL.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Self

import cv2

from nightmoves.core.cluster import map_on_cluster
from nightmoves.core.errors import Failure, MediaError

type ProgressCallback = Callable[[str, int, int], None]
"""Takes the name of a stage, its completed step count, and its total step count."""

_PENDING_JOBS_PER_WORKER = 2
_thread_state = threading.local()


def ignore_progress(stage: str, done: int, total: int) -> None:
    """The default `ProgressCallback`."""


def report_progress[Item](
    items: Iterable[Item], stage: str, total: int, progress: ProgressCallback
) -> Iterator[Item]:
    progress(stage, 0, total)
    for done, item in enumerate(items, 1):
        progress(stage, done, total)
        yield item


def get_core_count() -> int:
    """Return the number of cores that this process may use."""
    return os.process_cpu_count() or 1


def get_cores_per_job(job_count: int) -> int:
    return max(1, get_core_count() // max(1, job_count))


def raise_if_cancelled() -> None:
    """Call this inside long jobs, so that Ctrl-C does not wait for the end of an hour's video."""
    if any(event.is_set() for event in _get_cancel_events()):
        raise CancelledError


def _get_cancel_events() -> tuple[threading.Event, ...]:
    """Return the event of each pool that encloses the calling thread."""
    return getattr(_thread_state, "cancel_events", ())


class OrderedPool[Item, Result]:
    """Runs `job` on `worker_count` threads, and gives the results in the order of submission.

    With one worker, `job` runs on the caller's thread. Closing the pool cancels unfinished jobs.
    """

    def __init__(self, job: Callable[[Item], Result], worker_count: int) -> None:
        self._job = job
        self._max_pending_count = _PENDING_JOBS_PER_WORKER * worker_count
        self._pending: deque[Future[Result]] = deque()
        self._resources = ExitStack()
        self._executor = self._start_executor(worker_count) if worker_count > 1 else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def submit_item(self, item: Item) -> Iterator[Result]:
        """Start the job for `item`, and yield the oldest results while too many are pending."""
        if self._executor is None:
            yield self._job(item)
            return
        self._pending.append(self._executor.submit(self._job, item))
        while len(self._pending) > self._max_pending_count:
            yield self._pending.popleft().result()

    def drain_results(self) -> Iterator[Result]:
        while self._pending:
            yield self._pending.popleft().result()

    def _start_executor(self, worker_count: int) -> ThreadPoolExecutor:
        cancel_event = threading.Event()
        executor = ThreadPoolExecutor(
            worker_count,
            initializer=setattr,
            initargs=(_thread_state, "cancel_events", (*_get_cancel_events(), cancel_event)),
        )
        self._resources.enter_context(disable_opencv_threads())
        self._resources.callback(executor.shutdown, cancel_futures=True)
        self._resources.callback(cancel_event.set)
        return executor


def map_in_order[Item, Result](
    job: Callable[[Item], Result], items: Iterable[Item], *, workers: int | None = None
) -> Iterator[Result]:
    """Like `map`, on several threads, and never more than a few items ahead of the consumer."""
    with OrderedPool(job, workers or get_core_count()) as pool:
        for item in items:
            yield from pool.submit_item(item)
        yield from pool.drain_results()


def prefetch_items[Item](
    items: Iterator[Item], executor: ThreadPoolExecutor, batch_size: int
) -> Iterator[Item]:
    """Yield `items`, while `executor` fetches the next `batch_size` of them."""
    next_batch = executor.submit(lambda: list(islice(items, batch_size)))
    while batch := next_batch.result():
        next_batch = executor.submit(lambda: list(islice(items, batch_size)))
        yield from batch


def map_files[Item, Result](
    job: Callable[[Item], Result],
    items: Sequence[Item],
    stage: str,
    progress: ProgressCallback,
    ray: str | None = None,
) -> Iterator[Result | Failure]:
    """Yield the result of `job` for every item in order, or a `Failure` for a `MediaError`.

    The jobs run on this machine's cores, or on the Ray cluster at the address `ray`.
    """

    def run_job(item: Item) -> Result | Failure:
        try:
            return job(item)
        except MediaError as error:
            return Failure(error.path, error.cause)

    if ray:
        results = map_on_cluster(run_job, items, ray)
    else:
        results = map_in_order(run_job, items, workers=max(1, min(get_core_count(), len(items))))
    return report_progress(results, stage, len(items), progress)


@contextmanager
def disable_opencv_threads() -> Generator[None]:
    """OpenCV's own threads would only compete with a pool's."""
    thread_count = cv2.getNumThreads()
    if thread_count == 1:
        yield
        return
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(thread_count)


@contextmanager
def run_in_background(job: Callable[[threading.Event], None]) -> Generator[None]:
    """Run `job` on a thread. When the block ends, set the job's stop event and join the thread."""
    stop = threading.Event()
    thread = threading.Thread(target=job, args=[stop], daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
