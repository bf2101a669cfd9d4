"""Delivers each alert to each target at least once, with retries that survive a restart."""

import math
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

from nightmoves.alerts.target import AlertTarget, SendFailure
from nightmoves.core.log import log_warning
from nightmoves.core.retry import Backoff
from nightmoves.core.task_queue import TaskQueue
from nightmoves.store import Store
from nightmoves.store.database import StoreError
from nightmoves.store.outbox import Alert

_FAILURE_BACKOFF = Backoff(initial_seconds=1.0, max_seconds=120.0)
_UNCONFIRMED_BACKOFF = Backoff(initial_seconds=60.0, max_seconds=86_400.0, factor=10.0)


@dataclass(frozen=True)
class DeliveryConfig:
    backoff: Backoff = _FAILURE_BACKOFF
    """The delays after attempts that certainly failed."""
    unconfirmed_backoff: Backoff = _UNCONFIRMED_BACKOFF
    """The delays after attempts that may have arrived. It grows fast, to limit the duplicates."""
    max_age_seconds: float = 2 * 86_400
    """An older alert is not retried."""
    max_retry_after_seconds: float = 3600.0
    """Caps `Retry-After`, so that one wrong header cannot block a target for days."""
    drain_timeout_seconds: float = 5.0
    """How long shutdown waits for all targets together. Unsent alerts stay in the outbox."""
    max_pending_alerts: int = 100_000
    """For each target."""


DEFAULT_DELIVERY_CONFIG = DeliveryConfig()


class DeliveryService:
    """Gives each target its own queue, so that an unreachable target delays no other.

    An alert from an earlier run keeps its image only if `is_image_allowed` returns true for it.
    """

    def __init__(
        self,
        store: Store,
        write_queue: TaskQueue,
        targets: Iterable[AlertTarget],
        is_image_allowed: Callable[[Alert], bool],
        config: DeliveryConfig = DEFAULT_DELIVERY_CONFIG,
    ) -> None:
        self._store = store
        self._write_queue = write_queue
        self._is_image_allowed = is_image_allowed
        self._config = config
        self._senders = {
            target.name: _TargetSender(target, store, write_queue, config) for target in targets
        }

    def __enter__(self) -> Self:
        for alert in self._store.outbox.list_due_alerts(math.inf):
            if sender := self._senders.get(alert.target):
                image_path = alert.image_path if self._is_image_allowed(alert) else None
                sender.resume_alert(replace(alert, image_path=image_path))
            else:
                error = "its target is no longer in the config"
                self._write_queue.submit(partial(self._store.outbox.record_attempt, alert, error))
        for sender in self._senders.values():
            sender.queue.start()
        return self

    def __exit__(self, *_: object) -> None:
        for sender in self._senders.values():
            sender.queue.close()
        deadline = time.monotonic() + self._config.drain_timeout_seconds
        for sender in self._senders.values():
            sender.queue.drain(max(0, deadline - time.monotonic()))

    def list_failures(self) -> list[str]:
        """Describe each target that is retrying an alert."""
        return [text for sender in self._senders.values() if (text := sender.failure_text)]

    def enqueue_alert(self, alert: Alert, unsaved_image: bytes | None = None) -> None:
        """Store `alert` and queue it, unless it is already stored. A full disk does not stop it."""
        try:
            if not self._store.outbox.add_alert(alert):
                return
        except StoreError:
            self._write_queue.submit(partial(self._store.outbox.add_alert, alert))
        self._senders[alert.target].submit_alert(alert, unsaved_image)


@dataclass
class _PendingAlert:
    alert: Alert
    unsaved_image: bytes | None = None
    delivered_recipients: set[str] = field(default_factory=set)
    unconfirmed_count: int = 0
    last_cause: str | None = None


