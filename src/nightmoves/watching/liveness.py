"""Tells systemd and a monitoring service that `watch` works, so that they notice when it stops."""

import math
import os
import socket
import time
from http import HTTPStatus

import requests

from nightmoves.core.log import log_warning
from nightmoves.store.status import StatusSource

_PING_TIMEOUT_SECONDS = 10.0
_DEFAULT_WATCHDOG_INTERVAL_SECONDS = 10.0
_NOTIFICATIONS_PER_TIMEOUT = 3


def notify_systemd(message: str) -> None:
    """Send a message of `sd_notify(3)`. It does nothing unless systemd has asked for them."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as connection:
                connection.setblocking(False)
                is_abstract = address.startswith("@")
                connection.sendto(message.encode(), f"\0{address[1:]}" if is_abstract else address)
        except OSError as error:
            log_warning("systemd", f"cannot be notified: {error}")


def get_watchdog_interval() -> float:
    """Return the seconds between two notifications of the watchdog."""
    text = os.environ.get("WATCHDOG_USEC", "")
    timeout_seconds = int(text) / 1e6 if text.isdecimal() else 0.0
    return timeout_seconds / _NOTIFICATIONS_PER_TIMEOUT or _DEFAULT_WATCHDOG_INTERVAL_SECONDS


def send_ping(url: str) -> str | None:
    """Return the cause of a failure. It omits `url`, whose path is a secret."""
    try:
        with requests.get(url, timeout=_PING_TIMEOUT_SECONDS, stream=True) as response:
            status = response.status_code
    except requests.RequestException as error:
        return f"it cannot be reached ({type(error).__name__})"
    return None if status < HTTPStatus.BAD_REQUEST else f"it answered with status {status}"


class Pinger:
    """Requests `url` every `interval` seconds, but only while all is well."""

    def __init__(self, url: str, interval: float, source: StatusSource) -> None:
        self._url, self._interval, self._source = url, interval, source
        self._due_time = -math.inf
        self._cause: str | None = None

    def ping_if_due(self) -> None:
        status = self._source.get_status()
        if time.monotonic() >= self._due_time and status and status.is_healthy:
            self._due_time = time.monotonic() + self._interval
            if (cause := send_ping(self._url)) and cause != self._cause:
                log_warning("ping_url", cause)
            self._cause = cause
