"""The checks before `watch` starts, and the threads that it then runs."""

import queue
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path

from nightmoves.alerts.dispatcher import AlertDispatcher
from nightmoves.alerts.service import AlertService
from nightmoves.alerts.summary import SummaryScheduler
from nightmoves.alerts.target import create_no_link
from nightmoves.core.errors import Failure, NightmovesError, attribute_errors
from nightmoves.core.labels import select_labels
from nightmoves.core.log import log_warning
from nightmoves.core.parallel import disable_opencv_threads, run_in_background
from nightmoves.core.task_queue import TaskQueue
from nightmoves.events.event import Event
from nightmoves.events.zones import Zone
from nightmoves.inference.model import Model
from nightmoves.reviewing.schedule import publish_in_background
from nightmoves.reviewing.server import PageServer
from nightmoves.scanning.pipeline import AnalysisOptions
from nightmoves.scanning.stream_source import MIN_OUTAGE_SECONDS
from nightmoves.store import Store
from nightmoves.store.cameras import UNLIMITED_CAMERAS_SETTING
from nightmoves.store.database import StoreError
from nightmoves.store.output import MediaOptions, Output, ScanResult
from nightmoves.store.retention import apply_retention
from nightmoves.store.status import StatusReader, WatchStatus
from nightmoves.store.timestamps import get_utc_offset
from nightmoves.watching.camera import CameraWorker, SharedServices
from nightmoves.watching.config import WatchConfig, require_known_names
from nightmoves.watching.directory import DirectoryWorker
from nightmoves.watching.liveness import Pinger, get_watchdog_interval, notify_systemd
from nightmoves.watching.monitor import WatchMonitor
from nightmoves.watching.stream import StreamWorker

_STOP_POLL_SECONDS = 0.1
_MONITOR_INTERVAL_SECONDS = 0.5
_ZONE_RELOAD_INTERVAL_SECONDS = 2.0
_SUMMARY_POLL_SECONDS = 2.0
_MAX_STALL_SECONDS = 60.0
"""After this, systemd's watchdog is no longer notified."""
_RETENTION_INTERVAL_SECONDS = 300.0
_SHUTDOWN_TIMEOUT_SECONDS = 15.0
_MAX_QUEUED_WRITES = 100_000
_MAX_QUEUED_EXCERPTS = 200
_MAX_QUEUED_THUMBNAILS = 20
"""Plus one for each camera's still. Each holds an event's crops in memory."""
_MAX_QUEUED_BACKLOG_BATCHES = 100_000
_EXCERPT_NICENESS = 5
_BACKLOG_NICENESS = 10


def start_service(
    config: WatchConfig, stop: threading.Event, ready: Callable[[str], object]
) -> Iterator[Event]:
    """The call itself refuses a bad config. The cameras start with the iteration."""
    options = load_options(config)
    camera_names = [camera.name for camera in config.cameras]
    alerts = AlertService(config.path, config.rules, config.mqtt, camera_names, options.classes)
    with ExitStack() as resources:
        with attribute_errors(config.path, "out"):
            store = resources.enter_context(Store.open_or_create(config.output_directory))
        validate_rule_zones(config, store.zones.get_zones_by_camera())
        server = None
        if config.server:
            with attribute_errors(config.path, "server"):
                server = resources.enter_context(PageServer(store, config.server))
            ready(server.url)
        return _run_service(resources.pop_all(), config, options, store, alerts, server, stop)


def load_options(config: WatchConfig) -> AnalysisOptions:
    model_path = Path(config.model)
    with attribute_errors(config.path, "model", model_path if model_path.is_absolute() else None):
        model = Model(config.model)
        model.require_motion_config()
    with attribute_errors(config.path, "device"):
        model = Model(config.model, device=config.device) if config.device else model
    with attribute_errors(config.path, "classes"):
        return AnalysisOptions(model, select_labels(model.labels, config.classes))


def _run_service(
    resources: ExitStack,
    config: WatchConfig,
    options: AnalysisOptions,
    store: Store,
    alerts: AlertService,
    server: PageServer | None,
    stop: threading.Event,
) -> Iterator[Event]:
    """Each thread is stopped before those to which it submits work."""
    complete_events, enter = queue.SimpleQueue[Event](), resources.enter_context
    with resources:
        enter(disable_opencv_threads())
        enter(publish_in_background(store, delays_exit=False))
        writes = enter(
            TaskQueue("database", _MAX_QUEUED_WRITES, drain_timeout=None, retry_on=(StoreError,))
        )
        previous_status = StatusReader(store).get_status()
        writes.submit(partial(_initialize_store, config, store, options.model))
        with suppress(StoreError):  # Not queued, because a summary that is overdue reports it.
            _record_downtime(config, store, previous_status, time.time())
        dispatcher = enter(
            alerts.run(store, writes, server.create_link if server else create_no_link)
        )
        output = Output(
            store,
            partial(_report_result, complete_events),
            MediaOptions(store.directory),
            stores_open_events=True,
            writes=writes,
            excerpts=enter(TaskQueue("excerpts", _MAX_QUEUED_EXCERPTS, niceness=_EXCERPT_NICENESS)),
            thumbnails=enter(TaskQueue("thumbnails", _MAX_QUEUED_THUMBNAILS + len(config.cameras))),
        )
        backlog = TaskQueue(
            "old recordings", _MAX_QUEUED_BACKLOG_BATCHES, niceness=_BACKLOG_NICENESS
        )
        services = SharedServices(options, output, dispatcher, enter(backlog), config.timezone)
        workers = [
            (StreamWorker if camera.source.is_stream else DirectoryWorker)(camera, services)
            for camera in config.cameras
        ]
        _reload_zones(store, writes, workers)
        monitor = WatchMonitor(workers, services, writes)
        resources.callback(monitor.write_status, is_running=False)
        enter(_run_workers(workers, services.stop))
        summaries = SummaryScheduler(
            dispatcher.rules, [camera.name for camera in config.cameras], store, writes, time.time()
        )
        periodic_tasks: list[tuple[Callable[[], None], float]] = [
            (monitor.check_health, _MONITOR_INTERVAL_SECONDS),
            (monitor.write_status, _MONITOR_INTERVAL_SECONDS),
            (partial(_notify_watchdog, monitor), get_watchdog_interval()),
            (partial(_reload_zones, store, writes, workers), _ZONE_RELOAD_INTERVAL_SECONDS),
            (partial(_send_summaries, summaries, dispatcher), _SUMMARY_POLL_SECONDS),
            (partial(_prune_store, config, store), _RETENTION_INTERVAL_SECONDS),
        ]
        if config.ping_url:
            pinger = Pinger(config.ping_url, config.ping_interval, monitor)
            periodic_tasks.append((pinger.ping_if_due, _MONITOR_INTERVAL_SECONDS))
        for task, interval in periodic_tasks:
            enter(_run_periodically(task, interval))
        if server:
            enter(server.serve(monitor))
        notify_systemd("READY=1")
        resources.callback(notify_systemd, "STOPPING=1")
        while not stop.is_set():
            with suppress(queue.Empty):
                yield complete_events.get(timeout=_STOP_POLL_SECONDS)
    while not complete_events.empty():
        yield complete_events.get()


