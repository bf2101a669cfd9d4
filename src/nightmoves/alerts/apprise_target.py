"""Alert targets for Apprise URLs: webhooks, ntfy, mail and other services."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat
from apprise.attachment.memory import AttachMemory
from apprise.plugins.base import _delivery_tracker
from apprise.plugins.custom_form import NotifyForm
from apprise.plugins.custom_json import NotifyJSON
from apprise.plugins.ntfy import NotifyNtfy

from nightmoves.alerts.config import AlertRule
from nightmoves.alerts.http_trace import HttpTrace, trace_requests
from nightmoves.alerts.target import AlertTarget, LinkFactory, SendFailure, create_no_link
from nightmoves.core.errors import ConfigError
from nightmoves.core.log import log_warning
from nightmoves.core.redaction import redact_text
from nightmoves.core.storage import compute_digest
from nightmoves.store.outbox import Alert

_READ_TIMEOUT_SECONDS = 30.0
"""Replaces Apprise's 4 s, which a webhook that works before it responds often exceeds."""
_URL_DELIMITERS = re.compile(r"[:/@?&=,#\s]+")


def create_apprise_targets(
    config_path: Path, rules: Iterable[AlertRule], create_link: LinkFactory = create_no_link
) -> dict[str, AlertTarget]:
    """Return one target for each distinct URL, keyed by the URL.

    A target's name, and with it its pending alerts, survives a change of password.
    """
    targets: dict[str, AlertTarget] = {}
    masked_url_counts = Counter[str]()
    # With a service timeout, Apprise abandons a request that may still be delivered.
    asset = AppriseAsset(service_timeout=0)
    for rule in rules:
        for index, url in enumerate(rule.notify):
            if url in targets:
                continue
            config_key = f"{rule.key}.notify[{index}]"
            if (service := Apprise.instantiate(url, asset)) is None:
                cause = "Apprise does not understand this URL; a webhook's begins with json://"
                raise ConfigError(config_path, config_key, cause)
            masked_url = service.url(privacy=True)
            masked_url_counts[masked_url] += 1
            digest = compute_digest((masked_url, masked_url_counts[masked_url]))[:6]
            name = f"{url.partition(':')[0].strip()}-{digest}"
            sender = _AppriseSender(url, service, create_link)
            targets[url] = AlertTarget(name, config_key, sender.send_alert)
    return targets


class _AppriseSender:
    def __init__(self, url: str, service: NotifyBase, create_link: LinkFactory) -> None:
        # Apprise's own retries would replace our record of recipients, and block newer alerts.
        service.retry = 0
        if not re.search(r"(?i)[?&]rto=", url):
            service.socket_read_timeout = max(service.socket_read_timeout, _READ_TIMEOUT_SECONDS)
        self._apprise, self._service, self._create_link = Apprise(service), service, create_link
        self._url_fields = dict(getattr(service, "payload_extras", {}))
        self._has_click_url = bool(getattr(service, "click", None))
        self._supports_images = bool(service.attachment_support)
        # Which part of a URL is secret depends on the service; an ntfy topic is, for example.
        url_parts = _URL_DELIMITERS.split(url.partition(":")[2])
        secrets = sorted({*url_parts, *map(unquote, url_parts)} - {""}, key=len, reverse=True)
        self._secret_pattern = re.compile(
            rf"(?i)(?<![^\W_])(?:{'|'.join(map(re.escape, secrets))})(?![^\W_])"
        )

    def send_alert(
        self, alert: Alert, image: bytes | None, delivered_recipients: set[str]
    ) -> SendFailure | None:
        """Send `alert`, and send it again without `image` if the service may have refused that."""
        image = image if self._supports_images else None
        alert = self._attach_metadata(alert)
        cause, trace = self._notify_recipients(alert, image, delivered_recipients)
        if (
            cause
            and image
            and not (trace.has_read_timeout or trace.is_overloaded or trace.retry_after)
        ):
            image_cause = cause
            cause, trace = self._notify_recipients(alert, None, delivered_recipients)
            if not cause:
                log_warning(
                    alert.camera, f'"{alert.title}" was sent without its image: {image_cause}'
                )
        return SendFailure(cause, trace.retry_after, trace.has_read_timeout) if cause else None

    def _attach_metadata(self, alert: Alert) -> Alert:
        """Append the kind, the event's ID and its link to the body, and set a service's own fields.

        The link is created now, so that an alert that was delayed has one that still works.
        """
        service, link = self._service, self._create_link(alert.event_id)
        if isinstance(service, NotifyJSON | NotifyForm):
            fields = {
                "kind": alert.kind,
                "event_id": alert.event_id,
                "camera": alert.camera or None,
                "link": link,
            }
            service.payload_extras = fields | self._url_fields
        elif isinstance(service, NotifyNtfy) and not self._has_click_url:
            service.click = link
        tag = " ".join(filter(None, (alert.kind, alert.event_id)))
        return replace(alert, body="\n".join(filter(None, (alert.body, link, tag and f"[{tag}]"))))

    def _notify_recipients(
        self, alert: Alert, image: bytes | None, delivered_recipients: set[str]
    ) -> tuple[str | None, HttpTrace]:
        """Return the redacted cause of a failure, or None, and the outcome of the requests."""
        attachment = image and AttachMemory(image, name="picture.jpg", mimetype="image/jpeg")
        tracker: Any = _RecipientTracker(delivered_recipients)
        with (
            _delivery_tracker.set(tracker),
            trace_requests() as trace,
            self._apprise.notify(
                alert.body, alert.title, body_format=NotifyFormat.TEXT, attach=attachment or None
            ) as result,
        ):
            if result:
                return None, trace
            messages = " ".join(dict.fromkeys(entry.message for entry in result.logs()))
        cause = self._secret_pattern.sub("***", redact_text(messages)) or "the service refused it"
        return (f"{cause} ({trace.error_name})" if trace.error_name else cause), trace


class _RecipientTracker:
    """Stands in for the set in which Apprise's plugins mark the recipients that they reached.

    Apprise keeps that set only for one `notify` call. This one stores digests in a set of ours,
    which lasts across retries and restarts.
    """

    def __init__(self, digests: set[str]) -> None:
        self._digests = digests

    def __contains__(self, recipient: object) -> bool:
        return compute_digest(recipient) in self._digests

    def add(self, recipient: object) -> None:
        self._digests.add(compute_digest(recipient))
