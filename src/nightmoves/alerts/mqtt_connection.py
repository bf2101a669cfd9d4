"""A connection to an MQTT broker that reconnects, and restores its retained topics."""

import ssl
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Self

from paho.mqtt.client import MQTT_LOG_ERR, Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from nightmoves.alerts.config import MqttConfig
from nightmoves.core.log import log_warning
from nightmoves.core.retry import reconnect_until_stopped

type Payload = str | bytes
type MessageHandler = Callable[[str, bytes], None]
"""Receives a message's topic and payload."""

_PLAIN_PORT = 1883
_TLS_PORT = 8883
_POLL_SECONDS = 0.05
"""How soon a waiting thread notices a shutdown or a lost connection."""
_SHUTDOWN_TIMEOUT_SECONDS = 2.0
"""After this, the broker publishes the last will instead of our own `offline`."""
_ONLINE = b"online"
_OFFLINE = b"offline"


class MqttConnection:
    """Keeps `status_topic` at `online` while it runs. Its last will sets that to `offline`.

    Each attempt uses a new paho client, because a client queues its messages through an outage and
    replays them afterwards. Thread-safe; only `publish_confirmed` blocks.
    """

    def __init__(
        self,
        config: MqttConfig,
        status_topic: str,
        subscriptions: Mapping[str, MessageHandler],
        *,
        log_failures: bool,
    ) -> None:
        self.failure_cause = "not connected yet"
        self._config = config
        self._uses_tls = config.tls or bool(config.ca_file)
        self._port = config.port or (_TLS_PORT if self._uses_tls else _PLAIN_PORT)
        self._status_topic = status_topic
        self._subscriptions = {**subscriptions, status_topic: self._restore_status}
        self._log_failures = log_failures
        self._retained: dict[str, Payload] = {}
        self._session: _Session | None = None
        self._lock = threading.RLock()
        self._stop = threading.Event()
        self._thread = threading.Thread(
            target=reconnect_until_stopped,
            args=(self._run_session, self._stop),
            name="mqtt",
            daemon=True,
        )

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join(_SHUTDOWN_TIMEOUT_SECONDS)

    @property
    def is_connected(self) -> bool:
        return self._session is not None

    def send_test_message(self, topic: str, payload: Payload, timeout: float) -> str | None:
        """Connect once, publish, and return the cause of a failure. Call it instead of `with`.

        It sets no status and no last will, which would disturb a running `watch`.
        """
        deadline = threading.Timer(timeout, self._stop.set)
        try:
            session = _Session(self._create_client())
            session.client.will_clear()
            session.client.connect(self._config.host, self._port)
        except (OSError, ValueError) as error:
            return self._describe_connect_error(error)
        deadline.start()
        session.client.loop_start()
        is_published = False
        if self._wait_until(session.accepted, session.ended):
            message = session.client.publish(topic, payload, qos=1)
            with suppress(RuntimeError, ValueError):
                message.wait_for_publish(timeout)
                is_published = message.is_published()
        has_ended = session.ended.is_set()
        deadline.cancel()
        session.client.disconnect()
        if is_published:
            return None
        return self._describe_disconnect(session) if has_ended else "it does not answer"

    def publish_message(self, topic: str, payload: Payload, *, retain: bool = False) -> None:
        """Publish once. The message is dropped while there is no connection."""
        if session := self._session:
            session.client.publish(topic, payload, qos=1, retain=retain)

    def set_retained(self, topic: str, payload: Payload) -> None:
        """Publish a retained value if it changed, and again after each reconnect."""
        with self._lock:
            if self._retained.get(topic) != payload:
                self._retained[topic] = payload
                self.publish_message(topic, payload, retain=True)

    def publish_confirmed(self, topic: str, payload: Payload) -> bool:
        """Publish, and wait until the broker acknowledges it or the connection ends.

        There is no shorter timeout, because a stalled broker later delivers every copy.
        """
        session = self._session
        return session is not None and session.publish_confirmed(topic, payload)

    def _restore_status(self, topic: str, payload: bytes) -> None:
        """Undo the last will of another connection: another watch's, or an earlier one of ours."""
        with self._lock:
            if payload == _OFFLINE:
                self.publish_message(topic, _ONLINE, retain=True)

    def _run_session(self) -> bool:
        """Run one connection until it ends, and return whether the broker accepted it."""
        try:
            session = _Session(self._create_client())
            session.client.connect(self._config.host, self._port)
        except (OSError, ValueError) as error:
            self._report_failure(self._describe_connect_error(error))
            return False
        session.client.loop_start()
        if self._wait_until(session.accepted, session.ended):
            self._activate_session(session)
            self._wait_until(session.ended, session.ended)
            with self._lock:
                self._session = None
        if session.ended.is_set():
            self._report_failure(self._describe_disconnect(session))
        elif session.accepted.is_set():
            session.publish_confirmed(self._status_topic, _OFFLINE, retain=True)
        session.client.disconnect()
        return session.accepted.is_set()

    def _create_client(self) -> Client:
        client = Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        if self._config.username:
            client.username_pw_set(self._config.username, self._config.password)
        if self._uses_tls:
            client.tls_set_context(ssl.create_default_context(cafile=self._config.ca_file))
        client.will_set(self._status_topic, _OFFLINE, qos=1, retain=True)
        for topic_filter, handler in self._subscriptions.items():
            client.message_callback_add(topic_filter, partial(_forward_message, handler))
        return client

    def _activate_session(self, session: _Session) -> None:
        with self._lock:
            self._session, self.failure_cause = session, ""
            # The states go first, so that no subscriber takes an earlier run's as current.
            for topic, payload in (*self._retained.items(), (self._status_topic, _ONLINE)):
                self.publish_message(topic, payload, retain=True)
        session.client.subscribe([(topic_filter, 1) for topic_filter in self._subscriptions])

    def _wait_until(self, event: threading.Event, abort: threading.Event) -> bool:
        while not event.wait(_POLL_SECONDS):
            if abort.is_set() or self._stop.is_set():
                return False
        return True

    def _describe_connect_error(self, error: Exception) -> str:
        if isinstance(error, ssl.SSLCertVerificationError):
            return (
                f"its TLS certificate is not trusted ({error.verify_message}); "
                "check mqtt.ca_file and mqtt.host"
            )
        if isinstance(error, FileNotFoundError | PermissionError) and self._config.ca_file:
            return f"cannot read mqtt.ca_file ({error.strerror})"
        if self._uses_tls and isinstance(error, ssl.SSLError | ConnectionResetError):
            return f"the TLS handshake failed ({error}); check that port {self._port} uses TLS"
        return f"cannot connect to port {self._port} ({error})"

    def _describe_disconnect(self, session: _Session) -> str:
        if session.refusal:
            return f"it refuses the connection: {session.refusal}"
        detail = f" ({session.socket_error})" if session.socket_error else ""
        if session.accepted.is_set():
            return f"the connection was lost{detail}"
        if self._uses_tls:
            return f"it closed the TLS connection without a reply{detail}"
        return (
            f"it closed the connection without a reply; if port {self._port} uses TLS, set mqtt.tls"
        )

    def _report_failure(self, cause: str) -> None:
        if self._log_failures and cause != self.failure_cause:
            log_warning(f"the MQTT broker {self._config.host}", f"{cause}; retrying")
        self.failure_cause = cause


class _Session:
    """One paho client, and what its callbacks have reported."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self.accepted = threading.Event()
        self.ended = threading.Event()
        self.refusal: str | None = None
        self.socket_error: str | None = None
        client.on_connect = self._on_connect
        client.on_disconnect = lambda *_: self.ended.set()
        client.on_log = self._on_log

    def publish_confirmed(self, topic: str, payload: Payload, *, retain: bool = False) -> bool:
        message = self.client.publish(topic, payload, qos=1, retain=retain)
        with suppress(RuntimeError, ValueError):  # paho's errors for a message that it cannot send
            while not message.is_published() and not self.ended.is_set():
                message.wait_for_publish(_POLL_SECONDS)
            return message.is_published()
        return False

    def _on_connect(self, client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
        if reason.is_failure:
            self.refusal = str(reason)
        else:
            self.accepted.set()

    def _on_log(self, client: Client, _: Any, level: int, message: str) -> None:
        if level == MQTT_LOG_ERR:
            self.socket_error = message


def _forward_message(handler: MessageHandler, client: Client, _: Any, message: MQTTMessage) -> None:
    handler(message.topic, bytes(message.payload))
