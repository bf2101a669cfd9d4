"""Evaluates the rules for events and outages, and queues the resulting alerts for delivery."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from nightmoves.alerts.config import AlertRule, SnapshotMode
from nightmoves.alerts.delivery import DeliveryService
from nightmoves.alerts.mqtt import MqttPublisher
from nightmoves.alerts.rules import DEDUPLICATION_SECONDS, AlertCandidate, RuleEngine
from nightmoves.alerts.snapshots import build_snapshot_path
from nightmoves.core.log import log_warning
from nightmoves.core.storage import write_atomically
from nightmoves.core.task_queue import Task, TaskQueue
from nightmoves.store import Store
from nightmoves.store.cameras import Fault
from nightmoves.store.outbox import Alert

type ImageFactory = Callable[[SnapshotMode], bytes | None]
"""Encodes a JPEG image. It is called on the queue's thread, once for each alert."""


class AlertDispatcher:
    """Thread-safe. No method waits for an image, the disk or a target."""

    def __init__(
        self,
        rules: Sequence[AlertRule],
        target_names: Mapping[str, Sequence[str]],
        store: Store,
        delivery: DeliveryService,
        queue: TaskQueue,
        mqtt: MqttPublisher | None = None,
    ) -> None:
        """`target_names` holds the names of each rule's targets, by `AlertRule.key`."""
        self.rules, self.mqtt, self.delivery = rules, mqtt, delivery
        earlier_alerts = store.outbox.list_alerts(since=time.time() - DEDUPLICATION_SECONDS)
        self._engine = RuleEngine(rules, earlier_alerts)
        self._target_names = target_names
        self._directory = store.directory
        self._queue = queue
        self._lock = threading.Lock()

    def dispatch_candidate(
        self,
        candidate: AlertCandidate,
        event_image: ImageFactory,
        current_image: ImageFactory | None = None,
    ) -> bool:
        """Return whether it caused an alert. One about `down_for` prefers `current_image`."""
        with self._lock:
            alerts = list(self._engine.evaluate_candidate(candidate))
            for rule, alert in alerts:
                image_factory = current_image if current_image and rule.down_for else event_image
                self.submit_alert(rule, alert, image_factory)
        return bool(alerts)

    def dispatch_health(self, camera: str, fault: Fault | None, now: float) -> None:
        with self._lock:
            for rule, alert in self._engine.evaluate_health(camera, fault, now):
                self.submit_alert(rule, alert)

    def submit_alert(
        self, rule: AlertRule, alert: Alert, image_factory: ImageFactory | None = None
    ) -> None:
        """An alert whose key is in the outbox is not sent again."""
        self._queue.submit(partial(self._enqueue_alert, rule, alert, image_factory))

    def run_after_alerts(self, task: Task) -> None:
        """Run `task` once all alerts so far are in the outbox."""
        self._queue.submit(task)

    def _enqueue_alert(
        self, rule: AlertRule, alert: Alert, image_factory: ImageFactory | None
    ) -> None:
        unsaved_image = None
        try:
            if image_factory and (unsaved_image := image_factory(rule.snapshot)):
                name = build_snapshot_path(alert, rule.snapshot)
                with write_atomically(self._directory / name) as temporary_path:
                    temporary_path.write_bytes(unsaved_image)
                alert, unsaved_image = replace(alert, image_path=name), None
        except Exception as error:  # No failure of the image may stop the alert.
            log_warning(alert.camera, f"cannot store an alert's image: {error}")
        for target_name in self._target_names[rule.key]:
            self.delivery.enqueue_alert(replace(alert, target=target_name), unsaved_image)
