"""Builds and runs everything that `watch` needs for alerts."""

from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from nightmoves.alerts.apprise_target import create_apprise_targets
from nightmoves.alerts.config import DEFAULT_SNAPSHOT_MODE, AlertRule, MqttConfig
from nightmoves.alerts.delivery import DeliveryService
from nightmoves.alerts.dispatcher import AlertDispatcher
from nightmoves.alerts.mqtt import MqttPublisher
from nightmoves.alerts.rules import find_alert_rule, resolve_rule_labels
from nightmoves.alerts.snapshots import is_snapshot_allowed
from nightmoves.alerts.target import AlertTarget, LinkFactory, create_no_link
from nightmoves.core.task_queue import TaskQueue
from nightmoves.store import Store
from nightmoves.store.outbox import Alert

_MAX_QUEUED_ALERTS = 1000
"""Alerts that wait for their image to be encoded. Each holds frames in memory."""


class AlertService:
    """The constructor validates the rules against the model's `labels`, and starts nothing."""

    def __init__(
        self,
        config_path: Path,
        rules: Iterable[AlertRule],
        mqtt_config: MqttConfig | None,
        camera_names: Sequence[str],
        labels: Sequence[str],
    ) -> None:
        self._rules = resolve_rule_labels(config_path, rules, labels)
        self._create_targets = partial(create_apprise_targets, config_path, self._rules)
        self._create_targets()  # It raises for an invalid URL.
        self._mqtt_config = mqtt_config
        self._camera_names = camera_names

    @contextmanager
    def run(
        self, store: Store, write_queue: TaskQueue, create_link: LinkFactory = create_no_link
    ) -> Generator[AlertDispatcher]:
        """Start the threads. Each is stopped before those that it submits work to."""
        targets_by_url = self._create_targets(create_link)
        with ExitStack() as stack:
            mqtt, shared_targets = None, []
            if self._mqtt_config:
                mqtt = MqttPublisher(
                    self._mqtt_config, self._camera_names, store.directory, create_link
                )
                stack.enter_context(mqtt)
                shared_targets.append(AlertTarget("mqtt", "mqtt", mqtt.send_alert))
            target_names = {
                rule.key: [
                    target.name
                    for target in (*map(targets_by_url.__getitem__, rule.notify), *shared_targets)
                ]
                for rule in self._rules
            }
            targets = [*targets_by_url.values(), *shared_targets]
            is_image_allowed = partial(self._is_image_allowed, target_names)
            delivery = stack.enter_context(
                DeliveryService(store, write_queue, targets, is_image_allowed)
            )
            queue = stack.enter_context(TaskQueue("alerts", _MAX_QUEUED_ALERTS))
            yield AlertDispatcher(self._rules, target_names, store, delivery, queue, mqtt)

    def _is_image_allowed(self, target_names: Mapping[str, Sequence[str]], alert: Alert) -> bool:
        """Apply the current config to an alert that an earlier run left undelivered."""
        rule = find_alert_rule(self._rules, alert)
        # Rules with equal conditions are numbered in order, so a name can pass to another rule.
        is_same_rule = rule is not None and alert.target in target_names[rule.key]
        mode = rule.snapshot if rule and is_same_rule else DEFAULT_SNAPSHOT_MODE
        return is_snapshot_allowed(alert.image_path or "", mode)
