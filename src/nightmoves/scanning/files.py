"""Scanning files on this machine's cores or on a cluster."""

import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

from nightmoves.core.errors import Failure, MediaError
from nightmoves.core.log import log_warning
from nightmoves.core.parallel import ProgressCallback, get_cores_per_job, ignore_progress, map_files
from nightmoves.events.zones import Zone
from nightmoves.scanning.pipeline import AnalysisOptions, CameraPipeline
from nightmoves.scanning.plan import FileBatch, PlanStep
from nightmoves.store import Store
from nightmoves.store.events import StoredEvent
from nightmoves.store.output import MediaOptions, Output, ScanResult
from nightmoves.store.recorder import copy_results
from nightmoves.store.sources import StoredSource
from nightmoves.store.timeline import MAX_EVENT_DELAY_SECONDS

type _RemoteResults = list[tuple[StoredSource, list[StoredEvent]]]


def scan_files(
    steps: Sequence[PlanStep],
    store: Store,
    options: AnalysisOptions,
    media: MediaOptions | None,
    ray: str | None,
    progress: ProgressCallback,
) -> Generator[ScanResult]:
    """Yield every event of the planned files in order, whether it is new or was stored before."""
    batches = [step for step in steps if isinstance(step, FileBatch)]
    with closing(_scan_batches(batches, store, options, media, ray, progress)) as batch_results:
        for step in steps:
            if isinstance(step, FileBatch):
                yield from next(batch_results)
                continue
            yield from store.events.list_source_events(step.id)
            if step.problem:
                log_warning(step.name, step.problem)


def scan_batch(
    batch: FileBatch,
    store: Store,
    options: AnalysisOptions,
    media: MediaOptions | None,
    *,
    zones: Sequence[Zone] = (),
    thread_count: int = 1,
    progress: ProgressCallback = ignore_progress,
    stop: threading.Event | None = None,
) -> Iterator[ScanResult]:
    """Yield each event as it ends. Setting `stop` leaves the remaining files unfinished."""
    results: deque[ScanResult] = deque()
    with CameraPipeline(
        options,
        Output(store, results.append, media),
        batch.files[0].segment.source,
        thread_count=thread_count,
        progress=progress,
        stored_extents=batch.stored_extents,
    ) as pipeline:
        pipeline.recorder.zones = zones
        if previous := batch.previous_file:
            pipeline.timeline.add_source(
                pipeline.create_file_source(previous.segment, previous.stored)
            )
        try:
            for file in batch.files:
                source = pipeline.create_file_source(file.segment, file.stored, stop)
                for _ in pipeline.process_source(source):
                    while results:
                        yield results.popleft()
                if not source.is_exhausted:
                    return
                # A file is finished once no event that starts in it can still be unreported.
                pipeline.source_progress.finish_sources(
                    before=source.end_time - MAX_EVENT_DELAY_SECONDS
                )
            pipeline.finish_events()
            pipeline.source_progress.finish_sources()
        except MediaError as error:  # an event's media cannot be written, as on a full disk
            pipeline.source_progress.fail_sources(Failure(error.path, error.cause))
    yield from results


def _scan_batches(
    batches: Sequence[FileBatch],
    store: Store,
    options: AnalysisOptions,
    media: MediaOptions | None,
    ray: str | None,
    progress: ProgressCallback,
) -> Generator[Iterator[ScanResult]]:
    if ray:
        job = partial(_scan_remotely, options=options, media=media)
        for batch, results in zip(
            batches, map_files(job, batches, "Files", progress, ray), strict=True
        ):
            yield _import_results(store, batch, results)
        return
    thread_count = get_cores_per_job(len(batches))
    scan = partial(scan_batch, store=store, options=options, media=media, thread_count=thread_count)
    if len(batches) == 1:
        yield scan(batches[0], progress=progress)
        return
    for result in map_files(lambda batch: list(scan(batch)), batches, "Files", progress):
        yield iter([result] if isinstance(result, Failure) else result)


def _scan_remotely(
    batch: FileBatch, options: AnalysisOptions, media: MediaOptions | None
) -> _RemoteResults:
    """Scan into a store in memory, because machines cannot share an SQLite connection."""
    with Store(None) as store:
        for file in batch.files:
            store.sources.save_source(replace(file.stored, state="waiting"))
        for _ in scan_batch(batch, store, options, media):
            pass
        return [
            (source, store.events.list_source_events(source.id))
            for source in store.sources.list_sources()
        ]


def _import_results(
    store: Store, batch: FileBatch, results: _RemoteResults | Failure
) -> Iterator[ScanResult]:
    if isinstance(results, Failure):
        results = [
            (replace(file.stored, state="failed", problem=results.error), [])
            for file in batch.files
        ]
    for source, events in results:
        if source.state == "finished":
            yield from copy_results(store, source, events)
        else:
            error = source.problem or "it was not read, because an earlier file failed"
            store.sources.record_failure(source.id, error)
            yield Failure(source.name, error)
