"""Page performance with many events: `python benchmarks/review_page.py [EVENTS]`.

It needs `chromium` on the PATH. All figures are CPU time, the browser's being its main thread's.
"""

import random
import shutil
import statistics
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from playwright.sync_api import CDPSession, Page, sync_playwright

from nightmoves import Event
from nightmoves.core.geometry import Box
from nightmoves.reviewing.views import PAGE_FILE, publish_views
from nightmoves.store import Store
from nightmoves.store.events import Media

START_TIME = datetime(2027, 1, 2, tzinfo=UTC)
DURATION_SECONDS = 7 * 86400
CAMERA_COUNT = 8
REPEAT_COUNT = 6
LABEL_WEIGHTS = {"Walk": 30, "Person": 30, "Motion": 25, "Sit": 8, "Run": 6, "Fall": 1}


def add_random_events(store: Store, event_count: int) -> None:
    """Each visit has two events of four seconds, without media files."""
    rng = random.Random(0)
    sources = [
        store.sources.add_stream("rtsp://cam", f"camera {index}", START_TIME)
        for index in range(CAMERA_COUNT)
    ]
    for source in sources:
        store.sources.update_progress(source.id, DURATION_SECONDS, (640, 360))
    for track in range(event_count // 2):
        source = rng.choice(sources)
        start = round(rng.uniform(0, DURATION_SECONDS), 1)
        for label in rng.choices(list(LABEL_WEIGHTS), list(LABEL_WEIGHTS.values()), k=2):
            clock = (START_TIME + timedelta(seconds=start)).isoformat(timespec="seconds")
            event = Event(None, start, start + 4, label, 0.9, True, track, Box(9, 9, 60, 99), clock)
            path = [(round(start + step / 3, 1), 200, 100, 60, 99) for step in range(12)]
            store.events.upsert_event(source.id, event, Media(path=path))
            start += 4


def read_task_milliseconds(page: Page, session: CDPSession) -> float:
    """Return the cumulative CPU time of the page's main thread, after the next frame."""
    page.evaluate("new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))")
    metrics = session.send("Performance.getMetrics")["metrics"]
    return 1000 * next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")


def main(event_count: int = 10_000) -> None:
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        with Store.open_or_create(directory) as store:
            with store.database.begin_transaction():
                add_random_events(store, event_count)
            start_time = time.process_time()
            publish_views(store)
            seconds = time.process_time() - start_time
        report = Path(directory, PAGE_FILE)
        megabytes = report.stat().st_size / 1e6
        print(f"writing the views: {seconds:.2f} s; the page has {megabytes:.1f} MB")
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})
        page.goto(report.as_uri())
        page.wait_for_selector(".card")
        print(f"opening: {read_task_milliseconds(page, session):.0f} ms")
        selectors = {"a filter": "#label-filters [value=Walk]", "a zoom": "#clock-zoom-in"}
        for name, selector in selectors.items():
            durations = []
            for _ in range(REPEAT_COUNT):
                baseline = read_task_milliseconds(page, session)
                page.evaluate("(selector) => document.querySelector(selector).click()", selector)
                durations.append(read_task_milliseconds(page, session) - baseline)
            median = statistics.median(durations)
            print(f"{name}: median {median:.0f} ms, maximum {max(durations):.0f} ms")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
