"""Deciding whether each camera is online, and reporting that to the store, alerts and MQTT."""

import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from nightmoves.core.log import log_warning
from nightmoves.core.task_queue import TaskQueue
from nightmoves.scanning.stream_source import MIN_OUTAGE_SECONDS
from nightmoves.store.cameras import Fault
from nightmoves.store.status import (
    MAX_HEARTBEAT_AGE_SECONDS,
    CameraStatus,
    StatusWriter,
    WatchStatus,
)
from nightmoves.store.timestamps import get_utc_offset
from nightmoves.watching.camera import CameraWorker, SharedServices

_CONNECT_TIMEOUT_SECONDS = 15.0
"""A camera that reports no error is starting for this long, rather than offline."""
_MIN_RECOVERY_SECONDS = 1.0
"""A camera that connects is not online before its first frames have been examined."""
_FPS_WINDOW_SECONDS = 10.0
_DIRECTORY_FPS_WINDOW_SECONDS = 60.0
"""For a directory, whose frames arrive a file at a time."""


class CameraMonitor:
    """It is called on another thread than the worker's, which may be blocked."""

    def __init__(self, worker: CameraWorker, services: SharedServices) -> None:
        self.worker, self._services = worker, services
        self.status = CameraStatus(worker.camera.name, "starting")
        rules = services.dispatcher.rules
        limits = [rule.offline_for for rule in rules if rule.includes_camera(worker.camera.name)]
        self._min_outage_seconds = min([worker.min_outage_seconds, *filter(None, limits)])
        self._fault: Fault | None = None
        self._published_sensors: set[str] = set()
        self._recovery_time: float | None = None
        self._frame_counts: deque[tuple[float, int]] = deque()

    def check_camera(self) -> None:
        worker, dispatcher = self.worker, self._services.dispatcher
        name, view = worker.camera.name, worker.latest_view
        is_online = self._update_fault()
        fault = self._fault
        self.status = status = CameraStatus(
            name,
            "offline" if fault else "online" if is_online else "starting",
            fault.cause if fault else None,
            fault.since if fault else None,
            self._measure_fps(),
            tuple(worker.postures),
            view.timestamp if view else None,
        )
        if status.state != "starting":
            dispatcher.dispatch_health(name, fault, time.time())
        if mqtt := dispatcher.mqtt:
            mqtt.publish_health(name, status.state, status.cause)
            self._publish_people(is_offline=bool(fault))

    def _publish_people(self, *, is_offline: bool) -> None:
        """A camera that is offline cannot tell that someone has left, so no state turns off."""
        worker, mqtt = self.worker, self._services.dispatcher.mqtt
        assert mqtt is not None
        has_lying = "lying" in worker.postures
        states = {"person": worker.has_person, "fall": worker.has_fall, "lying": has_lying}
        for sensor, is_on in states.items():
            if is_on or not is_offline or sensor not in self._published_sensors:
                mqtt.publish_state(worker.camera.name, sensor, is_on)
                self._published_sensors.add(sensor)

    def _update_fault(self) -> bool:
        """Return whether the camera is online."""
        worker, now = self.worker, time.monotonic()
        image_fault, silence_fault = worker.find_fault(), self._find_silence()
        if fault := silence_fault or image_fault:
            self._recovery_time = None
            self._record_fault(fault, is_silent=bool(silence_fault))
            return False
        if self.status.state == "online":
            return True
        if not worker.has_delivered or worker.is_blind:
            self._recovery_time = None
            return False
        self._recovery_time = self._recovery_time or now
        if now - self._recovery_time < _MIN_RECOVERY_SECONDS:
            return False
        if self._fault:
            self._fault, output = None, self._services.output
            until = time.time() - (now - self._recovery_time)
            output.writes.submit(
                partial(output.store.outages.close_outages, worker.camera.name, until)
            )
        return True

    def _find_silence(self) -> Fault | None:
        worker = self.worker
        if (seconds := worker.silence_seconds) is None:
            return None
        error, timeout = worker.last_error, self._min_outage_seconds
        if error:
            timeout = min(timeout, MIN_OUTAGE_SECONDS)
        elif not worker.has_delivered and timeout == worker.min_outage_seconds:
            timeout = max(timeout, _CONNECT_TIMEOUT_SECONDS)
        return (
            Fault(time.time() - seconds, error or "it sends nothing") if seconds > timeout else None
        )

    def _record_fault(self, fault: Fault, *, is_silent: bool) -> None:
        """One outage lasts until the camera is online again, and is stored with its first cause."""
        output, name = self._services.output, self.worker.camera.name
        if self._fault is None:
            add_outage = output.store.outages.add_outage
            output.writes.submit(
                partial(add_outage, name, "offline", fault.since, None, fault.cause)
            )
            if not is_silent:  # The reader has logged why it gets nothing.
                log_warning(name, fault.cause)
        self._fault = replace(fault, since=(self._fault or fault).since)

    def _measure_fps(self) -> float:
        counts, now = self._frame_counts, time.monotonic()
        is_stream = self.worker.camera.source.is_stream
        window_seconds = _FPS_WINDOW_SECONDS if is_stream else _DIRECTORY_FPS_WINDOW_SECONDS
        counts.append((now, self.worker.analyzed_frame_count))
        while len(counts) > 1 and (now - counts[0][0] > window_seconds or not counts[1][1]):
            counts.popleft()
        seconds = now - counts[0][0]
        return round((counts[-1][1] - counts[0][1]) / seconds, 1) if seconds else 0.0


class WatchMonitor:
    """The `StatusSource` of this process. `check_health` runs periodically on one thread."""

    def __init__(
        self, workers: Sequence[CameraWorker], services: SharedServices, writes: TaskQueue
    ) -> None:
        self._monitors = {worker.camera.name: CameraMonitor(worker, services) for worker in workers}
        self._services, self._writes = services, writes
        self._writer = StatusWriter(services.output.store)
        self._check_time = time.monotonic()

    @property
    def stalled_seconds(self) -> float:
        """The longest time for which the checks or the analysis of one frame have not returned."""
        busy_seconds = (monitor.worker.busy_seconds for monitor in self._monitors.values())
        return max(time.monotonic() - self._check_time, *busy_seconds)

    def check_health(self) -> None:
        for monitor in self._monitors.values():
            monitor.check_camera()
        self._check_time = time.monotonic()

    def write_status(self, *, is_running: bool = True) -> None:
        status = self.get_status()
        with suppress(OSError):  # The database's queue reports a full disk.
            self._writer.publish_status(
                status if is_running else replace(status, state="stopped"), self
            )

    def get_status(self) -> WatchStatus:
        dispatcher = self._services.dispatcher
        problems = dispatcher.delivery.list_failures()
        if dispatcher.mqtt and dispatcher.mqtt.failure_cause:
            problems.append(f"the MQTT broker is not connected: {dispatcher.mqtt.failure_cause}")
        if self._writes.is_retrying:
            problems.append("events cannot be stored; the disk may be full")
        is_responsive = time.monotonic() - self._check_time < MAX_HEARTBEAT_AGE_SECONDS
        return WatchStatus(
            "running" if is_responsive else "unresponsive",
            time.time(),
            get_utc_offset(self._services.timezone),
            tuple(monitor.status for monitor in self._monitors.values()),
            tuple(problems),
        )

    def get_view(self, camera: str) -> bytes | None:
        monitor = self._monitors.get(camera)
        view = monitor.worker.latest_view if monitor else None
        return view.encode_image() if view else None