def _report_result(complete_events: queue.SimpleQueue[Event], result: ScanResult) -> None:
    if isinstance(result, Failure):
        log_warning(result.video, result.error)
    else:
        complete_events.put(result.event)


@contextmanager
def _run_workers(workers: Sequence[CameraWorker], stop: threading.Event) -> Generator[None]:
    threads = [threading.Thread(target=w.run, name=w.camera.name, daemon=True) for w in workers]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        deadline = time.monotonic() + _SHUTDOWN_TIMEOUT_SECONDS
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))


def _run_periodically(task: Callable[[], None], interval: float) -> AbstractContextManager[None]:
    def repeat_task(stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                task()
            except (NightmovesError, OSError) as error:
                log_warning("watch", str(error))
            stop.wait(interval)

    return run_in_background(repeat_task)


def _initialize_store(config: WatchConfig, store: Store, model: Model) -> None:
    """Record this run's zones and labels for the page."""
    with store.database.begin_revision():
        zones = {camera.name: [*map(asdict, camera.zones)] for camera in config.cameras}
        store.database.set_setting("config_zones", zones)
        store.database.set_setting("labels", list(model.labels))
        store.database.set_setting("only", None)
        store.database.set_setting("utc_offset", get_utc_offset(config.timezone))


def _record_downtime(
    config: WatchConfig, store: Store, previous_status: WatchStatus | None, now: float
) -> None:
    """Close what a killed run left open at its last heartbeat. The time since is an outage."""
    stop_timestamp = min(previous_status.timestamp, now) if previous_status else now
    previous_names = {camera.name for camera in previous_status.cameras} if previous_status else ()
    with store.database.begin_revision():
        for source in store.sources.list_open_streams():
            if source.camera in previous_names and source.timestamp and source.width:
                seconds = max(stop_timestamp - source.timestamp, source.seconds)
                store.sources.update_progress(source.id, seconds, (source.width, source.height))
            store.sources.finish_reading(source.id)
        for name in {o.camera for o in store.outages.list_outages(now) if o.until is None}:
            store.outages.close_outages(name, stop_timestamp)
        for camera in config.cameras:
            if camera.name in previous_names and now - stop_timestamp > MIN_OUTAGE_SECONDS:
                cause = "watch was not running"
                store.outages.add_outage(camera.name, "offline", stop_timestamp, now, cause)


def _notify_watchdog(monitor: WatchMonitor) -> None:
    """A restart would mend a stalled thread, but not a camera that is offline."""
    if monitor.stalled_seconds < _MAX_STALL_SECONDS:
        notify_systemd("WATCHDOG=1")


def _send_summaries(summaries: SummaryScheduler, dispatcher: AlertDispatcher) -> None:
    for rule, alert in summaries.iter_due_summaries(time.time()):
        dispatcher.submit_alert(rule, alert)


def _reload_zones(store: Store, writes: TaskQueue, workers: Sequence[CameraWorker]) -> None:
    drawn_zones = store.zones.get_zones_by_camera()
    for worker in workers:
        worker.set_drawn_zones(drawn_zones.get(worker.camera.name, ()))
    names = [worker.camera.name for worker in workers if worker.keeps_all_areas]
    if names != store.database.get_setting(UNLIMITED_CAMERAS_SETTING, []):
        save = partial(store.database.set_setting, UNLIMITED_CAMERAS_SETTING, names)
        writes.submit(save, UNLIMITED_CAMERAS_SETTING)


def validate_rule_zones(config: WatchConfig, drawn_zones: Mapping[str, Sequence[Zone]]) -> None:
    for rule in config.rules:
        names = [
            zone.name
            for camera in config.cameras
            if rule.includes_camera(camera.name)
            for zone in (*camera.zones, *drawn_zones.get(camera.name, ()))
            if zone.kind == "watch"
        ]
        require_known_names(config.path, f"{rule.key}.zones", rule.zones, names)
        require_known_names(config.path, f"{rule.key}.exclude_zones", rule.exclude_zones, names)


def _prune_store(config: WatchConfig, store: Store) -> None:
    if not apply_retention(store, config.retention, time.time()):
        log_warning(
            store.directory,
            "reviewed, kept and recent events alone exceed "
            f"retention.gigabytes={config.retention.gigabytes:g}",
        )