class _TargetSender:
    """The pending alerts of one target. A new alert is sent before any retry."""

    def __init__(
        self, target: AlertTarget, store: Store, write_queue: TaskQueue, config: DeliveryConfig
    ) -> None:
        self.queue = TaskQueue(target.config_key, config.max_pending_alerts)
        self.failure_text: str | None = None
        """Set while an alert waits for a retry, unless a later one was delivered."""
        self._target = target
        self._store = store
        self._write_queue = write_queue
        self._config = config
        self._paused_until = 0.0
        """The monotonic time at which the service's `Retry-After` ends."""
        self._setting_name = f"delivered_recipients:{target.name}"
        self._recipients_by_key: dict[str, list[str]] = store.database.get_setting(
            self._setting_name, {}
        )
        """The digests of the recipients reached, for each partly delivered alert."""

    def submit_alert(self, alert: Alert, unsaved_image: bytes | None) -> None:
        self.queue.submit(partial(self._attempt_delivery, _PendingAlert(alert, unsaved_image)))

    def resume_alert(self, alert: Alert) -> None:
        recipients = set(self._recipients_by_key.get(alert.key, ()))
        self._schedule_attempt(_PendingAlert(alert, delivered_recipients=recipients), 0.0)

    def _schedule_attempt(self, pending: _PendingAlert, delay: float) -> None:
        self.queue.schedule(partial(self._attempt_delivery, pending), delay)

    def _attempt_delivery(self, pending: _PendingAlert) -> None:
        if (pause := self._paused_until - time.monotonic()) > 0:
            self._schedule_attempt(pending, pause)
            return
        alert, failure = pending.alert, self._send_alert(pending)
        retry_timestamp = self._schedule_retry(pending, failure) if failure else None
        error = failure.cause if failure else None
        text = f"alerts to {self._target.config_key} are not delivered: {error}"
        self.failure_text = text if retry_timestamp else None
        self._save_recipients(alert.key, pending.delivered_recipients if retry_timestamp else ())
        self._write_queue.submit(
            partial(self._store.outbox.record_attempt, alert, error, retry_timestamp),
            (alert.key, alert.target),
        )

    def _send_alert(self, pending: _PendingAlert) -> SendFailure | None:
        alert, image = pending.alert, pending.unsaved_image
        if alert.image_path:
            with suppress(OSError):
                image = (self._store.directory / alert.image_path).read_bytes()
        try:
            return self._target.send(alert, image, pending.delivered_recipients)
        except Exception as error:  # The exception's message may hold the URL.
            return SendFailure(f"the service raised {type(error).__name__}")

    def _schedule_retry(self, pending: _PendingAlert, failure: SendFailure) -> float | None:
        """Return the Unix time of the next attempt, or None if the alert is too old."""
        alert, config, subject = pending.alert, self._config, self._target.config_key
        retry_after = min(failure.retry_after, config.max_retry_after_seconds)
        self._paused_until = time.monotonic() + retry_after
        if alert.attempts and time.time() - alert.at > config.max_age_seconds:
            log_warning(subject, f'gave up on the alert "{alert.title}": {failure.cause}')
            return None
        if failure.cause != pending.last_cause:
            log_warning(subject, f'will retry the alert "{alert.title}": {failure.cause}')
        pending.alert = replace(alert, attempts=alert.attempts + 1)
        pending.last_cause = failure.cause
        delay = config.backoff.compute_delay(pending.alert.attempts)
        if failure.is_unconfirmed:
            pending.unconfirmed_count += 1
            delay = config.unconfirmed_backoff.compute_delay(pending.unconfirmed_count)
        delay = max(delay, retry_after)
        self._schedule_attempt(pending, delay)
        return time.time() + delay

    def _save_recipients(self, key: str, recipients: Iterable[str]) -> None:
        """Store the recipients that have the alert `key`. An empty `recipients` deletes them."""
        digests = sorted(recipients)
        if digests == self._recipients_by_key.get(key, []):
            return
        self._recipients_by_key = {
            name: value
            for name, value in (self._recipients_by_key | {key: digests}).items()
            if value
        }
        self._write_queue.submit(
            partial(self._store.database.set_setting, self._setting_name, self._recipients_by_key),
            self._setting_name,
        )
