"""A store with sample events, and a review server for it."""

import queue
import threading
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np

import nightmoves
from nightmoves.core.geometry import Box
from nightmoves.store import Store
from nightmoves.store.events import Media
from nightmoves.store.media import write_excerpt
from nightmoves.video.frames import ArrayFrame

START_TIME = datetime(2027, 1, 2, 23, tzinfo=UTC)
FRAME_SIZE = (160, 120)
SAMPLE_EVENTS = [  # camera, minutes after START_TIME, label, sure, track, x
    ("gate", 5, "Walk", True, 1, 10),
    ("gate", 5.1, "Run", False, 1, 10),
    ("gate", 40, "Motion", False, 2, 10),
    ("yard", 70, "Fall", True, 1, 10),
    ("gate", 100, "Person", False, 3, 120),
]


def create_event(start_seconds, label, sure=True, track=1, x=10):
    clock = (START_TIME + timedelta(seconds=start_seconds)).isoformat(timespec="seconds")
    box = Box(x, 20, 30, 80)
    return nightmoves.Event(
        None, start_seconds, start_seconds + 2, label, 0.8, sure, track, box, clock
    )


def add_camera(store, camera):
    """Add a stream of two hours from START_TIME, and return its source ID."""
    source = store.sources.add_stream("rtsp://cam", camera, START_TIME)
    store.sources.update_progress(source.id, 7200, FRAME_SIZE)
    return source.id


def create_sample_store(directory):
    """Store SAMPLE_EVENTS with excerpts. The camera "yard" is offline from minute 10 to 20."""
    image = np.full((FRAME_SIZE[1], FRAME_SIZE[0], 3), 12, np.uint8)
    with Store.open_or_create(directory) as store:
        store.database.set_setting("labels", ["Walk", "Run", "Fall", "Idle"])
        source_ids = {camera: add_camera(store, camera) for camera in ("gate", "yard")}
        start_timestamp = START_TIME.timestamp()
        store.outages.add_outage("yard", "offline", start_timestamp + 600, start_timestamp + 1200)
        for camera, minutes, label, *fields in SAMPLE_EVENTS:
            start = 60 * minutes
            event = create_event(start, label, *fields)
            stored = store.events.upsert_event(source_ids[camera], event)
            frames = [ArrayFrame(start - 3 + index / 2, image) for index in range(12)]
            media = write_excerpt(directory, stored.event, frames, Media())
            if label == "Fall":
                path = [(start, 0, 20, 30, 80), (start + 2, 100, 20, 30, 80)]
                media = replace(media, path=path)
            store.events.attach_media(stored.id, media)
    return directory


@contextmanager
def run_review_server(directory, port=0, **options):
    """Run `review` on a thread, and yield its URL with the token."""
    urls = queue.Queue()
    stop = threading.Event()
    options |= {"port": port, "ready": urls.put, "stop": stop}
    thread = threading.Thread(target=nightmoves.review, args=[directory], kwargs=options)
    thread.start()
    try:
        yield urls.get(timeout=60)
    finally:
        stop.set()
        thread.join()
