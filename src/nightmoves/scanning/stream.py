"""Scanning a stream, a camera, or a file behind a URL."""

import threading
from collections import deque
from collections.abc import Generator
from contextlib import closing
from datetime import datetime, tzinfo
from functools import partial
from itertools import chain, islice

from nightmoves.core.errors import Failure, MediaError
from nightmoves.core.storage import compute_digest
from nightmoves.scanning.pipeline import AnalysisOptions, CameraPipeline
from nightmoves.scanning.stream_source import POLL_SECONDS, StreamSource
from nightmoves.store import Store
from nightmoves.store.output import MediaOptions, Output, ScanResult
from nightmoves.video.live import StreamReader
from nightmoves.video.source import VideoSource


def scan_stream(
    address: VideoSource,
    store: Store,
    options: AnalysisOptions,
    media: MediaOptions | None,
    *,
    start: datetime | None,
    timezone: tzinfo | None,
    stop: threading.Event,
) -> Generator[ScanResult]:
    """Yield each event as it ends, until the stream does or `stop` is set."""
    results: deque[ScanResult] = deque()
    output, name = Output(store, results.append, media), address.name
    add_source = partial(
        store.sources.add_stream,
        name,
        name,
        settings=options.to_settings(address.fps, address.rotate),
    )
    try:
        reader = StreamReader(
            address, options.stream_fps, stop, buffer_frames=output.has_excerpts, timezone=timezone
        )
        frames = reader.iter_frames(POLL_SECONDS)
        first_frames = [] if reader.is_live else [*filter(None, islice(frames, 1))]
    except MediaError as error:
        store.sources.record_failure(add_source(None).id, error.cause)
        yield Failure(error.path, error.cause)
        return
    if reader.is_live:
        stored = add_source(start or reader.get_wall_time(0))
    else:  # The same URL may serve other footage tomorrow.
        digest = compute_digest([frame.rgb().tobytes() for frame in first_frames])
        stored = add_source(start, key=address.address, first_frame_digest=digest)
    source = StreamSource(reader, chain(first_frames, frames), stored, stop, reports_outages=True)
    with closing(frames), CameraPipeline(options, output, name) as pipeline:
        try:
            while True:
                for _ in pipeline.process_source(source):
                    while results:
                        yield results.popleft()
                if (clock := source.get_next_clock()) is None:
                    break
                clock = stored.compute_clock(source.end_time) if start else clock
                source = source.create_successor(add_source(clock))
            pipeline.finish_events()
            pipeline.source_progress.finish_sources()
        except MediaError as error:  # an event's media cannot be written, as on a full disk
            pipeline.source_progress.fail_sources(Failure(error.path, error.cause))
    yield from results
